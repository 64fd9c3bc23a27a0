"""Settings for a whole process, so only for one that is ours: the command's, or a worker's."""

import ctypes
import gc
import platform
from functools import cache


@cache
def reuse_freed_memory() -> None:
    """glibc hands large freed arrays back at once. Faulting their pages in again can double our CPU time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for parameter, mebibytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(parameter, mebibytes << 20)


def collect_garbage_rarely() -> None:
    """Imports make many lasting objects. Searching those for cycles, again and again, slows a short command."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 200)


def skip_numba_extensions() -> None:
    """Numba's first call imports every installed extension, such as Awkward and Vector. Our kernels use none."""
    from numba.core import entrypoints

    entrypoints._already_initialized = True
