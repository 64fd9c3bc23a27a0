"""Compressed rows of an HDF5 dataset, unpacked on several threads. The library has one, and a slower inflater."""

from contextlib import suppress

import h5py
import numpy as np
from isal import isal_zlib

from nuscint.threads import ordered_map

_FILTERS = [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]


def read_rows(dataset: h5py.Dataset, start: int, stop: int | None) -> np.ndarray:
    """The same as `dataset[start:stop]`, and faster if each row is a shuffled and deflated chunk."""
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if dataset.chunks == (1, *dataset.shape[1:]) and filters == _FILTERS:
        # The library knows what to do with a chunk that is missing, stored unfiltered or damaged.
        with suppress(RuntimeError, ValueError, isal_zlib.error):  # type: ignore[arg-type]
            return _unpacked(dataset, range(len(dataset))[start:stop])
    return dataset[start:stop]


def _unpacked(dataset: h5py.Dataset, rows: range) -> np.ndarray:
    values = np.empty((len(rows), *dataset.shape[1:]), dataset.dtype)
    chunks = (dataset.id.read_direct_chunk((row, *[0] * (dataset.ndim - 1))) for row in rows)
    list(ordered_map(_unpack, zip(values, chunks, strict=True)))
    return values


def _unpack(item: tuple[np.ndarray, tuple[int, bytes]]) -> None:
    row, (skipped_filters, packed) = item
    if skipped_filters:
        raise ValueError("the chunk skipped a filter")
    planes = np.frombuffer(isal_zlib.decompress(packed, bufsize=row.nbytes), np.uint8)
    for place, plane in enumerate(planes.reshape(row.itemsize, row.size)):
        row.reshape(-1).view(np.uint8)[place :: row.itemsize] = plane
