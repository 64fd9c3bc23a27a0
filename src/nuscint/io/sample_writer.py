"""Writes samples (see `samples`) event by event, and can take up an interrupted job."""

import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file
from nuscint.io.hdf5 import open_hdf5, stored_provenance
from nuscint.io.provenance import PROVENANCE_KEY, Provenance
from nuscint.io.samples import FEATURES, FIRST_HIT, PEAK_TIME

TIME_STEP_NS = 1 / 16
# Of the 23 bits of a float32's fraction. The rounding is at most 0.2 %, far below a tube's noise.
KEPT_BITS = 8
EVENTS_PER_PART = 64


@dataclass(frozen=True)
class PackedEvent:
    """One row, compressed as HDF5's shuffle and gzip filters would. Packing can run on any thread."""

    event: int
    features: bytes
    saturated: bytes
    truth: Mapping[str, np.ndarray | np.generic]


@dataclass(frozen=True)
class SampleHeader:
    provenance: Provenance
    pmt_count: int
    positions_m: NDArray[np.float64] | None = None
    types: NDArray[np.uint8] | None = None


def rounded(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """The values as a file holds them."""
    dropped = 23 - KEPT_BITS
    bits = np.ascontiguousarray(features, "<f4").view("<u4")
    result = ((bits + (1 << (dropped - 1))) & (2**32 - 2**dropped)).view("<f4")
    for column in (FIRST_HIT, PEAK_TIME):
        result[..., column] = np.rint(features[..., column] / TIME_STEP_NS) * TIME_STEP_NS
    return result


def pack_event(
    event: int,
    features: NDArray[np.float32],
    saturated: NDArray[np.bool_],
    truth: Mapping[str, np.ndarray | np.generic] | None = None,
) -> PackedEvent:
    shuffled = rounded(features).view(np.uint8).reshape(-1, 4).T.tobytes()
    return PackedEvent(event, _deflate(shuffled), _deflate(saturated.tobytes()), truth or {})


def _deflate(data: bytes) -> bytes:
    # Noise has no repeats worth searching for: run lengths compress as well, several times as fast.
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return compressor.compress(data) + compressor.flush()


def write_sample(
    path: str | Path, header: SampleHeader, events: Iterable[PackedEvent], inputs: Iterable[object] = ()
) -> None:
    """Stream `events` into a file that appears only when it is whole."""
    with atomic_file(path, inputs) as staged, h5py.File(staged, "w") as file:
        file.attrs[PROVENANCE_KEY] = header.provenance.to_json()
        if header.positions_m is not None:
            file["pmts/position_m"] = header.positions_m
        if header.types is not None:
            file["pmts/type"] = header.types
        features = _growing(file, "features", (header.pmt_count, len(FEATURES)), "<f4", packed=True)
        features.attrs["names"] = FEATURES
        saturated = _growing(file, "saturated", (header.pmt_count,), bool, packed=True)
        _growing(file, "event", (), np.int64)
        for group in _in_groups(events):
            first = len(features)
            features.resize(first + len(group), axis=0)
            saturated.resize(first + len(group), axis=0)
            for row, event in enumerate(group, start=first):
                features.id.write_direct_chunk((row, 0, 0), event.features)
                saturated.id.write_direct_chunk((row, 0), event.saturated)
            _append_columns(file, group)


def _in_groups(events: Iterable[PackedEvent]) -> Iterator[list[PackedEvent]]:
    remaining = iter(events)
    while group := list(islice(remaining, EVENTS_PER_PART)):
        yield group


def _growing(
    file: h5py.File, name: str, row_shape: tuple[int, ...], dtype: object, packed: bool = False
) -> h5py.Dataset:
    chunks = (1 if packed else EVENTS_PER_PART, *row_shape)
    filters = {"shuffle": True, "compression": "gzip"} if packed else {}
    return file.create_dataset(
        name, (0, *row_shape), dtype, maxshape=(None, *row_shape), chunks=chunks, **filters
    )


def _append_columns(file: h5py.File, events: list[PackedEvent]) -> None:
    columns = {f"truth/{name}": np.stack([event.truth[name] for event in events]) for name in events[0].truth}
    columns["event"] = np.array([event.event for event in events], np.int64)
    for name, values in columns.items():
        dataset = file[name] if name in file else _growing(file, name, values.shape[1:], values.dtype)
        dataset.resize(len(dataset) + len(values), axis=0)
        dataset[-len(values) :] = values


class SampleParts:
    """The finished pieces of a long job, kept in `<path>.parts` until they are joined.

    Each piece is a whole sample of its own, so a job that is killed loses at most one. Pieces
    are reused only by a job with the same provenance.
    """

    def __init__(self, path: str | Path, header: SampleHeader) -> None:
        self.path = Path(path)
        if self.path.is_dir():
            raise InputError(f"{path}: this is a folder. Give a file name for the output.")
        self.header = header
        self.folder = self.path.with_name(f"{self.path.name}.parts")
        self.rows = 0
        self._parts: list[Path] = []
        while (part := self._next_part()).exists():
            with open_hdf5(part) as file:
                stored = stored_provenance(file)
                if stored is None or stored.to_json() != header.provenance.to_json():
                    raise InputError(
                        f"{self.folder}: left by an interrupted job with other settings. "
                        "Repeat that job, delete the folder, or choose another output."
                    )
                self.rows += len(file["event"])
            self._parts.append(part)

    def _next_part(self) -> Path:
        return self.folder / f"{self.rows:09d}.part"

    def add(self, events: list[PackedEvent]) -> None:
        part = self._next_part()
        # The table of PMTs is as large as three events, so only the joined file gets it.
        write_sample(part, SampleHeader(self.header.provenance, self.header.pmt_count), events)
        self._parts.append(part)
        self.rows += len(events)

    def finish(self, remaining: Iterable[PackedEvent]) -> None:
        """Store the events that follow the first `rows`, piece by piece, and then join the pieces."""
        for events in _in_groups(remaining):
            self.add(events)
        write_sample(self.path, self.header, self._events())
        shutil.rmtree(self.folder, ignore_errors=True)

    def _events(self) -> Iterator[PackedEvent]:
        for part in self._parts:
            with open_hdf5(part) as file:
                features, saturated = file["features"].id, file["saturated"].id
                truth = {name: dataset[:] for name, dataset in file.get("truth", {}).items()}
                for row, event in enumerate(file["event"][:]):
                    yield PackedEvent(
                        int(event),
                        features.read_direct_chunk((row, 0, 0))[1],
                        saturated.read_direct_chunk((row, 0))[1],
                        {name: values[row] for name, values in truth.items()},
                    )
