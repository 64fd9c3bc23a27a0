"""Eq. 4 of the paper by plain FFTs, and the features in NumPy: the standard for the fused kernel."""

import numpy as np
from numpy.typing import NDArray

from nuscint.io.calibration import Calibration
from nuscint.io.samples import CHARGE, CHARGE_RATIO, FEATURES, FIRST_HIT, PEAK, PEAK_TIME, SLOPE
from nuscint.io.waveforms import Readout, Traces
from nuscint.simd import block_lags
from nuscint.waveform.filters import filters_for, noise_power, paper_filter, pulse_spectra
from nuscint.waveform.settings import EARLY_NS, FIRST_PEAK_PE_NS, FIRST_PEAK_SHARE, FRACTION, FeatureSettings

LEADING_SAMPLES = 64


class FourierExtractor:
    """H(f) = O(f) F(f) / T(f), with the overshoot in the template T, in float32."""

    def __init__(
        self, calibration: Calibration, readout: Readout, settings: FeatureSettings | None = None
    ) -> None:
        from scipy import fft

        self._readout = readout
        self._first_peak = (settings or FeatureSettings()).first_hit == "first-peak"
        self._threshold = filters_for(calibration).threshold
        # Undoing an overshoot reaches far into the past. The response is worked out on a long grid, and
        # the traces are padded to twice their length, so that nothing wraps round.
        long = 2 * fft.next_fast_len(4 * readout.samples, real=True)
        self._size = 2 * fft.next_fast_len(readout.samples, real=True)
        tail = np.interp(
            np.arange(readout.samples), block_lags(len(calibration.tail)), calibration.tail, right=0
        )
        with_tail = 1 + fft.rfft(tail, long)
        self._response = np.empty((calibration.channels, self._size // 2 + 1), np.complex64)
        for first in range(0, calibration.channels, 256):
            channels = np.s_[first : first + 256]
            pulse = pulse_spectra(calibration, long, channels)
            with np.errstate(invalid="ignore"):
                passed = paper_filter(pulse, noise_power(calibration, long, channels))
                in_time = fft.irfft(passed / (pulse * with_tail) / readout.sample_ns)
            both_ways = np.hstack([in_time[:, : self._size // 2], in_time[:, -(self._size // 2) :]])
            self._response[channels] = fft.rfft(both_ways)

    def deconvolved(self, traces: Traces, baselines: np.ndarray | None = None) -> NDArray[np.float32]:
        """In PE/ns. Without `baselines`, in counts, the mean of each trace's first samples serves."""
        from scipy import fft

        values = traces.counts.astype(np.float32)
        values -= (values[:, :LEADING_SAMPLES].mean(axis=1) if baselines is None else baselines)[:, None]
        values *= (self._readout.polarity * traces.scales)[:, None]
        spectra = fft.rfft(values, self._size)
        spectra *= self._response[traces.channels]
        return fft.irfft(spectra, self._size, overwrite_x=True)[:, : self._readout.samples]

    def __call__(self, traces: Traces, baselines: np.ndarray | None = None) -> NDArray[np.float32]:
        rate, sample_ns = self.deconvolved(traces, baselines), self._readout.sample_ns
        rows, last = np.arange(len(rate)), rate.shape[1] - 1
        threshold = self._threshold[traces.channels]
        features = np.empty((len(rate), len(FEATURES)), np.float32)
        summit = rate.argmax(axis=1)
        features[:, CHARGE] = charge = rate.sum(axis=1) * sample_ns
        features[:, PEAK] = peak = rate[rows, summit]

        def at(place: np.ndarray) -> np.ndarray:
            sample = np.clip(np.nan_to_num(place).astype(int), 0, last - 1)
            return rate[rows, sample] + (place - sample) * (rate[rows, sample + 1] - rate[rows, sample])

        with np.errstate(invalid="ignore", divide="ignore"):
            before, after = at(summit - 1), at(summit + 1)
            peak_time = summit + (after - before) / (2 * (2 * peak - before - after))
            timed = (peak > threshold) & (summit > 0) & (summit < last)
            features[:, PEAK_TIME] = np.where(timed, peak_time * sample_ns, np.nan)

            below, level = self._before_first_hit(rate, peak, threshold)
            first_hit = below + (level - at(below)) / (at(below + 1) - at(below))
            first_hit[(below < 0) | ~(peak > threshold)] = np.nan
            features[:, FIRST_HIT] = first_hit * sample_ns
            places = first_hit + np.linspace(0, EARLY_NS / sample_ns, 9)[:, None]
            places[:, places[-1] >= last] = np.nan
            early = at(places)
            features[:, SLOPE] = (early[-1] - level) / EARLY_NS
            early_charge = np.trapezoid(early, dx=EARLY_NS / 8, axis=0)
            features[:, CHARGE_RATIO] = np.where(charge > 0, early_charge / charge, np.nan)
        return features

    def _before_first_hit(
        self, rate: np.ndarray, peak: np.ndarray, threshold: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The last sample below the level of the first hit, or -1; and that level."""
        samples = np.arange(rate.shape[1], dtype=np.int32)
        if self._first_peak:
            needed = np.minimum(
                np.maximum(np.maximum(FIRST_PEAK_PE_NS, FIRST_PEAK_SHARE * peak), threshold), peak
            )
            is_summit = rate >= needed[:, None]
            is_summit[:, :-1] &= rate[:, 1:] <= rate[:, :-1]
            summit = is_summit.argmax(axis=1)
            level = FRACTION * rate[np.arange(len(rate)), summit]
        else:
            level = FRACTION * peak
            summit = (rate >= np.maximum(level, threshold)[:, None]).argmax(axis=1)
        is_below = (rate < level[:, None]) & (samples < summit[:, None].astype(np.int32))
        return np.where(is_below.any(axis=1), samples[-1] - is_below[:, ::-1].argmax(axis=1), -1), level
