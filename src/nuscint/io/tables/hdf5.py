"""HDF5 tables: a group with a dataset for each column, or a compound dataset.

The top group is written, with the provenance as an attribute of the file.
"""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import pyarrow as pa

from nuscint.errors import InputError
from nuscint.io.hdf5_writing import new_hdf5
from nuscint.io.provenance import PROVENANCE_KEY
from nuscint.io.tables.stored import choose_tree, even_blocks, stretches


@dataclass(frozen=True)
class _Table:
    # The dataset of each column. The columns of a compound dataset share it.
    datasets: dict[str, h5py.Dataset]

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [
            (name, str(data.dtype[name]) if data.dtype.names else f"{data.dtype} {data.shape}")
            for name, data in self.datasets.items()
        ]

    def blocks(self, rows: int) -> list[int]:
        lengths = [len(dataset) for dataset in self.datasets.values()]
        return even_blocks(max(lengths, key=lengths.count), rows)

    def read(self, columns: Mapping[str, type | None], chunk_rows: int, rows: range) -> Iterator[pa.Table]:
        lengths = {name: len(self.datasets[name]) for name in columns}
        if len(set(lengths.values())) > 1:
            path = next(iter(self.datasets.values())).file.filename
            raise InputError(f"{path}: its columns differ in length: {lengths}. Write it again.")
        for start, stop in stretches(rows, max(lengths.values()), chunk_rows):
            yield pa.table({name: self._cells(name, slice(start, stop)) for name in columns})

    def _cells(self, name: str, rows: slice) -> pa.Array:
        dataset = self.datasets[name]
        if h5py.check_string_dtype(dataset.dtype):
            return pa.array(dataset.asstr()[rows], pa.string())
        values = (dataset.fields(name) if dataset.dtype.names else dataset)[rows]
        cells = pa.array(values.astype(values.dtype.newbyteorder("="), copy=False).ravel())
        for size in values.shape[:0:-1]:
            cells = pa.FixedSizeListArray.from_arrays(cells, size)
        return cells


def _tables(file: h5py.File) -> dict[str, dict[str, h5py.Dataset]]:
    tables: dict[str, dict[str, h5py.Dataset]] = {}

    def note(path: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.ndim:
            group, _, name = path.rpartition("/")
            if item.dtype.names:
                tables[path] = dict.fromkeys(item.dtype.names, item)
            else:
                tables.setdefault(group or "/", {})[name] = item

    # The top level first, since that keeps the order in which columns were written.
    for name in file:
        note(name, file.get(name))
    file.visititems(note)
    return tables


def tree_names(path: Path) -> list[str]:
    with h5py.File(path) as file:
        return list(_tables(file))


@contextmanager
def open_table(path: Path, expected: frozenset[str], tree: str | None) -> Iterator[_Table]:
    with h5py.File(path) as file:
        tables = _tables(file)
        # A group that is named also has the datasets of the groups below it, by their paths.
        if tree is not None and isinstance(file.get(name := tree.strip("/") or "/"), h5py.Group):
            below = {
                posixpath.relpath(data.name, file[name].name): data
                for datasets in tables.values()
                for data in datasets.values()
                if not data.dtype.names
            }
            tables[name] = {path: data for path, data in below.items() if not path.startswith("../")}
        yield _Table(tables[choose_tree(path, tables, expected, tree)])


def read_provenance(path: Path) -> str | None:
    with h5py.File(path) as file:
        text: str | None = file.attrs.get(PROVENANCE_KEY)
        return text


@contextmanager
def writer(staged: Path, path: Path, schema: pa.Schema, provenance: str) -> Iterator[Callable[..., None]]:
    with new_hdf5(staged) as (file, check):
        file.attrs[PROVENANCE_KEY] = provenance
        for field in schema:
            dtype = h5py.string_dtype() if pa.types.is_string(field.type) else field.type.to_pandas_dtype()
            file.create_dataset(field.name, (0,), dtype, maxshape=(None,), chunks=(1 << 13,))

        def append(table: pa.Table) -> None:
            for name in table.column_names:
                dataset = file[name]
                dataset.resize((len(dataset) + len(table),))
                dataset[-len(table) :] = table[name].to_numpy()
            check()

        yield append
