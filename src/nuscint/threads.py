"""Work spread over threads. The compiled kernels release the interpreter lock."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

# Each thread holds an event's photoelectrons, and the interpreter's share of the work limits the gain.
MOST_THREADS = 8
_OWN_LIMIT = "NUSCINT_THREADS"
# What libraries read when they load.
_LIMIT_VARIABLES = (_OWN_LIMIT, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Hold our kernels and the numerical libraries to so many threads. None changes nothing."""
    with ExitStack() as undo:
        if threads is not None:
            _set_limit(threads, undo)
        yield


@lru_cache(maxsize=1)
def limit_threads(threads: int) -> None:
    """The same for the rest of the process's life."""
    _set_limit(threads, ExitStack())


def _set_limit(threads: int, undo: ExitStack) -> None:
    import pyarrow
    from threadpoolctl import threadpool_limits

    if torch := sys.modules.get("torch"):
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
    undo.enter_context(threadpool_limits(threads))
    undo.callback(pyarrow.set_cpu_count, pyarrow.cpu_count())
    pyarrow.set_cpu_count(threads)
    for name in _LIMIT_VARIABLES:
        undo.callback(os.environ.update, {name: os.environ[name]} if name in os.environ else {})
        undo.callback(os.environ.pop, name, None)
        os.environ[name] = str(threads)


def default_threads() -> int:
    """The limit in force, or NUMBA_NUM_THREADS if that is set, or the usable cores, up to `MOST_THREADS`."""
    if _OWN_LIMIT in os.environ:
        return int(os.environ[_OWN_LIMIT])
    from numba import config

    threads: int = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return threads if "NUMBA_NUM_THREADS" in os.environ else min(threads, MOST_THREADS)


def ordered_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Like `map`. `items` is read on the calling thread, and only a little ahead of the results."""
    threads = threads or default_threads()
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) >= 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The same items. If a thread is spare, it makes the next one while the caller works on the last."""
    if default_threads() == 1:
        yield from items
        return
    end: Any = object()
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, end)
        while (item := coming.result()) is not end:
            coming = pool.submit(next, items, end)
            yield item
