"""The slow half of deconvolution: undo the pulses' long tail, and find and remove the baseline.

Both are done on blocks of 16 samples. An overshoot shifts the level between pulses, so it is
undone first; whatever level the quiet blocks then share is the baseline.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.io.waveforms import Readout, Traces
from nuscint.simd import (
    LANES,
    across_block,
    aligned_zeros,
    block_weights,
    convolve_blocks,
    highest,
    kernel,
    larger,
    load,
    splat,
    store,
    total,
)

# Zeros on both sides of a levelled trace, for the filter to run over.
MARGIN = 192
QUIET_SIGMAS = 4.0
# The search for the baseline starts from the lowest of this many first blocks.
LEADING_BLOCKS = 8
FEWEST_QUIET_BLOCKS = 3
# After this much light, small errors of the tail outweigh the noise, and earlier blocks are preferred.
BRIGHT_SIGMAS = 80.0
# A trace is taken to be noisier than the calibration says if one block shows this many times the noise.
NOISIER = 1.6


class Levelling(NamedTuple):
    """`undo` cancels the tail; `undo_of_one` is its output for a trace of constant 1."""

    polarity: float
    undo: NDArray[np.float32]
    undo_of_one: NDArray[np.float32]
    block_noise_rms: NDArray[np.float32]
    noise_rms: NDArray[np.float32]


class Workspace(NamedTuple):
    """After `level_trace`: the trace from `MARGIN` on, and which of its whole blocks hold no pulse."""

    trace: NDArray[np.float32]
    quiet: NDArray[np.bool_]
    sums: NDArray[np.float32]
    edges: NDArray[np.float32]
    levels: NDArray[np.float32]


def levelling_for(
    readout: Readout, tail: np.ndarray, block_noise_rms: np.ndarray, noise_rms: np.ndarray | None = None
) -> Levelling:
    """Without `noise_rms`, no trace counts as noisier than the others."""
    blocks = math.ceil(readout.samples / LANES)
    tail = np.pad(tail.astype(np.float64), (0, blocks))[:blocks]
    # The response to one unit block: each edge cancels the tails of the corrected blocks before it.
    edges, corrected = np.zeros(blocks + 1), np.zeros(blocks)
    for block in range(blocks):
        edges[block + 1] = -corrected[:block][::-1] @ tail[1 : block + 1]
        corrected[block] = (block == 0) + LANES * (edges[block] + edges[block + 1]) / 2
    return Levelling(
        float(readout.polarity),
        block_weights(edges[1:]),
        (LANES * np.cumsum(edges)).astype(np.float32),
        block_noise_rms.astype(np.float32),
        np.full(len(block_noise_rms), np.inf if noise_rms is None else noise_rms, np.float32),
    )


def new_workspace(samples: int) -> Workspace:
    blocks = math.ceil(samples / LANES)
    return Workspace(
        trace=aligned_zeros(blocks * LANES + 2 * MARGIN),
        quiet=np.zeros(samples // LANES, bool),
        sums=aligned_zeros(blocks + 1),
        edges=aligned_zeros(blocks + 1 + LANES),
        levels=aligned_zeros(samples // LANES),
    )


def levelled(traces: Traces, levelling: Levelling) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """(n, samples) levelled traces with pulses upward, and (n, blocks) which blocks are quiet."""
    count, samples = traces.counts.shape
    result, quiet = np.empty((count, samples), np.float32), np.empty((count, samples // LANES), bool)
    _level_all(traces, levelling, new_workspace(samples), result, quiet)
    return result, quiet


def baselines(traces: Traces, levelling: Levelling) -> NDArray[np.float32]:
    """Each trace's baseline in counts. No tail reaches the first sample, so it shows what was taken off."""
    return traces.counts[:, 0] - levelling.polarity * levelled(traces, levelling)[0][:, 0] / traces.scales


@kernel
def _level_all(
    traces: Traces, levelling: Levelling, work: Workspace, result: np.ndarray, quiet: np.ndarray
) -> None:
    for row in range(len(result)):
        level_trace(traces, row, levelling, work)
        for sample in range(result.shape[1]):
            result[row, sample] = work.trace[MARGIN + sample]
        for block in range(quiet.shape[1]):
            quiet[row, block] = work.quiet[block]


@kernel
def level_trace(
    traces: Traces, row: int, levelling: Levelling, work: Workspace
) -> tuple[np.float32, np.float32]:
    """Level one trace into `work`.

    Gives its most extreme count times the polarity, and its noise over that of the calibration.
    """
    samples = traces.counts.shape[1]
    whole, blocks = samples // LANES, len(work.sums) - 1
    # Counting from the first sample keeps float32 exact enough, whatever the pedestal.
    origin = np.float32(traces.counts[row, 0])
    sign, scale = np.float32(levelling.polarity), traces.scales[row]
    top = splat(0)
    for block in range(whole):
        counts = (load(traces.counts, row * samples + block * LANES) - splat(origin)) * splat(sign)
        top = larger(top, counts)
        store(work.trace, MARGIN + block * LANES, counts * splat(scale))
        work.sums[block] = total(counts) * scale
    extreme = highest(top)
    for sample in range(whole * LANES, samples):
        count = (np.float32(traces.counts[row, sample]) - origin) * sign
        extreme = max(extreme, count)
        work.trace[MARGIN + sample] = count * scale

    convolve_blocks(work.sums, whole, levelling.undo, work.edges)
    # A last, partial block takes no part in the sums, and holds the correction of its start.
    work.edges[blocks] = work.edges[whole]
    half, of_one = np.float32(0.5), levelling.undo_of_one
    for block in range(whole):
        corrected = work.sums[block] * np.float32(1 / LANES) + half * (
            work.edges[block] + work.edges[block + 1]
        )
        work.levels[block] = corrected / (np.float32(1) + half * (of_one[block] + of_one[block + 1]))
    channel, lowest = traces.channels[row], _lowest(work.levels, LEADING_BLOCKS)
    deviations = load(work.trace, MARGIN + lowest * LANES) - splat(work.sums[lowest] / LANES)
    noise = np.sqrt(total(deviations * deviations) / np.float32(LANES - 1)) / levelling.noise_rms[channel]
    noise = noise if noise > NOISIER else np.float32(1)
    baseline = _baseline(work, lowest, noise * levelling.block_noise_rms[channel])

    for edge in range(whole + 1):
        work.edges[edge] -= baseline * (np.float32(1) + of_one[edge])
    work.edges[blocks] = work.edges[whole]
    for block in range(blocks):
        at = MARGIN + block * LANES
        store(work.trace, at, load(work.trace, at) + across_block(work.edges, block))
    store(work.trace, MARGIN + samples, splat(0))
    return extreme + origin * sign, noise


@kernel
def _baseline(work: Workspace, lowest: int, sigma: np.float32) -> np.float32:
    levels = work.levels
    # The lowest of a few blocks of noise lies about 1.4 sigma below their mean.
    guess = levels[lowest] + np.float32(1.4) * sigma
    baseline, count = _mean_of_quiet(work, guess, sigma)
    if count < FEWEST_QUIET_BLOCKS:
        elsewhere, more = _mean_of_quiet(
            work, levels[_lowest(levels, len(levels))] + np.float32(2) * sigma, sigma
        )
        if more > count:
            baseline = elsewhere
    return _mean_of_quiet(work, baseline, sigma)[0]


@kernel
def _lowest(levels: NDArray[np.float32], count: int) -> int:
    lowest, level = 0, levels[0]
    for block in range(1, min(count, len(levels))):
        lowest = block if levels[block] < level else lowest
        level = min(level, levels[block])
    return lowest


@kernel
def _mean_of_quiet(work: Workspace, guess: np.float32, sigma: np.float32) -> tuple[np.float32, int]:
    """Mark the blocks that lie near `guess`, as do their neighbours. Gives their mean level and number."""
    levels, quiet, blocks = work.levels, work.quiet, len(work.levels)
    tolerance = np.float32(QUIET_SIGMAS) * sigma
    for block in range(1, blocks - 1):
        quiet[block] = (
            (abs(levels[block - 1] - guess) < tolerance)
            & (abs(levels[block] - guess) < tolerance)
            & (abs(levels[block + 1] - guess) < tolerance)
        )
    quiet[0] = max(abs(levels[0] - guess), abs(levels[1] - guess)) < tolerance
    quiet[blocks - 1] = max(abs(levels[blocks - 2] - guess), abs(levels[blocks - 1] - guess)) < tolerance

    light, offset, count = np.float32(0), np.float32(0), 0
    for block in range(blocks):
        light += (levels[block] - guess) * np.float32(not quiet[block])
        if light > np.float32(BRIGHT_SIGMAS) * sigma and count >= FEWEST_QUIET_BLOCKS:
            break
        # A real pulse dies away slowly, so the two quiet blocks after one are left out as well.
        settled = quiet[block] & quiet[max(block - 1, 0)] & quiet[max(block - 2, 0)]
        offset += (levels[block] - guess) * np.float32(settled)
        count += settled
    return guess + offset / np.float32(max(count, 1)), count
