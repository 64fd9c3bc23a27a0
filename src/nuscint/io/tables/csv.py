"""CSV tables. The provenance lies beside the file, so that any program can read the table itself."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file
from nuscint.io.tables.stored import ALL_ROWS

_MOST_LINES_ABOVE_HEADER = 200
_BLOCK_BYTES = 1 << 24
_SEPARATORS = ",;\t| "
_PLAIN_TYPES: dict[type | None, pa.DataType] = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,]*\d([eE][-+]?\d+)?")


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.provenance.json")


def _header(path: Path, expected: frozenset[str]) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names.

    It is the line that names most expected columns, or else the first that has numbers under its words.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.rstrip("\r\n") for line in islice(file, _MOST_LINES_ABOVE_HEADER)]
    if "\0" in "".join(lines[:1]) or not any(line.strip(_SEPARATORS) for line in lines):
        raise InputError(f"{path}: this is not a table in UTF-8 text. Save it as 'CSV UTF-8'.")
    readings = []
    for separator in _SEPARATORS:
        rows = [
            (number, [cell.strip().strip('"') for cell in line.lstrip("# ").split(separator)])
            for number, line in enumerate(lines)
            if line.strip(_SEPARATORS)
        ]
        for (number, names), (_, below) in zip(rows, [*rows[1:], (0, [])], strict=True):
            heads_numbers = (
                len(names) == len(below)
                and not any(map(_NUMBER.fullmatch, names))
                and any(map(_NUMBER.fullmatch, below))
            )
            hits = len(expected & {name.lower() for name in names})
            rank = hits, not hits and heads_numbers, -number, separator != " " and len(names)
            readings.append((rank, (number, separator, names)))
    return max(readings, key=lambda reading: reading[0])[1]


def read_provenance(path: Path) -> bytes | None:
    return _sidecar(path).read_bytes() if _sidecar(path).is_file() else None


def _conversion(cell: str, kind: type | None, decimal_comma: bool) -> str:
    """SQL that reads a text cell. What is blank or not a number becomes null."""
    respelled = f"translate({cell}, '\N{MINUS SIGN}{',' * decimal_comma}', '-.')"
    if kind is int:
        # Cast straight from text: a clock near 1e18 would lose its last digits in a double.
        return f"""CASE WHEN length({cell}) <= 7 AND {cell} GLOB '[1-9]*.[0-9][0-9][0-9]'
            THEN error({cell} || ' should be a whole number: remove the separators of thousands')
            ELSE coalesce(TRY_CAST({cell} AS BIGINT), TRY_CAST(replace({cell}, '\N{MINUS SIGN}', '-') AS BIGINT)) END"""
    if kind is Decimal:
        # Seconds with a fraction, and masks of 64 bits, which may be hexadecimal.
        exact = "DECIMAL(32, 12)"
        return f"coalesce(TRY_CAST({respelled} AS {exact}), TRY_CAST({cell} AS UBIGINT)::{exact})"
    number = f"coalesce(TRY_CAST({cell} AS DOUBLE), TRY_CAST({respelled} AS DOUBLE))"
    if kind is bool:
        return f"coalesce(TRY_CAST(trim({cell}) AS BOOLEAN), {number} <> 0)"
    return number if kind is float else cell


def _require_whole(path: Path) -> None:
    """Other programs may leave the last line open, but nuscint never does."""
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        if _sidecar(path).is_file() and file.read() not in b"\r\n":
            raise InputError(f"{path}: the file is truncated within its last line. Copy or write it again.")


@dataclass(frozen=True)
class _File:
    path: Path
    line: int
    separator: str
    names: list[str]

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [(name, "text") for name in self.names if name]

    @property
    def _cells(self) -> list[str]:
        return [f"c{index}" for index in range(len(self.names))]

    @cached_property
    def _has_quoted_cells(self) -> bool:
        with self.path.open("rb") as file:
            for _ in range(self.line + 1):
                file.readline()
            return any(b'"' in block for block in iter(lambda: file.read(1 << 20), b""))

    @contextmanager
    def _rows(self) -> Iterator[Any]:
        """The cells as text, in columns c0, c1 ..., less the empty rows, as a DuckDB relation."""
        import duckdb

        _require_whole(self.path)
        cells = self._cells
        # An empty cell is '', and one that the row lacks is null. A row of the wrong length would shift its values.
        keep = f"""CASE
            WHEN trim(c0) = '' AND trim(concat({", ".join(cells)})) = '' THEN false
            WHEN {cells[-1]} IS NULL OR surplus <> '' THEN error('the row that starts with ' || c0
                || ' does not have the {len(cells)} cells of the header')
            ELSE true END"""
        with duckdb.connect(config={"threads": pa.cpu_count()}) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection.read_csv(
                glob.escape(str(self.path)),
                auto_detect=False,
                header=False,
                skiprows=self.line + 1,
                delimiter=self.separator,
                quotechar='"',
                escapechar='"',
                na_values="\x01",
                null_padding=True,
                # DuckDB cannot pad rows in parallel if a quoted cell holds a line break.
                parallel=not self._has_quoted_cells,
                strict_mode=False,
                columns=dict.fromkeys([*cells, "surplus"], "VARCHAR"),
            ).filter(keep)

    def blocks(self, rows: int) -> list[int]:
        with self._rows() as relation:
            return [len(relation)]

    def read(self, columns: Mapping[str, type | None], chunk_rows: int, rows: range) -> Iterator[pa.Table]:
        """Arrow reads plain numbers three times as fast. From the first row that is anything else, DuckDB does."""
        done = 0
        if rows == ALL_ROWS and set(columns.values()) <= _PLAIN_TYPES.keys():
            with suppress(pa.ArrowInvalid):
                for table in self._plain_tables(columns):
                    yield table
                    done += len(table)
                if done:
                    return
        yield from self._any_tables(columns, chunk_rows, range(rows.start + done, rows.stop))

    def _plain_tables(self, columns: Mapping[str, Any]) -> Iterator[pa.Table]:
        """Block by block, since Arrow's own streaming reader has one thread."""
        _require_whole(self.path)
        types = {f"c{self.names.index(name)}": _PLAIN_TYPES[kind] for name, kind in columns.items()}
        reading = pyarrow.csv.ReadOptions(skip_rows=self.line + 1, column_names=self._cells)
        parsing = pyarrow.csv.ParseOptions(delimiter=self.separator)
        converting = pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[""]
        )
        with self.path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES) + file.readline():
                table = pyarrow.csv.read_csv(pa.py_buffer(block), reading, parsing, converting)
                if all(column.null_count for column in table.columns):
                    raise pa.ArrowInvalid("a row may be empty")
                yield table
                reading.skip_rows = 0

    def _any_tables(self, columns: Mapping[str, Any], chunk_rows: int, rows: range) -> Iterator[pa.Table]:
        selection = ", ".join(
            f"{_conversion(f'c{self.names.index(name)}', kind, self.separator != ',')} AS v{index}"
            for index, (name, kind) in enumerate(columns.items())
        )
        with self._rows() as relation:
            wanted = relation if rows == ALL_ROWS else relation.limit(min(len(rows), 2**60), rows.start)
            reader = wanted.project(selection).to_arrow_reader(chunk_rows)
            yield reader.schema.empty_table()
            yield from map(pa.table, reader)


@contextmanager
def open_table(path: Path, expected: frozenset[str], tree: str | None) -> Iterator[_File]:
    yield _File(path, *_header(path, expected))


@contextmanager
def writer(staged: Path, path: Path, schema: pa.Schema, provenance: str) -> Iterator[Callable[..., None]]:
    with pyarrow.csv.CSVWriter(staged, schema) as file:
        yield lambda table: file.write_table(pa.table([_inert(c) for c in table.columns], schema=schema))
    with atomic_file(_sidecar(path)) as sidecar:
        sidecar.write_text(provenance, encoding="utf-8")


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keep a spreadsheet from running text as a formula."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    return pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
