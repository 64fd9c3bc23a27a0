"""A user's trigger tables as one stream of rows, with all that says how to read it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from nuscint.errors import InputError
from nuscint.io.exclusions import Intervals, VetoIntervals
from nuscint.io.maps import open_mapped
from nuscint.io.maps.description import POSITION, TriggerMap
from nuscint.io.numbers import as_clock, as_integers
from nuscint.io.tables import CHUNK_ROWS, TableLike
from nuscint.io.tables.stored import ALL_ROWS

REQUIRED = ("time_ns", "energy_mev", *POSITION)


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of one table, in our columns, and the number of the first in that table and in the stream."""

    origin: str
    file_row: int
    row: int
    table: pa.Table

    def cut_at(self, rows: Iterable[int]) -> Iterator[Piece]:
        edges = [
            0,
            *(row - self.row for row in rows if 0 < row - self.row < len(self.table)),
            len(self.table),
        ]
        for start, stop in pairwise(edges):
            yield Piece(self.origin, self.file_row + start, self.row + start, self.table[start:stop])


@dataclass(frozen=True)
class Recording:
    sources: Iterable[TableLike]
    columns: TriggerMap = field(default_factory=TriggerMap)
    good_runs: Intervals | None = None
    veto_intervals: VetoIntervals = field(default_factory=VetoIntervals)
    # Put all rows in order of run and time first, in memory.
    sort: bool = False
    # The length of each table. Known, it lets reading start anywhere.
    lengths: Sequence[int] = ()

    @property
    def is_in_files(self) -> bool:
        return not self.sort and all(isinstance(source, str | Path) for source in self.sources)

    def blocks(self, place: int, source: TableLike, rows: int) -> list[int]:
        """Of one table, which is thereby checked for its columns; see `Table.blocks`."""
        with open_mapped(source, self.columns, REQUIRED, place) as mapped:
            return mapped.table.blocks(rows)

    def check_columns(self) -> None:
        """Fail now, not after hours, if the last file lacks a column."""
        for place, source in islice(enumerate(self.sources), 1, None):
            with open_mapped(source, self.columns, REQUIRED, place):
                pass

    def pieces(self, chunk_rows: int, rows: range = ALL_ROWS) -> Iterator[Piece]:
        return self._sorted(chunk_rows) if self.sort else self._in_turn(chunk_rows, rows)

    def _in_turn(self, chunk_rows: int, rows: range) -> Iterator[Piece]:
        first = 0
        for place, source in enumerate(self.sources):
            if first >= rows.stop:
                return
            if self.lengths and first + self.lengths[place] <= rows.start:
                first += self.lengths[place]
                continue
            row = max(rows.start - first, 0)
            wanted = ALL_ROWS if rows == ALL_ROWS else range(row, rows.stop - first)
            with open_mapped(source, self.columns, REQUIRED, place) as mapped:
                for table in mapped.chunks(chunk_rows, wanted):
                    if len(table):
                        yield Piece(mapped.origin, row, first + row, table)
                    row += len(table)
            first += row

    def _sorted(self, chunk_rows: int) -> Iterator[Piece]:
        """Rows keep their event numbers."""
        tables: list[pa.Table] = []
        origins = []
        for piece in self._in_turn(CHUNK_ROWS, ALL_ROWS):
            table = piece.table
            columns = {"run": np.zeros(len(table), np.int64), "event": piece.row + np.arange(len(table))}
            for name in table.column_names:
                columns[name] = table[name]
                if name in ("time_ns", "run", "event"):
                    values, present = (as_clock if name == "time_ns" else as_integers)(
                        table, name, piece.origin
                    )
                    columns[name] = pa.array(values, mask=~present)
            if tables and columns.keys() != set(tables[0].column_names):
                raise InputError(
                    f"{piece.origin}: files that are sorted together must have the same optional columns."
                )
            tables.append(pa.table(columns))
            origins.append(piece.origin)
        if tables:
            whole = pa.concat_tables(tables, promote_options="permissive")
            whole = whole.sort_by([("run", "ascending"), ("time_ns", "ascending")])
            origin = f"{origins[0]}{' and the others' * (len(set(origins)) > 1)}, once sorted"
            for row in range(0, len(whole), chunk_rows):
                yield Piece(origin, row, row, whole.slice(row, chunk_rows))
