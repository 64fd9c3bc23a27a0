"""Which rows of a user's file belong to which event."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuscint.errors import InputError
from nuscint.io.records import Chunk, Records, integers, open_records, sizes
from nuscint.io.tables import TableLike

# How much of a file is read at once, before it is unpacked.
BYTES_PER_READ = 4_000_000
ROWS_PER_SCAN = 1 << 18


@dataclass(frozen=True)
class EventRows:
    """The event `events[i]` has the rows from `starts[i]` to `stops[i]`. It holds no open file.

    Rows with a negative event number, as RAT gives an event that did not trigger, belong to none.
    """

    source: TableLike
    origin: str
    tree: str | None
    names: list[str]
    events: NDArray[np.int64]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    rows_per_read: int
    untriggered: int

    @classmethod
    def scan(
        cls, source: TableLike, tree: str | None, names: list[str], event: str | None, pmt: str | None
    ) -> Self:
        """`names` are the columns that find the table. Unless `pmt` holds single ids, each row is an event."""
        with open_records(source, tree, names) as records:
            row_per_event = pmt is None or records.read({pmt: int}, range(1))[pmt].ndim > 1
            events, edges = _runs(records, event, row_per_event)
        kept = events >= 0
        if not kept.any():
            raise InputError(
                f"{records.origin}: `{event}` is negative in every row, so no event has triggered."
            )
        ordered = np.sort(events[kept])
        if not row_per_event and len(again := ordered[1:][np.diff(ordered) == 0]):
            raise InputError(
                f"{records.origin}: the rows of event {again[0]} do not follow one another. "
                f"Sort the table by `{event}`, and keep each run in a file of its own."
            )
        rows_per_read = ROWS_PER_SCAN
        if isinstance(source, str | Path):
            source = Path(source).absolute()
            rows_per_read = int(
                np.clip(edges[-1] * BYTES_PER_READ // source.stat().st_size, 1, ROWS_PER_SCAN)
            )
        places = (events[kept], edges[:-1][kept], edges[1:][kept])
        return cls(source, records.origin, tree, names, *places, rows_per_read, int(np.sum(~kept)))

    @property
    def seekable(self) -> bool:
        """Whether another process can cheaply read a part."""
        return isinstance(self.source, Path) and self.source.suffix.lower() != ".csv"

    def part(self, start: int, stop: int) -> Self:
        chosen = slice(start, stop)
        return replace(self, events=self.events[chosen], starts=self.starts[chosen], stops=self.stops[chosen])

    def chunks(self, columns: Mapping[str, type]) -> Iterator[tuple[NDArray[np.int64], Chunk]]:
        """Rows in order: for each its place in `events`, and the cells."""
        first = int(self.starts[0])
        with open_records(self.source, self.tree, self.names) as records:
            for chunk in records.chunks(columns, self.rows_per_read, range(first, self.stops[-1])):
                rows = first + np.arange(len(next(iter(chunk.values()))))
                first += len(rows)
                places = np.searchsorted(self.starts, rows, side="right") - 1
                kept = rows < self.stops[places]
                if kept.all():
                    yield places, chunk
                elif kept.any():
                    yield places[kept], {name: cells[kept] for name, cells in chunk.items()}

    def beside(self, cells: ak.Array, name: str, counts: np.ndarray, places: np.ndarray) -> np.ndarray:
        """For rows of `counts` entries each: which of the column's values goes with each entry."""
        if cells.ndim == 1:
            return np.repeat(np.arange(len(cells)), counts)
        if len(uneven := np.flatnonzero(sizes(cells) != counts)):
            raise InputError(
                f"{self.origin}: in event {self.events[places[uneven[0]]]}, `{name}` is not as long as the list "
                "of PMTs. Name columns that belong together."
            )
        return np.arange(counts.sum())


def _runs(records: Records, event: str | None, row_per_event: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each event's number, and the edges between their rows."""
    if event is None and not row_per_event:
        raise InputError(
            f"{records.origin}: an event has many rows. Name its number with `event` in the map."
        )
    found: list[np.ndarray] = []
    starts, rows = [], 0
    for numbers in _event_numbers(records, event):
        new = np.ones(len(numbers), bool)
        if not row_per_event:
            new[1:] = numbers[1:] != numbers[:-1]
            new[0] = not found or numbers[0] != found[-1][-1]
        if new.any():
            found.append(numbers[new])
            starts.append(rows + np.flatnonzero(new))
        rows += len(numbers)
    if not rows:
        raise InputError(f"{records.origin}: it has no rows. Check that this is the right file.")
    return np.concatenate(found), np.concatenate([*starts, [rows]])


def _event_numbers(records: Records, event: str | None) -> Iterator[NDArray[np.int64]]:
    if event is None:
        yield np.arange(sum(records.table.blocks()))
        return
    for chunk in records.chunks({event: int}, ROWS_PER_SCAN):
        if chunk[event].ndim > 1:
            raise InputError(f"{records.origin}: `{event}` holds lists. Name a column with one number a row.")
        yield integers(chunk[event], f"{records.origin}: `{event}`")
