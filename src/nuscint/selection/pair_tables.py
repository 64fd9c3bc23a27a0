"""Read tables of pairs: those that `select` writes, and a user's ready-made ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.io.drops import BAD_RUN, OUTSIDE_VESSEL_M
from nuscint.io.exclusions import Intervals
from nuscint.io.maps import INVALID, failures, open_mapped
from nuscint.io.maps.description import PairMap
from nuscint.io.numbers import as_floats
from nuscint.io.tables import TableLike
from nuscint.selection.pairs import ALL_INPUTS, Columns, pair_columns, stack

IDENTITY = ("run", "prompt_event", "delayed_event")

_VERTICES = {role: [f"{axis}_{role}_m" for axis in "xyz"] for role in ("prompt", "delayed")}
_FROM_VERTICES = [name for name in ALL_INPUTS if not name.endswith(("_mev", "_ns"))]
# A later chunk of fewer rows says little about the units.
_FEWEST_TO_JUDGE = 1000


@dataclass(frozen=True)
class PairRows:
    """The inputs, identity and `vetoed` that a table has, and for each reason the rows that are unusable."""

    columns: Columns
    faults: dict[str, np.ndarray]

    @property
    def usable(self) -> np.ndarray:
        return np.asarray(~np.logical_or.reduce(list(self.faults.values())))


def pair_chunks(
    source: TableLike,
    inputs: Sequence[str],
    detector: Detector,
    section: PairMap,
    good_runs: Intervals | None = None,
    most_unusable: float = 0.5,
    place: int = 0,
) -> Iterator[PairRows]:
    """A column of `inputs` in which more than the share `most_unusable` is blank or impossible is refused."""
    with open_mapped(
        source, section, [name for name in inputs if name not in _FROM_VERTICES], place
    ) as mapped:
        if not all(name in mapped.names for names in _VERTICES.values() for name in names):
            mapped.require(inputs)
        if good_runs is not None:
            mapped.require(["run"])
        first = 0
        for table in mapped.chunks():
            columns = _columns(table, mapped.origin, detector)
            faults = {} if good_runs is None else {BAD_RUN: ~good_runs.hold(columns["run"])}
            faults |= failures(table, INVALID)
            judged = np.flatnonzero(~np.logical_or.reduce([np.zeros(len(table), bool), *faults.values()]))
            for name in inputs:
                bad = faults[f"blank or impossible {name}"] = _impossible(name, columns[name], detector)
                if not first or not most_unusable or len(judged) >= _FEWEST_TO_JUDGE:
                    where = mapped.origin, first + judged
                    _judge(name, columns[name][judged], bad[judged], where, detector, most_unusable)
            first += len(table)
            yield PairRows(columns, faults)


def read_pairs(
    source: TableLike,
    inputs: Sequence[str],
    detector: Detector,
    section: PairMap,
    good_runs: Intervals | None = None,
    most_unusable: float = 0.5,
) -> PairRows:
    """The whole table at once; see `pair_chunks`."""
    chunks = list(pair_chunks(source, inputs, detector, section, good_runs, most_unusable))
    return PairRows(stack([chunk.columns for chunk in chunks]), stack([chunk.faults for chunk in chunks]))


def _columns(table: pa.Table, origin: str, detector: Detector) -> Columns:
    names = table.column_names
    columns = {
        name: _identifiers(table, name, origin)
        for name in IDENTITY
        if name in names and (name == "run" or pa.types.is_integer(table[name].type))
    }
    derived = {}
    if all(name in names for axes in _VERTICES.values() for name in axes):
        prompt, delayed = (
            np.column_stack([as_floats(table, name, origin) for name in axes]) for axes in _VERTICES.values()
        )
        none = np.empty(0)
        derived = pair_columns((none, none), (prompt, delayed), none, _FROM_VERTICES, detector.vessel)
    for name in (*ALL_INPUTS, "vetoed"):
        if name in names or name in derived:
            columns[name] = as_floats(table, name, origin) if name in names else derived[name]
    return columns


def _identifiers(table: pa.Table, name: str, origin: str) -> np.ndarray:
    """With -1 for a blank."""
    try:
        return table[name].cast(pa.int64(), safe=False).fill_null(-1).to_numpy()
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        raise InputError(
            f"{origin}: column {name} holds {table[name].type}. It must hold one whole number in each row."
        ) from None


def _impossible(name: str, values: np.ndarray, detector: Detector) -> np.ndarray:
    vessel = detector.vessel
    limits = {
        "r": (0, 1.0001 * (vessel.radius_m + OUTSIDE_VESSEL_M)),
        "dr": (0, 2.0002 * (vessel.farthest_m + 2 * OUTSIDE_VESSEL_M)),
        "cos": (-1.0001, 1.0001),
        "phi": (-3.1416, 3.1416),
    }
    low, high = limits.get(name.split("_")[0], (0, 1e30))
    return ~((low <= values) & (values <= high))


def _judge(
    name: str,
    values: np.ndarray,
    bad: np.ndarray,
    where: tuple[str, np.ndarray],
    detector: Detector,
    most_unusable: float,
) -> None:
    origin, rows = where
    if bad.sum() > most_unusable * len(bad):
        raise InputError(
            f"{origin}: {name} is {values[bad][0]:g} in data row {rows[bad][0] + 1}, which is blank or impossible "
            f"in {detector.name}; so are {bad.sum() - 1} more. Check the unit, or remove those rows."
        )
    if len(values) < 20:
        return
    median = float(np.median(values[~bad]))
    too_short = name == "dt_ns" and median < 0.002 * detector.analysis.window_ns
    if too_short or (name.endswith("_mev") and not 0.02 < median < 100):
        raise InputError(
            f"{origin}: the median of {name} is {median:g}. Convert it to the unit in its name, "
            "or state its unit in a column map."
        )
