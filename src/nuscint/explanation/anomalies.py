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

from nuscint.selection.pairs import SYMMETRIC_INPUTS, Columns, take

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
_FEWEST_EXPECTED = 1000
_CLEAR_P, _MOST_ROUNDS = 1e-8, 4


@dataclass(frozen=True)
class Anomalies:
    """For each candidate: its p-value, the inputs behind it, and its group (0 is the oddest; -1 if not flagged)."""

    p_value: np.ndarray
    inputs: np.ndarray
    group: np.ndarray


def can_judge(expected: Columns) -> bool:
    return len(expected.get("dr_m", ())) >= _FEWEST_EXPECTED


def find_anomalies(candidates: Columns, expected: Columns) -> Anomalies:
    """A clear crowd is set aside and the rest are judged again, or it would taint them in the other views."""
    count = len(candidates["dr_m"])
    result = Anomalies(np.ones(count), np.full(count, "", "U64"), np.full(count, -1))
    rows = np.arange(count)
    for rounds_left in range(_MOST_ROUNDS)[::-1]:
        found = _judge(take(candidates, rows), expected)
        oddest = found.group == 0
        last = not rounds_left or found.p_value.min() > _CLEAR_P or oddest.all()
        done = np.ones(len(rows), bool) if last else oddest
        numbers = np.where(found.group < 0, -1, found.group + result.group.max() + 1)
        result.p_value[rows[done]], result.inputs[rows[done]] = found.p_value[done], found.inputs[done]
        result.group[rows[done]] = numbers[done]
        if last:
            break
        rows = rows[~done]
    return result


def _judge(candidates: Columns, expected: Columns) -> Anomalies:
    count = len(candidates["dr_m"])
    views = [view for view in _VIEWS if set(view) <= set(candidates)]
    p_value, lone_input = _loneliness(candidates, expected)
    p_value /= _LONELY_SHARE
    best_view, radius = np.full(count, -1), np.zeros(count)
    points = [_coordinates(view, candidates, expected) for view in views]
    for index, view in enumerate(views):
        crowd_p, crowd_radius = _crowding(points[index], _coordinates(view, expected, expected))
        crowd_p *= len(views) * len(_NEIGHBOURS) / (1 - _LONELY_SHARE)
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
    """The p-value of lying so far from the expected, in one input or in all, and the input that is most off."""
    points, known = (_coordinates(SYMMETRIC_INPUTS, pairs, expected) for pairs in (candidates, expected))
    each = np.array([_lone_p_value(points[:, [axis]], known[:, [axis]]) for axis in range(points.shape[1])])
    smallest = np.minimum(each.min(axis=0), _lone_p_value(points, known))
    return (len(each) + 1) * smallest, np.array(SYMMETRIC_INPUTS)[each.argmin(axis=0)]


def _lone_p_value(points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The share of the known points that are as far from their neighbours."""
    tree = cKDTree(known)
    usual = np.sort(tree.query(known, _LONELY_NEIGHBOURS + 1)[0][:, 1:].mean(axis=1))
    distance = tree.query(points, _LONELY_NEIGHBOURS)[0].mean(axis=1)
    p_value = (1 + len(usual) - np.searchsorted(usual, distance)) / (1 + len(usual))
    # Beyond the loneliest known point, distance still ranks them.
    return p_value * np.minimum(usual[-1] / np.maximum(distance, 1e-12), 1)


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
