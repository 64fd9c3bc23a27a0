"""Wall time and peak memory of a call or a command, each in a fresh process and an empty working folder."""

import contextlib
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple
from unittest.mock import patch

# The best of up to so many runs counts. There is no further run once they have taken so long.
MOST_RUNS, ENOUGH_S = 3, 8.0
_THREAD_VARIABLES = ("NUSCINT_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any = None

    def __str__(self) -> str:
        return f"{self.seconds:.{3 if self.seconds < 100 else 4}g} ({self.megabytes:.0f})"


def _environment(threads: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))


def _best(work: Callable[[], Any], runs: int, enough_s: float = ENOUGH_S) -> tuple[float, Any]:
    seconds: list[float] = []
    while len(seconds) < runs and sum(seconds) < enough_s:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            start = time.perf_counter()
            answer = work()
            seconds.append(time.perf_counter() - start)
    return min(seconds), answer


def apart(function: Callable[..., Any], *arguments: Any, threads: int) -> Any:
    with (
        patch.dict(os.environ, _environment(threads)),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *arguments).result()


def _timed(prepare: Callable[..., Callable[[], Any]], arguments: tuple[Any, ...], enough_s: float) -> Timed:
    seconds, answer = _best(prepare(*arguments), MOST_RUNS, enough_s)
    return Timed(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_BYTES / 1e6, answer)


def call(
    prepare: Callable[..., Callable[[], Any]], *arguments: Any, threads: int, enough_s: float = ENOUGH_S
) -> Timed:
    """`prepare(*arguments)` does the imports and any loading, and returns the work to time."""
    return apart(_timed, prepare, arguments, enough_s, threads=threads)


def _verb(name: str, arguments: tuple[Any, ...], options: dict[str, Any], keep: Any) -> Callable[[], Any]:
    from pkgutil import resolve_name

    verb = resolve_name(f"nuscint.{name}")
    return lambda: keep(verb(*arguments, **options))


def _nothing(result: Any) -> None:
    return None


def api(
    name: str,
    *arguments: Any,
    threads: int,
    keep: Callable[[Any], Any] = _nothing,
    enough_s: float = ENOUGH_S,
    **options: Any,
) -> Timed:
    """A public verb, such as "reactor.select". `keep` picks a small answer from its result."""
    return call(_verb, name, arguments, options, keep, threads=threads, enough_s=enough_s)


def command(*arguments: object, threads: int, runs: int = MOST_RUNS, **environment: str) -> Timed:
    """`nuscint`, from the start of the interpreter."""
    line = [sys.executable, "-m", "nuscint", *map(str, arguments)]

    def run() -> float:
        with tempfile.TemporaryFile("w+") as output:
            variables = os.environ | _environment(threads) | environment
            process = subprocess.Popen(line, stdout=output, stderr=output, env=variables)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                output.seek(0)
                sys.exit(f"{' '.join(line)} failed:\n{output.read()}")
        return usage.ru_maxrss * _RSS_BYTES / 1e6

    return Timed(*_best(run, runs))
