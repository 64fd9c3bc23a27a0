"""A user's own truth, joined to a sample's events by their numbers."""

import awkward as ak
import numpy as np

from nuscint.detector.layout import rows_of
from nuscint.detector.target import Vessel
from nuscint.errors import InputError
from nuscint.io.event_map import TruthMap
from nuscint.io.records import Records, integers, numbers, open_records
from nuscint.io.tables import TableLike
from nuscint.io.units import GEV, METRES, RADIANS, unit_vectors

# Medians beyond these come from a wrong unit. The second is in sizes of the vessel.
MOST_GEV, FARTHEST_VERTEX = 1000.0, 3.0
# What RAT writes for an event that has no primary particle.
MISSING = -9999


def read_truth(
    source: TableLike, columns: TruthMap | None, events: np.ndarray, vessel: Vessel | None
) -> dict[str, np.ndarray]:
    """The group `truth` of a sample with these events."""
    expected = (columns.direction or columns.angles or ()) if columns else ("dir_x",)
    with open_records(source, columns.tree if columns else None, expected) as records:
        columns, origin = columns or _usual_columns(records), records.origin
        names = [
            *(columns.direction or columns.angles or ()),
            *(columns.vertex or ()),
            columns.energy,
            columns.weight,
        ]
        kinds = dict.fromkeys(names, float) | {
            columns.event: int,
            columns.pdg: float,
            columns.charged_current: bool,
        }
        cells = records.read({name: kind for name, kind in kinds.items() if name})
    rows = _rows(cells, columns.event, events, origin)

    def column(name: str) -> np.ndarray:
        chosen = cells[name][rows]
        if chosen.ndim > 1:
            if columns.particle is None:
                raise InputError(
                    f"{origin}: `{name}` lists several particles. Choose one, as in particle = 0."
                )
            chosen = ak.firsts(chosen[:, columns.particle :])
        values = numbers(chosen, f"{origin}: `{name}`").astype(np.float64)
        require(np.isfinite(values) & (values != MISSING), f"`{name}` is blank or invalid")
        return values

    def require(sound: np.ndarray, fault: str) -> None:
        if not sound.all():
            raise InputError(
                f"{origin}: {fault} for event {events[~sound][0]}. Mend it, or leave that event out."
            )

    if columns.angles and columns.angle_unit:
        polar, azimuth = (column(name) * RADIANS[columns.angle_unit] for name in columns.angles)
        if (
            len(events) >= 20
            and np.ptp(polar) > 0
            and max(polar.max(), np.abs(azimuth).max()) < np.radians(6.3)
        ):
            raise InputError(f"{origin}: all its angles are below 6.3 degrees. Correct `angle_unit`.")
        direction = unit_vectors(polar, azimuth, origin)
    else:
        direction = np.column_stack([column(name) for name in columns.direction or ()])
        require(np.count_nonzero(direction, axis=1) > 0, "the direction has no length")
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    truth = {"direction": direction if columns.points == "along-flight" else -direction}
    if columns.energy and columns.energy_unit:
        truth["energy_gev"] = column(columns.energy) * GEV[columns.energy_unit]
        if (median := np.median(truth["energy_gev"])) > MOST_GEV:
            raise InputError(f"{origin}: the median energy is {median:.4g} GeV. Correct `energy_unit`.")
    if columns.vertex and columns.length_unit:
        vertex = np.column_stack([column(name) for name in columns.vertex])
        truth["vertex_m"] = vertex * METRES[columns.length_unit] - columns.origin_m
        median = np.median(np.linalg.norm(truth["vertex_m"], axis=1))
        if vessel is not None and median > FARTHEST_VERTEX * vessel.farthest_m:
            raise InputError(
                f"{origin}: the vertices lie {median:.4g} m from the centre of a {vessel.label}. "
                "Correct `length_unit` or `origin_m`."
            )
    for key, name, dtype in (
        ("nu_pdg", columns.pdg, np.int32),
        ("charged_current", columns.charged_current, np.bool_),
        ("weight", columns.weight, np.float64),
    ):
        if name:
            truth[key] = column(name).astype(dtype)
    return truth


def _usual_columns(records: Records) -> TruthMap:
    """Those of a table that needs no map."""
    if not records.table.has("dir_x"):
        raise InputError(
            f"{records.origin}: no columns dir_x, dir_y and dir_z, along the neutrino's flight. "
            "Name others under [truth] in the map."
        )
    usual = {
        "energy": "energy_gev",
        "pdg": "nu_pdg",
        "charged_current": "charged_current",
        "weight": "weight",
    }
    return TruthMap.parse(
        {
            "event": "event",
            "direction": ("dir_x", "dir_y", "dir_z"),
            "points": "along-flight",
            "vertex": ("x_m", "y_m", "z_m") if records.table.has("x_m") else None,
            "energy_unit": "GeV",
            "length_unit": "m",
            **{key: name for key, name in usual.items() if records.table.has(name)},
        }
    )


def _rows(cells: dict[str, ak.Array], event: str | None, events: np.ndarray, origin: str) -> np.ndarray:
    length = len(next(iter(cells.values())))
    listed = integers(cells[event], f"{origin}: `{event}`") if event else np.arange(length)
    for numbered, where in ((listed[np.isin(listed, events)], "its truth"), (events, "the signals")):
        distinct, counts = np.unique(numbered, return_counts=True)
        if (counts > 1).any():
            raise InputError(
                f"{origin}: event {distinct[counts > 1][0]} comes twice in {where}, so the two cannot be joined. "
                "Name a column that numbers the events once, or keep each run in a file of its own."
            )
    rows = rows_of(events, listed)
    if (rows < 0).any():
        raise InputError(
            f"{origin}: no truth for event {events[rows < 0][0]}; it lacks {np.sum(rows < 0)} of {len(events)}. "
            "Name the column with the same numbers as the signals have, as `event` under [truth]."
        )
    return rows
