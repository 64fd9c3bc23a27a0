"""Flat tables as Parquet, CSV, ROOT, HDF5 or Arrow, chosen by suffix, with their provenance."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np
import pyarrow as pa

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file, require_file
from nuscint.io.provenance import PROVENANCE_KEY, Provenance
from nuscint.io.tables.arrow import InMemory
from nuscint.io.tables.stored import ALL_ROWS, Stored

# A path, or anything that `pyarrow.table` accepts: a dict of arrays, a pandas, Polars or Arrow table.
TableLike = Any

CHUNK_ROWS = 1 << 19
BACKENDS = {
    ".parquet": "parquet",
    ".csv": "csv",
    ".root": "root",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".lh5": "hdf5",
    ".arrow": "arrow",
}
_ELEMENT = re.compile(r"(.+)\[(\d+)\]")


def _backend(path: Path) -> ModuleType:
    if path.suffix.lower() not in BACKENDS:
        raise InputError(f"{path}: the suffix gives a table's format. Use one of {', '.join(BACKENDS)}.")
    return import_module(f"{__name__}.{BACKENDS[path.suffix.lower()]}")


def source_name(source: TableLike) -> str:
    """What messages call this table."""
    return str(source) if isinstance(source, str | Path) else "the table in memory"


@contextmanager
def _reading(source: TableLike) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # Each format's library has its own ways to fail on a damaged file.
        reason = " ".join(str(error).split("\n\n")[0].split())[:300]
        if not isinstance(source, str | Path):
            raise InputError(
                f"The table in memory cannot be read ({reason}). Give columns of numbers."
            ) from error
        raise InputError(
            f"{source}: cannot be read as {Path(source).suffix}; it may be truncated or damaged ({reason}). "
            "Copy or write it again."
        ) from error


class Table:
    """An open table. Its columns are found whatever their letter case, and `name[2]` is an element of a list."""

    def __init__(self, source: TableLike, stored: Stored):
        self._source, self._stored = source, stored
        with _reading(source):
            self.columns = stored.columns
        self.names = [name for name, _ in self.columns]

    def has(self, name: str) -> bool:
        return self._find(name) is not None

    def _find(self, name: str) -> tuple[str, int | None] | None:
        """The column as the table spells it, and which element of its cells is meant."""
        matches = [column for column in self.names if column == name] or [
            column for column in self.names if column.strip().lower() == name.lower()
        ]
        if len(matches) > 1:
            raise InputError(
                f"{source_name(self._source)}: columns {matches} could each be {name}. Keep one of them."
            )
        if matches:
            return matches[0], None
        element = _ELEMENT.fullmatch(name)
        return (found[0], int(element[2])) if element and (found := self._find(element[1])) else None

    def require(self, names: Iterable[str], mend: str | None = None) -> None:
        if missing := [name for name in names if not self.has(name)]:
            raise self.lacks(missing, mend)

    def lacks(self, missing: Iterable[str], mend: str | None = None) -> InputError:
        mend = mend or "Add or rename the column, with its values in the unit that the name states."
        return InputError(
            f"{source_name(self._source)}: no column {', '.join(missing)}; "
            f"it has {', '.join(self.names[:30]) or 'none'}{' ...' * (len(self.names) > 30)}. {mend}"
        )

    def blocks(self, rows: int = CHUNK_ROWS) -> list[int]:
        """Stretches at whose starts reading can begin cheaply. Their lengths add up to the table's."""
        with _reading(self._source):
            return self._stored.blocks(rows)

    def chunks(
        self, columns: Mapping[str, type | None], chunk_rows: int = CHUNK_ROWS, rows: range = ALL_ROWS
    ) -> Iterator[pa.Table]:
        """The types (`int`, `float`, `bool`, `Decimal`) say how to read text; binary formats keep their own.

        No rows give one empty chunk.
        """
        if chunk_rows < 1:
            raise InputError("The chunk size must be at least 1 row.")
        places = {name: place for name in columns if (place := self._find(name))}
        types = {column: columns[name] for name, (column, _) in places.items()}
        empty = None
        with _reading(self._source):
            for number, stored in enumerate(self._stored.read(types, chunk_rows, rows)):
                cells = dict(zip(types, stored.columns, strict=True))
                table = pa.table({name: _element(cells[column], at) for name, (column, at) in places.items()})
                empty = table if not len(table) and (number == 0 or empty is not None) else None
                for start in range(0, len(table), chunk_rows):
                    yield table.slice(start, chunk_rows)
        if empty is not None:
            yield empty


def _element(cells: pa.ChunkedArray, index: int | None) -> pa.ChunkedArray:
    """Blank where a list is too short."""
    if index is None or not pa.types.is_nested(cells.type):
        return cells
    import pyarrow.compute as pc

    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    return pc.list_flatten(cells).take(pa.array(np.cumsum(lengths) - lengths + index, mask=lengths <= index))


@contextmanager
def open_table(source: TableLike, expected: Iterable[str] = (), tree: str | None = None) -> Iterator[Table]:
    """`expected` names help to find a header or a tree. Formats that hold one table ignore `tree`."""
    hints = frozenset(hint.lower() for name in expected for hint in (name, _ELEMENT.sub(r"\1", name)))
    with ExitStack() as stack:
        with _reading(source):
            if isinstance(source, str | Path):
                path = require_file(source)
                stored = stack.enter_context(_backend(path).open_table(path, hints, tree))
            else:
                stored = InMemory(pa.table(source))
        yield Table(source, stored)


def tree_names(source: TableLike) -> list[str | None]:
    """Every value that `tree` can have: just None for a format that holds one table."""
    if not isinstance(source, str | Path):
        return [None]
    with _reading(source):
        backend = _backend(require_file(source))
        return backend.tree_names(Path(source)) if hasattr(backend, "tree_names") else [None]


def read_chunks(
    source: TableLike,
    required: Mapping[str, type] | None = None,
    optional: Mapping[str, type] | None = None,
    chunk_rows: int = CHUNK_ROWS,
) -> Iterator[pa.Table]:
    """Stream the named columns, or all of them if none is named; see `Table.chunks`."""
    wanted = {**(required or {}), **(optional or {})}
    with open_table(source, wanted) as table:
        table.require(required or {})
        yield from table.chunks(wanted or dict.fromkeys(table.names), chunk_rows)


def read_table(
    source: TableLike, required: Mapping[str, type] | None = None, optional: Mapping[str, type] | None = None
) -> pa.Table:
    """The whole table at once; see `read_chunks`."""
    return pa.concat_tables(read_chunks(source, required, optional))


def read_provenance(source: TableLike) -> Provenance | None:
    """The record of a table that nuscint made, or None for any other."""
    with _reading(source):
        if isinstance(source, str | Path):
            text = _backend(require_file(source)).read_provenance(Path(source))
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
