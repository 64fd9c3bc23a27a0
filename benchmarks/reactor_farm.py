"""How well reactor `simulate` and `select` share their work among Dask workers.

Usage: python benchmarks/reactor_farm.py FOLDER [HOURS [WORKERS]]

CPU time tells what wall time cannot on a small machine: the part that stays in the calling process bounds the gain.
The workers are warmed first, so start-up is left out.
"""

import shutil
import sys
import time
from pathlib import Path

import psutil

from nuscint import reactor
from nuscint.parallel import open_farm


def seconds() -> tuple[float, float, float]:
    """Wall time, and the CPU time of this process and of its workers."""
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return time.perf_counter(), time.process_time(), workers


def timed(call, **options) -> list[float]:
    before = seconds()
    call(**options)
    return [after - start for start, after in zip(before, seconds(), strict=True)]


def main(folder: Path, hours: float = 240, workers: float = 2) -> None:
    def files(hours=hours, **options):
        shutil.rmtree(folder / "files", ignore_errors=True)
        reactor.simulate(hours, folder / "files" / "run.parquet", files=8, **options)

    def select(**options):
        reactor.select(sorted((folder / "files").iterdir()), folder / "candidates.root", **options)

    calls = {
        "simulate --files 8": files,
        "select": select,
        "simulate": lambda **options: reactor.simulate(hours, folder / "run.parquet", **options),
    }
    print(
        "| Verb | Alone: wall, CPU s | Shared: wall s | Workers, CPU s | Caller, CPU s |\n|---|---|---|---|---|"
    )
    with open_farm(int(workers)) as farm:
        for scheduler in (None, farm.client):
            files(8, scheduler=scheduler)
            select(scheduler=scheduler, chunk_rows=50_000)
        for name, call in calls.items():
            (wall, alone, _), (shared, caller, others) = (
                timed(call, threads=1),
                timed(call, scheduler=farm.client),
            )
            print(
                f"| `{name}` | {wall:.1f}, {alone:.1f} | {shared:.1f} | {others:.1f} | {caller:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(float, sys.argv[2:]))
