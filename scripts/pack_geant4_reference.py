"""Reduce Geant4's single-particle runs to the table that `nuscint atmospheric validate` compares with.

python scripts/pack_geant4_reference.py gev_events.parquet gev_summary.csv
"""

import csv
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from nuscint.simulation.atmospheric.shapes import QUANTITIES, REFERENCE_FILE, STATISTICS

BOOTSTRAP_SAMPLES = 400


def main(events_path: Path, summary_path: Path) -> None:
    events = pq.read_table(events_path).to_pydict()
    particles, energies = np.array(events["particle"]), np.array(events["kinetic_gev"])
    with summary_path.open(newline="") as file:
        second_list = {
            (row["particle"], float(row["kinetic_gev"]), row["quantity"]): {
                "mean": float(row["mean"]),
                "spread": (float(row["q84"]) - float(row["q16"])) / 2,
            }
            for row in csv.DictReader(file)
            if row["physics"] == "QGSP_INCLXX_HP"
        }
    rng = np.random.default_rng(0)
    with REFERENCE_FILE.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(
            ["particle", "kinetic_gev", "quantity", "statistic", "ftfp_bert", "error", "qgsp_inclxx"]
        )
        for particle, energy in dict.fromkeys(zip(particles.tolist(), energies.tolist(), strict=True)):
            for quantity in QUANTITIES:
                values = np.array(events[quantity], float)[(particles == particle) & (energies == energy)]
                values = values[np.isfinite(values)]
                for name, statistic in STATISTICS.items():
                    error = np.std(
                        [statistic(rng.choice(values, len(values))) for _ in range(BOOTSTRAP_SAMPLES)]
                    )
                    second = second_list.get((particle, energy, quantity))
                    figures = [
                        f"{statistic(values):.5g}",
                        f"{error:.3g}",
                        f"{second[name]:.5g}" if second else "",
                    ]
                    writer.writerow([particle, energy, quantity, name, *figures])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
