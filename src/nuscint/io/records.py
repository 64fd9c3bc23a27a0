"""Rows whose cells may be lists, such as an event's hits or a trace's samples, from a user's file.

Unlike a flat table, a ROOT or HDF5 file can be read from any row on.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import awkward as ak
import h5py
import numpy as np

from nuscint.errors import InputError
from nuscint.io.atomic import require_file
from nuscint.io.hdf5 import HDF5_SUFFIXES
from nuscint.io.tables import TableLike, column_names, read_chunks, source_name

Chunk = dict[str, ak.Array]
_ROOT_TABLES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


class Records:
    """One table of a file: `tree`, or else the only one that has the `expected` columns.

    In HDF5 a table is a group of datasets, a compound dataset, or a matrix whose columns are named 0, 1 ...
    """

    def __init__(self, source: TableLike, tree: str | None = None, expected: Iterable[str] = ()) -> None:
        self.source, self.origin = source, source_name(source)
        self._stack = ExitStack()
        self._table: Any = None
        expected = [name.lower() for name in expected]
        try:
            with self._reading():
                tables = _tables_of(source, self._stack)
                if tables is None:
                    self.names = column_names(source, expected)
                else:
                    self._table = tables[self._choose(tables, tree, expected)]
                    self.names = _names(self._table)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Each library has its own ways to fail.
            reason = " ".join(str(error).split())[:300]
            raise InputError(
                f"{self.origin}: cannot be read; it may be truncated or damaged ({reason}). Copy or write it again."
            ) from error

    def _choose(self, tables: Mapping[str, Any], tree: str | None, expected: list[str]) -> str:
        listed = ", ".join(list(tables)[:30]) or "none"
        if tree is not None:
            if (tree.strip("/") or "/") not in tables:
                raise InputError(
                    f"{self.origin}: no tree `{tree}`; it has {listed}. Correct `tree` in the map."
                )
            return tree.strip("/") or "/"
        found = {
            name: len({*expected} & {n.lower() for n in _names(table)}) for name, table in tables.items()
        }
        best = [name for name in found if found[name] == max(found.values())]
        if len(best) != 1:
            raise InputError(
                f"{self.origin}: say with `tree` in the map which table to read; it has {listed}."
            )
        return best[0]

    def find(self, name: str) -> str | None:
        """The column as the file spells it, whatever its letter case."""
        if name in self.names:
            return name
        matches = [column for column in self.names if column.strip().lower() == name.lower()]
        if len(matches) > 1:
            raise InputError(f"{self.origin}: columns {matches} could each be {name}. Keep one of them.")
        return matches[0] if matches else None

    def _spelling(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(
                f"{self.origin}: no column `{name}`; it has {', '.join(self.names[:40]) or 'none'}. "
                "Name the right one in the map."
            )
        return found

    def chunks(
        self, columns: Mapping[str, type], rows: int, start: int = 0, stop: int | None = None
    ) -> Iterator[Chunk]:
        """The rows from `start` to `stop`, at most `rows` at a time. The types say how to read text."""
        spelling = {name: self._spelling(name) for name in columns}
        if self._table is None:
            yield from self._streamed(columns, rows, start, stop)
            return
        with self._reading():
            length = _length(self._table, spelling.values(), self.origin)
        stop = length if stop is None else min(stop, length)
        for first in range(start, stop, rows):
            with self._reading():
                cells = _cells(self._table, {*spelling.values()}, first, min(first + rows, stop))
            yield {name: cells[spelt] for name, spelt in spelling.items()}

    def _streamed(
        self, columns: Mapping[str, type], rows: int, start: int, stop: int | None
    ) -> Iterator[Chunk]:
        passed = 0
        for table in read_chunks(
            self.source, {n.lower(): kind for n, kind in columns.items()}, chunk_rows=rows
        ):
            wanted = table[max(start - passed, 0) : None if stop is None else stop - passed]
            passed += len(table)
            if len(wanted):
                yield {name: ak.from_arrow(wanted[name.lower()]) for name in columns}
            if stop is not None and passed >= stop:
                return

    def read(self, columns: Mapping[str, type], start: int = 0, stop: int | None = None) -> Chunk:
        """At once. No rows is an error."""
        chunks = list(self.chunks(columns, 1 << 19, start, stop))
        if not chunks:
            raise InputError(f"{self.origin}: it has no rows. Check that this is the right file.")
        if len(chunks) == 1:
            return chunks[0]
        return {name: ak.concatenate([chunk[name] for chunk in chunks]) for name in columns}


def tree_names(source: TableLike) -> list[str | None]:
    """Every value of `tree` that the file allows; just None for a format that holds one table."""
    with ExitStack() as stack:
        tables = _tables_of(source, stack)
        return [None] if tables is None else list(tables)


def _tables_of(source: TableLike, stack: ExitStack) -> dict[str, Any] | None:
    suffix = require_file(source).suffix.lower() if isinstance(source, str | Path) else None
    if suffix == ".root":
        from nuscint.io.tables.root import _open

        file = stack.enter_context(_open(Path(source)))
        return {name: file[name] for name in file.keys(filter_classname=_ROOT_TABLES, cycle=False)}
    if suffix not in HDF5_SUFFIXES:
        return None
    file = stack.enter_context(h5py.File(source))
    items = {"/": file}
    file.visititems(items.__setitem__)
    return {
        name: item
        for name, item in items.items()
        if isinstance(item, h5py.Group) or (item.ndim == 1 and item.dtype.names) or item.ndim == 2
    }


def _names(table: Any) -> list[str]:
    if isinstance(table, h5py.Dataset):
        return list(table.dtype.names or map(str, range(table.shape[1])))
    if isinstance(table, h5py.Group):
        paths: list[str] = []
        table.visit(paths.append)
        return [path for path in paths if isinstance(table[path], h5py.Dataset) and table[path].ndim]
    return list(table.keys())


def _length(table: Any, names: Iterable[str], origin: str) -> int:
    if not isinstance(table, h5py.Group):
        return len(table) if isinstance(table, h5py.Dataset) else int(table.num_entries)
    lengths = {name: len(table[name]) for name in names}
    if len(set(lengths.values())) > 1:
        raise InputError(f"{origin}: these columns differ in length: {lengths}. Name those of one table.")
    return max(lengths.values())


def _cells(table: Any, names: set[str], start: int, stop: int) -> Chunk:
    if isinstance(table, h5py.Group):
        return {name: _from_hdf5(table[name][start:stop]) for name in names}
    if isinstance(table, h5py.Dataset):
        if table.dtype.names:
            return {name: _from_hdf5(table.fields(name)[start:stop]) for name in names}
        rows = table[start:stop]
        return {name: _from_hdf5(rows[:, int(name)]) for name in names}
    return {name: table[name].array(entry_start=start, entry_stop=stop) for name in names}


def _from_hdf5(values: np.ndarray) -> ak.Array:
    if values.dtype.kind == "S" or (values.dtype.kind == "O" and isinstance(values[0], bytes)):
        return ak.Array([text.decode() for text in values])
    if values.dtype.kind == "O":
        return ak.unflatten(np.concatenate(list(values)), [len(cell) for cell in values])
    return ak.Array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))


def flat(cells: ak.Array) -> ak.Array:
    """One entry for each value, whether the cells are values or lists."""
    return ak.flatten(cells) if cells.ndim > 1 else cells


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
            raise InputError(
                f"{what} holds {values[~exact][0]}, which is blank or not an exact whole number. Give integer ids."
            )
    return values.astype(np.int64)
