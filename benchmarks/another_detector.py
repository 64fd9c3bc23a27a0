"""Time both jobs on a new detector, from one TOML file and a PMT table, with nothing cached for it.

python benchmarks/another_detector.py [--table PMTINFO.ratdb] [--events 1500] [--keep FOLDER]

Without --table, 9,000 tubes are spread over a sphere of SNO+'s size, with a hole for the neck.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def write_table(path: Path, tubes: int = 9000) -> Path:
    height, azimuth = np.linspace(-1, 0.98, tubes), np.pi * (3 - 5**0.5) * np.arange(tubes)
    across = np.sqrt(1 - height**2)
    positions_mm = 8450 * np.column_stack([across * np.cos(azimuth), across * np.sin(azimuth), height])
    rows = np.column_stack([np.random.default_rng(0).permutation(tubes) + 100, positions_mm])
    np.savetxt(path, rows, "%d", ",", header="pmt_id,x_mm,y_mm,z_mm", comments="")
    return path


def commands(events: int, effort: float) -> list[str]:
    return [
        "reactor simulate --hours 1 --detector mine.toml -o run.parquet",
        f"reactor train --effort {effort} --detector mine.toml -o pair-model",
        "reactor select run.parquet --model pair-model -o candidates.parquet",
        f"reactor evaluate pair-model --effort {effort} --detector mine.toml -o pair-report",
        "atmospheric simulate -n 1 --detector mine.toml -o first.h5",
        f"atmospheric simulate -n {events} --seed 1 --detector mine.toml -o sample.h5",
        "atmospheric train sample.h5 --test-share 0.2 -o direction-model",
        "atmospheric evaluate sample.h5 direction-model -o direction-report",
    ]


def run(folder: Path, table: Path | None, events: int, effort: float) -> None:
    table = table.resolve() if table else write_table(folder / "pmts.csv")
    (folder / "mine.toml").write_text(
        f'extends = "snoplus"\nname = "mine"\n[pmts]\ntable = {json.dumps(str(table))}\n'
    )
    environment = os.environ | {"NUSCINT_CACHE": str(folder / "cache")}
    totals = np.zeros(2)
    for command in commands(events, effort):
        before, started = os.times(), time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-m", "nuscint", *command.split()],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise SystemExit(f"failed: nuscint {command}\n{result.stderr}")
        after = os.times()
        busy = after.children_user + after.children_system - before.children_user - before.children_system
        totals += (seconds := (busy, time.perf_counter() - started))
        print(
            f"nuscint {command}\n  {seconds[0]:.0f} s of processor time, {seconds[1]:.0f} s on the clock",
            flush=True,
        )
        if "evaluate" in command:
            print(result.stdout)
    print(f"in all: {totals[0] / 60:.1f} min of processor time, {totals[1] / 60:.1f} min on the clock")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--table", type=Path)
    parser.add_argument("--events", type=int, default=1500)
    parser.add_argument("--effort", type=float, default=0.25)
    parser.add_argument("--keep", type=Path, help="a new folder for the models and reports")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.keep:
            options.keep.mkdir(parents=True)
        run((options.keep or Path(scratch)).resolve(), options.table, options.events, options.effort)
