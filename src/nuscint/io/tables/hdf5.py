"""HDF5 tables: one dataset for each column, and the provenance as an attribute of the file."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import h5py
import pyarrow as pa

from nuscint.errors import InputError
from nuscint.io.provenance import PROVENANCE_KEY


def column_names(path: Path, expected: frozenset[str]) -> list[str]:
    with h5py.File(path) as file:
        return [name for name, item in file.items() if isinstance(item, h5py.Dataset) and item.ndim == 1]


def read_provenance(path: Path) -> str | None:
    with h5py.File(path) as file:
        text: str | None = file.attrs.get(PROVENANCE_KEY)
        return text


def read_chunks(path: Path, columns: Mapping[str, type | None], chunk_rows: int) -> Iterator[pa.Table]:
    with h5py.File(path) as file:
        lengths = {name: len(file[name]) for name in columns}
        if len(set(lengths.values())) > 1:
            raise InputError(f"{path}: its columns differ in length: {lengths}. Write it again.")
        views = {
            name: file[name].asstr()
            if h5py.check_string_dtype(file[name].dtype)
            else file[name].astype(file[name].dtype.newbyteorder("="))
            for name in columns
        }
        for start in range(0, max(*lengths.values(), 1), chunk_rows):
            yield pa.table({name: view[start : start + chunk_rows] for name, view in views.items()})


@contextmanager
def writer(staged: Path, path: Path, schema: pa.Schema, provenance: str) -> Iterator[Callable[..., None]]:
    with h5py.File(staged, "w", track_order=True) as file:
        file.attrs[PROVENANCE_KEY] = provenance
        for field in schema:
            dtype = h5py.string_dtype() if pa.types.is_string(field.type) else field.type.to_pandas_dtype()
            file.create_dataset(field.name, (0,), dtype, maxshape=(None,), chunks=(1 << 13,))

        def append(table: pa.Table) -> None:
            for name in table.column_names:
                dataset = file[name]
                dataset.resize((len(dataset) + len(table),))
                dataset[-len(table) :] = table[name].to_numpy()

        yield append
