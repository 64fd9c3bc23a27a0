"""How well reconstructed directions match the truth, by kind of event and by energy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from nuscint.direction import resolution
from nuscint.direction.models import Directions
from nuscint.direction.resolution import Measured, Statistic, measure, opening_angle_deg, zenith_deg

ENERGY_EDGES_GEV = (1, 1.5, 2, 3, 5, 10, 20)
VISIBLE_EDGES_GEV = (0, 0.5, 1, 2, 4, np.inf)


@dataclass(frozen=True)
class Scores:
    """One model's directions beside the truth. An unusable event counts as 180 degrees off."""

    truth: Mapping[str, np.ndarray]
    found: Directions

    @property
    def usable(self) -> np.ndarray:
        return np.isfinite(self.found.cone68_deg)

    @property
    def angle_deg(self) -> np.ndarray:
        return np.nan_to_num(opening_angle_deg(self.found.direction, self.truth["direction"]), nan=180.0)

    def measured(self, statistic: Statistic, values: np.ndarray, rows: np.ndarray) -> Measured:
        return measure(
            statistic, values[rows], self.truth["weight"][rows], self.truth["generator_event"][rows]
        )

    def angle68(self, rows: np.ndarray) -> Measured:
        return self.measured(resolution.quantile68, self.angle_deg, rows)

    def lepton_angle68(self, rows: np.ndarray) -> Measured:
        """Of the true charged lepton: the best that a detector which sees only the lepton could do."""
        if "lepton_direction" not in self.truth:
            return Measured(np.nan, np.nan)
        angles = opening_angle_deg(self.truth["lepton_direction"], self.truth["direction"])
        return self.measured(resolution.quantile68, angles, rows & self.truth.get("charged_current", True))

    def coverage(self, rows: np.ndarray) -> Measured:
        """The share of usable events whose cone holds the truth."""
        return self.measured(resolution.mean, self.angle_deg <= self.found.cone68_deg, rows & self.usable)

    def summary(self, rows: np.ndarray) -> dict[str, Any]:
        residual = zenith_deg(self.found.direction) - zenith_deg(self.truth["direction"])
        groups = self.truth["generator_event"][rows]
        figures = {
            "angle68_deg": self.angle68(rows),
            "unweighted_angle68_deg": measure(
                resolution.quantile68, self.angle_deg[rows], np.ones(len(groups)), groups
            ),
            "lepton_angle68_deg": self.lepton_angle68(rows),
            "zenith_std_deg": self.measured(resolution.standard_deviation, residual, rows & self.usable),
            "cone_coverage": self.coverage(rows),
        }
        summary: dict[str, Any] = {
            "events": len(groups),
            "generator_events": len(np.unique(groups)),
            "unusable": int(np.sum(rows & ~self.usable)),
        }
        for name, (value, error) in figures.items():
            summary |= {name: value, f"{name}_error": error}
        return summary


def kinds_of_event(truth: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The rows of each flavour that the truth can tell apart and has events of; else all rows."""
    everything = np.ones(len(truth["direction"]), bool)
    flavour = np.abs(truth.get("nu_pdg", ~everything * 0))
    charged = truth.get("charged_current", everything).astype(bool)
    kinds = {
        "muon flavour": charged & (flavour == 14),
        "electron flavour": charged & (flavour == 12),
        "neutral current": ~charged & (flavour > 0),
    }
    return {name: rows for name, rows in kinds.items() if rows.any()} or {"all": everything}


def reported_groups(truth: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    groups = {}
    for name, rows in kinds_of_event(truth).items():
        groups[name] = rows
        if "contained" in truth and (contained := rows & truth["contained"].astype(bool)).any():
            groups[f"{name}, contained"] = contained
    return groups | {"all": np.ones(len(truth["direction"]), bool)}


def in_bins(
    values: np.ndarray, edges: tuple[float, ...], fewest: int = 10
) -> Iterator[tuple[float, float, np.ndarray]]:
    """The edges and the rows of each bin that holds enough events."""
    for low, high in pairwise(edges):
        if np.sum(rows := (values >= low) & (values < high)) >= fewest:
            yield low, high, rows
