"""Random points, directions and tabulated distributions."""

import numpy as np


def isotropic(rng: np.random.Generator, count: int) -> np.ndarray:
    cosine = rng.uniform(-1, 1, count)
    return unit_vectors(cosine, rng.uniform(-np.pi, np.pi, count))


def unit_vectors(cosine: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    sine = np.sqrt(1 - cosine**2)
    azimuth = azimuth.astype(np.float32)  # Single precision is ample, and its sine is ten times as quick.
    return np.column_stack([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])


def in_shell(rng: np.random.Generator, count: int, inner_m: float, outer_m: float) -> np.ndarray:
    return np.cbrt(rng.uniform(inner_m**3, outer_m**3, count))[:, None] * isotropic(rng, count)


def from_density(rng: np.random.Generator, count: int, grid: np.ndarray, density: np.ndarray) -> np.ndarray:
    cumulative = np.concatenate([[0], np.cumsum((density[1:] + density[:-1]) * np.diff(grid))])
    return np.interp(rng.random(count) * cumulative[-1], cumulative, grid)


def by_weight(rng: np.random.Generator, count: int, weights: np.ndarray) -> np.ndarray:
    """Indices drawn in proportion to `weights`."""
    return rng.choice(len(weights), count, p=weights / weights.sum())
