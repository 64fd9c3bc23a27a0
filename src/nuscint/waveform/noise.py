"""The noise of each channel, from the stretches of low-light traces that hold no pulse."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from nuscint.errors import InputError
from nuscint.io.waveforms import Readout, Traces
from nuscint.simd import LANES
from nuscint.waveform.levelling import Levelling, levelled

# Rounding to whole counts leaves this much noise in any digitiser.
ROUNDING_RMS = 12**-0.5
CORRELATION_LAGS = 16
CORRELATION_PAIRS = 5_000_000
POLARITY_BATCHES = 2
# Even at 2.5 photoelectrons a trace, more than this share of traces is empty.
CALM_SHARE = 0.04
FEWEST_BLOCKS, ENOUGH_BLOCKS = 50, 200
# The lower quartile of the difference of two normal values, without its sign, in their own sigma.
QUARTILE_OF_DIFFERENCE = 0.4506


class Noise(NamedTuple):
    rms: np.ndarray
    block_rms: np.ndarray
    correlation: np.ndarray


def block_means(values: np.ndarray) -> np.ndarray:
    blocks = values.shape[1] // LANES
    whole = values[:, : blocks * LANES].reshape(len(values), blocks, LANES)
    return whole @ np.full(LANES, 1 / LANES, np.float32)


def raw_block_means(traces: Traces) -> np.ndarray:
    """From each trace's first sample, with the readout's polarity."""
    counts = traces.counts.astype(np.float32)
    return block_means(counts - counts[:, :1]) * traces.scales[:, None]


def _first_events(batches: Iterable[Traces], readout: Readout) -> Iterator[Traces]:
    """Whole events, enough for a few per cent of precision: more if the channels are few."""
    blocks_each = np.clip(10_000_000 / readout.channels, 1000, 30_000)
    left = readout.channels * math.ceil(blocks_each / (readout.samples // LANES))
    for traces in batches:
        yield traces.take(slice(left))
        left -= len(traces.channels)
        if left <= 0:
            return


def require_polarity(batches: Iterable[Traces], readout: Readout, origin: object) -> None:
    """Refuse traces whose large excursions nearly all point against the stated polarity."""
    along = against = 0.0
    for traces in islice(batches, POLARITY_BATCHES):
        middle = np.median(traces.counts[:, ::8], axis=1)
        above, below = traces.counts.max(axis=1) - middle, middle - traces.counts.min(axis=1)
        excess = (above - below) * readout.polarity
        # In noise alone the two sides are much alike.
        lopsided = np.abs(excess) > np.minimum(above, below) + 2
        along += np.sum(lopsided & (excess > 0))
        against += np.sum(lopsided & (excess < 0))
    if against > 3 * along + 10:
        raise InputError(
            f"{origin}: the pulses point against `polarity` = {readout.polarity:+d}. Change its sign."
        )


def first_block_noise(batches: Iterable[Traces], readout: Readout) -> np.ndarray:
    """A first guess, from the steps between neighbouring blocks."""
    found = [
        (each.channels, np.abs(np.diff(raw_block_means(each)))) for each in _first_events(batches, readout)
    ]
    channels, steps = (np.concatenate(column) for column in zip(*found, strict=True))
    order, counts = np.argsort(channels, kind="stable"), np.bincount(channels, minlength=readout.channels)
    guess = np.full(readout.channels, np.nan)
    # Channels with equally many traces are taken together. If none was left out, that is all of them.
    for count in np.unique(counts[counts > 0]):
        by_channel = steps[order[np.repeat(counts == count, counts)]].reshape(-1, count, steps.shape[1])
        # In long traces pulses barely touch the smaller steps. In short ones, only the calmest traces are safe.
        from_small_steps = np.quantile(by_channel, 0.25, axis=(1, 2)) / QUARTILE_OF_DIFFERENCE
        from_calm_traces = np.quantile(np.sqrt((by_channel**2).mean(axis=2)), CALM_SHARE, axis=1)
        guess[counts == count] = np.minimum(from_small_steps, from_calm_traces)
    # Block means come in steps of 1/16 count, so either guess can be 0.
    return np.where(counts > 0, guess, np.nanmedian(guess)) + 0.5 / LANES


def measure_noise(batches: Iterable[Traces], readout: Readout, levelling: Levelling) -> Noise:
    # For each channel, from empty traces and from all quiet blocks: blocks, and two sums of squares.
    totals = np.zeros((2, readout.channels, 3))
    products, pairs = np.zeros((2, CORRELATION_LAGS))
    for traces in _first_events(batches, readout):
        values, quiet = levelled(traces, levelling)
        mask = np.repeat(quiet, LANES, axis=1)
        values = values[:, : mask.shape[1]] * mask
        means, count = block_means(values), quiet.sum(axis=1)
        # The baseline has used up one block of each trace.
        free = np.maximum(count - 1, 0)
        within = ((values - np.repeat(means, LANES, axis=1)) ** 2).sum(axis=1) / LANES
        sums = np.column_stack([free, (means**2).sum(axis=1), within * free / np.maximum(count, 1)])
        np.add.at(totals[0], traces.channels, sums * quiet.all(axis=1, keepdims=True))
        np.add.at(totals[1], traces.channels, sums)
        if pairs[0] < CORRELATION_PAIRS:
            scaled = values / levelling.block_noise_rms[traces.channels, None]
            for lag in range(CORRELATION_LAGS):
                end = mask.shape[1] - lag
                products[lag] += np.einsum("ij,ij->", scaled[:, :end], scaled[:, lag:], dtype=np.float64)
                pairs[lag] += np.count_nonzero(mask[:, :end] & mask[:, lag:])

    # Empty traces are best: beside a pulse, even a quiet block holds a little of it.
    blocks, block_squares, sample_squares = np.where(
        totals[0, :, :1] >= ENOUGH_BLOCKS, totals[0], totals[1]
    ).T
    # A channel that seldom fires may have too few traces so far, and is taken to be like the others.
    seen = blocks >= FEWEST_BLOCKS
    if seen.any():
        blocks, block_squares, sample_squares = [
            np.where(seen, values, np.median(values[seen] / blocks[seen]))
            for values in (blocks, block_squares, sample_squares)
        ]
    blocks = np.maximum(blocks, 1)
    covariance = products / np.maximum(pairs, 1)
    correlation = covariance / covariance[0] if covariance[0] > 0 else np.eye(CORRELATION_LAGS)[0]
    # A taper smooths the spectrum, so that the filter made from it stays short.
    taper = np.cos(np.pi / 2 * np.arange(CORRELATION_LAGS) / CORRELATION_LAGS) ** 2
    return Noise(
        np.maximum(np.sqrt((sample_squares + block_squares) / blocks), ROUNDING_RMS),
        np.maximum(np.sqrt(block_squares / blocks), ROUNDING_RMS / math.sqrt(LANES)),
        correlation * taper,
    )
