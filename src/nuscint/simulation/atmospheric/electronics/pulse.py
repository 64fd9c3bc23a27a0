"""The shape of one photoelectron's pulse, in mV against ns after it reaches the anode."""

import numpy as np
from numpy.typing import NDArray

from nuscint.detector.photosensors import Pulse


def peak_mv(pulse: Pulse, time_ns: NDArray[np.float64]) -> NDArray[np.float64]:
    logarithm = np.log(np.maximum(time_ns, 1e-9) / pulse.peak_ns)
    return pulse.height_mv * np.exp(-0.5 * (logarithm / pulse.log_sigma) ** 2)


def overshoot_mv(pulse: Pulse, time_ns: NDArray[np.float64]) -> NDArray[np.float64]:
    since_start = time_ns - pulse.overshoot_start_ns
    rise = (1 + np.tanh(since_start / pulse.overshoot_rise_ns / 2)) / 2
    return -pulse.overshoot_share * pulse.height_mv * rise * np.exp(-since_start / pulse.overshoot_decay_ns)


def peak_area_mv_ns(pulse: Pulse) -> float:
    return (
        pulse.height_mv
        * pulse.peak_ns
        * pulse.log_sigma
        * np.sqrt(2 * np.pi)
        * np.exp(pulse.log_sigma**2 / 2)
    )


def peak_centroid_ns(pulse: Pulse) -> float:
    return pulse.peak_ns * np.exp(1.5 * pulse.log_sigma**2)


def peak_length_ns(pulse: Pulse) -> float:
    """By this time the peak has fallen to about a thousandth of its height."""
    return pulse.peak_ns * np.exp(3.7 * pulse.log_sigma)
