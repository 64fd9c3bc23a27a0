import argparse
import os
import sys
from pathlib import Path

from . import directions, reactor_models, scaling, selection, simulation, verbs, waveforms
from .inputs import Inputs
from .rows import Race, print_table

GROUPS = {
    "select": selection.races,
    "score": reactor_models.scoring,
    "shapley": reactor_models.shapley,
    "features": waveforms.races,
    "transport": simulation.transport,
    "chain": simulation.chain,
    "direction": directions.reconstruction,
    "train-selector": reactor_models.training,
    "train-direction": directions.training,
    "start": verbs.start_up,
    "reactor": verbs.reactor,
    "atmospheric": verbs.atmospheric,
    "readers": verbs.readers,
    "tenfold": scaling.tenfold,
    "workers": scaling.workers,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time nuscint. Run nothing else meanwhile.")
    parser.add_argument("groups", nargs="*", help=f"default: all of {', '.join(GROUPS)}")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="where inputs are kept")
    parser.add_argument("--threads", type=int, default=min(os.cpu_count() or 1, 2))
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no group {', '.join(unknown)}")
    inputs, rows = Inputs(options.folder.resolve(), options.threads), []
    for group in options.groups or GROUPS:
        print(f"\n### {group}\n", flush=True)
        rows += print_table(GROUPS[group](inputs))
    if wrong := [row.work for row in rows if isinstance(row, Race) and not row.check.passed]:
        sys.exit(f"The answers differ in: {'; '.join(wrong)}")
