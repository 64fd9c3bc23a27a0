"""The fast path beside the photon tracer, in bins of the angle between a source and a tube."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.layout import layout_of
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.light.fast import FastLight
from nuscint.simulation.atmospheric.light.hits import Hits
from nuscint.simulation.atmospheric.light.reference import TracedLight
from nuscint.simulation.atmospheric.light.sources import point_source, straight_track

ANGLE_EDGES_DEG = np.array([0, 10, 20, 30, 45, 60, 75, 90, 110, 130, 150, 180])
# Tilted, so that no bin follows a ring of tubes.
AXIS, ACROSS = np.array([0.6, 0.0, 0.8]), np.array([0.0, 1.0, 0.0])
# A minimum-ionising muon's visible energy.
MEV_PER_M = 180.0


class AngleProfile(NamedTuple):
    """For each bin of angle. A spread is that of one tube from event to event."""

    charge_pe: np.ndarray
    first_hit_ns: np.ndarray
    charge_spread_pe: np.ndarray
    first_hit_spread_ns: np.ndarray


@dataclass(frozen=True)
class Comparison:
    source: str
    traced: AngleProfile
    fast: AngleProfile

    def worst(self) -> tuple[float, float, float, float]:
        """The largest differences: in charge and first hit, then in their spreads. Charges are relative."""
        fast, traced = self.fast, self.traced
        differences = (
            fast.charge_pe / traced.charge_pe - 1,
            fast.first_hit_ns - traced.first_hit_ns,
            fast.charge_spread_pe / traced.charge_spread_pe - 1,
            fast.first_hit_spread_ns - traced.first_hit_spread_ns,
        )
        charge, time, charge_spread, time_spread = (float(row[np.abs(row).argmax()]) for row in differences)
        return charge, time, charge_spread, time_spread


def standard_sources(detector: Detector) -> dict[str, Deposits]:
    """Points out to the wall, and tracks. Lengths are those in JUNO, scaled to the vessel."""
    scale = detector.vessel.radius_m / 17.7
    sources = {
        f"point at {radius * scale:.3g} m": point_source(radius * scale * AXIS, 1000)
        for radius in (0, 12, 16, 16.5, 17, 17.5)
    }
    tracks = {
        "track through the centre": (-2.7 * AXIS, 2.7 * AXIS),
        "track out to the wall": (12 * AXIS, 17.5 * AXIS),
        "track along the wall": (17 * AXIS - 4 * ACROSS, 17 * AXIS + 4 * ACROSS),
    }
    for name, (start, end) in tracks.items():
        length_m = scale * float(np.linalg.norm(end - start))
        sources[name] = straight_track(scale * start, scale * end, MEV_PER_M * length_m)
    return sources


class LightComparer:
    def __init__(self, detector: Detector) -> None:
        self._traced, self._fast = TracedLight(detector), FastLight(detector)
        self._directions = layout_of(detector.pmts).directions

    def compare(
        self, name: str, deposits: Deposits, traced_events: int, axis: np.ndarray = AXIS
    ) -> Comparison:
        """The fast path gets four times as many events."""
        rng = np.random.default_rng(list(name.encode()))
        bins = np.digitize(
            np.degrees(np.arccos(np.clip(self._directions @ axis, -1, 1))), ANGLE_EDGES_DEG[1:-1]
        )
        traced = _profile([_summary(self._traced.hits(deposits, rng)) for _ in range(traced_events)], bins)
        fast = _profile([_summary(self._fast.hits(deposits, rng)) for _ in range(4 * traced_events)], bins)
        return Comparison(name, traced, fast)


def _summary(hits: Hits) -> np.ndarray:
    return np.stack([hits.counts, np.where(hits.counts > 0, hits.first_ns, np.nan)])


def _profile(events: list[np.ndarray], bins: np.ndarray) -> AngleProfile:
    values = np.stack(events)
    means, variances = values.mean(axis=0), values.var(axis=0, ddof=1)

    def binned(by_tube: np.ndarray) -> np.ndarray:
        return np.array([np.nanmean(by_tube[bins == index]) for index in range(len(ANGLE_EDGES_DEG) - 1)])

    return AngleProfile(
        binned(means[0]), binned(means[1]), np.sqrt(binned(variances[0])), np.sqrt(binned(variances[1]))
    )
