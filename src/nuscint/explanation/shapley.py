"""Shapley values of a selector's physical inputs.

The worth of a set of inputs is the mean output when those keep the pair's values and the others take
those of each reference row in turn.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nuscint.errors import InputError
from nuscint.progress import track
from nuscint.selection.pairs import Columns, take
from nuscint.selection.scorers.dense import Dense
from nuscint.selection.selector import Selector
from nuscint.selection.thresholds import sigmoid

SCALES: dict[str, Callable[[np.ndarray], np.ndarray]] = {"logit": lambda score: score, "probability": sigmoid}

_HYBRIDS_PER_STEP = 1 << 17


@dataclass(frozen=True)
class Shapley:
    """`values` has a row for each pair and a column for each input. `errors` is None if they are exact."""

    inputs: tuple[str, ...]
    data: np.ndarray
    values: np.ndarray
    errors: np.ndarray | None
    base: float
    # The model's own output on `scale`, computed apart from the values.
    score: np.ndarray
    scale: str

    @property
    def residual(self) -> float:
        """The largest gap between the output and the base plus the values."""
        return float(np.abs(self.score - self.base - self.values.sum(axis=1)).max(initial=0))

    @property
    def importance(self) -> np.ndarray:
        """Mean absolute values, normalised to a sum of 1."""
        total = np.abs(self.values).sum(axis=0)
        return total / (total.sum() or 1)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for the plots of the package shap, which must be installed."""
        import shap

        base = np.full(len(self.score), self.base)
        return shap.Explanation(
            self.values, base, self.data, feature_names=list(self.inputs), error_std=self.errors
        )


def shapley_values(
    selector: Selector,
    pairs: Columns,
    reference: Columns,
    scale: str = "logit",
    permutations: int | None = None,
) -> Shapley:
    """Exact over all subsets, or with `permutations` estimated from so many orderings of the inputs."""
    if scale not in SCALES:
        raise InputError(f"There is no scale '{scale}'. Choose {' or '.join(SCALES)}.")
    if permutations is not None and permutations < 4:
        raise InputError("An estimate needs at least 4 permutations to know its error.")
    inputs = selector.inputs
    count, references = len(pairs[inputs[0]]), len(reference[inputs[0]])
    estimates = (
        _exact_weights(len(inputs)) if permutations is None else _sampled_weights(len(inputs), permutations)
    )
    subsets = np.flatnonzero(estimates.any(axis=(0, 2)))
    values, errors = np.empty((2, count, len(inputs)))
    step = max(_HYBRIDS_PER_STEP // references, 1)
    for start in track(range(0, count, step), "explaining, blocks"):
        rows = slice(start, start + step)
        hybrids = _Hybrids(selector, take(pairs, rows), reference)
        worth = np.array([hybrids.worth(subset, SCALES[scale]) for subset in subsets.tolist()])
        each = worth.T @ estimates[:, subsets]
        values[rows] = each.mean(axis=0)
        errors[rows] = each.std(axis=0) / np.sqrt(max(len(each) - 1, 1))
    return Shapley(
        inputs,
        np.column_stack([pairs[name] for name in inputs]),
        values,
        None if permutations is None else errors,
        float(SCALES[scale](selector.score(reference)).mean()),
        SCALES[scale](selector.score(pairs)),
        scale,
    )


def _exact_weights(inputs: int) -> np.ndarray:
    """How much the worth of each subset, a bit mask, adds to each input's value: shape (1, subsets, inputs)."""
    member = np.arange(2**inputs)[:, None] >> np.arange(inputs) & 1
    others = member.sum(axis=1, keepdims=True) - member
    share = np.array([1 / (inputs * math.comb(inputs - 1, size)) for size in range(inputs)])
    return ((2 * member - 1) * share[others])[None]


def _sampled_weights(inputs: int, permutations: int) -> np.ndarray:
    """The same for independent estimates, each from a random ordering and its reverse."""
    rng = np.random.default_rng(0)
    weights = np.zeros((permutations // 2, 2**inputs, inputs))
    for estimate in weights:
        order = rng.permutation(inputs)
        for ordering in (order, order[::-1]):
            after = np.cumsum(1 << ordering)
            estimate[after, ordering] += 0.5
            estimate[after - (1 << ordering), ordering] -= 0.5
    return weights


class _Hybrids:
    """Every mix of some pairs with the reference rows."""

    def __init__(self, selector: Selector, pairs: Columns, reference: Columns):
        self._scorer, self._inputs = selector.scorer, selector.inputs
        self._sides = pairs, reference
        self._adjustments = [self._terms(selector.adjustment, side) for side in self._sides]
        # A network's first layer is a sum over inputs, so each term is worked out once for all subsets.
        if isinstance(self._scorer, Dense):
            self._contributions = [self._terms(self._scorer.contribution, side) for side in self._sides]

    def _terms(self, term: Callable[[str, np.ndarray], np.ndarray], side: Columns) -> np.ndarray:
        return np.array([term(name, side[name]) for name in self._inputs])

    def worth(self, subset: int, on_scale: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        kept = (subset >> np.arange(len(self._inputs)) & 1).astype(bool)
        if isinstance(self._scorer, Dense):
            own, borrowed = self._contributions
            score = self._scorer.crossed_scores(own[kept].sum(axis=0), borrowed[~kept].sum(axis=0))
        else:
            score = self._scores(kept)
        own, borrowed = self._adjustments
        return on_scale(score + own[kept].sum(axis=0)[:, None] + borrowed[~kept].sum(axis=0)).mean(axis=1)

    def _scores(self, kept: np.ndarray) -> np.ndarray:
        pairs, reference = self._sides
        count, references = (len(side[self._inputs[0]]) for side in self._sides)
        columns = {
            name: np.repeat(pairs[name], references) if keep else np.tile(reference[name], count)
            for name, keep in zip(self._inputs, kept, strict=True)
        }
        return self._scorer.score(columns).reshape(count, references)
