"""Rows whose cells may be lists, such as an event's hits or a trace's samples, as Awkward arrays."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import awkward as ak
import numpy as np

from nuscint.errors import InputError
from nuscint.io.tables import CHUNK_ROWS, Table, TableLike, open_table, source_name
from nuscint.io.tables.stored import ALL_ROWS

Chunk = dict[str, ak.Array]


@dataclass
class Records:
    table: Table
    origin: str

    def chunks(self, columns: Mapping[str, type], size: int, rows: range = ALL_ROWS) -> Iterator[Chunk]:
        """At most `size` rows at a time, and never none. The types say how to read text."""
        self.table.require(columns, "Name the right one in the map.")
        for chunk in filter(len, self.table.chunks(columns, size, rows)):
            yield {name: ak.from_arrow(chunk[name]) for name in columns}

    def read(self, columns: Mapping[str, type], rows: range = ALL_ROWS) -> Chunk:
        """At once. No rows at all is an error."""
        chunks = list(self.chunks(columns, min(len(rows), CHUNK_ROWS), rows))
        if not chunks:
            raise InputError(f"{self.origin}: it has no rows. Check that this is the right file.")
        return {name: ak.concatenate([chunk[name] for chunk in chunks]) for name in columns}


@contextmanager
def open_records(source: TableLike, tree: str | None, expected: Iterable[str]) -> Iterator[Records]:
    """The table `tree`, or else the one that has the `expected` columns."""
    with open_table(source, expected, tree) as table:
        yield Records(table, source_name(source))


def flat(cells: ak.Array) -> ak.Array:
    """One entry for each value, whether the cells are values or lists."""
    while cells.ndim > 1:
        cells = ak.flatten(cells)
    return cells


def sizes(cells: ak.Array) -> np.ndarray:
    """How many values each row holds."""
    while cells.ndim > 2:
        cells = ak.flatten(cells, axis=2)
    return ak.to_numpy(ak.fill_none(ak.num(cells), 0)) if cells.ndim > 1 else np.ones(len(cells), np.int64)


def numbers(cells: ak.Array, what: str) -> np.ndarray:
    """As an array, with NaN for a blank. `what` names the file and the column."""
    values = ak.to_numpy(cells)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} holds {values.dtype}, not numbers. Name the right column in the map.")
    if np.ma.is_masked(values):
        return np.ma.filled(values.astype(np.float64), np.nan)
    return np.asarray(values)


def integers(cells: ak.Array, what: str) -> np.ndarray:
    """Ids as int64. Some programs store them as floating point, which is safe only while they are small."""
    values = numbers(cells, what)
    if values.dtype.kind == "f":
        exact = (values == np.rint(values)) & (np.abs(values) <= 2 ** (np.finfo(values.dtype).nmant + 1))
        if not exact.all():
            faulty = "a blank or invalid value" if np.isnan(values[~exact][0]) else values[~exact][0]
            raise InputError(f"{what} holds {faulty}. Give an exact whole number in every row.")
    return values.astype(np.int64)
