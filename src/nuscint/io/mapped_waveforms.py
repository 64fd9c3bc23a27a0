"""Waveforms in a user's own layout: a row for each fired channel or each event, or a column for each channel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuscint.errors import InputError
from nuscint.io import waveforms
from nuscint.io.event_map import WaveformMap
from nuscint.io.event_rows import EventRows
from nuscint.io.provenance import Provenance
from nuscint.io.records import Chunk, flat, integers, numbers, sizes
from nuscint.io.tables import TableLike
from nuscint.io.units import NANOSECONDS
from nuscint.io.waveforms import FEWEST_SAMPLES, Placed, Readout, Traces, kernel_counts

# With fewer fired channels in an average event, more than 1 % of the triggers may have left no row.
FEWEST_FIRED = 5


@dataclass
class MappedWaveforms:
    """A `WaveformSource` that holds no open file. A trace with a negative PMT id is no PMT's, and is left out."""

    columns: WaveformMap
    rows: EventRows
    readout: Readout
    origin: object
    events: NDArray[np.int64]
    pmt_ids: NDArray[np.int64] | None
    # The number of traces in the whole file; None if every event has every channel.
    fired: int | None
    provenance: Provenance | None = None

    @property
    def triggers(self) -> int | None:
        if self.columns.triggers is not None or self.fired is None:
            return self.columns.triggers
        if self.fired < min(FEWEST_FIRED, self.readout.channels) * len(self.events):
            raise InputError(
                f"{self.origin}: its events have {self.fired / len(self.events):.2g} traces on average, so some "
                "triggers have left none. The gain needs their number: give `triggers` in the map."
            )
        return len(self.events)

    @property
    def seekable(self) -> bool:
        return self.rows.seekable

    @property
    def untriggered(self) -> int:
        return self.rows.untriggered

    def batches(self) -> Iterator[Traces]:
        return (placed.traces for placed in self.placed())

    def part(self, start: int, stop: int) -> Callable[[], Iterator[Placed]]:
        return replace(self, rows=self.rows.part(start, stop), events=self.events[start:stop]).placed

    def placed(self) -> Iterator[Placed]:
        columns = self.columns
        wanted: dict[str, type] = {columns.pmt: int} if isinstance(columns.pmt, str) else {}
        wanted |= dict.fromkeys(
            [*([columns.start] if columns.start else []), *_sample_columns(columns)], float
        )
        step = max(waveforms.SAMPLES_PER_BATCH // self.readout.samples, 1)
        for places, chunk in self.rows.chunks(wanted):
            traces, rows, start_ns = self._unpacked(places, chunk)
            for first in range(0, len(rows), step):
                batch = slice(first, first + step)
                yield Placed(traces.take(batch), rows[batch], start_ns[batch])

    def _unpacked(self, places: np.ndarray, chunk: Chunk) -> tuple[Traces, np.ndarray, np.ndarray]:
        columns, names = self.columns, _sample_columns(self.columns)
        if isinstance(columns.pmt, str):
            assert self.pmt_ids is not None
            each = sizes(chunk[columns.pmt])
            ids = integers(flat(chunk[columns.pmt]), f"{self.origin}: `{columns.pmt}`")
            channels = np.where(ids >= 0, np.searchsorted(self.pmt_ids, ids), -1)
        else:
            each = np.full(len(places), self.readout.channels)
            channels = np.tile(np.arange(self.readout.channels), len(places))
        by_column = [self._counts(chunk[name], name, each // len(names), places) for name in names]
        counts = by_column[0] if len(names) == 1 else np.stack(by_column, axis=1).reshape(len(channels), -1)
        start_ns = np.zeros(len(channels))
        if columns.start and columns.time_unit:
            starts = numbers(flat(chunk[columns.start]), f"{self.origin}: `{columns.start}`")
            starts = starts.astype(np.float64)
            start_ns = starts[self.rows.beside(chunk[columns.start], columns.start, each, places)]
            start_ns *= NANOSECONDS[columns.time_unit]
        kept = slice(None) if (channels >= 0).all() else channels >= 0
        traces = Traces(kernel_counts(counts[kept]), channels[kept], np.ones(len(channels), np.float32)[kept])
        return traces, np.repeat(places, each)[kept], start_ns[kept]

    def _counts(self, cells: ak.Array, name: str, each: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(traces, samples), from rows of `each` traces."""
        uneven = sizes(cells) != each * self.readout.samples
        if cells.ndim > 2:
            uneven |= ak.to_numpy(ak.any(ak.num(cells, axis=2) != self.readout.samples, axis=1))
        if uneven.any():
            raise InputError(
                f"{self.origin}: in event {self.events[places[uneven][0]]}, `{name}` does not hold "
                f"{self.readout.samples} samples for each PMT, as the first event does. Cut the traces to one length."
            )
        counts = numbers(flat(cells), f"{self.origin}: `{name}`")
        if (
            counts.dtype.kind == "f"
            and not (np.abs(counts) < 2**31).all() & (counts == np.rint(counts)).all()
        ):
            raise InputError(
                f"{self.origin}: `{name}` does not hold whole numbers. Give ADC counts, not volts."
            )
        return counts.reshape(-1, self.readout.samples)


def _sample_columns(columns: WaveformMap) -> tuple[str, ...]:
    return (columns.samples,) if isinstance(columns.samples, str) else columns.samples


def scan_waveforms(source: TableLike, columns: WaveformMap) -> MappedWaveforms:
    """Reads the event numbers and the PMT ids, and the samples of one row."""
    names = _sample_columns(columns)
    pmt = columns.pmt if isinstance(columns.pmt, str) else None
    rows = EventRows.scan(source, columns.tree, [*names, *filter(None, [pmt])], columns.event, pmt)
    ids, fired, traces, first = (None, None, 1, 0) if pmt is None else _fired_channels(rows, pmt)
    cells = next(replace(rows.part(first, first + 1), rows_per_read=1).chunks({names[0]: float}))[1][names[0]]
    if pmt is None and cells.ndim > 2:
        traces = len(cells[0])
    elif isinstance(columns.pmt, tuple) and len(names) == 1:
        traces = len(columns.pmt)
    channels = traces * len(names) if ids is None else len(ids)
    if isinstance(columns.pmt, tuple):
        if len(columns.pmt) != channels:
            raise InputError(
                f"{rows.origin}: it has {channels} channels, but `pmt` lists {len(columns.pmt)} ids."
            )
        ids = np.array(columns.pmt, np.int64)
    samples = int(sizes(cells)[0]) // max(traces, 1)
    if samples < FEWEST_SAMPLES:
        raise InputError(
            f"{rows.origin}: `{names[0]}` has {samples} samples a trace, and at least {FEWEST_SAMPLES} are "
            "needed. Name the column of the waveforms."
        )
    if columns.triggers is not None and columns.triggers < len(rows.events):
        raise InputError(f"{rows.origin}: it has {len(rows.events)} events, more than the map's `triggers`.")
    readout = Readout(channels, samples, columns.sample_ns, columns.polarity, columns.adc_limit)
    return MappedWaveforms(columns, rows, readout, rows.origin, rows.events, ids, fired)


def _fired_channels(rows: EventRows, pmt: str) -> tuple[NDArray[np.int64], int, int, int]:
    """The ids that occur, and their traces in all; and the first row that has traces: how many, and its event."""
    ids, fired, first = np.empty(0, np.int64), 0, None
    # The ids take far less room than the samples.
    for places, chunk in replace(rows, rows_per_read=32 * rows.rows_per_read).chunks({pmt: int}):
        found, each = integers(flat(chunk[pmt]), f"{rows.origin}: `{pmt}`"), sizes(chunk[pmt])
        ids, fired = np.union1d(ids, found[found >= 0]), fired + int(np.sum(found >= 0))
        if first is None and each.any():
            first = int(each[each > 0][0]), int(places[each > 0][0])
    if first is None or not fired:
        raise InputError(
            f"{rows.origin}: `{pmt}` names no PMT in any row. Check that this is the right file."
        )
    return ids, fired, *first
