"""Checks that need only low-light recordings, and no truth."""

from dataclasses import dataclass, replace

import numpy as np

from nuscint.io.samples import CHARGE, FIRST_HIT
from nuscint.io.waveforms import Traces, Waveforms
from nuscint.waveform.calibration import calibrate_traces
from nuscint.waveform.features import FeatureExtractor

PILE_UP_PE = (10, 20, 40, 60)
PILE_UP_TRACES = 400
LARGEST_SHIFT = 24


@dataclass(frozen=True)
class ChannelCheck:
    """Calibrated on the even events, measured on the odd ones.

    Attributes:
        poisson_pe, poisson_error: -ln(share of traces below a plain threshold on the raw counts).
        empty_with_time: the share of those empty traces that get a first hit. Some hold a small pulse.
        noise_with_time: the same share for the stretch before the light, taken as a trace of its own.
        pile_up_pe: the mean charge of the single traces that went into each kind of sum.
        pile_up_ratio: the charge of a sum of shifted traces over the sum of their charges.
        follows_shift: the share of first hits that follow a known shift within 0.2 ns.
    """

    mean_charge_pe: float
    poisson_pe: float
    poisson_error: float
    empty_with_time: float
    noise_with_time: float
    pile_up_pe: np.ndarray
    pile_up_ratio: np.ndarray
    follows_shift: float


def check_low_light(
    counts: np.ndarray, sample_ns: float, polarity: int, empty_below: float, dark_samples: int, seed: int = 0
) -> list[ChannelCheck]:
    """`counts` is (events, channels, samples). A trace is empty if it never rises `empty_below` counts.

    The first `dark_samples` of every trace, 80 or more, must come before the light.
    """
    rng = np.random.default_rng(seed)
    half = Waveforms(counts[::2], sample_ns=sample_ns, polarity=polarity)
    calibration = calibrate_traces(half.batches, half.readout, half.origin)
    extractor = FeatureExtractor(calibration, half.readout)
    in_the_dark = FeatureExtractor(calibration, replace(half.readout, samples=dark_samples))
    dark_hits = in_the_dark(Traces.of_events(counts[1::2, :, :dark_samples]))[0][:, FIRST_HIT]
    checks = []
    for channel in range(counts.shape[1]):
        raw = counts[1::2, channel].astype(np.int32)

        def measure(rows: np.ndarray, channel: int = channel) -> np.ndarray:
            return extractor(Traces.of_events(rows[:, None], first_channel=channel))[0]

        single = measure(raw)
        empty = (polarity * (raw - np.median(raw, axis=1, keepdims=True))).max(axis=1) < empty_below
        mean_charge = float(single[:, CHARGE].mean())
        expected, measured = [], []
        for wanted in PILE_UP_PE:
            rows = rng.integers(len(raw), size=(PILE_UP_TRACES, max(round(wanted / mean_charge), 1)))
            shifts = rng.integers(LARGEST_SHIFT, size=rows.shape)
            expected.append(single[rows, CHARGE].sum(axis=1).mean())
            measured.append(measure(_delayed(raw[rows], shifts).sum(axis=1))[:, CHARGE].mean())
        shifts = rng.integers(LARGEST_SHIFT, size=len(raw))
        moved = measure(_delayed(raw, shifts))[:, FIRST_HIT] - single[:, FIRST_HIT] - shifts * sample_ns
        checks.append(
            ChannelCheck(
                mean_charge_pe=mean_charge,
                poisson_pe=-np.log(empty.mean()),
                poisson_error=np.sqrt(1 / empty.sum() - 1 / len(empty)),
                empty_with_time=np.isfinite(single[empty, FIRST_HIT]).mean(),
                noise_with_time=np.isfinite(dark_hits[channel :: counts.shape[1]]).mean(),
                pile_up_pe=np.array(expected),
                pile_up_ratio=np.array(measured) / expected,
                follows_shift=np.mean(np.abs(moved[~empty]) < 0.2),
            )
        )
    return checks


def _delayed(traces: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The first samples, which are noise, are mirrored to fill the gap."""
    return np.take_along_axis(traces, np.abs(np.arange(traces.shape[-1]) - shifts[..., None]), axis=-1)
