"""Angular resolution, with errors."""

from collections.abc import Callable
from typing import NamedTuple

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


def cos_zenith(direction: np.ndarray) -> np.ndarray:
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
