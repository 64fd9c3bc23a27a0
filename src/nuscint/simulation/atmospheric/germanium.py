"""A calibration run: a Ge-68 source at the centre, whose two 511 keV gammas light the tubes faintly."""

import math
from collections.abc import Iterator

import numpy as np

from nuscint.detector import Detector
from nuscint.io.waveforms import Traces
from nuscint.progress import track
from nuscint.simulation.atmospheric.electronics.digitiser import Digitiser
from nuscint.simulation.atmospheric.electronics.trigger import window_start_ns
from nuscint.simulation.atmospheric.light.fast import FastLight
from nuscint.simulation.atmospheric.light.sources import point_source

# 1.022 MeV after quenching.
VISIBLE_MEV = 0.92
# With few tubes the source would be too bright for counting empty traces, and is dimmed.
MOST_PE_PER_TUBE = 1.0
PE_PER_TUBE_IN_RUN = 600
FEWEST_EVENTS = 2000


class GermaniumRun:
    def __init__(self, detector: Detector, seed: int = 0, events: int | None = None) -> None:
        self._detector, self._seed = detector, seed
        self._light, self._digitiser = FastLight(detector), Digitiser(detector)
        self.readout = self._digitiser.readout
        pe_per_tube_mev = detector.optics.pe_per_mev_at_centre / detector.pmts.count
        visible_mev = min(VISIBLE_MEV, MOST_PE_PER_TUBE / pe_per_tube_mev)
        self._source = point_source((0, 0, 0), visible_mev)
        self.events = events or max(
            math.ceil(PE_PER_TUBE_IN_RUN / (visible_mev * pe_per_tube_mev)), FEWEST_EVENTS
        )

    def batches(self) -> Iterator[Traces]:
        """Every trace of the run. Each call gives the same ones."""
        for event in track(range(self.events), "Ge-68 events"):
            rng = np.random.default_rng([self._seed, event])
            hits = self._light.hits(self._source, rng)
            start_ns = window_start_ns(self._detector, hits, rng)
            # A run that is too faint for the trigger is read out at the source's own signal.
            if start_ns is None:
                start_ns = -self._detector.electronics.trigger.lead_ns
            yield from self._digitiser.batches(hits, start_ns, rng)
