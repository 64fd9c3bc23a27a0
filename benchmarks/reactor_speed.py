"""Wall time and peak memory of each reactor verb, by command and by API call, on a small and a large input.

Usage: python benchmarks/reactor_speed.py FOLDER [VERB...]

A command is timed from its start. An API call is timed in this process, once imports are done.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq

from nuscint import reactor

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
os.chdir(folder)


def first_pairs(count: int) -> str:
    if not Path(f"pairs{count}.parquet").exists():
        pq.write_table(reactor.select("1.parquet", all_pairs=True).pairs[:count], f"pairs{count}.parquet")
    return f"pairs{count}.parquet"


# Verb, sizes, and for a size the command's arguments and the same work as a call.
ROWS = [
    (
        "simulate",
        (1, 48),
        lambda h: f"--hours {h} --seed 5 -o {h}.parquet",
        lambda h: reactor.simulate(h, f"{h}.parquet", seed=5),
    ),
    (
        "select",
        (1, 48),
        lambda h: f"{h}.parquet -o out.parquet",
        lambda h: reactor.select(f"{h}.parquet", "out.parquet"),
    ),
    (
        "measure",
        (1, 48),
        lambda h: f"{h}.parquet -o measured",
        lambda h: reactor.measure(f"{h}.parquet", "measured"),
    ),
    (
        "explain",
        (100, 20_000),
        lambda n: f"{first_pairs(n)} -o explained",
        lambda n: reactor.explain(first_pairs(n), "explained"),
    ),
    ("train", (0.1, 1), lambda e: f"--effort {e} -o model", lambda e: reactor.train("model", effort=e)),
    (
        "threshold",
        (0.1, 1),
        lambda e: f"default --effort {e} -o model",
        lambda e: reactor.threshold("default", "model", effort=e),
    ),
    (
        "evaluate",
        (0.1, 1),
        lambda e: f"default --effort {e} -o evaluated",
        lambda e: reactor.evaluate("default", "evaluated", effort=e),
    ),
    (
        "distil",
        (0.1, 1),
        lambda e: f"--effort {e} -o model",
        lambda e: reactor.distil("default", "model", effort=e),
    ),
]

# A child's peak memory starts at its parent's, so a small process runs the command and reports for it.
WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

print("| Verb | Size | Command, s | API, s | Command's peak, GB |\n|---|---|---|---|---|")
for verb, sizes, arguments, call in ROWS:
    for size in sizes if verb in sys.argv[2:] or not sys.argv[2:] else ():
        command = [sys.executable, "-m", "nuscint", "reactor", verb, *arguments(size).split()]
        getattr(reactor, verb)
        start = time.perf_counter()
        peak_kb = int(
            subprocess.run([sys.executable, "-c", WATCHER, *command], capture_output=True, check=True).stdout
        )
        middle = time.perf_counter()
        call(size)
        print(
            f"| `{verb}` | {size} | {middle - start:.1f} | {time.perf_counter() - middle:.1f} | {peak_kb / 1e6:.2f} |",
            flush=True,
        )
