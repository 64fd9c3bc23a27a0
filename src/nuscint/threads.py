"""Work spread over threads. The compiled kernels release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds an event's photoelectrons, and the interpreter's share of the work limits the gain.
MOST_THREADS = 8


def default_threads() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS if that is set."""
    from numba import config

    threads: int = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return threads if "NUMBA_NUM_THREADS" in os.environ else min(threads, MOST_THREADS)


def ordered_map(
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
