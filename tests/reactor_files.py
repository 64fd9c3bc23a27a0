"""Streams as the frameworks of other experiments would store them, written with each format's own library."""

import numpy as np
import reactor_oracles as oracle
import uproot


def write_root(path, **trees):
    with uproot.recreate(path) as file:
        for name, branches in trees.items():
            file.mktree(name, branches)
    return path


def on_a_grid(seed, count=600, rate_hz=1500, tick_ns=20):
    """A stream in whole ticks and millimetres, so that any change of unit has one right answer."""
    triggers = oracle.stream(seed, count, rate_hz, start_ns=0)
    triggers["time_ns"] = (triggers["time_ns"] // tick_ns + 10**12) * tick_ns
    return triggers | {name: np.rint(1000 * triggers[name]) / 1000 for name in ("x_m", "y_m", "z_m")}


def millimetres(triggers, *names):
    return {name: np.rint(1000 * triggers[f"{axis}_m"]) for name, axis in zip(names, "xyz", strict=True)}


def snoplus(triggers, run=300_000):
    count = len(triggers["time_ns"])
    return {
        "runID": np.full(count, run, np.int32),
        "eventID": np.arange(count, dtype=np.int32),
        "evIndex": np.zeros(count, np.int32),
        "clockCount50": (triggers["time_ns"] // 20).astype(np.uint64),
        "energy": triggers["energy_mev"].copy(),
        **millimetres(triggers, "posx", "posy", "posz"),
        "nhitsCleaned": (300 * triggers["energy_mev"]).astype(np.int32),
        "fitValid": np.ones(count, bool),
        "scintFit": np.ones(count, bool),
        "dcApplied": np.full(count, 2**64 - 1, np.uint64),
        "dcFlagged": np.full(count, 2**64 - 1, np.uint64),
    }


def ratpac(triggers, fitter="quadfitter"):
    count = len(triggers["time_ns"])
    return {
        "evid": np.arange(count, dtype=np.int32),
        "timestamp": triggers["time_ns"].astype(np.uint64),
        "energy_mimir": triggers["energy_mev"].copy(),
        **millimetres(triggers, *(f"{axis}_{fitter}" for axis in "xyz")),
        f"validposition_{fitter}": np.ones(count, bool),
        "validenergy_mimir": np.ones(count, bool),
        "event_cleaning_word": np.zeros(count, np.uint64),
    }
