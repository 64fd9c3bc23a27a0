"""Thresholds: by accidental rate, by F1, and varying with prompt energy for a flat efficiency."""

from dataclasses import dataclass

import numpy as np

from nuscint.errors import InputError

# A rate that rests on fewer pairs than this is uncertain by over 20 %.
FEWEST_PAIRS = 25
_LEVELLING_BINS = 24


def effective_count(weight: np.ndarray) -> float:
    """The number of unweighted pairs that would give as precise a sum."""
    return float(weight.sum() ** 2 / (weight @ weight)) if weight.any() else 0.0


class Ranking:
    """Scored pairs in falling order, to turn thresholds into rates and back."""

    def __init__(self, score: np.ndarray, weight: np.ndarray):
        rows = np.flatnonzero(np.isfinite(score))
        order = rows[np.argsort(-score[rows])]
        self._score, self._weight = score[order], weight[order]
        self._rate = np.r_[0, np.cumsum(self._weight)]

    def rate_above(self, threshold: np.ndarray | float) -> np.ndarray:
        return self._rate[np.searchsorted(-self._score, -np.asarray(threshold))]

    def threshold_for(self, rate: np.ndarray | float) -> np.ndarray:
        """The lowest threshold that lets through no more than `rate`."""
        passing = np.searchsorted(self._rate, rate, side="right") - 1
        return self._score[np.minimum(passing, len(self._score) - 1)]

    def resolved_threshold_for(self, rate: float) -> float:
        """As `threshold_for`, but refuses a rate that the sample cannot measure."""
        pairs = effective_count(self._weight[: np.searchsorted(self._rate, rate, side="right") - 1])
        if pairs < FEWEST_PAIRS:
            raise InputError(
                f"The background sample cannot resolve {rate:.3g} accidentals a day: that level rests on "
                f"{pairs:.0f} pairs, and {FEWEST_PAIRS} are needed. Give more data, or choose a higher level."
            )
        if rate >= self._rate[-1]:
            raise InputError(
                f"All pairs within reach give only {self._rate[-1]:.3g} accidentals a day. "
                f"Choose a level under that, not {rate:.3g}."
            )
        return float(self.threshold_for(rate))


@dataclass(frozen=True)
class F1Scan:
    """Medians and standard deviations over bootstrap resamples, on a grid of probabilities."""

    probability: np.ndarray
    median: dict[str, np.ndarray]
    spread: dict[str, np.ndarray]

    @property
    def best(self) -> int:
        # The ends of the grid, 0 and 1, have no logit.
        return 1 + int(np.argmax(self.median["f1"][1:-1]))

    @property
    def threshold(self) -> float:
        return float(logit(self.probability[self.best]))


def logit(probability: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probability) - np.log1p(-probability)


def sigmoid(score: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * score)


def scan_f1(
    rng: np.random.Generator,
    scores: tuple[np.ndarray, np.ndarray],
    weights: tuple[np.ndarray, np.ndarray],
    resamples: int = 200,
    points: int = 200,
) -> F1Scan:
    """`scores` and `weights` hold the signal's, then the background's. Purity follows the weights.

    Only the counts between grid points matter, so those are resampled in place of millions of rows.
    """
    probability = np.linspace(0, 1, points)
    above = []
    for score, weight in zip(scores, weights, strict=True):
        cell = np.searchsorted(logit(probability[1:]), score)
        total, squares = (np.bincount(cell, weight**power, points) for power in (1, 2))
        unit = np.divide(squares, total, out=np.ones(points), where=total > 0)
        resampled = unit * rng.poisson(total / unit, (resamples, points))
        above.append(np.cumsum(resampled[:, ::-1], axis=1)[:, ::-1])
    signal, background = above
    curves = {
        "efficiency": signal / signal[:, :1],
        "purity": np.divide(
            signal, signal + background, out=np.ones_like(signal), where=signal + background > 0
        ),
        "f1": 2 * signal / (signal + background + signal[:, :1]),
    }
    return F1Scan(
        probability,
        {name: np.median(curve, axis=0) for name, curve in curves.items()},
        {name: curve.std(axis=0) for name, curve in curves.items()},
    )


def level_efficiency(
    signal: tuple[np.ndarray, np.ndarray],
    background: tuple[np.ndarray, np.ndarray],
    weight: np.ndarray,
    rate: float,
) -> np.ndarray:
    """Prompt energies and score offsets that give one efficiency at all energies, and `rate` above a score of 0.

    `signal` and `background` hold scores, then prompt energies; `weight` is the background's.
    """
    score, energy = (values[np.argsort(signal[1])] for values in signal)
    groups = np.array_split(np.arange(len(energy)), _LEVELLING_BINS)
    scored = np.isfinite(background[0])
    background, weight = (background[0][scored], background[1][scored]), weight[scored]
    centres = np.array([np.median(energy[rows]) for rows in groups])
    score = np.maximum(score, -1e3)
    low, high = 0.0, 1.0
    for _ in range(16):
        loss = (low + high) / 2
        offsets = np.zeros(len(groups))
        for _ in range(4):  # Offsets are interpolated, so each also moves its neighbours' bins.
            levelled = score + np.interp(energy, centres, offsets)
            offsets -= [np.quantile(levelled[rows], loss) for rows in groups]
        passed = weight[background[0] + np.interp(background[1], centres, offsets) > 0].sum()
        low, high = (loss, high) if passed > rate else (low, loss)
    return np.array([centres, offsets])
