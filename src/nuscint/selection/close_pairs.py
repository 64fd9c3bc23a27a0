"""Accidental pairs from a pool of singles, drawn where a selector has to decide, with exact weights.

An accidental is two independent singles and a flat delay, so any two singles of a pool are one.
Nearly all lie far apart. Here the pairs in each shell of distance are listed with a k-d tree, on a
share of the pool that is thinned least where singles are rarest, and weighted by the inverse of
their chance to be listed.
"""

import numpy as np
from scipy.spatial import cKDTree

from nuscint.detector.analysis import Analysis
from nuscint.detector.target import Vessel
from nuscint.selection.pairs import WeightedPairs, length, pair_columns

# Outer edges of the shells, as shares of the analysis's reach.
_SHELLS = (0.1, 0.2, 0.375, 0.6, 1.0)
# 0 would thin all singles alike; 1 would level their density in radius and energy.
_LEVELLING = 0.4
_PILOT_SINGLES = 4000


def close_pairs(
    rng: np.random.Generator,
    energy: np.ndarray,
    position: np.ndarray,
    rate_hz: np.ndarray,
    analysis: Analysis,
    count: int,
    far_pairs: int = 0,
    vessel: Vessel | None = None,
) -> WeightedPairs:
    """About `count` pairs within the reach, and `far_pairs` beyond it. Each single stands for its `rate_hz`."""
    singles = len(energy)
    pairs_per_day = 86400 * analysis.window_us * 1e-6 * singles / (singles - 1)
    radius = length(position) if vessel is None else vessel.radius_at(position)
    favour = _favour(energy, radius, analysis.reach_m / 16)
    parts = []
    inner = -1.0
    for outer in analysis.reach_m * np.array(_SHELLS):
        chance = _thinning(rng, position, favour, inner, outer, count / (2 * len(_SHELLS)))
        kept = np.flatnonzero(rng.random(singles) < chance)
        first, second = kept[_in_shell(position[kept], inner, outer)].T
        weight = pairs_per_day * rate_hz[first] * rate_hz[second] / (chance[first] * chance[second])
        parts.append((np.r_[first, second], np.r_[second, first], np.r_[weight, weight]))
        inner = outer
    if far_pairs:
        first = rng.integers(singles, size=far_pairs)
        second = (first + rng.integers(1, singles, size=far_pairs)) % singles
        far = length(position[first] - position[second]) > analysis.reach_m
        weight = pairs_per_day * rate_hz[first] * rate_hz[second] * singles * (singles - 1) / far_pairs
        parts.append((first[far], second[far], weight[far]))
    prompt, delayed, weight = map(np.concatenate, zip(*parts, strict=True))
    # A delay of window x u^2 is short more often, as the signal's is; 2u is its weight.
    root = rng.random(len(weight))
    columns = pair_columns(
        (energy[prompt], energy[delayed]),
        (position[prompt], position[delayed]),
        analysis.window_ns * root**2,
        vessel=vessel,
    )
    return WeightedPairs.of(columns, weight * 2 * root)


def _favour(energy: np.ndarray, radius: np.ndarray, step_m: float) -> np.ndarray:
    layer = (radius / step_m).astype(int)
    band = np.clip(np.log(np.maximum(energy, 1e-3) / 0.5) / 0.25, 0, 15).astype(int)
    cell = 16 * layer + band
    volume = np.diff(np.arange(layer.max() + 2) ** 3).repeat(16)
    density = np.bincount(cell, minlength=len(volume)) / volume
    # Without the floor, a few freak singles would be in most of the pairs.
    return (np.maximum(density, 3e-4 * density.max()) ** -_LEVELLING)[cell]


def _in_shell(position: np.ndarray, inner: float, outer: float) -> np.ndarray:
    pairs = cKDTree(position, balanced_tree=False).query_pairs(outer, output_type="ndarray")
    return pairs[length(position[pairs[:, 0]] - position[pairs[:, 1]]) > inner]


def _thinning(
    rng: np.random.Generator,
    position: np.ndarray,
    favour: np.ndarray,
    inner: float,
    outer: float,
    wanted: float,
) -> np.ndarray:
    """Each single's chance to be kept, such that about `wanted` pairs remain in the shell."""
    scale = _PILOT_SINGLES / favour.sum()
    pilot = position[rng.random(len(favour)) < scale * favour]
    found = len(_in_shell(pilot, inner, outer))
    return np.minimum(scale * np.sqrt(wanted / max(found, 5)) * favour, 1.0)
