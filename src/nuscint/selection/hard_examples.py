"""Keep the pairs that a selector learns from: those near the boundary, or on its wrong side."""

import numpy as np

from nuscint.selection.pairs import Examples, WeightedPairs
from nuscint.selection.scorers import Scorer
from nuscint.selection.scorers.likelihood import fit_likelihood
from nuscint.selection.thresholds import sigmoid

_PILOT_ROWS = 150_000
# The pilot is crude, so pairs within this many logits of its boundary all count as hard,
_DOUBT = 2.0
# and this share of the rows is drawn without regard to it.
_BLIND_SHARE = 0.15
# Far pairs stand for so many that one of them could upset a training step. A weight is capped at
# the larger of these: a multiple of the median signal pair's, and a share of all signal.
_HEAVIEST_OVER_MEDIAN, _HEAVIEST_SHARE = 30.0, 2e-4


def fit_pilot(rng: np.random.Generator, examples: Examples) -> Scorer:
    """A quick, rough scorer that says where the boundary is."""
    signal, background = (
        _thinned(rng, part, np.ones(len(part)), _PILOT_ROWS)
        for part in (examples.signal, examples.background)
    )
    return fit_likelihood(
        with_capped_weights(Examples(signal, background)), bins=24, sweeps=12, stiffness=1.0
    )


def hard_examples(rng: np.random.Generator, examples: Examples, pilot: Scorer, rows_each: int) -> Examples:
    """About `rows_each` pairs of each class, weighted so that sums over them stay unbiased."""
    kept = []
    cap = _heaviest(examples.signal)
    for part, sign in ((examples.signal, 1), (examples.background, -1)):
        importance = part.weight.clip(max=cap) * sigmoid(_DOUBT - sign * pilot.score(part.columns))
        importance += importance.mean() * _BLIND_SHARE / (1 - _BLIND_SHARE)
        kept.append(_thinned(rng, part, importance, rows_each))
    return Examples(*kept)


def with_capped_weights(examples: Examples) -> Examples:
    """For gradient training. The cap bites only far from the boundary, where there is no signal."""
    cap = _heaviest(examples.signal)
    return Examples(
        examples.signal, WeightedPairs(examples.background.columns, examples.background.weight.clip(max=cap))
    )


def _heaviest(signal: WeightedPairs) -> float:
    return float(max(_HEAVIEST_OVER_MEDIAN * np.median(signal.weight), _HEAVIEST_SHARE * signal.weight.sum()))


def _thinned(
    rng: np.random.Generator, pairs: WeightedPairs, importance: np.ndarray, rows: int
) -> WeightedPairs:
    """Keep each pair with a chance in proportion to its importance, and at most 1."""
    if len(pairs) <= rows:
        return pairs
    chance = importance * rows / importance.sum()
    for _ in range(12):  # Rows whose chance is over 1 pass their surplus to the others.
        unsure = chance < 1
        chance = np.minimum(chance * max((rows - np.count_nonzero(~unsure)) / chance[unsure].sum(), 1), 1)
    kept = np.flatnonzero(rng.random(len(pairs)) < chance)
    return pairs[kept].scaled(1 / chance[kept])
