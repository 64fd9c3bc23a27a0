"""CSV tables. The provenance lies beside the file, so that any program can read the table itself."""

import glob
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file

_MOST_LINES_ABOVE_HEADER = 200
_SEPARATORS = ",;\t| "


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.provenance.json")


def _header(path: Path, expected: frozenset[str]) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names: of the line that names most expected columns."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.rstrip("\r\n") for line in islice(file, _MOST_LINES_ABOVE_HEADER)]
    if "\0" in lines[0]:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as 'CSV UTF-8'.")
    readings = [
        (number, separator, [name.strip().strip('"') for name in line.lstrip("# ").split(separator)])
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    return max(
        readings,
        key=lambda r: (len(expected & {name.lower() for name in r[2]}), -r[0], r[1] != " " and len(r[2])),
    )


def column_names(path: Path, expected: frozenset[str]) -> list[str]:
    return [name for name in _header(path, expected)[2] if name]


def read_provenance(path: Path) -> bytes | None:
    return _sidecar(path).read_bytes() if _sidecar(path).is_file() else None


def _conversion(cell: str, kind: type | None, decimal_comma: bool) -> str:
    """SQL that reads a text cell. What is blank or not a number becomes null."""
    if kind is int:
        # Cast straight from text: a clock near 1e18 would lose its last digits in a double.
        return f"TRY_CAST({cell} AS BIGINT)"
    respelled = f"translate({cell}, '\N{MINUS SIGN}{',' * decimal_comma}', '-.')"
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


def read_chunks(path: Path, columns: Mapping[str, type | None], chunk_rows: int) -> Iterator[pa.Table]:
    _require_whole(path)
    line, separator, names = _header(path, frozenset(name.lower() for name in columns))
    cells = [f"c{index}" for index in range(len(names))]
    selection = [_conversion(cells[names.index(n)], kind, separator != ",") for n, kind in columns.items()]
    # An empty cell is '', and one that the row lacks is null. A row of the wrong length would shift its values.
    keep = f"""CASE
        WHEN trim(c0) = '' AND trim(concat({", ".join(cells)})) = '' THEN false
        WHEN {cells[-1]} IS NULL OR surplus <> '' THEN error('the row that starts with ' || c0 || ' does not have '
            || 'the {len(cells)} cells of the header')
        ELSE true END"""
    with duckdb.connect() as connection:
        rows = connection.read_csv(
            glob.escape(str(path)),
            auto_detect=False,
            header=False,
            skiprows=line + 1,
            delimiter=separator,
            quotechar='"',
            escapechar='"',
            na_values="\x01",
            null_padding=True,
            strict_mode=False,
            columns=dict.fromkeys([*cells, "surplus"], "VARCHAR"),
        )
        named = ", ".join(f"{value} AS v{index}" for index, value in enumerate(selection))
        reader = rows.filter(keep).project(named).to_arrow_reader(chunk_rows)
        empty = True
        for batch in reader:
            empty = False
            yield pa.table(batch)
        if empty:
            yield reader.schema.empty_table()


@contextmanager
def writer(staged: Path, path: Path, schema: pa.Schema, provenance: str) -> Iterator[Callable[..., None]]:
    with pyarrow.csv.CSVWriter(staged, schema) as file:
        yield lambda table: file.write_table(pa.table([_inert(c) for c in table.columns], schema=schema))
    with atomic_file(_sidecar(path)) as sidecar:
        sidecar.write_text(provenance, encoding="utf-8")


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keep a spreadsheet from running text as a formula."""
    if not pa.types.is_string(column.type):
        return column
    return pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
