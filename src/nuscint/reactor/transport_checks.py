"""Gamma and neutron transport beside Geant4, and the energy scale beside Daya Bay's."""

from pathlib import Path

import numpy as np
import pyarrow.csv

from nuscint.detector import Detector
from nuscint.report.checks import Check, Comparison, Overlay
from nuscint.selection.pairs import length
from nuscint.simulation.reactor import neutrons
from nuscint.simulation.reactor.gammas import ELECTRON_MEV, transport
from nuscint.simulation.reactor.response import electron_visible

_TOLERANCE = 0.1
_QUANTILES = {"q16": 0.16, "q50": 0.5, "q84": 0.84, "q99": 0.99}


def _table(name: str) -> np.ndarray:
    table = pyarrow.csv.read_csv(Path(__file__).parent / "references" / name)
    return np.rec.fromarrays([column.to_numpy() for column in table.columns], names=table.column_names)


def _distribution_checks(name: str, values: np.ndarray, row: np.ndarray) -> list[Check]:
    ours = {
        "mean": values.mean(),
        "std": values.std(),
        **{key: np.quantile(values, q) for key, q in _QUANTILES.items()},
    }
    return [Check.within(_TOLERANCE, f"{name}, {key}", value, float(row[key])) for key, value in ours.items()]


def gamma_centroids(rng: np.random.Generator, detector: Detector, count: int) -> Comparison:
    table = _table("gamma_centroid.csv")
    checks, ours, reference = [], [], []
    keys = [name for name in table.dtype.names or () if name[0] == "q" and name[1].isdigit()]
    levels = np.array([int(key[1:]) for key in keys])
    origin = np.zeros((count, 3))
    for row in table[table["quantity"] == "distance_visible_cm"]:
        distance = 100 * length(
            transport(rng, detector, origin, np.full((count, 1), row["energy_mev"])).flashes(origin).position
        )
        checks += _distribution_checks(f"{row['energy_mev']} MeV, cm", distance, row)
        ours.append((np.percentile(distance, np.arange(1, 100)), np.arange(1, 100)))
        reference.append((np.array([row[key] for key in keys]), levels))
    overlay = Overlay("0.5 to 4.9 MeV", ("distance to the centroid [cm]", "percentile"), ours, reference)
    return Comparison(
        "Gamma centroids",
        "From a gamma's origin to the centroid of its light, against Geant4.",
        checks,
        [overlay],
    )


def gamma_leakage(rng: np.random.Generator, detector: Detector, count: int) -> Comparison:
    table = _table("gamma_leakage.csv")
    checks, means, full = [], [], []
    for row in table:
        origin = np.tile([0, 0, detector.vessel.radius_m - row["depth_cm"] / 100], (count, 1))
        deposited = transport(rng, detector, origin, np.full((count, 1), row["energy_mev"])).deposited_mev
        means.append(deposited.mean())
        full.append(np.mean(deposited > 0.99 * row["energy_mev"]))
        name = f"{row['energy_mev']} MeV at a depth of {row['depth_cm']:g} cm"
        noise = 3 * np.sqrt(1 / row["n"] + 1 / count)
        checks.append(
            Check.within(_TOLERANCE, f"{name}, mean MeV", means[-1], row["mean"], noise * row["std"])
        )
        spread = np.sqrt(max(row["fraction_full"], 1 / row["n"]))
        checks.append(
            Check.within(
                _TOLERANCE,
                f"{name}, share with all",
                full[-1],
                row["fraction_full"],
                noise * spread * (spread < 0.3),
            )
        )
    lines = [table["energy_mev"] == energy for energy in np.unique(table["energy_mev"])]
    overlays = [
        Overlay(
            "0.5 to 4.9 MeV",
            ("depth [cm]", label),
            *([(table["depth_cm"][rows], values[rows]) for rows in lines] for values in pair),
        )
        for label, pair in (
            ("mean deposit [MeV]", (np.array(means), table["mean"])),
            ("share that leaves over 99 %", (np.array(full), table["fraction_full"])),
        )
    ]
    text = (
        "Energy left in the scintillator by gammas near its wall, against Geant4. "
        "Rare outcomes may differ by three standard errors."
    )
    return Comparison("Gamma leakage", text, checks, overlays)


def neutron_capture(rng: np.random.Generator, detector: Detector, count: int) -> Comparison:
    table, targets = _table("neutron_capture.csv"), _table("neutron_capture_nuclides.csv")
    rows = {
        row["quantity"]: row
        for row in table[(table["hydrogen"] == "bound") & (table["kinetic_kev"] == "all")]
    }
    heading = np.tile([0.0, 0.0, 1.0], (count, 1))
    displacement, delay_ns = neutrons.walk(rng, detector, heading)
    flashes = neutrons.capture(rng, detector, 0 * heading, heading)[0]
    ours = {
        "capture_time_us": delay_ns / 1e3,
        "displacement_cm": 100 * length(displacement),
        "centroid_distance_cm": 100 * length(flashes.position),
    }
    checks = [
        check for name, values in ours.items() for check in _distribution_checks(name, values, rows[name])
    ]
    checks.append(
        Check.within(
            _TOLERANCE,
            "displacement_z_cm, mean",
            100 * displacement[:, 2].mean(),
            rows["displacement_z_cm"]["mean"],
        )
    )
    for target, (low, high) in {"H1": (2, 2.5), "C12": (4.5, 5.5)}.items():
        row = targets[(targets["hydrogen"] == "bound") & (targets["target"] == target)][0]
        share = np.mean((low < flashes.energy) & (flashes.energy < high))
        checks.append(
            Check.within(_TOLERANCE, f"share on {target}", share, row["share"], 3 * row["share_error"])
        )
    return Comparison(
        "Neutron capture",
        "Against Geant4 with bound hydrogen. The walk's three constants were fitted to this table.",
        checks,
    )


def nonlinearity(rng: np.random.Generator, detector: Detector, count: int) -> Comparison:
    table = _table("dayabay_positron_nonlinearity.csv")[::8]
    annihilation = transport(
        rng, detector, np.zeros((count, 3)), np.full((count, 2), ELECTRON_MEV)
    ).visible_mev.mean()
    energy = table["e_dep_mev"]
    ratio = (annihilation + electron_visible(np.maximum(energy - 2 * ELECTRON_MEV, 0))) / energy
    checks = [
        Check.within(0.01, f"at {energy[i]:.2f} MeV", ratio[i], table["evis_over_edep"][i])
        for i in range(0, len(energy), 6)
    ]
    overlay = Overlay(
        "Positrons",
        ("deposited energy [MeV]", "visible over deposited"),
        [(energy, ratio)],
        [(energy, table["evis_over_edep"])],
    )
    return Comparison(
        "Non-linearity",
        "Against Daya Bay's curve, to which the weight of Cherenkov light was fitted.",
        checks,
        [overlay],
    )
