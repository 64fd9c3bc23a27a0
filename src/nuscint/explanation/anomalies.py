"""Candidates that are unlike those expected from training, alone or as a crowd.

Two tests give each candidate a p-value. One asks whether it lies far from all expected candidates.
The other asks, in each of several views, whether too many candidates share its neighbourhood: if
both samples have one distribution, their count out to the k-th expected candidate is negative
binomial, whatever that distribution is. Only the second can see a population of ordinary-looking pairs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import betainc

from nuscint.selection.pairs import SYMMETRIC_INPUTS, Columns

FALSE_ALARMS = 0.01

_PLACE = ("r_prompt_m", "cos_theta_prompt", "phi_prompt")
_VIEWS = (
    *((name,) for name in SYMMETRIC_INPUTS),
    ("e_prompt_mev", "e_delayed_mev"),
    ("e_prompt_mev", "dr_m"),
    ("e_delayed_mev", "r_delayed_m"),
    ("dr_m", "dt_ns"),
    _PLACE,
)
_NEIGHBOURS = (4, 16, 64, 256)
_LONELY_NEIGHBOURS = 5
# The share of the false alarms that goes to lone outliers.
_LONELY_SHARE = 0.3
# The crowd tests overlap and are discrete, so they count as fewer; set on simulated clean samples.
_INDEPENDENT_TESTS = 25
_FEWEST_EXPECTED = 1000


@dataclass(frozen=True)
class Anomalies:
    """For each candidate: its p-value, the inputs behind it, and its group (0 is the oddest; -1 if not flagged)."""

    p_value: np.ndarray
    inputs: np.ndarray
    group: np.ndarray


def can_judge(expected: Columns) -> bool:
    return len(expected.get("dr_m", ())) >= _FEWEST_EXPECTED


def find_anomalies(candidates: Columns, expected: Columns) -> Anomalies:
    count = len(candidates["dr_m"])
    views = [view for view in _VIEWS if set(view) <= set(candidates)]
    p_value, lone_input = _loneliness(candidates, expected)
    p_value /= _LONELY_SHARE
    best_view, radius = np.full(count, -1), np.zeros(count)
    points = [_coordinates(view, candidates, expected) for view in views]
    for index, view in enumerate(views):
        crowd_p, crowd_radius = _crowding(points[index], _coordinates(view, expected, expected))
        crowd_p *= _INDEPENDENT_TESTS / (1 - _LONELY_SHARE)
        better = crowd_p < p_value
        p_value[better], best_view[better], radius[better] = crowd_p[better], index, crowd_radius[better]

    inputs = np.where(best_view < 0, lone_input, np.array([" + ".join(view) for view in views])[best_view])
    group = np.full(count, -1)
    flagged = np.flatnonzero(p_value < FALSE_ALARMS)
    flagged = flagged[np.argsort(p_value[flagged], kind="stable")]
    while len(flagged):
        head, view_index = flagged[0], best_view[flagged[0]]
        together = inputs[flagged] == inputs[head]
        if view_index >= 0:
            apart = np.linalg.norm(points[view_index][flagged] - points[view_index][head], axis=1)
            together &= apart <= 2 * (radius[head] + radius[flagged])
        group[flagged[together]] = group.max() + 1
        flagged = flagged[~together]
    return Anomalies(p_value.clip(max=1), inputs, group)


def _coordinates(view: tuple[str, ...], pairs: Columns, expected: Columns) -> np.ndarray:
    if view == _PLACE:
        radius, cosine, azimuth = (pairs[name].astype(float) for name in view)
        sine = np.sqrt(np.maximum(1 - cosine**2, 0))
        return radius[:, None] * np.column_stack([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])
    axes = []
    for name in view:
        ordered = np.sort(expected[name]).astype(float)
        # Rank alone would close the gaps between lines; size alone would blur the lines.
        rank = np.interp(pairs[name], ordered, np.linspace(0, 1, len(ordered)))
        axes.append(rank + np.sqrt(pairs[name]) / np.sqrt(np.quantile(ordered, 0.999)))
    return np.column_stack(axes)


def _loneliness(candidates: Columns, expected: Columns) -> tuple[np.ndarray, np.ndarray]:
    """The share of expected candidates that are as far from their neighbours, and the input that is most off."""
    points, known = (_coordinates(SYMMETRIC_INPUTS, pairs, expected) for pairs in (candidates, expected))
    tree = cKDTree(known)
    usual = np.sort(tree.query(known, _LONELY_NEIGHBOURS + 1)[0][:, 1:].mean(axis=1))
    distance, neighbours = tree.query(points, _LONELY_NEIGHBOURS)
    p_value = (1 + len(usual) - np.searchsorted(usual, distance.mean(axis=1))) / (1 + len(usual))
    # Beyond the loneliest expected candidate, distance still ranks them.
    p_value *= np.minimum(usual[-1] / np.maximum(distance.mean(axis=1), 1e-12), 1) ** len(SYMMETRIC_INPUTS)
    offset = np.abs(points - known[neighbours].mean(axis=1))
    return p_value, np.array(SYMMETRIC_INPUTS)[offset.argmax(axis=1)]


def _crowding(points: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The smallest p-value over the sizes of neighbourhood, and that neighbourhood's radius."""
    radii = cKDTree(known).query(points, _NEIGHBOURS)[0]
    tree = cKDTree(points)
    others = np.column_stack(
        [tree.query_ball_point(points, radius, return_length=True) - 1 for radius in radii.T]
    )
    p_values = np.where(
        others > 0, betainc(np.maximum(others, 1), _NEIGHBOURS, len(points) / (len(points) + len(known))), 1.0
    )
    best = np.arange(len(points)), p_values.argmin(axis=1)
    return p_values[best], radii[best]
