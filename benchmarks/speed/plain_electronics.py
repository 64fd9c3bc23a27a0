"""The electronics in NumPy and SciPy: pulses, dark hits, overshoot, noise and two gains, but no saturation."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from nuscint.detector import Detector
from nuscint.detector.layout import layout_of, tube_values
from nuscint.io.waveforms import Traces
from nuscint.simulation.atmospheric.electronics import pulse
from nuscint.simulation.atmospheric.light.hits import Hits

_TUBES_AT_ONCE = 64


class PlainElectronics:
    def __init__(self, detector: Detector):
        self.electronics, pmts = detector.electronics, detector.pmts
        names = "gain", "charge_resolution", "transit_sigma_ns", "dark_rate_khz"
        tails = {code: (k.tail_share, k.tail_start, k.tail_mean) for code, k in pmts.kinds.items()}
        self.tubes = np.column_stack(
            [*(tube_values(pmts, name) for name in names), [tails[t] for t in layout_of(pmts).types.tolist()]]
        ).astype(np.float32)
        time_ns = np.arange(self.electronics.samples) * self.electronics.sample_ns
        shape = pulse.peak_mv(self.electronics.pulse, time_ns) + pulse.overshoot_mv(
            self.electronics.pulse, time_ns
        )
        self.size = fft.next_fast_len(2 * len(shape), real=True)
        self.response = fft.rfft(shape.astype(np.float32), self.size)

    def batches(self, hits: Hits, start_ns: float, rng: np.random.Generator) -> Iterator[Traces]:
        electronics = self.electronics
        for first in range(0, len(self.tubes), _TUBES_AT_ONCE):
            tubes = np.arange(first, min(first + _TUBES_AT_ONCE, len(self.tubes)))
            spectra = fft.rfft(self._charge(hits, tubes, start_ns, rng), self.size) * self.response
            voltage = fft.irfft(spectra, self.size)[:, : electronics.samples]
            is_large = voltage.max(axis=1) > electronics.low_gain_above_mv
            step = np.where(is_large, electronics.low_gain_step_mv, electronics.high_gain_step_mv).astype(
                np.float32
            )
            voltage += electronics.noise_mv * rng.standard_normal(voltage.shape, np.float32)
            levels = 2**electronics.bits
            counts = (voltage / step[:, None] + (round(electronics.baseline_share * levels) + 0.5)).clip(
                0, levels - 1
            )
            yield Traces(counts.astype(np.int16), tubes, step / electronics.high_gain_step_mv)

    def _charge(self, hits: Hits, tubes: np.ndarray, start_ns: float, rng: np.random.Generator) -> np.ndarray:
        """(tubes, samples) photoelectrons at the anode."""
        samples, sample_ns, own = self.electronics.samples, self.electronics.sample_ns, self.tubes[tubes]
        starts, rows = hits.starts[tubes[0] : tubes[-1] + 2], np.arange(len(tubes))
        dark = rows.repeat(rng.poisson(own[:, 3] * 1e-6 * samples * sample_ns))
        row = np.r_[rows.repeat(np.diff(starts)), dark]
        time_ns = np.r_[
            hits.times_ns[starts[0] : starts[-1]] - start_ns, rng.uniform(0, samples * sample_ns, len(dark))
        ]
        gain, resolution, transit_ns, _, tail_share, tail_start, tail_mean = own.T[:, row]
        delay, spread = rng.standard_normal((2, len(row)), np.float32)
        size = np.maximum(1 + resolution * spread, 0)
        tail = np.flatnonzero(rng.random(len(row), np.float32) < tail_share)
        size[tail] = tail_start[tail] + rng.exponential(tail_mean[tail])
        sample = np.rint((time_ns + transit_ns * delay) / sample_ns).astype(int)
        inside = (sample >= 0) & (sample < samples)
        charge = np.bincount((row * samples + sample)[inside], (gain * size)[inside], len(tubes) * samples)
        return charge.reshape(-1, samples).astype(np.float32)
