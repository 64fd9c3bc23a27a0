"""The `classical` fit: light arrives in a sharper pulse ahead of a track than behind it.

The direction is the dipole of that sharpness about the first-light point. Near the wall, optics alone
make a radial dipole, which is taken off. Three weights and the curve of that bias are fitted once.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nuscint.direction.cells import CHANNELS, Cells
from nuscint.direction.examples import Examples

_CHANNELS = [CHANNELS.index(name) for name in ("fast_charge_ratio", "fast_peak_time", "slow_peak_time")]
_RADIUS_POWERS = np.array([1, 4, 16])


def _terms(cells: Cells) -> np.ndarray:
    """(events, terms, 3): the vectors whose weighted sum is the direction."""
    values = cells.channels[..., _CHANNELS]
    patterns = cells.weights[..., None] * (values - cells.weights[:, None] @ values)
    dipoles = patterns.swapaxes(1, 2) @ cells.directions
    powers = cells.scalar("radius")[:, None] ** _RADIUS_POWERS
    # The bias changes with the amount of light too; this logarithm is 0 near one GeV.
    brightness = cells.scalar("charge")[:, None] - 14.5
    bias = np.hstack([powers, powers * brightness])[..., None] * [0.0, 0.0, 1.0]
    return np.concatenate([dipoles, bias], axis=1)


@dataclass(frozen=True)
class ClassicalFit:
    coefficients: np.ndarray

    def __call__(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        return _unit_and_width(self.coefficients @ _terms(cells))

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {"coefficients": self.coefficients}

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        return cls(weights["coefficients"])

    @classmethod
    def fit(cls, examples: Examples) -> Self:
        """Minimise the mean distance between the true and the found unit vectors."""
        from scipy.optimize import minimize

        terms = np.concatenate([_terms(cells) for cells in examples.chunks()])
        scales = np.sqrt(np.mean(terms**2, axis=(0, 2))) + 1e-12
        terms /= scales[:, None]

        def mean_distance(coefficients: np.ndarray) -> float:
            found, _ = _unit_and_width(coefficients @ terms)
            return float(np.linalg.norm(found - examples.directions, axis=1).mean())

        design = terms.swapaxes(1, 2).reshape(-1, terms.shape[1])
        start = np.linalg.lstsq(design, examples.directions.ravel())[0]
        return cls(minimize(mean_distance, start).x / scales)


def _unit_and_width(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weak dipole points badly."""
    lengths = np.linalg.norm(vectors, axis=1) + 1e-12
    return vectors / lengths[:, None], -np.log(lengths)
