"""The paper's filter, and its Eq. 4 as a short convolution for each channel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.io.calibration import Calibration

# The sample of a template at which its pulse peaks. A photoelectron's time is that of its peak.
TEMPLATE_PEAK = 20
TAPS = 64
# Undoing a pulse's slow fall takes more of the past than of the future.
TAPS_BEFORE = 38
# The amplitude spectra of pulse and noise are those of a trace this long, the paper's readout window.
# It is the same for any readout: a shorter one would widen the filter, and time no better.
SPECTRUM_SAMPLES = 1250
FFT_SIZE = 256
PULSE_SIGMAS = 5.0
SMALLEST_PULSE_PE = 0.15


class Filters(NamedTuple):
    """H[t] = sum over k of taps[k] * trace[t + k - TAPS_BEFORE], in PE/ns. NaN for a channel with no gain.

    H must exceed `threshold` to count as a pulse.
    """

    taps: NDArray[np.float32]
    threshold: NDArray[np.float32]


def pulse_spectra(calibration: Calibration, size: int, channels: slice | np.ndarray = np.s_[:]) -> np.ndarray:
    """T(f) of the fast part of each template, with its peak at time 0."""
    delay = np.exp(2j * np.pi * np.fft.rfftfreq(size) * TEMPLATE_PEAK)
    return np.fft.rfft(calibration.pulses(channels), size) * delay


def noise_power(calibration: Calibration, size: int, channels: slice | np.ndarray = np.s_[:]) -> np.ndarray:
    """The power of one sample's noise at each frequency."""
    shape = 2 * np.fft.rfft(calibration.noise_correlation.astype(np.float64), size).real - 1
    return calibration.noise_rms[channels, None].astype(np.float64) ** 2 * np.maximum(shape, 0.05)


def paper_filter(spectra: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """F = [(s + n)^2 - n^2] / (s + n)^2, scaled to pass the total charge unchanged.

    The amplitude s + n of a noisy pulse is that of template and noise added in quadrature.
    """
    signal = np.abs(spectra) ** 2
    passed = signal / (signal + SPECTRUM_SAMPLES * noise)
    return passed * (1 / passed[:, :1])


def filters_for(calibration: Calibration) -> Filters:
    taps = np.full((calibration.channels, TAPS), np.nan, np.float32)
    threshold = np.full(calibration.channels, np.nan, np.float32)
    lags = TAPS_BEFORE - np.arange(TAPS)
    usable = np.flatnonzero(calibration.gain > 0)
    for channels in np.array_split(usable, 1 + len(usable) // 1000):
        spectra = pulse_spectra(calibration, FFT_SIZE, channels)
        noise = noise_power(calibration, FFT_SIZE, channels)
        passed = paper_filter(spectra, noise) / calibration.sample_ns
        response = np.divide(passed, spectra, out=np.zeros_like(spectra), where=passed > 0)
        kept = np.fft.irfft(response)[:, lags]
        # What the cut ends lose is put back, so that the charge stays exact.
        taps[channels] = kept + (response[:, :1].real - kept.sum(axis=1, keepdims=True)) / TAPS
        noise_rms = np.sqrt(np.fft.irfft(np.abs(response) ** 2 * noise)[:, 0])
        one_pe_height = np.fft.irfft(passed)[:, 0]
        threshold[channels] = np.maximum(PULSE_SIGMAS * noise_rms, SMALLEST_PULSE_PE * one_pe_height)
    threshold[~np.isfinite(taps).all(axis=1)] = np.nan
    return Filters(taps, threshold)
