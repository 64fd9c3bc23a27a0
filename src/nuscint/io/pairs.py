"""Read tables of pairs, such as `select` writes."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.io.tables import TableLike, read_table, source_name
from nuscint.io.triggers import OUTSIDE_VESSEL_M, as_floats

IDENTITY = {"run": int, "prompt_event": int, "delayed_event": int}


def read_pairs(
    source: TableLike, inputs: Iterable[str], detector: Detector, optional: Iterable[str] = ()
) -> dict[str, np.ndarray]:
    """The named columns, and those of `optional` and `IDENTITY` that are there. Every value must be usable."""
    origin = source_name(source)
    table = read_table(
        source,
        dict.fromkeys(inputs, float),
        {name: bool if name == "vetoed" else float for name in optional} | IDENTITY,
    )
    columns = {name: as_floats(table, name, origin) for name in table.column_names if name not in IDENTITY}
    largest_m = detector.vessel.radius_m + OUTSIDE_VESSEL_M
    for name, values in columns.items():
        bad = ~np.isfinite(values)
        if name.endswith(("_m", "_mev", "_ns")):
            bad |= values < 0
        if name.endswith("_m"):
            bad |= values > 1.0001 * largest_m * (2 if name == "dr_m" else 1)
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                f"{origin}: {name} is {values[row]:g} in data row {row + 1}, which is blank or impossible in "
                f"{detector.name}. Check the unit, or remove that row."
            )
        if len(values) >= 20 and _implausible(name, float(np.median(values)), detector):
            raise InputError(
                f"{origin}: the median of {name} is {np.median(values):g}. Convert it to the unit in its name."
            )
    for name in IDENTITY:
        if name in table.column_names and pa.types.is_integer(table[name].type):
            columns[name] = table[name].cast(pa.int64()).fill_null(-1).to_numpy()
    return columns


def _implausible(name: str, median: float, detector: Detector) -> bool:
    if name == "dt_ns":
        return median < 0.002 * detector.analysis.window_ns
    return name.endswith("_mev") and not 0.02 < median < 100
