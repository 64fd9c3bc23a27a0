"""Digitised waveforms in HDF5.

waveforms   (events, channels, samples) integer ADC counts, with the attributes
              sample_ns    the sampling period
              polarity     +1 or -1: the sign of a pulse
              adc_limit    optional: the count at which pulses are clipped
scale       optional (events, channels): what one count is worth, for a readout that switches gain
event       optional (events,) integer ids
pmt_id      optional (channels,) integer ids; otherwise the channels are the PMTs by rising id
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file
from nuscint.io.hdf5 import event_numbers, open_hdf5, pmt_ids, reading, require_dataset, stored_provenance
from nuscint.io.hdf5_writing import new_hdf5
from nuscint.io.provenance import PROVENANCE_KEY, Provenance

FEWEST_SAMPLES = 80
# Periods outside this range were given in another unit.
SAMPLE_NS_RANGE = (0.01, 200.0)
SAMPLES_PER_BATCH = 2_000_000


@dataclass(frozen=True)
class Readout:
    """What is common to all the traces of a run."""

    channels: int
    samples: int
    sample_ns: float
    polarity: int
    adc_limit: int | None = None


def kernel_counts(counts: np.ndarray) -> NDArray[np.integer]:
    """In one of a few types, which keeps the compiled kernels few."""
    return np.require(counts, counts.dtype if counts.dtype in (np.int16, np.uint16) else np.int32, ["C", "W"])


class Traces(NamedTuple):
    """Some traces, from any events: (n, samples) counts, and each trace's channel and scale."""

    counts: NDArray[np.integer]
    channels: NDArray[np.int64]
    scales: NDArray[np.float32]

    def take(self, rows: slice | list[int] | np.ndarray) -> Traces:
        return Traces(self.counts[rows], self.channels[rows], self.scales[rows])

    @classmethod
    def of_events(
        cls, counts: np.ndarray, scales: np.ndarray | None = None, first_channel: int = 0
    ) -> Traces:
        """From (events, channels, samples) counts."""
        events, channels, samples = counts.shape
        return cls(
            kernel_counts(counts).reshape(-1, samples),
            np.tile(np.arange(first_channel, first_channel + channels), events),
            np.ones(events * channels, np.float32) if scales is None else scales.astype(np.float32).ravel(),
        )


class Placed(NamedTuple):
    """Traces, the row of each one's event, and when each starts: (n,), or 0 if they start together."""

    traces: Traces
    rows: NDArray[np.int64]
    start_ns: NDArray[np.float64] | float = 0.0


class WaveformSource(Protocol):
    """`triggers` is None if every event has every channel, and else the number of events that were read out."""

    readout: Readout
    origin: object
    events: NDArray[np.int64]
    pmt_ids: NDArray[np.int64] | None
    provenance: Provenance | None

    @property
    def triggers(self) -> int | None: ...

    @property
    def seekable(self) -> bool: ...

    @property
    def untriggered(self) -> int: ...

    def batches(self) -> Iterator[Traces]: ...

    def part(self, start: int, stop: int) -> Callable[[], Iterator[Placed]]:
        """What reads these rows of `events`, also in another process."""


def checked_readout(counts: np.ndarray, attributes: dict[str, object], origin: object) -> Readout:
    """`counts` is an array or a dataset; `attributes` are as in a file."""
    if counts.ndim != 3 or 0 in counts.shape:
        raise InputError(
            f"{origin}: `waveforms` has shape {counts.shape}. "
            "It must be (events, channels, samples), none of them 0."
        )
    if counts.dtype.kind not in "iu":
        raise InputError(f"{origin}: `waveforms` is {counts.dtype}. Store integer ADC counts, not volts.")
    if counts.shape[2] < FEWEST_SAMPLES:
        raise InputError(
            f"{origin}: `waveforms` has {counts.shape[2]} samples a trace, and at least {FEWEST_SAMPLES} are "
            "needed. Check that its axes are (events, channels, samples)."
        )

    def number(name: str, meaning: str) -> float:
        value = np.asarray(attributes.get(name))
        if value.size != 1 or value.dtype.kind not in "iuf" or not np.isfinite(value).all():
            raise InputError(f"{origin}: `waveforms` needs the attribute `{name}`, one number: {meaning}.")
        return float(value.item())

    sample_ns = number("sample_ns", "the sampling period in ns")
    if not SAMPLE_NS_RANGE[0] <= sample_ns <= SAMPLE_NS_RANGE[1]:
        raise InputError(f"{origin}: `sample_ns` is {sample_ns:g}. Give the sampling period in nanoseconds.")
    polarity = number("polarity", "+1 for positive pulses, -1 for negative ones")
    if abs(polarity) != 1:
        raise InputError(
            f"{origin}: `polarity` is {polarity:g}. Give +1 for positive pulses, -1 for negative ones."
        )
    limit = None
    if attributes.get("adc_limit") is not None:
        limit = int(number("adc_limit", "the count at which pulses are clipped"))
    return Readout(counts.shape[1], counts.shape[2], sample_ns, int(polarity), limit)


class Waveforms:
    """Waveforms that are read a batch at a time: an open file, or an array in memory."""

    triggers = None
    seekable = True
    untriggered = 0

    def __init__(
        self,
        counts: np.ndarray,
        *,
        sample_ns: float,
        polarity: int,
        adc_limit: int | None = None,
        scales: np.ndarray | None = None,
        pmt_ids: np.ndarray | None = None,
        origin: object = "waveforms",
    ) -> None:
        attributes: dict[str, object] = {"sample_ns": sample_ns, "polarity": polarity, "adc_limit": adc_limit}
        self.readout = checked_readout(counts, attributes, origin)
        if scales is not None and (scales.shape != counts.shape[:2] or scales.dtype.kind not in "fiu"):
            raise InputError(
                f"{origin}: `scale` has shape {scales.shape}. It must be {counts.shape[:2]} numbers."
            )
        if pmt_ids is not None and np.unique(pmt_ids).shape != counts.shape[1:2]:
            raise InputError(f"{origin}: `pmt_ids` must hold a different integer for each channel.")
        self.origin = origin
        self.pmt_ids = None if pmt_ids is None else np.asarray(pmt_ids, np.int64)
        self.events = np.arange(len(counts), dtype=np.int64)
        self.provenance: Provenance | None = None
        self._counts, self._scales = counts, scales
        self._file: h5py.File | None = None

    @classmethod
    def open(cls, path: str | Path) -> Self:
        path = Path(path)
        file = open_hdf5(path)
        try:
            with reading(path):
                counts = require_dataset(
                    file,
                    "waveforms",
                    "For another layout, give a map with --columns; `nuscint inspect` proposes one.",
                )
                scales = require_dataset(file, "scale", "It must be an array.") if "scale" in file else None
                stated = {name: counts.attrs.get(name) for name in ("sample_ns", "polarity", "adc_limit")}
                waveforms = cls(counts, **stated, scales=scales, origin=path)
                waveforms.events = event_numbers(file, len(counts))
                waveforms.pmt_ids = pmt_ids(file, "pmt_id", counts.shape[1])
                waveforms.provenance = stored_provenance(file)
        except BaseException:
            file.close()
            raise
        waveforms._file = file
        return waveforms

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._file is not None:
            self._file.close()

    def __len__(self) -> int:
        return len(self.events)

    @property
    def _traces_per_batch(self) -> int:
        traces = max(SAMPLES_PER_BATCH // self.readout.samples, 1)
        # A compressed chunk is unpacked whole, so a batch never takes less than one chunk's channels.
        if isinstance(self._counts, h5py.Dataset) and self._counts.compression:
            return max(traces, self._counts.chunks[1])
        return traces

    def batches(self) -> Iterator[Traces]:
        """Every trace in order: several whole events at a time, or else parts of one."""
        return (placed.traces for placed in self.placed(0, len(self)))

    def placed(self, start: int, stop: int) -> Iterator[Placed]:
        """Rows count from `start`."""
        channels, traces = self.readout.channels, self._traces_per_batch
        events = max(traces // channels, 1)
        for event in range(start, stop, events):
            for channel in range(0, channels, traces):
                part = np.s_[event : min(event + events, stop), channel : channel + traces]
                with reading(self.origin):
                    counts = self._counts[part]
                    scales = None if self._scales is None else self._scales[part]
                if scales is not None and not (np.isfinite(scales) & (scales > 0)).all():
                    raise InputError(f"{self.origin}: `scale` must be positive, and is not near row {event}.")
                rows = np.repeat(np.arange(len(counts)) + (event - start), counts.shape[1])
                yield Placed(Traces.of_events(counts, scales, channel), rows)

    def part(self, start: int, stop: int) -> Callable[[], Iterator[Placed]]:
        if self._file is not None:
            return partial(_placed_from_file, Path(self._file.filename).absolute(), start, stop)
        piece = Waveforms(
            self._counts[start:stop],
            sample_ns=self.readout.sample_ns,
            polarity=self.readout.polarity,
            scales=None if self._scales is None else self._scales[start:stop],
            origin=self.origin,
        )
        return partial(piece.placed, 0, stop - start)


def _placed_from_file(path: Path, start: int, stop: int) -> Iterator[Placed]:
    with Waveforms.open(path) as waveforms:
        yield from waveforms.placed(start, stop)


def write_waveforms(
    path: str | Path,
    readout: Readout,
    events: Iterable[tuple[int, Traces]],
    provenance: Provenance,
    inputs: Iterable[object] = (),
    pmt_ids: np.ndarray | None = None,
) -> None:
    """Each event is its id and the traces of every channel."""
    with atomic_file(path, inputs) as staged, new_hdf5(staged) as (file, check):
        file.attrs[PROVENANCE_KEY] = provenance.to_json()
        if pmt_ids is not None:
            file["pmt_id"] = pmt_ids
        shape = (readout.channels, readout.samples)
        chunks = (1, min(readout.channels, 200), readout.samples)
        counts = file.create_dataset(
            "waveforms", (0, *shape), np.int16, maxshape=(None, *shape), chunks=chunks
        )
        counts.attrs.update(sample_ns=readout.sample_ns, polarity=readout.polarity)
        if readout.adc_limit is not None:
            counts.attrs["adc_limit"] = readout.adc_limit
        scales = file.create_dataset("scale", (0, shape[0]), np.float32, maxshape=(None, shape[0]))
        ids = file.create_dataset("event", (0,), np.int64, maxshape=(None,))
        for row, (event, traces) in enumerate(events):
            for dataset, values in ((counts, traces.counts), (scales, traces.scales), (ids, event)):
                dataset.resize(row + 1, axis=0)
                dataset[row] = values
            check()
