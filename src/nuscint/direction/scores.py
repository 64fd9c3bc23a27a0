"""How well a model's answers match the truth, by kind of event and in bins."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from nuscint.direction import resolution
from nuscint.direction.models import Answers
from nuscint.direction.resolution import (
    Measured,
    Statistic,
    cos_zenith,
    measure,
    opening_angle_deg,
    zenith_deg,
)
from nuscint.direction.truth import FLAVOURS, flavour_of

KINDS = dict(zip(FLAVOURS, ("muon flavour", "electron flavour", "neutral current"), strict=True))
MIGRATION_EDGES = np.linspace(-1, 1, 21)
_ENERGY_EDGES_GEV = tuple(range(1, 21))
_VISIBLE_EDGES_GEV = (0, 0.5, 1, 2, 4, 8, np.inf)
# Shells of equal volume, in vessel radii.
_SHELL_EDGES = np.linspace(0, 1, 6) ** (1 / 3)
_FEWEST_IN_BIN = 20

Row = dict[str, Any]


def with_errors(figures: Mapping[str, Measured]) -> Row:
    """As columns: each figure, and then its error."""
    return {
        name + suffix: number
        for name, figure in figures.items()
        for suffix, number in zip(("", "_error"), figure, strict=True)
    }


@dataclass(frozen=True)
class Scores:
    """One model's answers beside the truth. An unusable event counts as 180 degrees off.

    A model with a `flavour` is judged on that flavour alone.
    """

    truth: Mapping[str, np.ndarray]
    found: Answers
    flavour: str | None = None

    def take(self, rows: np.ndarray) -> Scores:
        truth, found = (
            {name: values[rows] for name, values in part.items()} for part in (self.truth, self.found)
        )
        return Scores(truth, found, self.flavour)

    @cached_property
    def usable(self) -> np.ndarray:
        return np.isfinite(self.found["cone68_deg"])

    @cached_property
    def angle_deg(self) -> np.ndarray:
        return np.nan_to_num(opening_angle_deg(self.found["direction"], self.truth["direction"]), nan=180.0)

    @cached_property
    def zenith_residual_deg(self) -> np.ndarray:
        return zenith_deg(self.found["direction"]) - zenith_deg(self.truth["direction"])

    @cached_property
    def kinds(self) -> dict[str, np.ndarray]:
        """The rows of each flavour that the truth can tell apart and has events of; else all rows."""
        flavours = flavour_of(self.truth)
        kinds = {
            KINDS[name]: flavours == index
            for index, name in enumerate(FLAVOURS)
            if self.flavour in (None, name)
        }
        kinds = {name: rows for name, rows in kinds.items() if rows.any()}
        return kinds if kinds or (flavours >= 0).any() else {"all": flavours < 0}

    @property
    def pointing_kinds(self) -> dict[str, np.ndarray]:
        return {name: rows for name, rows in self.kinds.items() if name != KINDS["neutral"]}

    @property
    def groups(self) -> dict[str, np.ndarray]:
        """The kinds, their contained events apart, and "all", which leaves out neutral current."""
        groups = {}
        for name, rows in self.kinds.items():
            groups[name] = rows
            if "contained" in self.truth and (contained := rows & self.truth["contained"].astype(bool)).any():
                groups[f"{name}, contained"] = contained
        return (
            groups if self.flavour else groups | {"all": flavour_of(self.truth) != FLAVOURS.index("neutral")}
        )

    def measured(self, statistic: Statistic, values: np.ndarray, rows: np.ndarray) -> Measured:
        return measure(
            statistic, values[rows], self.truth["weight"][rows], self.truth["generator_event"][rows]
        )

    def angle68(self, rows: np.ndarray) -> Measured:
        return self.measured(resolution.quantile68, self.angle_deg, rows)

    def zenith_width(self, rows: np.ndarray) -> Measured:
        return self.measured(resolution.gaussian_width, self.zenith_residual_deg, rows & self.usable)

    def lepton_angle68(self, rows: np.ndarray) -> Measured:
        """Of the true charged lepton: the best that a detector which sees only the lepton could do."""
        if "lepton_direction" not in self.truth:
            return Measured(np.nan, np.nan)
        angles = opening_angle_deg(self.truth["lepton_direction"], self.truth["direction"])
        has_lepton = np.asarray(self.truth.get("charged_current", True), bool)
        return self.measured(resolution.quantile68, angles, rows & has_lepton)

    def _pointing(self, rows: np.ndarray) -> dict[str, Measured]:
        usable = rows & self.usable
        return {
            "angle68_deg": self.angle68(rows),
            "lepton_angle68_deg": self.lepton_angle68(rows),
            "zenith_bias_deg": self.measured(resolution.mean, self.zenith_residual_deg, usable),
            "cone_coverage": self.measured(
                resolution.mean, self.angle_deg <= self.found["cone68_deg"], usable
            ),
        }

    def _miss68(self, name: str, rows: np.ndarray) -> Measured:
        """Of the vertex in m, or of the energy as a share."""
        if name not in self.found or name not in self.truth:
            return Measured(np.nan, np.nan)
        found, true = self.found[name], self.truth[name]
        miss = np.linalg.norm(found - true, axis=1) if name == "vertex_m" else np.abs(found / true - 1)
        return self.measured(resolution.quantile68, miss, rows & np.isfinite(miss))

    def summary(self, rows: np.ndarray) -> Row:
        groups, usable = self.truth["generator_event"][rows], rows & self.usable
        wrong_way = cos_zenith(self.found["direction"]) * cos_zenith(self.truth["direction"]) < 0
        figures = self._pointing(rows) | {
            "unweighted_angle68_deg": measure(
                resolution.quantile68, self.angle_deg[rows], np.ones(len(groups)), groups
            ),
            "zenith_std_deg": self.measured(resolution.standard_deviation, self.zenith_residual_deg, usable),
            "up_down_confusion": self.measured(resolution.mean, wrong_way, usable),
            "energy_miss68": self._miss68("energy_gev", rows),
            "vertex_miss68_m": self._miss68("vertex_m", rows),
        }
        counts = {"events": len(groups), "generator_events": len(np.unique(groups))}
        return counts | {"unusable": int(np.sum(rows & ~self.usable))} | with_errors(figures)

    def flavour_areas(self) -> Row:
        """The area under the ROC curve of each flavour that the model and the events have, against the rest."""
        flavours, areas = flavour_of(self.truth), {}
        rows = self.usable & (flavours >= 0)
        for index, name in enumerate(FLAVOURS):
            if f"p_{name}" in self.found and len(np.unique(flavours[rows] == index)) == 2:
                values = np.column_stack([self.found[f"p_{name}"], flavours == index])
                areas[f"auc_{name}"] = self.measured(resolution.area_under_curve, values, rows)
        return with_errors(areas)

    def binned(self, radius_m: float) -> Iterator[Row]:
        """Against energy, visible energy, radius and zenith, where the truth has them."""
        truth = self.truth
        variables: dict[str, tuple[np.ndarray, Any]] = {}
        if "energy_gev" in truth:
            variables["energy_gev"] = truth["energy_gev"], _ENERGY_EDGES_GEV
        if "visible_mev" in truth:
            variables["visible_gev"] = 1e-3 * truth["visible_mev"], _VISIBLE_EDGES_GEV
        if "vertex_m" in truth:
            variables["radius_m"] = np.linalg.norm(truth["vertex_m"], axis=1), radius_m * _SHELL_EDGES
        variables["cos_zenith"] = cos_zenith(truth["direction"]), MIGRATION_EDGES[::4]
        groups = self.pointing_kinds | ({} if self.flavour else {"all": self.groups["all"]})
        for group, chosen in groups.items():
            for variable, (values, edges) in variables.items():
                for low, high, rows in in_bins(np.where(chosen, values, np.nan), edges):
                    figures = self._pointing(rows) | {"zenith_width_deg": self.zenith_width(rows)}
                    place = {"group": group, "variable": variable, "low": low, "high": high}
                    yield (
                        place
                        | {"mean": values[rows].mean(), "events": int(rows.sum())}
                        | with_errors(figures)
                    )

    def migration(self) -> Iterator[Row]:
        """The chance of each reconstructed bin of cos zenith, given the true one. Unusable events fall in none."""
        true, found = (cos_zenith(part["direction"]).clip(-1, 1) for part in (self.truth, self.found))
        bins = list(pairwise(np.round(MIGRATION_EDGES, 9)))
        for group, rows in self.pointing_kinds.items():
            weights, edges = self.truth["weight"][rows], MIGRATION_EDGES
            counts, sums = (
                np.histogram2d(true[rows], np.nan_to_num(found[rows], nan=2), edges, weights=each)[0]
                for each in (None, weights)
            )
            totals = np.histogram(true[rows], edges, weights=weights)[0]
            for i, j in np.ndindex(counts.shape):
                yield {
                    "group": group,
                    "true_low": bins[i][0],
                    "true_high": bins[i][1],
                    "found_low": bins[j][0],
                    "found_high": bins[j][1],
                    "events": int(counts[i, j]),
                    "probability": sums[i, j] / totals[i] if totals[i] else np.nan,
                }


def in_bins(
    values: np.ndarray, edges: Any, fewest: int = _FEWEST_IN_BIN
) -> Iterator[tuple[float, float, np.ndarray]]:
    """The edges and the rows of each bin. A bin with too few events joins the next, and the last the one before."""
    starts = [edges[0]]
    for high in edges[1:-1]:
        below, above = (values >= starts[-1]) & (values < high), (values >= high) & (values <= edges[-1])
        if min(below.sum(), above.sum()) >= fewest:
            starts.append(high)
    for low, high in pairwise([*starts, edges[-1]]):
        kept = (values >= low) & ((values < high) | (values == edges[-1]) & (high == edges[-1]))
        if kept.sum() >= fewest:
            yield float(low), float(high), kept
