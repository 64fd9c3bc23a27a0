"""Each tube's waveform: pulses, dark hits, saturation, overshoot, noise, gain and digitisation."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.detector import Detector
from nuscint.detector.layout import TUBE_TYPES, ring_layout, tube_values
from nuscint.io.waveforms import Readout, Traces
from nuscint.simd import (
    LANES,
    across_block,
    aligned_zeros,
    block_lags,
    block_weights,
    convolve_blocks,
    highest,
    kernel,
    larger,
    load,
    smaller,
    splat,
    store,
    total,
)
from nuscint.simulation.atmospheric.electronics import pulse as shape
from nuscint.simulation.atmospheric.light.hits import Hits
from nuscint.simulation.atmospheric.random_bits import STEP, field, midpoints, new_stream, scrambled

# Pulses are followed from this many blocks before the window, since their ends reach into it.
EARLY_BLOCKS = 8
# Pulses start on a grid this much finer than the sampling.
PHASES = 4
QUANTILE_BITS, TAIL_BITS, NOISE_BITS = 12, 16, 16
SATURATION_WINDOW_NS = 30.0
# Below this share of its onset, saturation changes the charge by less than 0.1 %.
LINEAR_BELOW = 0.03
# A batch of this many tubes stays in the processor's cache on its way to the feature kernel.
TUBES_PER_BATCH = 256
# The columns of `Model.tubes`.
GAIN, RESOLUTION, TRANSIT_SIGMA, DARK_RATE, TAIL_SHARE, TAIL_START, TAIL_MEAN = range(7)


class Model(NamedTuple):
    """Times are in samples and voltages in mV. Row i of `pulses` starts i / PHASES samples into a block."""

    tubes: NDArray[np.float32]
    pulses: NDArray[np.float32]
    overshoot: NDArray[np.float32]
    normal: NDArray[np.float32]
    exponential: NDArray[np.float32]
    noise: NDArray[np.float32]
    sample_ns: float
    saturation_per_sum: float
    saturation_exponent: float
    high_gain_step: float
    low_gain_step: float
    low_gain_above: float
    baseline: float
    adc_limit: float


class Workspace(NamedTuple):
    analog: NDArray[np.float32]
    sums: NDArray[np.float32]
    edges: NDArray[np.float32]
    counts: NDArray[np.int16]


class Digitiser:
    def __init__(self, detector: Detector) -> None:
        electronics = detector.electronics
        limit = 2**electronics.bits - 1
        self.readout = Readout(detector.pmts.count, electronics.samples, electronics.sample_ns, 1, limit)
        self._blocks = EARLY_BLOCKS + math.ceil(electronics.samples / LANES)
        self._model = _model(detector, self._blocks)

    def batches(
        self, hits: Hits, start_ns: float, rng: np.random.Generator, size: int = TUBES_PER_BATCH
    ) -> Iterator[Traces]:
        """Every tube's trace from `start_ns` on, `size` tubes at a time. The size changes no value."""
        blocks, seed = self._blocks, new_stream(rng)
        work = Workspace(
            analog=aligned_zeros(2, blocks * LANES + self._model.pulses.shape[1]),
            sums=aligned_zeros(blocks + 1),
            edges=aligned_zeros(blocks + 1 + LANES),
            counts=np.empty(blocks * LANES, np.int16),
        )
        for first in range(0, self.readout.channels, size):
            tubes = np.arange(first, min(first + size, self.readout.channels))
            counts = np.empty((len(tubes), self.readout.samples), np.int16)
            traces = Traces(counts, tubes, np.empty(len(tubes), np.float32))
            _digitise(self._model, hits, float(start_ns), seed, work, traces)
            yield traces


def _model(detector: Detector, blocks: int) -> Model:
    electronics, pmts, pulse = detector.electronics, detector.pmts, detector.electronics.pulse
    sample_ns = float(electronics.sample_ns)
    kinds = [getattr(pmts, name) for name in TUBE_TYPES]
    tails = np.array([(kind.tail_share * 2**TAIL_BITS, kind.tail_start, kind.tail_mean) for kind in kinds])
    tubes = np.column_stack(
        [
            tube_values(pmts, "gain"),
            tube_values(pmts, "charge_resolution"),
            tube_values(pmts, "transit_sigma_ns") / sample_ns,
            tube_values(pmts, "dark_rate_khz") * 1e-6 * sample_ns,
            tails[ring_layout(pmts).types],
        ]
    )
    pulses = aligned_zeros(
        LANES * PHASES, LANES * (1 + math.ceil(shape.peak_length_ns(pulse) / sample_ns / LANES))
    )
    starts = (np.arange(len(pulses)) + 0.5) / PHASES
    pulses[:] = shape.peak_mv(pulse, (np.arange(pulses.shape[1]) - starts[:, None]) * sample_ns)
    sum_per_pe = shape.peak_area_mv_ns(pulse) / sample_ns
    overshoot = shape.overshoot_mv(pulse, block_lags(blocks) * sample_ns + shape.peak_centroid_ns(pulse))
    noise = np.random.default_rng(pmts.seed).standard_normal(2**NOISE_BITS + blocks * LANES)
    windows_per_block = LANES * sample_ns / SATURATION_WINDOW_NS
    return Model(
        tubes=tubes.astype(np.float32),
        pulses=pulses,
        overshoot=block_weights(overshoot / sum_per_pe),
        normal=np.array([NormalDist().inv_cdf(level) for level in midpoints(2**QUANTILE_BITS)], np.float32),
        exponential=-np.log(midpoints(2**QUANTILE_BITS)).astype(np.float32),
        # Each trace takes the difference of two stretches of this pool.
        noise=(noise * electronics.noise_mv / np.sqrt(2)).astype(np.float32),
        sample_ns=sample_ns,
        saturation_per_sum=1 / (sum_per_pe * windows_per_block * electronics.saturation.onset_pe),
        saturation_exponent=float(electronics.saturation.exponent),
        high_gain_step=float(electronics.high_gain_step_mv),
        low_gain_step=float(electronics.low_gain_step_mv),
        low_gain_above=float(electronics.low_gain_above_mv),
        baseline=float(round(electronics.baseline_share * 2**electronics.bits)),
        adc_limit=float(2**electronics.bits - 1),
    )


@kernel
def _digitise(
    model: Model, hits: Hits, start_ns: float, seed: NDArray[np.uint64], work: Workspace, traces: Traces
) -> None:
    blocks = len(work.sums) - 1
    for row in range(len(traces.channels)):
        tube = traces.channels[row]
        counter = scrambled(seed[0] + np.uint64(tube) * STEP)
        noise_bits = scrambled(counter)
        _add_pulses(model, hits, tube, start_ns, counter, work)
        peak_mv = _sum_blocks(work)
        if peak_mv * LANES * model.saturation_per_sum > LINEAR_BELOW:
            _saturate(model, work)
            peak_mv = _sum_blocks(work)
        convolve_blocks(work.sums, blocks, model.overshoot, work.edges)

        step_mv = model.low_gain_step if peak_mv > model.low_gain_above else model.high_gain_step
        traces.scales[row] = step_mv / model.high_gain_step
        one = np.int64(field(noise_bits, 0, NOISE_BITS))
        # The second stretch is never the first, which would cancel it.
        other = (one + 64 + np.int64(field(noise_bits, 32, 31)) % (2**NOISE_BITS - 128)) % 2**NOISE_BITS
        for block in range(EARLY_BLOCKS, blocks):
            at = block * LANES
            noise = load(model.noise, one + at) - load(model.noise, other + at)
            voltage = load(work.analog, at) + across_block(work.edges, block) + noise
            counts = voltage * splat(1 / step_mv) + splat(model.baseline + 0.5)
            store(work.counts, at, smaller(larger(counts, splat(0)), splat(model.adc_limit)))
        for sample in range(traces.counts.shape[1]):
            traces.counts[row, sample] = work.counts[EARLY_BLOCKS * LANES + sample]


@kernel
def _add_pulses(
    model: Model, hits: Hits, tube: int, start_ns: float, counter: np.uint64, work: Workspace
) -> None:
    for at in range(0, work.analog.size, LANES):
        store(work.analog, at, splat(0))
    per_ns = np.float32(1 / model.sample_ns)
    origin = np.float32(EARLY_BLOCKS * LANES - start_ns / model.sample_ns)
    end = np.float32((len(work.sums) - 1) * LANES)
    gain, resolution = model.tubes[tube, GAIN], model.tubes[tube, RESOLUTION]
    transit_sigma, dark_rate = model.tubes[tube, TRANSIT_SIGMA], model.tubes[tube, DARK_RATE]
    tail_below = np.uint64(model.tubes[tube, TAIL_SHARE])
    tail_start, tail_mean = model.tubes[tube, TAIL_START], model.tubes[tube, TAIL_MEAN]
    length = model.pulses.shape[1]

    hit, last = hits.starts[tube], hits.starts[tube + 1]
    dark_time = np.float32(0)
    while True:
        counter += STEP
        bits = scrambled(counter)
        if hit < last:
            transit = transit_sigma * model.normal[field(bits, 0, QUANTILE_BITS)]
            time = origin + hits.times_ns[np.uint64(hit)] * per_ns + transit
        else:
            dark_time += model.exponential[field(bits, 0, QUANTILE_BITS)] / dark_rate
            time = dark_time
            if time >= end:
                return
        hit += 1
        if not 0 <= time < end:
            continue
        level = field(bits, 16, QUANTILE_BITS)
        usual = max(np.float32(1) + resolution * model.normal[level], np.float32(0))
        in_tail = tail_start + tail_mean * model.exponential[level]
        charge = splat(gain * (in_tail if field(bits, 32, TAIL_BITS) < tail_below else usual))
        tick = np.int64(time * np.float32(PHASES))
        source = tick % (LANES * PHASES) * length
        # Two rows in turn: a pulse need not wait for the sum of the one before.
        target = hit % 2 * work.analog.shape[1] + tick // (LANES * PHASES) * LANES
        for at in range(0, length, LANES):
            store(
                work.analog,
                target + at,
                load(work.analog, target + at) + charge * load(model.pulses, source + at),
            )


@kernel
def _sum_blocks(work: Workspace) -> float:
    """Merge the second row of `analog` into the first, fill `sums`, and give the highest sample."""
    top, second = splat(0), work.analog.shape[1]
    for block in range(len(work.sums) - 1):
        at = block * LANES
        voltage = load(work.analog, at) + load(work.analog, second + at)
        store(work.analog, at, voltage)
        store(work.analog, second + at, splat(0))
        work.sums[block] = total(voltage)
        top = larger(top, voltage)
    return highest(top)


@kernel
def _saturate(model: Model, work: Workspace) -> None:
    """Scale the trace by a factor that follows the charge in the two blocks about each edge."""
    blocks = len(work.sums) - 1
    for edge in range(blocks + 1):
        strength = (work.sums[max(edge - 1, 0)] + work.sums[edge]) / 2 * model.saturation_per_sum
        work.edges[edge] = 1
        if strength > LINEAR_BELOW:
            x = strength**model.saturation_exponent
            work.edges[edge] = math.sqrt((math.sqrt(1 + 8 * x) - 1) / (4 * x))
    for block in range(blocks):
        store(work.analog, block * LANES, load(work.analog, block * LANES) * across_block(work.edges, block))
