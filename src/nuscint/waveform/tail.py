"""The slow part of the single-photoelectron template, such as an overshoot. All channels share it."""

from collections.abc import Iterable

import numpy as np

from nuscint.io.waveforms import Traces
from nuscint.simd import LANES
from nuscint.waveform.levelling import Levelling, levelled
from nuscint.waveform.noise import block_means, raw_block_means

BLOCKS_IN_ALL = 15_000_000
# In blocks. The tail is 0 at the first knot, where the pulse ends, and straight between knots.
KNOTS = np.array([2, 3, 4, 6, 8, 10, 13, 17, 22, 28, 36, 46, 60, 80, 110, 150, 200])
# Weak priors on the tail of a pulse of unit sum. They settle the lags that the data never show.
VALUE_SIGMA, STEP_SIGMA = 3e-3, 5e-4
# The tail is kept only if it lowers chi-square by this much for each knot.
SIGNIFICANCE = 10.0


def fit_tail(batches: Iterable[Traces], levelling: Levelling) -> np.ndarray:
    """Least squares of the quiet blocks against the pulses before them, given at `simd.block_lags`.

    Each trace has its own baseline. What all traces share at the same time, such as pickup from a
    light pulser, is taken out too. The pulses are measured with `levelling`, so the fit improves if
    that undoes the tail of an earlier fit.
    """
    blocks = min(len(levelling.undo_of_one) - 2, KNOTS[-1])
    hats = np.stack([np.interp(np.arange(blocks), KNOTS, row) for row in np.eye(len(KNOTS))[1:]], axis=1)
    effects = _effects(hats)
    size = hats.shape[1] + 1
    # The columns are those of the knots, and then the measured level.
    products, sums_by_block = np.zeros((size, size)), np.zeros((blocks, size))
    rows_by_block = np.zeros(blocks)
    seen = 0
    for traces in batches:
        values, quiet = levelled(traces, levelling)
        quiet = quiet[:, :blocks]
        per_sigma = 1 / levelling.block_noise_rms[traces.channels, None]
        means = levelling.polarity * raw_block_means(traces)[:, :blocks] * per_sigma
        hit = ~quiet.all(axis=1)
        pulse_sums = LANES * block_means(values[hit])[:, :blocks] * per_sigma[hit] * ~quiet[hit]
        columns = (pulse_sums @ effects).reshape(-1, blocks, size)
        columns[..., -1] = means[hit]
        weights = quiet[hit].astype(np.float32)
        shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
        columns = (columns - shares[:, None] @ columns) * weights[..., None]
        rows = columns.reshape(-1, size).astype(np.float64)
        products += rows.T @ rows
        sums_by_block += columns.sum(axis=0)
        sums_by_block[:, -1] += (means - means.mean(axis=1, keepdims=True))[~hit].sum(axis=0)
        rows_by_block += quiet.sum(axis=0)
        seen += len(rows)
        if seen > BLOCKS_IN_ALL:
            break

    products -= sums_by_block.T @ (sums_by_block / np.maximum(rows_by_block, 1)[:, None])
    normal, projected = products[:-1, :-1], products[:-1, -1]
    steps = np.diff(np.eye(size), axis=0)[:, 1:]
    prior = np.eye(size - 1) / VALUE_SIGMA**2 + steps.T @ steps / STEP_SIGMA**2
    knots = np.linalg.solve(normal + prior, projected)
    return hats @ knots * (knots @ projected > SIGNIFICANCE * np.count_nonzero(hats.any(axis=0)))


def _effects(hats: np.ndarray) -> np.ndarray:
    """(block of the pulse, block x column): what a unit pulse adds to a block's mean, for each knot."""
    blocks = len(hats)
    # A block's mean lies halfway between the tail's values at its two edges.
    padded = np.pad(hats, ((1, 0), (0, 1)))
    at_middles = (padded[:-1] + padded[1:]) / 2
    lags = np.arange(blocks) - np.arange(blocks)[:, None]
    return at_middles[np.maximum(lags, 0)].reshape(blocks, -1).astype(np.float32)
