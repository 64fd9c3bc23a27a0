"""Plain, slow versions of the selection, which share no code with the package, and streams to try them on."""

import math

import numpy as np

EPOCH_NS = 1_700_000_000_000_000_123


def stream(seed, count=1500, rate_hz=1500, start_ns=EPOCH_NS, muon_share=0.0):
    """Triggers in a few clumps, one of them across the fiducial edge, so that every cut has work to do."""
    rng = np.random.default_rng(seed)
    centres = np.array([[1.0, 2.0, 3.0], [0.0, 16.8, 0.0], [-9.0, 0.0, -9.0]])
    position = centres[rng.integers(3, size=count)] + rng.uniform(-0.9, 0.9, (count, 3))
    triggers = {
        "time_ns": start_ns + np.cumsum(rng.exponential(1e9 / rate_hz, count).astype(np.int64)),
        "energy_mev": rng.choice([0.65, 1.2, 2.0, 2.4, 4.9, 11.9], count) + rng.normal(0, 0.1, count),
        "x_m": position[:, 0],
        "y_m": position[:, 1],
        "z_m": position[:, 2],
    }
    if muon_share:
        direction = rng.normal(size=(count, 3))
        direction[rng.random(count) < 0.05] = np.nan
        triggers["is_muon"] = rng.random(count) < muon_share
        triggers |= {f"track_dir_{axis}": direction[:, index] for index, axis in enumerate("xyz")}
        for axis in "xyz":
            triggers[f"{axis}_m"] = np.where(
                triggers["is_muon"], rng.uniform(-10, 10, count), triggers[f"{axis}_m"]
            )
    return triggers


def few(*rows):
    """Triggers from rows of (time in us, energy, x)."""
    time, energy, x = np.array(rows, float).T
    ones = np.ones(len(rows))
    return {
        "time_ns": EPOCH_NS + (1000 * time).astype(np.int64),
        "energy_mev": energy,
        "x_m": x,
        "y_m": ones,
        "z_m": 2 * ones,
    }


def _rows(triggers):
    rows = [
        dict(zip(triggers, values, strict=True))
        for values in zip(*(c.tolist() for c in triggers.values()), strict=True)
    ]
    return [
        row | {"event": index, "at": (row["x_m"], row["y_m"], row["z_m"])} for index, row in enumerate(rows)
    ]


def all_pairs(triggers):
    rows = [row for row in _rows(triggers) if not row.get("is_muon")]
    for index, prompt in enumerate(rows):
        for delayed in rows[index + 1 :]:
            if delayed.get("run") != prompt.get("run") or delayed["time_ns"] - prompt["time_ns"] > 2_200_000:
                break
            yield prompt, delayed


def _capture_like(row):
    return (1.9 < row["energy_mev"] < 2.5 or 4.4 < row["energy_mev"] < 5.5) and math.hypot(*row["at"]) <= 17.2


def cut_pairs(triggers):
    return [
        (prompt, delayed)
        for prompt, delayed in all_pairs(triggers)
        if 0.7 < prompt["energy_mev"] < 12
        and math.hypot(*prompt["at"]) <= 17.2
        and _capture_like(delayed)
        and delayed["time_ns"] - prompt["time_ns"] < 1_000_000
        and math.dist(prompt["at"], delayed["at"]) < 1.5
    ]


def cut_pairs_after_vetoes(triggers):
    rows = _rows(triggers)
    muons, others = [row for row in rows if row["is_muon"]], [row for row in rows if not row["is_muon"]]
    regions = []
    for muon in muons:
        start, axis = muon["time_ns"], np.array([muon[f"track_dir_{a}"] for a in "xyz"])
        regions.append((start, 2e6 if np.isfinite(axis).all() else 5e8, lambda at: True))
        for radius, duration in ((1, 6e8), (2, 4e8), (4, 1e8)):
            regions.append((start, duration, _tube(muon["at"], axis / np.linalg.norm(axis), radius)))
        for row in others:
            if 0 <= row["time_ns"] - start < 2_000_000 and row["energy_mev"] > 1.9:
                regions.append(
                    (row["time_ns"], 1.2e9, lambda at, centre=row["at"]: math.dist(at, centre) < 3)
                )
    kept = []
    for prompt, delayed in cut_pairs(triggers):
        vetoed = any(
            start <= delayed["time_ns"]
            and prompt["time_ns"] - start < duration
            and (holds(prompt["at"]) or holds(delayed["at"]))
            for start, duration, holds in regions
        )
        crowded = any(
            prompt["time_ns"] - 1_000_000 <= row["time_ns"] <= delayed["time_ns"] + 1_000_000
            and row["event"] not in (prompt["event"], delayed["event"])
            and row["energy_mev"] > 0.7
            and (_capture_like(row) or min(math.dist(row["at"], own["at"]) for own in (prompt, delayed)) < 3)
            for row in others
        )
        if not vetoed and not crowded:
            kept.append((prompt, delayed))
    return kept


def _tube(point, axis, radius):
    return lambda at: np.linalg.norm(np.cross(np.subtract(at, point), axis)) < radius


def identities(pairs):
    """Of the oracle's pairs, or of a table from `select`: both events and the delay."""
    if isinstance(pairs, list):
        return [(p["event"], d["event"], d["time_ns"] - p["time_ns"]) for p, d in pairs]
    return list(
        zip(*(pairs[name].to_pylist() for name in ("prompt_event", "delayed_event", "dt_ns")), strict=True)
    )
