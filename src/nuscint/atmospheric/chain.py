"""One event's way from its deposits through light and electronics to features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuscint.atmospheric.simulated_calibration import simulated_calibration
from nuscint.detector import Detector
from nuscint.detector.layout import layout_of
from nuscint.io.samples import FEATURES
from nuscint.io.waveforms import Traces
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.electronics.digitiser import TUBES_PER_BATCH, Digitiser
from nuscint.simulation.atmospheric.electronics.trigger import window_start_ns
from nuscint.simulation.atmospheric.light.fast import FastLight
from nuscint.simulation.atmospheric.light.hits import Hits
from nuscint.simulation.atmospheric.source import SourceEvent
from nuscint.waveform.features import FeatureExtractor
from nuscint.waveform.settings import FeatureSettings

# The last word of each stage's seed. The event source has 0.
LIGHT, TRIGGER, ELECTRONICS = 1, 2, 3


@dataclass(frozen=True)
class Exposure:
    """An event's photoelectrons, and when its readout window opens: None if it does not trigger."""

    seed: int
    event: int
    hits: Hits
    start_ns: float | None


@dataclass(frozen=True)
class SimulatedEvent:
    """`features` is (PMTs, 6), and all NaN if the event does not trigger."""

    event: int
    truth: dict[str, Any]
    features: NDArray[np.float32]
    saturated: NDArray[np.bool_]


class Chain:
    """May be used from several threads at once."""

    def __init__(self, detector: Detector, settings: FeatureSettings | None = None) -> None:
        self.detector = detector
        self.light = FastLight(detector)
        self._dead = layout_of(detector.pmts).dead
        self.digitiser = Digitiser(detector)
        self.calibration = simulated_calibration(detector)
        self.extractor = FeatureExtractor(self.calibration, self.digitiser.readout, settings)

    def expose(self, deposits: Deposits, seed: int, event: int) -> Exposure:
        hits = self.light.hits(deposits, np.random.default_rng([seed, event, LIGHT]))
        counted = hits._replace(first_ns=np.where(self._dead, np.float32(np.inf), hits.first_ns))
        start_ns = window_start_ns(self.detector, counted, np.random.default_rng([seed, event, TRIGGER]))
        return Exposure(seed, event, hits, start_ns)

    def batches(self, exposure: Exposure, size: int = TUBES_PER_BATCH) -> Iterator[Traces]:
        """The waveforms, `size` tubes at a time. An event with no trigger has none."""
        if exposure.start_ns is not None:
            rng = np.random.default_rng([exposure.seed, exposure.event, ELECTRONICS])
            yield from self.digitiser.batches(exposure.hits, exposure.start_ns, rng, size)

    def waveforms(self, exposure: Exposure) -> Traces | None:
        """Every tube's waveform at once."""
        return next(self.batches(exposure, self.detector.pmts.count), None)

    def features(self, exposure: Exposure) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The features, and which tubes are saturated."""
        features = np.full((self.detector.pmts.count, len(FEATURES)), np.nan, np.float32)
        saturated = np.zeros(len(features), bool)
        for traces in self.batches(exposure):
            tubes = slice(traces.channels[0], traces.channels[-1] + 1)
            features[tubes], saturated[tubes] = self.extractor(traces)
        features[self._dead], saturated[self._dead] = np.nan, False
        return features, saturated

    def simulate(self, source_event: SourceEvent, seed: int, event: int) -> SimulatedEvent:
        exposure = self.expose(source_event.deposits, seed, event)
        truth = source_event.truth | {
            "triggered": np.bool_(exposure.start_ns is not None),
            # From the interaction. Add it to a feature's time to count that from the interaction too.
            "window_start_ns": np.float64(np.nan if exposure.start_ns is None else exposure.start_ns),
            "photoelectrons": np.int64(len(exposure.hits.times_ns)),
        }
        return SimulatedEvent(event, truth, *self.features(exposure))
