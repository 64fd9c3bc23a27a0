"""The fused kernel: from ADC counts through deconvolution to the six features, one trace at a time."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.errors import InputError
from nuscint.io.calibration import Calibration
from nuscint.io.samples import CHARGE, CHARGE_RATIO, FEATURES, FIRST_HIT, PEAK, PEAK_TIME, SLOPE
from nuscint.io.waveforms import Readout, Traces
from nuscint.simd import LANES, aligned_zeros, highest, kernel, larger, load, splat, store, total
from nuscint.waveform.filters import TAPS, TAPS_BEFORE, Filters, filters_for
from nuscint.waveform.levelling import MARGIN, Levelling, Workspace, level_trace, levelling_for, new_workspace
from nuscint.waveform.settings import EARLY_NS, FIRST_PEAK_PE_NS, FIRST_PEAK_SHARE, FRACTION, FeatureSettings

# The filter works on this many samples at once, which keeps eight sums in registers.
TILE = 8 * LANES
# With no stated limit, a trace counts as clipped if it holds its extreme this long, this far from the noise.
FLAT_TOP_SAMPLES, FLAT_TOP_SIGMAS = 3, 100.0


class Rules(NamedTuple):
    sample_ns: float
    first_peak: bool
    # The clipping count times the polarity; NaN if it is not known.
    limit: float


class FeatureExtractor:
    """Features of the traces of one readout. It may be called from several threads at once."""

    def __init__(
        self, calibration: Calibration, readout: Readout, settings: FeatureSettings | None = None
    ) -> None:
        if calibration.channels != readout.channels or not math.isclose(
            calibration.sample_ns, readout.sample_ns, rel_tol=1e-4
        ):
            raise InputError(
                f"the calibration is for {calibration.channels} channels at {calibration.sample_ns:g} ns a "
                f"sample, but the waveforms have {readout.channels} at {readout.sample_ns:g} ns. "
                "Calibrate with low-light data from the same readout."
            )
        self.readout = readout
        self.levelling = levelling_for(
            readout, calibration.tail, calibration.block_noise_rms, calibration.noise_rms
        )
        self.filters = filters_for(calibration)
        limit = math.nan if readout.adc_limit is None else float(readout.adc_limit * readout.polarity)
        first_peak = (settings or FeatureSettings()).first_hit == "first-peak"
        self._rules = Rules(float(readout.sample_ns), first_peak, limit)

    def __call__(self, traces: Traces) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """(n, 6) features, and (n,) which traces are saturated."""
        return self._run(traces)[:2]

    def deconvolved(self, traces: Traces, row: int) -> NDArray[np.float32]:
        """One trace in PE/ns, just as its features are taken from it."""
        return self._run(traces.take([row]))[2][: self.readout.samples]

    def _run(self, traces: Traces) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.float32]]:
        count, samples = len(traces.channels), self.readout.samples
        # The kernel checks no bounds.
        if traces.counts.shape != (count, samples) or traces.scales.shape != (count,):
            raise InputError(
                f"expected {count} traces of {samples} samples, each with its channel and scale."
            )
        if traces.counts.dtype.kind not in "iu" or not traces.counts.flags.c_contiguous:
            raise InputError(
                "traces must be a C-ordered array of integers. Make them with `Traces.of_events`."
            )
        if not np.isfinite(traces.scales).all():
            raise InputError("the scale of every trace must be finite.")
        if count and not 0 <= traces.channels.min() <= traces.channels.max() < self.readout.channels:
            raise InputError(f"channels must lie between 0 and {self.readout.channels - 1}.")
        features, saturated = np.empty((count, len(FEATURES)), np.float32), np.empty(count, bool)
        rate = aligned_zeros(TILE * math.ceil(samples / TILE) + LANES)
        _extract(
            traces,
            self.levelling,
            self.filters,
            self._rules,
            new_workspace(samples),
            rate,
            features,
            saturated,
        )
        return features, saturated, rate


@kernel
def _extract(
    traces: Traces,
    levelling: Levelling,
    filters: Filters,
    rules: Rules,
    work: Workspace,
    rate: NDArray[np.float32],
    features: NDArray[np.float32],
    saturated: NDArray[np.bool_],
) -> None:
    samples = traces.counts.shape[1]
    for row in range(len(features)):
        channel = traces.channels[row]
        for column in range(features.shape[1]):
            features[row, column] = np.nan
        extreme, noise = level_trace(traces, row, levelling, work)
        if math.isnan(rules.limit):
            saturated[row] = _has_flat_top(traces, row, extreme, levelling, work)
        else:
            saturated[row] = extreme >= rules.limit
        if not math.isnan(filters.threshold[channel]):
            _deconvolve(work.trace, filters.taps[channel], samples, rate)
            _describe(rate, samples, noise * filters.threshold[channel], rules, features[row])


@kernel
def _deconvolve(
    trace: NDArray[np.float32], taps: NDArray[np.float32], samples: int, rate: NDArray[np.float32]
) -> None:
    for tile in range(0, samples, TILE):
        a = b = c = d = e = f = g = h = splat(0)
        for shift in range(LANES):
            at = MARGIN - TAPS_BEFORE + tile
            a = _add_taps(a, trace, at, taps, shift)
            b = _add_taps(b, trace, at + LANES, taps, shift)
            c = _add_taps(c, trace, at + 2 * LANES, taps, shift)
            d = _add_taps(d, trace, at + 3 * LANES, taps, shift)
            e = _add_taps(e, trace, at + 4 * LANES, taps, shift)
            f = _add_taps(f, trace, at + 5 * LANES, taps, shift)
            g = _add_taps(g, trace, at + 6 * LANES, taps, shift)
            h = _add_taps(h, trace, at + 7 * LANES, taps, shift)
        for place, filtered in enumerate((a, b, c, d, e, f, g, h)):
            store(rate, tile + place * LANES, filtered)
    store(rate, samples, splat(0))


@kernel
def _add_taps(
    running: Any, trace: NDArray[np.float32], at: int, taps: NDArray[np.float32], shift: int
) -> Any:
    """Every 16th tap. Neighbouring sums then want the same stretches of the trace, which are loaded once."""
    for group in range(TAPS // LANES):
        tap = shift + group * LANES
        running += splat(taps[np.uint64(tap)]) * load(trace, at + tap)
    return running


@kernel
def _describe(
    rate: NDArray[np.float32], samples: int, threshold: float, rules: Rules, features: NDArray[np.float32]
) -> None:
    top = summed = splat(0)
    for at in range(0, samples, LANES):
        top = larger(top, load(rate, at))
        summed += load(rate, at)
    charge, peak = total(summed) * rules.sample_ns, highest(top)
    features[CHARGE], features[PEAK] = charge, peak
    if not peak > threshold:
        return

    summit = _first_reaching(rate, peak)
    if not 0 < summit < samples - 1:
        # The pulse is cut by the window, so it has no peak time; a first hit may still exist.
        features[PEAK_TIME] = np.nan
    else:
        before, after = rate[summit - 1], rate[summit + 1]
        features[PEAK_TIME] = (
            summit + (after - before) / (2 * (2 * peak - before - after))
        ) * rules.sample_ns

    level = np.float32(FRACTION) * peak
    if rules.first_peak:
        needed = max(np.float32(FIRST_PEAK_PE_NS), np.float32(FIRST_PEAK_SHARE) * peak, np.float32(threshold))
        summit = _first_reaching(rate, min(needed, peak))
        while summit + 1 < samples and rate[summit + 1] > rate[summit]:
            summit += 1
        level = np.float32(FRACTION) * rate[summit]
    else:
        # In a faint trace, 20 % of the peak lies within the noise; the rise must belong to a pulse.
        summit = _first_reaching(rate, max(level, np.float32(threshold)))
    below = summit
    while below >= 0 and rate[below] >= level:
        below -= 1
    if below < 0:
        return

    first_hit = below + (level - rate[below]) / (rate[below + 1] - rate[below])
    features[FIRST_HIT] = first_hit * rules.sample_ns
    end = first_hit + EARLY_NS / rules.sample_ns
    if end < samples - 1:
        features[SLOPE] = (_value_at(rate, end) - level) / EARLY_NS
        if charge > 0:
            features[CHARGE_RATIO] = _integral(rate, first_hit, end) * rules.sample_ns / charge


@kernel
def _first_reaching(rate: NDArray[np.float32], level: np.float32) -> int:
    """The trace must reach `level` somewhere."""
    at = 0
    while highest(load(rate, at)) < level:
        at += LANES
    while rate[at] < level:
        at += 1
    return at


@kernel
def _value_at(rate: NDArray[np.float32], place: float) -> float:
    sample = int(place)
    return rate[sample] + (place - sample) * (rate[sample + 1] - rate[sample])


@kernel
def _integral(rate: NDArray[np.float32], start: float, end: float) -> float:
    """Of the straight lines between samples."""
    area = 0.0
    while start < end:
        stop = min(math.floor(start) + 1.0, end)
        area += (stop - start) * _value_at(rate, (start + stop) / 2)
        start = stop
    return area


@kernel
def _has_flat_top(traces: Traces, row: int, extreme: float, levelling: Levelling, work: Workspace) -> bool:
    noise_rms = levelling.block_noise_rms[traces.channels[row]] * math.sqrt(LANES)
    top = splat(0)
    for at in range(MARGIN, MARGIN + traces.counts.shape[1], LANES):
        top = larger(top, load(work.trace, at))
    if highest(top) < FLAT_TOP_SIGMAS * noise_rms * traces.scales[row]:
        return False
    clipped, held = np.int64(extreme * levelling.polarity), 0
    for sample in range(traces.counts.shape[1]):
        held += traces.counts[row, sample] == clipped
    return held >= FLAT_TOP_SAMPLES
