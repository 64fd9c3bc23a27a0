"""Flat tables as Parquet, CSV, ROOT or HDF5, chosen by suffix, with their provenance."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import pyarrow as pa

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file, require_file
from nuscint.io.provenance import PROVENANCE_KEY, Provenance

# A path, or anything that `pyarrow.table` accepts: a dict of arrays, a pandas, Polars or Arrow table.
TableLike = Any

CHUNK_ROWS = 1 << 19
_BACKENDS = {".parquet": "parquet", ".csv": "csv", ".root": "root", ".h5": "hdf5", ".hdf5": "hdf5"}


def _backend(path: Path) -> ModuleType:
    if path.suffix.lower() not in _BACKENDS:
        raise InputError(f"{path}: the suffix gives a table's format. Use one of {', '.join(_BACKENDS)}.")
    return import_module(f"{__name__}.{_BACKENDS[path.suffix.lower()]}")


def source_name(source: TableLike) -> str:
    """What messages call this table."""
    return str(source) if isinstance(source, str | Path) else "the table in memory"


@contextmanager
def _reading(path: Path) -> Iterator[ModuleType]:
    backend = _backend(require_file(path))
    try:
        yield backend
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each format's library has its own ways to fail on a damaged file.
        reason = " ".join(str(error).split("\n\n")[0].split())[:300]
        raise InputError(
            f"{path}: cannot be read as {path.suffix}; it may be truncated or damaged ({reason}). "
            "Copy or write it again."
        ) from error


def column_names(source: TableLike, expected: Iterable[str] = ()) -> list[str]:
    """The columns as the table spells them. `expected` names help to find a header or a tree."""
    if not isinstance(source, str | Path):
        return list(pa.table(source).column_names)
    with _reading(Path(source)) as backend:
        return list(backend.column_names(Path(source), frozenset(expected)))


def read_chunks(
    source: TableLike,
    required: Mapping[str, type] | None = None,
    optional: Mapping[str, type] | None = None,
    chunk_rows: int = CHUNK_ROWS,
) -> Iterator[pa.Table]:
    """Stream columns, matched whatever their letter case; all of them if none is named.

    The types (`int`, `float`, `bool`) say how to read text; binary formats keep their own.
    An empty table gives one chunk with no rows.
    """
    if chunk_rows < 1:
        raise InputError("The chunk size must be at least 1 row.")
    wanted = {**(required or {}), **(optional or {})}
    present = column_names(source, wanted)
    spelling = _match_columns(present, wanted, required or {}, source_name(source))
    types = {spelling[name]: wanted[name] for name in spelling} if wanted else dict.fromkeys(present)
    names = list(spelling) if wanted else present
    if isinstance(source, str | Path):
        with _reading(Path(source)) as backend:
            for chunk in backend.read_chunks(Path(source), types, chunk_rows):
                yield chunk.rename_columns(names)
    else:
        table = pa.table(source).select(list(types)).rename_columns(names)
        for start in range(0, max(len(table), 1), chunk_rows):
            yield table.slice(start, chunk_rows)


def _match_columns(
    present: list[str], wanted: Iterable[str], required: Iterable[str], origin: str
) -> dict[str, str]:
    spelling = {}
    for name in wanted:
        matches = [column for column in present if column.strip().lower() == name]
        if len(matches) > 1:
            raise InputError(f"{origin}: columns {matches} could each be {name}. Keep one of them.")
        if matches:
            spelling[name] = matches[0]
    if missing := [name for name in required if name not in spelling]:
        raise InputError(
            f"{origin}: no column {', '.join(missing)}; it has {', '.join(present[:30]) or 'none'}. "
            "Add or rename the column, with its values in the unit that the name states."
        )
    return spelling


def read_table(
    source: TableLike, required: Mapping[str, type] | None = None, optional: Mapping[str, type] | None = None
) -> pa.Table:
    """The whole table at once; see `read_chunks`."""
    return pa.concat_tables(read_chunks(source, required, optional))


def read_provenance(source: TableLike) -> Provenance | None:
    """The record of a table that nuscint made, or None for any other."""
    if isinstance(source, str | Path):
        with _reading(Path(source)) as backend:
            text = backend.read_provenance(Path(source))
    else:
        text = (pa.table(source).schema.metadata or {}).get(PROVENANCE_KEY.encode())
    return None if text is None else Provenance.from_json(text, source_name(source))


def with_provenance(table: TableLike, provenance: Provenance) -> pa.Table:
    return pa.table(table).replace_schema_metadata({PROVENANCE_KEY: provenance.to_json()})


class TableWriter:
    """Write chunk after chunk; the file appears when the `with` block succeeds.

    The first chunk, which may have no rows, sets the columns. With no `path`, chunks gather in `table`.
    """

    def __init__(self, path: str | Path | None, provenance: Provenance, inputs: Iterable[object] = ()):
        self._path = None if path is None else Path(path)
        self._provenance = provenance
        self._inputs = inputs
        self._append: Any = None
        self._chunks: list[pa.Table] = []

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        if self._path is not None:
            self._backend = _backend(self._path)
            self._staged = self._stack.enter_context(atomic_file(self._path, self._inputs))
        return self

    def write(self, chunk: TableLike) -> None:
        table = pa.table(chunk)
        if self._path is None:
            self._chunks.append(table)
            return
        if self._append is None:
            writer = self._backend.writer(self._staged, self._path, table.schema, self._provenance.to_json())
            self._append = self._stack.enter_context(writer)
        if len(table):
            self._append(table)

    @property
    def table(self) -> pa.Table | None:
        """What was written, if no path was given."""
        return with_provenance(pa.concat_tables(self._chunks), self._provenance) if self._chunks else None

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)


def write_table(
    path: str | Path, table: TableLike, provenance: Provenance, inputs: Iterable[object] = ()
) -> None:
    with TableWriter(path, provenance, inputs) as writer:
        writer.write(table)
