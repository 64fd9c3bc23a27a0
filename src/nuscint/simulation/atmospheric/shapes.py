"""The shape of a single particle's light, beside Geant4's."""

import csv
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nuscint.progress import track
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.primaries import Primaries
from nuscint.simulation.atmospheric.transport.species import PDG_OF_NAME

REFERENCE_FILE = Path(__file__).parent / "data" / "geant4_reference.csv"
# Geant4's runs had no boundary that a particle could reach.
REFERENCE_WORLD_M = 500.0
QUANTITIES = ("visible_mev", "centroid_z_cm", "rms_z_cm", "rms_lateral_cm", "angle_deg")
STATISTICS: dict[str, Callable[[np.ndarray], float]] = {
    "mean": lambda values: float(np.mean(values)),
    "spread": lambda values: float(np.diff(np.quantile(values, [0.16, 0.84]))[0] / 2),
}
_MEAN_TOLERANCE, _HADRON_MEAN_TOLERANCE, _SPREAD_TOLERANCE = 0.05, 0.15, 0.25

Follow = Callable[[Primaries, np.random.Generator], Deposits]


@dataclass(frozen=True)
class Comparison:
    """One figure of ours beside Geant4's. Only hadrons were run with the second physics list."""

    particle: str
    kinetic_gev: float
    quantity: str
    statistic: str
    ours: float
    geant4: float
    geant4_error: float
    second_list: float | None

    @property
    def tolerance(self) -> float:
        if self.statistic == "spread":
            return _SPREAD_TOLERANCE
        return _MEAN_TOLERANCE if self.second_list is None else _HADRON_MEAN_TOLERANCE

    @property
    def passes(self) -> bool:
        """Within the tolerance or three of Geant4's errors, or between its two physics lists."""
        if abs(self.ours - self.geant4) <= max(self.tolerance * self.geant4, 3 * self.geant4_error):
            return True
        return (
            self.second_list is not None and (self.ours - self.geant4) * (self.ours - self.second_list) <= 0
        )


def shape(deposits: Deposits) -> np.ndarray:
    """The `QUANTITIES` of a particle that left the origin along +z, weighted by visible energy."""
    visible = deposits.visible_mev.sum()
    if visible == 0:
        return np.array([0.0, np.nan, np.nan, np.nan, np.nan])
    weights = deposits.visible_mev / visible
    middles, steps = 50 * (deposits.start_m + deposits.end_m), 100 * (deposits.end_m - deposits.start_m)
    centroid = weights @ middles
    variance = weights @ ((middles - centroid) ** 2 + steps**2 / 12)
    angle = np.degrees(np.arctan2(np.hypot(centroid[0], centroid[1]), centroid[2]))
    return np.array([visible, centroid[2], np.sqrt(variance[2]), np.sqrt(variance[0] + variance[1]), angle])


def single_particle_shapes(
    follow: Follow, particle: str, kinetic_gev: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, quantities)"""
    primaries = Primaries(
        np.array([PDG_OF_NAME[particle]]),
        np.array([1e3 * kinetic_gev]),
        np.array([[0.0, 0.0, 1.0]]),
        np.zeros(3),
    )
    return np.array([shape(follow(primaries, rng)) for _ in range(count)])


def compare_with_geant4(
    follow: Follow, count: int, seed: int = 0, only: Callable[[str, float], bool] | None = None
) -> list[Comparison]:
    """Shoot `count` particles at each point of the reference table that `only` lets through."""
    with REFERENCE_FILE.open(newline="", encoding="utf-8") as file:
        grouped = itertools.groupby(
            csv.DictReader(file), lambda row: (row["particle"], float(row["kinetic_gev"]))
        )
        points = [(point, list(rows)) for point, rows in grouped]
    comparisons = []
    for number, ((particle, kinetic_gev), rows) in enumerate(track(points, "single particles, points")):
        if only is not None and not only(particle, kinetic_gev):
            continue
        shapes = single_particle_shapes(
            follow, particle, kinetic_gev, count, np.random.default_rng([seed, number])
        )
        for row in rows:
            values = shapes[:, QUANTITIES.index(row["quantity"])]
            comparisons.append(
                Comparison(
                    particle,
                    kinetic_gev,
                    row["quantity"],
                    row["statistic"],
                    ours=STATISTICS[row["statistic"]](values[np.isfinite(values)]),
                    geant4=float(row["ftfp_bert"]),
                    geant4_error=float(row["error"]),
                    second_list=float(row["qgsp_inclxx"]) if row["qgsp_inclxx"] else None,
                )
            )
    return comparisons
