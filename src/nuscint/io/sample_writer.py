"""Writes samples (see `samples`) event by event, and can take up an interrupted job."""

import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file
from nuscint.io.hdf5 import open_hdf5, stored_provenance
from nuscint.io.provenance import PROVENANCE_KEY, Provenance
from nuscint.io.samples import FEATURES, FIRST_HIT, PEAK_TIME

TIME_STEP_NS = 1 / 16
# Of the 23 bits of a float32's fraction. The rounding is at most 0.2 %, far below a tube's noise.
KEPT_BITS = 8
EVENTS_PER_PART = 64
COLUMN_CHUNK_ROWS = 256


@dataclass(frozen=True)
class PackedRows:
    """One chunk of rows, compressed as HDF5's shuffle and gzip filters would. Any thread can pack one."""

    events: NDArray[np.int64]
    features: bytes
    saturated: bytes
    truth: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class SampleHeader:
    provenance: Provenance
    pmt_count: int
    positions_m: NDArray[np.float64] | None = None
    types: NDArray[np.uint8] | None = None
    # Every chunk but the last holds exactly this many. With few PMTs, many rows are faster and smaller.
    rows_per_chunk: int = 1


def rounded(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """The values as a file holds them."""
    dropped = 23 - KEPT_BITS
    bits = np.ascontiguousarray(features, "<f4").view("<u4")
    result = ((bits + (1 << (dropped - 1))) & (2**32 - 2**dropped)).view("<f4")
    for column in (FIRST_HIT, PEAK_TIME):
        result[..., column] = np.rint(features[..., column] / TIME_STEP_NS) * TIME_STEP_NS
    return result


def pack_rows(
    header: SampleHeader,
    events: ArrayLike,
    features: NDArray[np.float32],
    saturated: NDArray[np.bool_],
    truth: Mapping[str, np.ndarray] | None = None,
) -> PackedRows:
    """Every array has one row for each of `events`."""
    if missing := header.rows_per_chunk - len(features):
        features, saturated = (
            np.pad(features, ((0, missing), (0, 0), (0, 0))),
            np.pad(saturated, ((0, missing), (0, 0))),
        )
    shuffled = rounded(features).view(np.uint8).reshape(-1, 4).T.tobytes()
    return PackedRows(
        np.asarray(events, np.int64), _deflate(shuffled), _deflate(saturated.tobytes()), truth or {}
    )


def _deflate(data: bytes) -> bytes:
    # Noise has no repeats worth searching for: run lengths compress as well, several times as fast.
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return compressor.compress(data) + compressor.flush()


def write_sample(
    path: str | Path, header: SampleHeader, chunks: Iterable[PackedRows], inputs: Iterable[object] = ()
) -> None:
    """Stream `chunks` into a file that appears only when it is whole."""
    with atomic_file(path, inputs) as staged, h5py.File(staged, "w") as file:
        file.attrs[PROVENANCE_KEY] = header.provenance.to_json()
        if header.positions_m is not None:
            file["pmts/position_m"] = header.positions_m
        if header.types is not None:
            file["pmts/type"] = header.types
        shape, filters = (header.rows_per_chunk, header.pmt_count), {"shuffle": True, "compression": "gzip"}
        features = _growing(file, "features", (*shape, len(FEATURES)), "<f4", **filters)
        features.attrs["names"] = FEATURES
        saturated = _growing(file, "saturated", shape, bool, **filters)
        _growing(file, "event", (COLUMN_CHUNK_ROWS,), np.int64)
        for group in _in_groups(chunks, max(EVENTS_PER_PART // header.rows_per_chunk, 1)):
            first = len(features)
            _append_columns(file, group)
            features.resize(len(file["event"]), axis=0)
            saturated.resize(len(features), axis=0)
            for row, chunk in zip(range(first, len(features), header.rows_per_chunk), group, strict=True):
                features.id.write_direct_chunk((row, 0, 0), chunk.features)
                saturated.id.write_direct_chunk((row, 0), chunk.saturated)


def _in_groups(chunks: Iterable[PackedRows], size: int) -> Iterator[list[PackedRows]]:
    remaining = iter(chunks)
    while group := list(islice(remaining, size)):
        yield group


def _growing(
    file: h5py.File, name: str, chunk: tuple[int, ...], dtype: object, **filters: object
) -> h5py.Dataset:
    return file.create_dataset(
        name, (0, *chunk[1:]), dtype, maxshape=(None, *chunk[1:]), chunks=chunk, **filters
    )


def _append_columns(file: h5py.File, chunks: list[PackedRows]) -> None:
    columns = {f"truth/{name}": [chunk.truth[name] for chunk in chunks] for name in chunks[0].truth}
    columns["event"] = [chunk.events for chunk in chunks]
    for name, pieces in columns.items():
        values = np.concatenate(pieces)
        if name not in file:
            _growing(file, name, (COLUMN_CHUNK_ROWS, *values.shape[1:]), values.dtype)
        dataset = file[name]
        dataset.resize(len(dataset) + len(values), axis=0)
        dataset[-len(values) :] = values


class SampleParts:
    """The finished pieces of a long job, kept in `<path>.parts` until they are joined.

    Each piece is a whole sample of its own, so a job that is killed loses at most one. Pieces
    are reused only by a job with the same provenance. Events come one to a chunk.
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

    def _add(self, events: list[PackedRows]) -> None:
        part = self._next_part()
        # The table of PMTs is as large as three events, so only the joined file gets it.
        write_sample(part, SampleHeader(self.header.provenance, self.header.pmt_count), events)
        self._parts.append(part)
        self.rows += len(events)

    def finish(self, remaining: Iterable[PackedRows]) -> None:
        """Store the events that follow the first `rows`, piece by piece, and then join the pieces."""
        for events in _in_groups(remaining, EVENTS_PER_PART):
            self._add(events)
        write_sample(self.path, self.header, self._events())
        shutil.rmtree(self.folder, ignore_errors=True)

    def _events(self) -> Iterator[PackedRows]:
        for part in self._parts:
            with open_hdf5(part) as file:
                features, saturated = file["features"].id, file["saturated"].id
                truth = {name: dataset[:] for name, dataset in file.get("truth", {}).items()}
                events = file["event"][:]
                for row in range(len(events)):
                    yield PackedRows(
                        events[row : row + 1],
                        features.read_direct_chunk((row, 0, 0))[1],
                        saturated.read_direct_chunk((row, 0))[1],
                        {name: values[row : row + 1] for name, values in truth.items()},
                    )
