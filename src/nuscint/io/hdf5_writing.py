"""Writing HDF5 so that a full disk is an error like any other.

When a write fails, the library may only print that, go on, and crash on closing. So it is not told.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


class _DeferredFailureFile(io.FileIO):
    """Keeps its first failure for later."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while len(left) and self.failure is None:
                left = left[super().write(left) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0

    def check(self) -> None:
        if self.failure is not None:
            raise self.failure


@contextmanager
def new_hdf5(path: Path) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """The file, and a function that raises if a write has failed. Leaving the block does that too."""
    with _DeferredFailureFile(path, "w+") as raw:
        try:
            with h5py.File(raw, "w", track_order=True) as file:
                yield file, raw.check
        finally:
            raw.check()
