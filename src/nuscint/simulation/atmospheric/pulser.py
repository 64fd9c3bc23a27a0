"""A test bench: the tubes of a detector, lit evenly by a pulser."""

import numpy as np

from nuscint.simulation.atmospheric.electronics.digitiser import Digitiser
from nuscint.simulation.atmospheric.light.hits import group_by_tube


def pulser_waveforms(
    digitiser: Digitiser, photoelectrons: np.ndarray, span_ns: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """(events, tubes, samples) counts, for (events, tubes) photoelectrons spread evenly over `span_ns`."""
    tubes = digitiser.readout.channels
    events = []
    for counts in photoelectrons:
        hit_tubes = np.repeat(np.arange(tubes), counts)
        hits = group_by_tube(hit_tubes, rng.uniform(*span_ns, len(hit_tubes)), tubes)
        events.append(next(digitiser.batches(hits, 0.0, rng, tubes)).counts)
    return np.stack(events)
