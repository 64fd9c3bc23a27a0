"""The `classical` fit: light arrives in a sharper pulse ahead of a track than behind it.

The direction is the dipole of that sharpness, and of the brightness, about the first-light point. Near the wall,
optics alone make a radial dipole, which is taken off. A few weights and the curve of that bias are fitted once.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from nuscint.direction.cells import CHANNELS, Cells, batch_cells
from nuscint.direction.estimators import Estimates
from nuscint.direction.examples import Examples, Inputs
from nuscint.direction.tubes import Tubes
from nuscint.learning.settings import Epoch, TrainingSettings

_CHANNELS = [
    CHANNELS.index(name) for name in ("fast_charge_ratio", "fast_peak_time", "slow_peak_time", "brightness")
]
_RADIUS_POWERS = np.array([0, 3, 15])


def _terms(cells: Cells) -> np.ndarray:
    """(events, terms, 3): the vectors whose weighted sum is the direction."""
    values = cells.channels[..., _CHANNELS]
    patterns = cells.weights[..., None] * (values - cells.weights[:, None] @ values)
    dipoles = patterns.swapaxes(1, 2) @ cells.directions
    powers = cells.scalar("radius")[:, None] ** _RADIUS_POWERS
    # The bias changes with the amount of light too; this logarithm is 0 near one GeV.
    brightness = cells.scalar("charge")[:, None] - 14.5
    bias = np.hstack([powers, powers * brightness])[..., None] * cells.point[:, None]
    return np.concatenate([dipoles, bias], axis=1)


@dataclass
class ClassicalFit:
    coefficients: np.ndarray

    @classmethod
    def untrained(cls, tubes: Tubes, size: dict[str, Any], seed: int) -> Self:
        return cls(np.empty(0))

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        return cls(weights["coefficients"])

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {"coefficients": self.coefficients}

    def encode(self, features: np.ndarray, tubes: Tubes) -> tuple[np.ndarray, Inputs]:
        usable, cells = batch_cells(features, tubes)
        return usable, (_terms(cells), cells.scalar("charge"))

    def estimate(self, inputs: Inputs, device: str = "cpu") -> Estimates:
        terms, log_charge = inputs
        direction, log_width = _unit_and_width(self.coefficients @ terms)
        return {"direction": direction, "log_width": log_width, "log_charge": log_charge}

    def learn(
        self, training: Examples, validation: Examples, settings: TrainingSettings, checkpoint: Path
    ) -> list[Epoch]:
        """Minimise the mean distance between the true and the found unit vectors."""
        from scipy.optimize import minimize

        rows = training.targets.is_measurable > 0
        terms, truth = training.inputs(rows)[0].astype(np.float64), training.targets.direction[rows]
        # A feature that the sample lacks leaves a term of rounding errors, which must not be magnified.
        scales = np.sqrt(np.mean(terms**2, axis=(0, 2))) + 1e-4
        terms /= scales[:, None]

        def mean_distance(coefficients: np.ndarray) -> float:
            found, _ = _unit_and_width(coefficients @ terms)
            return float(np.linalg.norm(found - truth, axis=1).mean())

        start = np.linalg.lstsq(terms.swapaxes(1, 2).reshape(-1, terms.shape[1]), truth.ravel(), 1e-3)[0]
        self.coefficients = minimize(mean_distance, start).x / scales
        return []


def _unit_and_width(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weak dipole points badly."""
    lengths = np.linalg.norm(vectors, axis=1) + 1e-12
    return vectors / lengths[:, None], -np.log(lengths)
