"""Read tables of pairs, such as `select` writes."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.io.tables import TableLike, read_table, source_name
from nuscint.io.triggers import OUTSIDE_VESSEL_M, as_floats

IDENTITY = {"run": int, "prompt_event": int, "delayed_event": int}


def read_pairs(source: TableLike, inputs: Sequence[str], detector: Detector) -> dict[str, np.ndarray]:
    """The named columns. Every value must be usable."""
    return read_flagged_pairs(source, inputs, detector, (), most_unusable=0)[0]


def read_flagged_pairs(
    source: TableLike,
    inputs: Sequence[str],
    detector: Detector,
    optional: Iterable[str],
    most_unusable: float = 0.5,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The `inputs`, those of `optional` and `IDENTITY` that are there, and the rows whose inputs are usable.

    A column in which more than the share `most_unusable` is blank or impossible is refused.
    """
    origin = source_name(source)
    extras = {name: bool if name == "vetoed" else float for name in optional} | IDENTITY
    table = read_table(source, dict.fromkeys(inputs, float), extras)
    columns = {name: as_floats(table, name, origin) for name in table.column_names if name not in IDENTITY}
    usable = np.ones(len(table), bool)
    for name in inputs:
        values = columns[name]
        bad = _impossible(name, values, detector)
        if bad.sum() > most_unusable * len(bad):
            row = int(bad.argmax())
            raise InputError(
                f"{origin}: {name} is {values[row]:g} in data row {row + 1}, which is blank or impossible in "
                f"{detector.name}; so are {bad.sum() - 1} more. Check the unit, or remove those rows."
            )
        if len(values) >= 20 and _implausible(name, median := float(np.median(values[~bad])), detector):
            raise InputError(
                f"{origin}: the median of {name} is {median:g}. Convert it to the unit in its name."
            )
        usable &= ~bad
    for name in IDENTITY:
        if name in table.column_names and pa.types.is_integer(table[name].type):
            columns[name] = table[name].cast(pa.int64()).fill_null(-1).to_numpy()
    return columns, usable


def _impossible(name: str, values: np.ndarray, detector: Detector) -> np.ndarray:
    largest_m = 1.0001 * (detector.vessel.radius_m + OUTSIDE_VESSEL_M)
    limits = {
        "r": (0, largest_m),
        "dr": (0, 2 * largest_m),
        "cos": (-1.0001, 1.0001),
        "phi": (-3.1416, 3.1416),
    }
    low, high = limits.get(name.split("_")[0], (0, 1e30))
    return ~((low <= values) & (values <= high))


def _implausible(name: str, median: float, detector: Detector) -> bool:
    if name == "dt_ns":
        return median < 0.002 * detector.analysis.window_ns
    return name.endswith("_mev") and not 0.02 < median < 100
