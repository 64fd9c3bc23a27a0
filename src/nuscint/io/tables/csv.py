"""CSV tables. The provenance lies beside the file, so that any program can read the table itself."""

import glob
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
    return max(readings, key=lambda r: (len(expected & {name.lower() for name in r[2]}), -r[0], len(r[2])))


def column_names(path: Path, expected: frozenset[str]) -> list[str]:
    return [name for name in _header(path, expected)[2] if name]


def read_provenance(path: Path) -> bytes | None:
    return _sidecar(path).read_bytes() if _sidecar(path).is_file() else None


def _conversion(column: str, kind: type | None, decimal_comma: bool) -> str:
    """SQL that reads a text column. What is blank or not a number becomes null."""
    number = f"replace({column}, ',', '.')" if decimal_comma else column
    if kind is int:
        # Cast straight from text: a clock near 1e18 would lose its last digits in a double.
        return f"TRY_CAST({number} AS BIGINT)"
    if kind is bool:
        return f"coalesce(TRY_CAST(trim({column}) AS BOOLEAN), TRY_CAST({number} AS DOUBLE) <> 0)"
    return f"TRY_CAST({number} AS DOUBLE)" if kind is float else column


def read_chunks(path: Path, columns: Mapping[str, type | None], chunk_rows: int) -> Iterator[pa.Table]:
    line, separator, names = _header(path, frozenset(name.lower() for name in columns))
    cells = [f"c{index}" for index in range(len(names))]
    selection = [_conversion(cells[names.index(n)], kind, separator != ",") for n, kind in columns.items()]
    with duckdb.connect() as connection:
        rows = connection.read_csv(
            glob.escape(str(path)),
            auto_detect=False,
            header=False,
            skiprows=line + 1,
            delimiter=separator,
            quotechar='"',
            escapechar='"',
            columns=dict.fromkeys(cells, "VARCHAR"),
        ).filter(f"coalesce({', '.join(cells)}) IS NOT NULL")
        named = ", ".join(f"{value} AS v{index}" for index, value in enumerate(selection))
        reader = rows.project(named).to_arrow_reader(chunk_rows)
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
