"""Writes samples (see `samples`) event by event."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import ArrayLike, NDArray

from nuscint.io.atomic import atomic_file
from nuscint.io.hdf5_writing import new_hdf5
from nuscint.io.provenance import PROVENANCE_KEY, Provenance
from nuscint.io.samples import FEATURES, FIRST_HIT, PEAK_TIME

TIME_STEP_NS = 1 / 16
# Of the 23 bits of a float32's fraction. The rounding is at most 0.2 %, far below a tube's noise.
KEPT_BITS = 8
CHUNKS_PER_WRITE = 64
COLUMN_CHUNK_ROWS = 256


@dataclass(frozen=True)
class PackedRows:
    """One chunk of rows, compressed as HDF5's shuffle and gzip filters would. Any thread can pack one."""

    events: NDArray[np.int64]
    features: bytes
    saturated: bytes
    # By their path in the file, such as "truth/direction".
    columns: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class SampleHeader:
    provenance: Provenance
    pmt_count: int
    positions_m: NDArray[np.float64] | None = None
    types: NDArray[np.uint8] | None = None
    # Every chunk but the last holds exactly this many. With few PMTs, many rows are faster and smaller.
    rows_per_chunk: int = 1
    pmt_ids: NDArray[np.int64] | None = None


def rounded(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """The values as a file holds them."""
    dropped = 23 - KEPT_BITS
    bits = np.ascontiguousarray(features, "<f4").view("<u4")
    result = ((bits + (1 << (dropped - 1))) & (2**32 - 2**dropped)).view("<f4")
    for column in (FIRST_HIT, PEAK_TIME):
        result[..., column] = np.rint(features[..., column] / TIME_STEP_NS) * TIME_STEP_NS
    return result


def pack_rows(
    events: ArrayLike,
    features: NDArray[np.float32],
    saturated: NDArray[np.bool_],
    columns: Mapping[str, np.ndarray],
    rows_per_chunk: int = 1,
) -> PackedRows:
    """Every array has one row for each of `events`."""
    if missing := rows_per_chunk - len(features):
        features, saturated = (
            np.pad(features, ((0, missing), (0, 0), (0, 0))),
            np.pad(saturated, ((0, missing), (0, 0))),
        )
    shuffled = rounded(features).view(np.uint8).reshape(-1, 4).T.tobytes()
    return PackedRows(
        np.asarray(events, np.int64), _deflate(shuffled), _deflate(saturated.tobytes()), columns
    )


def _deflate(data: bytes) -> bytes:
    return isal_zlib.compress(data, 1)


def write_sample(
    path: str | Path, header: SampleHeader, chunks: Iterable[PackedRows], inputs: Iterable[object] = ()
) -> None:
    """Stream `chunks` into a file that appears only when it is whole."""
    with atomic_file(path, inputs) as staged, new_hdf5(staged) as (file, check):
        file.attrs[PROVENANCE_KEY] = header.provenance.to_json()
        for name, values in (
            ("id", header.pmt_ids),
            ("position_m", header.positions_m),
            ("type", header.types),
        ):
            if values is not None:
                file[f"pmts/{name}"] = values
        shape, filters = (header.rows_per_chunk, header.pmt_count), {"shuffle": True, "compression": "gzip"}
        features = _growing(file, "features", (*shape, len(FEATURES)), "<f4", **filters)
        features.attrs["names"] = FEATURES
        saturated = _growing(file, "saturated", shape, bool, **filters)
        _growing(file, "event", (COLUMN_CHUNK_ROWS,), np.int64)
        for group in batched(chunks, CHUNKS_PER_WRITE, strict=False):
            first = len(features)
            _append_columns(file, group)
            features.resize(len(file["event"]), axis=0)
            saturated.resize(len(features), axis=0)
            for row, chunk in zip(range(first, len(features), header.rows_per_chunk), group, strict=True):
                features.id.write_direct_chunk((row, 0, 0), chunk.features)
                saturated.id.write_direct_chunk((row, 0), chunk.saturated)
            check()


def _growing(
    file: h5py.File, name: str, chunk: tuple[int, ...], dtype: object, **filters: object
) -> h5py.Dataset:
    return file.create_dataset(
        name, (0, *chunk[1:]), dtype, maxshape=(None, *chunk[1:]), chunks=chunk, **filters
    )


def _append_columns(file: h5py.File, chunks: Sequence[PackedRows]) -> None:
    columns = {name: [chunk.columns[name] for chunk in chunks] for name in chunks[0].columns}
    columns["event"] = [chunk.events for chunk in chunks]
    for name, pieces in columns.items():
        values = np.concatenate(pieces)
        if name not in file:
            _growing(file, name, (COLUMN_CHUNK_ROWS, *values.shape[1:]), values.dtype)
        dataset = file[name]
        dataset.resize(len(dataset) + len(values), axis=0)
        dataset[-len(values) :] = values
