"""The noise of each channel, from the stretches of low-light traces that hold no pulse."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nuscint.io.waveforms import Readout, Traces
from nuscint.simd import LANES
from nuscint.waveform.levelling import Levelling, levelled

# Rounding to whole counts leaves this much noise in any digitiser.
ROUNDING_RMS = 12**-0.5
CORRELATION_LAGS = 16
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


def _first_events(batches: Iterable[Traces], readout: Readout) -> Iterator[Traces]:
    """Whole events, enough for a few per cent of precision: more if the channels are few."""
    blocks_each = np.clip(10_000_000 / readout.channels, 1000, 30_000)
    left = readout.channels * math.ceil(blocks_each / (readout.samples // LANES))
    for traces in batches:
        yield Traces(*(column[:left] for column in traces))
        left -= len(traces.channels)
        if left <= 0:
            return


def pulse_asymmetry(batches: Iterable[Traces], readout: Readout) -> float:
    """From +1, if the large excursions all have the stated polarity, to -1 if they have the other."""
    along = against = 0.0
    for traces in _first_events(batches, readout):
        middle = np.median(traces.counts[:, ::8], axis=1)
        above, below = traces.counts.max(axis=1) - middle, middle - traces.counts.min(axis=1)
        excess = (above - below) * readout.polarity
        # In noise alone the two sides are much alike.
        lopsided = np.abs(excess) > np.minimum(above, below) + 2
        along += np.sum(lopsided & (excess > 0))
        against += np.sum(lopsided & (excess < 0))
    return (along - against) / (along + against + 10)


def first_block_noise(batches: Iterable[Traces], readout: Readout) -> np.ndarray:
    """A first guess, from the smaller steps between neighbouring blocks. Pulses barely touch those."""
    steps = []
    for traces in _first_events(batches, readout):
        means = block_means((traces.counts - traces.counts[:, :1].astype(np.float32)).astype(np.float32))
        steps.append(np.abs(np.diff(means)) * traces.scales[:, None])
    by_event = np.concatenate(steps).reshape(-1, readout.channels, readout.samples // LANES - 1)
    # Block means come in steps of 1/16 count; half a step keeps the guess from falling short.
    quartile = np.quantile(by_event, 0.25, axis=(0, 2)) + 0.5 / LANES
    return quartile / QUARTILE_OF_DIFFERENCE


def measure_noise(batches: Iterable[Traces], readout: Readout, levelling: Levelling) -> Noise:
    blocks, block_squares, sample_squares = np.zeros((3, readout.channels))
    products, pairs = np.zeros((2, CORRELATION_LAGS))
    for traces in _first_events(batches, readout):
        values, quiet = levelled(traces, levelling)
        mask = np.repeat(quiet, LANES, axis=1)
        values = values[:, : mask.shape[1]] * mask
        # The baseline has used up one block of each trace.
        np.add.at(blocks, traces.channels, np.maximum(quiet.sum(axis=1) - 1, 0))
        np.add.at(block_squares, traces.channels, (block_means(values) ** 2).sum(axis=1))
        within = values - np.repeat(block_means(values), LANES, axis=1)
        share = np.maximum(quiet.sum(axis=1) - 1, 0) / np.maximum(quiet.sum(axis=1), 1)
        np.add.at(sample_squares, traces.channels, (within**2).sum(axis=1) * share / LANES)
        if pairs[0] < 5e6:
            scaled = values / levelling.block_noise_rms[traces.channels, None]
            for lag in range(CORRELATION_LAGS):
                end = mask.shape[1] - lag
                products[lag] += np.einsum("ij,ij->", scaled[:, :end], scaled[:, lag:], dtype=np.float64)
                pairs[lag] += np.count_nonzero(mask[:, :end] & mask[:, lag:])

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
