"""Waveforms made in plain NumPy, with known truth and no code from nuscint."""

from dataclasses import dataclass

import h5py
import numpy as np


def double_exponential(time_ns):
    time_ns = np.maximum(time_ns, 0)
    return (np.exp(-time_ns / 9) - np.exp(-time_ns / 3)) / 0.385


def with_overshoot(time_ns):
    late = np.maximum(time_ns - 60, 0)
    return double_exponential(time_ns) - 0.012 * np.exp(-late / 500) * (1 - np.exp(-late / 25))


@dataclass
class Bench:
    shape: object = double_exponential
    heights: tuple = (40.0, 65.0)
    noise: float = 2.0
    sample_ns: float = 2.0
    samples: int = 300
    polarity: int = -1
    pedestal: float = 3000.0
    resolution: float = 0.3

    def record(self, photoelectrons, span_ns, rng):
        """Counts for (events, channels) photoelectrons spread evenly over `span_ns`."""
        events, channels = photoelectrons.shape
        signal = np.zeros((events * channels, self.samples))
        time_ns = self.sample_ns * np.arange(self.samples)
        for rank in range(photoelectrons.max()):
            rows = np.flatnonzero(photoelectrons.ravel() > rank)
            sizes = np.maximum(rng.normal(1, self.resolution, (len(rows), 1)), 0)
            signal[rows] += sizes * self.shape(time_ns - rng.uniform(*span_ns, (len(rows), 1)))
        signal = signal.reshape(events, channels, -1) * np.array(self.heights)[:, None]
        pedestals = self.pedestal + rng.normal(0, 3, (events, channels, 1))
        counts = pedestals + self.polarity * signal + rng.normal(0, self.noise, signal.shape)
        return np.clip(np.rint(counts), 0, 2**14 - 1).astype(np.uint16)

    def low_light(self, mean, rng, events=2500):
        counts = rng.poisson(mean, (events, len(self.heights)))
        return self.record(counts, (0, self.samples * self.sample_ns - 40), rng)

    def fixed(self, count, span_ns, rng, events=300):
        return self.record(np.full((events, len(self.heights)), count), span_ns, rng)

    @property
    def attributes(self):
        return {"sample_ns": self.sample_ns, "polarity": self.polarity}


def save_waveforms(path, counts, **attributes):
    with h5py.File(path, "w") as file:
        file.create_dataset("waveforms", data=counts).attrs.update(attributes)
    return path
