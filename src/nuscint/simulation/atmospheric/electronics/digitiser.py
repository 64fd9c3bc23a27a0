"""Each tube's waveform: pulses, dark hits, saturation, overshoot, noise, gain and digitisation."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.detector import Detector
from nuscint.detector.layout import layout_of, tube_values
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
HITS_AT_ONCE = 512
QUANTILE_BITS, TAIL_BITS, NOISE_BITS = 12, 16, 16
SATURATION_WINDOW_NS = 30.0
# Below this share of its onset, saturation changes the charge by less than 0.1 %.
LINEAR_BELOW = 0.03
# The saturation factor is tabulated against the square root of charge over onset, in these steps.
SATURATION_STEPS = 512
# A batch of this many tubes stays in the processor's cache on its way to the feature kernel.
TUBES_PER_BATCH = 1024
# The columns of `Model.tubes`.
GAIN, RESOLUTION, TRANSIT_SIGMA, DARK_RATE, TAIL_SHARE, TAIL_START, TAIL_MEAN = range(7)


class Model(NamedTuple):
    """Times are in samples and voltages in mV. Row i of `pulses` starts i samples into a block."""

    tubes: NDArray[np.float32]
    pulses: NDArray[np.float32]
    overshoot: NDArray[np.float32]
    normal: NDArray[np.float32]
    exponential: NDArray[np.float32]
    noise: NDArray[np.float32]
    sample_ns: float
    saturation_per_sum: float
    saturation: NDArray[np.float32]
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
    charge: NDArray[np.float32]
    times: NDArray[np.float32]
    sizes: NDArray[np.float32]
    filled_starts: NDArray[np.int64]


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
            analog=aligned_zeros(blocks * LANES + self._model.pulses.shape[1]),
            sums=aligned_zeros(blocks + 1),
            edges=aligned_zeros(blocks + 1 + LANES),
            counts=np.empty(blocks * LANES, np.int16),
            charge=aligned_zeros(2, (blocks + 1) * LANES),
            times=aligned_zeros(HITS_AT_ONCE),
            sizes=aligned_zeros(HITS_AT_ONCE),
            filled_starts=np.empty(blocks, np.int64),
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
    tails = {
        code: (kind.tail_share * 2**TAIL_BITS, kind.tail_start, kind.tail_mean)
        for code, kind in pmts.kinds.items()
    }
    tubes = np.column_stack(
        [
            tube_values(pmts, "gain"),
            tube_values(pmts, "charge_resolution"),
            tube_values(pmts, "transit_sigma_ns") / sample_ns,
            tube_values(pmts, "dark_rate_khz") * 1e-6 * sample_ns,
            [tails[code] for code in layout_of(pmts).types.tolist()],
        ]
    )
    length = LANES * (1 + math.ceil(shape.peak_length_ns(pulse) / sample_ns / LANES))
    pulses, starts = aligned_zeros(LANES, length), np.arange(LANES)
    pulses[:] = shape.peak_mv(pulse, (np.arange(pulses.shape[1]) - starts[:, None]) * sample_ns)
    sum_per_pe = shape.peak_area_mv_ns(pulse) / sample_ns
    overshoot = shape.overshoot_mv(pulse, block_lags(blocks) * sample_ns + shape.peak_centroid_ns(pulse))
    noise = np.random.default_rng(pmts.seed).standard_normal(2**NOISE_BITS + blocks * LANES)
    windows_per_block = LANES * sample_ns / SATURATION_WINDOW_NS
    x = ((np.arange(16 * SATURATION_STEPS) + 0.5) / SATURATION_STEPS) ** (2 * electronics.saturation.exponent)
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
        saturation=np.sqrt(2 / (np.sqrt(1 + 8 * x) + 1)).astype(np.float32),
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
        _collect_charge(model, hits, tube, start_ns, counter, work)
        _shape_pulses(model, work)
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
def _collect_charge(
    model: Model, hits: Hits, tube: int, start_ns: float, counter: np.uint64, work: Workspace
) -> None:
    """The charge that reaches the anode in each sample, from photoelectrons and dark hits."""
    for at in range(0, work.charge.size, LANES):
        store(work.charge, at, splat(0))
    per_ns = np.float32(1 / model.sample_ns)
    origin = np.float32(EARLY_BLOCKS * LANES - start_ns / model.sample_ns)
    transit_sigma = model.tubes[tube, TRANSIT_SIGMA]
    end = np.float32(LANES * (len(work.sums) - 1))
    # Drawing and adding are separate loops, so that the first can be vectorised.
    for first in range(hits.starts[tube], hits.starts[tube + 1], HITS_AT_ONCE):
        times_ns = hits.times_ns[first : min(first + HITS_AT_ONCE, hits.starts[tube + 1])]
        for hit in range(len(times_ns)):
            bits = scrambled(counter + np.uint64(hit + 1) * STEP)
            time = (
                origin + times_ns[hit] * per_ns + transit_sigma * model.normal[field(bits, 0, QUANTILE_BITS)]
            )
            # A hit outside the trace goes to the spare room after it.
            work.times[hit] = min(time, end) if time >= 0 else end
            work.sizes[hit] = _pulse_size(model, tube, bits)
        counter += np.uint64(len(times_ns)) * STEP
        for hit in range(len(times_ns)):
            _share_out(work.charge, work.times[hit], work.sizes[hit])

    dark_time = np.float32(0)
    while True:
        counter += STEP
        bits = scrambled(counter)
        dark_time += model.exponential[field(bits, 0, QUANTILE_BITS)] / model.tubes[tube, DARK_RATE]
        if dark_time >= end:
            return
        _share_out(work.charge, dark_time, _pulse_size(model, tube, bits))


@kernel
def _pulse_size(model: Model, tube: int, bits: np.uint64) -> np.float32:
    tubes, level = model.tubes, field(bits, 16, QUANTILE_BITS)
    usual = max(np.float32(1) + tubes[tube, RESOLUTION] * model.normal[level], np.float32(0))
    in_tail = tubes[tube, TAIL_START] + tubes[tube, TAIL_MEAN] * model.exponential[level]
    is_tail = np.int32(field(bits, 32, TAIL_BITS)) < np.int32(tubes[tube, TAIL_SHARE])
    return tubes[tube, GAIN] * (in_tail if is_tail else usual)


@kernel
def _share_out(charge: NDArray[np.float32], time: np.float32, size: np.float32) -> None:
    """Between the samples before and after. Each has its own row, as neighbouring writes would stall."""
    sample = np.uint32(time)
    after = size * (time - np.float32(sample))
    charge[0, sample] += size - after
    charge[1, sample + np.uint32(1)] += after


@kernel
def _shape_pulses(model: Model, work: Workspace) -> None:
    for at in range(0, len(work.analog), LANES):
        store(work.analog, at, splat(0))
    length, charge = model.pulses.shape[1], work.charge[0]
    # Most blocks are empty. Listing the others first spares a branch that cannot be foreseen.
    filled = 0
    for start in range(0, LANES * (len(work.sums) - 1), LANES):
        merged = load(charge, start) + load(work.charge, len(charge) + start)
        store(charge, start, merged)
        work.filled_starts[filled] = start
        filled += highest(merged) > 0
    for start in work.filled_starts[:filled]:
        for at in range(0, length, LANES):
            even = odd = splat(0)
            for lane in range(0, LANES, 2):
                sample = np.uint64(start + lane)
                even += splat(charge[sample]) * load(model.pulses, lane * length + at)
                odd += splat(charge[sample + np.uint64(1)]) * load(model.pulses, (lane + 1) * length + at)
            store(work.analog, start + at, load(work.analog, start + at) + (even + odd))


@kernel
def _sum_blocks(work: Workspace) -> float:
    """Fill `sums`, and give the highest sample."""
    top = splat(0)
    for block in range(len(work.sums) - 1):
        voltage = load(work.analog, block * LANES)
        work.sums[block] = total(voltage)
        top = larger(top, voltage)
    return highest(top)


@kernel
def _saturate(model: Model, work: Workspace) -> None:
    """Scale the trace by a factor that follows the charge in the two blocks about each edge."""
    blocks = len(work.sums) - 1
    per_sum, last = np.float32(model.saturation_per_sum / 2), np.float32(len(model.saturation) - 1)
    for edge in range(blocks + 1):
        summed = work.sums[max(edge - 1, 0)] + work.sums[edge]
        step = np.sqrt(summed * per_sum) * np.float32(SATURATION_STEPS)
        work.edges[edge] = model.saturation[np.uint32(min(step, last))]
    for block in range(blocks):
        store(work.analog, block * LANES, load(work.analog, block * LANES) * across_block(work.edges, block))
