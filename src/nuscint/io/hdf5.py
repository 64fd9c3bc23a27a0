"""Opening HDF5 inputs so that every fault names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from nuscint.errors import InputError
from nuscint.io.atomic import require_file
from nuscint.io.provenance import PROVENANCE_KEY, Provenance


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn the library's read errors into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: not an HDF5 file, or truncated or damaged ({error}). Copy or write it again."
        ) from None


def open_hdf5(path: Path) -> h5py.File:
    require_file(path)
    with reading(path):
        return h5py.File(path, "r")


def require_dataset(file: h5py.File, name: str, mend: str) -> h5py.Dataset:
    if not isinstance(file.get(name), h5py.Dataset):
        raise InputError(
            f"{file.filename}: no dataset `{name}` (found: {', '.join(file) or 'nothing'}). {mend}"
        )
    return file[name]


def stored_provenance(file: h5py.File) -> Provenance | None:
    """None for a file that another program wrote."""
    text = file.attrs.get(PROVENANCE_KEY)
    return None if text is None else Provenance.from_json(text, file.filename)


def event_numbers(file: h5py.File, rows: int) -> np.ndarray:
    """The dataset `event`, or the row numbers where there is none."""
    if "event" not in file:
        return np.arange(rows, dtype=np.int64)
    events = require_dataset(file, "event", "It must hold one integer for each event.")
    if events.shape != (rows,) or events.dtype.kind not in "iu":
        raise InputError(
            f"{file.filename}: `event` is {events.dtype} of shape {events.shape}. "
            f"It must hold one integer for each of the {rows} events."
        )
    return events[:].astype(np.int64)


def pmt_ids(file: h5py.File, name: str, channels: int) -> np.ndarray | None:
    """The dataset that names the channels, if there is one."""
    if name not in file:
        return None
    ids = require_dataset(file, name, "It must hold one integer for each channel.")[()]
    if ids.shape != (channels,) or ids.dtype.kind not in "iu" or len(np.unique(ids)) != channels:
        raise InputError(
            f"{file.filename}: `{name}` must hold a different integer for each of the {channels} channels."
        )
    return ids.astype(np.int64)


def datasets_under(file: h5py.File, *groups: str) -> list[str]:
    """The path of every dataset in those of the groups that exist, at any depth."""
    paths: list[str] = []
    file.visit(paths.append)
    inside = tuple(f"{group}/" for group in groups)
    return [path for path in paths if path.startswith(inside) and isinstance(file[path], h5py.Dataset)]
