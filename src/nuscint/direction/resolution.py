"""Angular resolution, with errors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

CONE_SHARE = 0.68
_BOOTSTRAP_SAMPLES = 200

# Of values and their weights.
Statistic = Callable[[np.ndarray, np.ndarray], float]


class Measured(NamedTuple):
    value: float
    error: float


def opening_angle_deg(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Exact at small angles too, and for vectors of any length."""
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), np.sum(a * b, axis=-1)))


def cos_zenith(direction: Any) -> Any:
    """Of where a neutrino came from, given a unit vector along its flight: +1 for one flying down."""
    return -direction[..., 2]


def zenith_deg(direction: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.clip(cos_zenith(direction), -1, 1)))


def quantile68(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order][np.argmax(running >= CONE_SHARE * running[-1])])


def mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(values, weights=weights))


def standard_deviation(values: np.ndarray, weights: np.ndarray) -> float:
    return mean((values - mean(values, weights)) ** 2, weights) ** 0.5


def gaussian_width(values: np.ndarray, weights: np.ndarray) -> float:
    """The sigma of a Gaussian fit which, like a fit to a histogram, the far tails barely move.

    Each round weights the values by a Gaussian of twice the width so far, and undoes the narrowing that causes.
    """
    centre, variance = mean(values, weights), standard_deviation(values, weights) ** 2
    for _ in range(12):
        near = weights * np.exp(-((values - centre) ** 2) / (8 * variance + 1e-12))
        centre = near @ values / near.sum()
        variance = 1.25 * near @ (values - centre) ** 2 / near.sum()
    return float(variance**0.5)


def area_under_curve(values: np.ndarray, weights: np.ndarray) -> float:
    """Of rows (score, is signal): the chance that a signal event outscores another, with ties counted half."""
    _, rank = np.unique(values[:, 0], return_inverse=True)
    signal, other = (np.bincount(rank, weights * chosen) for chosen in (values[:, 1], 1 - values[:, 1]))
    return float(signal @ (np.cumsum(other) - other / 2) / (signal.sum() * other.sum()))


def change_of(statistic: Statistic) -> Statistic:
    """Of rows (before, after). Its bootstrap error is that of a paired difference."""
    return lambda values, weights: statistic(values[:, 1], weights) - statistic(values[:, 0], weights)


def difference(after: Measured, before: Measured) -> Measured:
    """Of independent figures."""
    return Measured(after.value - before.value, float(np.hypot(after.error, before.error)))


def measure(statistic: Statistic, values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> Measured:
    """A statistic and its bootstrap error. Events of one group, being copies, are drawn together."""
    if not weights.sum() > 0:
        return Measured(np.nan, np.nan)
    distinct, group_of = np.unique(groups, return_inverse=True)
    rng = np.random.default_rng(0)
    replicas = [
        statistic(values, weights * rng.exponential(size=len(distinct))[group_of])
        for _ in range(_BOOTSTRAP_SAMPLES)
    ]
    return Measured(statistic(values, weights), float(np.std(replicas)) if len(distinct) > 1 else np.nan)
