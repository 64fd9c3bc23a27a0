"""A likelihood ratio that is a product of binned factors.

Each trigger's energy and radius share a factor, since they are strongly correlated in the
background. The factors are fitted together, so that what two of them share is not counted twice.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nuscint.selection.pairs import SYMMETRIC_INPUTS, Columns, Examples
from nuscint.selection.scorers import Stored
from nuscint.selection.thresholds import sigmoid

_FACTORS = (
    ("e_prompt_mev", "r_prompt_m"),
    ("e_delayed_mev", "r_delayed_m"),
    ("dr_m",),
    ("dt_ns",),
    ("e_prompt_mev", "e_delayed_mev"),
)


def _cells(edges: dict[str, np.ndarray], columns: Columns) -> list[np.ndarray]:
    index = {name: np.searchsorted(edges[name], columns[name]) for name in edges}
    return [
        np.ravel_multi_index([index[name] for name in factor], [len(edges[name]) + 1 for name in factor])
        for factor in _FACTORS
    ]


@dataclass(frozen=True)
class Likelihood:
    kind: ClassVar[str] = "likelihood"
    inputs: ClassVar[tuple[str, ...]] = SYMMETRIC_INPUTS
    edges: dict[str, np.ndarray]
    log_ratios: tuple[np.ndarray, ...]

    def score(self, columns: Columns) -> np.ndarray:
        cells = _cells(self.edges, columns)
        return np.sum([table[cell] for table, cell in zip(self.log_ratios, cells, strict=True)], axis=0)

    def stored(self) -> Stored:
        arrays = {f"edges.{name}": edges for name, edges in self.edges.items()}
        return {}, arrays | {f"log_ratio.{index}": table for index, table in enumerate(self.log_ratios)}

    @classmethod
    def restored(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        edges = {name: arrays[f"edges.{name}"] for name in SYMMETRIC_INPUTS}
        return cls(edges, tuple(arrays[f"log_ratio.{index}"] for index in range(len(_FACTORS))))


def fit_likelihood(
    training: Examples, bins: int = 64, sweeps: int = 40, stiffness: float = 0.3
) -> Likelihood:
    """Maximise the likelihood of the labels by Newton steps, one factor at a time.

    Bins hold equal numbers of rows; radii get a third as many. `stiffness`, in typical rows, draws
    sparse cells toward no opinion. The defaults won a search on the validation loss.
    """
    columns, label, weight = training.flattened()
    edges = {}
    for name in SYMMETRIC_INPUTS:
        count = bins // 3 if name.startswith("r_") else bins
        edges[name] = np.unique(np.quantile(columns[name], np.arange(1, count) / count))
    cells = _cells(edges, columns)
    tables = [np.zeros(np.prod([len(edges[name]) + 1 for name in factor])) for factor in _FACTORS]
    ridge = 0.1 * stiffness * np.median(weight)
    score = np.zeros(len(label))
    for _ in range(sweeps):
        for table, cell in zip(tables, cells, strict=True):
            chance = sigmoid(score)
            slope = np.bincount(cell, weight * (label - chance), len(table)) - ridge * table
            curvature = np.bincount(cell, weight * chance * (1 - chance), len(table)) + ridge
            step = np.clip(slope / curvature, -1, 1)
            table += step
            score += step[cell]
    return Likelihood(edges, tuple(tables))
