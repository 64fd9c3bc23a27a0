"""From an estimator's own sense of its error to a cone that holds the truth in 68 % of events."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from nuscint.direction.resolution import CONE_SHARE, quantile68
from nuscint.settings import Settings

_EVENTS_PER_KNOT, _MOST_KNOTS = 500, 5
_FEWEST_TO_FIT = 150
_ROUNDS = 200


class ConeCalibration(Settings):
    """log(cone in degrees) = slope x log(width) + a broken line in the logarithm of the total charge."""

    slope: float
    log_charges: tuple[float, ...]
    offsets: tuple[float, ...]

    def cone_deg(self, xp: Any, log_width: Any, log_charge: Any) -> Any:
        """`xp` is numpy or torch."""
        logarithm = self.slope * log_width + self.offsets[0]
        for (low, high), (start, end) in zip(pairwise(self.log_charges), pairwise(self.offsets), strict=True):
            logarithm = logarithm + (end - start) * ((log_charge - low) / (high - low)).clip(0, 1)
        return xp.exp(logarithm.clip(None, 6)).clip(None, 180)

    @classmethod
    def fit(
        cls, angle_deg: np.ndarray, log_width: np.ndarray, log_charge: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Quantile regression, by reweighted least squares, on events that are new to the estimator."""
        target = np.log(np.maximum(angle_deg, 1e-3))
        knot_count = np.clip(len(target) // _EVENTS_PER_KNOT, 2, _MOST_KNOTS)
        if len(target) < _FEWEST_TO_FIT:
            # Too few events for more than one overall factor.
            return cls(slope=1.0, log_charges=(0.0,), offsets=(quantile68(target - log_width, weights),))
        knots = np.unique(np.quantile(log_charge, np.linspace(0.01, 0.99, knot_count)))
        design = np.column_stack(
            [log_width, *(np.interp(log_charge, knots, hat) for hat in np.eye(len(knots)))]
        )
        emphasis = np.ones(len(target))
        for _ in range(_ROUNDS):
            weighted = design.T * (weights * emphasis)
            solution = np.linalg.lstsq(weighted @ design, weighted @ target)[0]
            residuals = target - design @ solution
            emphasis = np.where(residuals > 0, CONE_SHARE, 1 - CONE_SHARE) / np.maximum(
                np.abs(residuals), 1e-3
            )
        return cls(slope=solution[0], log_charges=tuple(knots), offsets=tuple(solution[1:]))
