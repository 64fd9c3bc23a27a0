"""Cosmic muons through the scintillator, and the neutrons that they free."""

from dataclasses import dataclass

import numpy as np

from nuscint.detector import Detector
from nuscint.simulation.reactor.neutrons import capture
from nuscint.simulation.reactor.response import Flashes
from nuscint.simulation.reactor.sampling import isotropic, unit_vectors

_LOSS_MEV_PER_M = 200.0
# Most muons free no neutron and a few showers free dozens: a negative binomial of this shape.
_BURST_SHAPE = 0.03
_NEUTRON_FLIGHT_M = 0.8
_SHOWER_LENGTH_M = 2.0


@dataclass(frozen=True)
class Tracks:
    """Each muon's flash lies at the middle of its chord. A failed fit has a direction of NaN."""

    flashes: Flashes
    direction: np.ndarray
    neutrons: Flashes
    neutron_parent: np.ndarray
    neutron_delay_ns: np.ndarray


def cross_detector(rng: np.random.Generator, detector: Detector, count: int) -> Tracks:
    muons, radius = detector.site.muons, detector.vessel.radius_m
    direction = unit_vectors(-np.cbrt(rng.random(count)), rng.uniform(-np.pi, np.pi, count))
    across = np.cross(direction, isotropic(rng, count))
    impact = radius * np.sqrt(rng.random(count))
    middle = across * (impact / np.linalg.norm(across, axis=1))[:, None]
    chord = 2 * np.sqrt(radius**2 - impact**2)

    strength = rng.gamma(_BURST_SHAPE, 1 / _BURST_SHAPE, count) * chord / (4 * radius / 3)
    parent = np.repeat(np.arange(count), rng.poisson(muons.neutrons_per_muon * strength))
    along = (chord * rng.uniform(-0.5, 0.5, count))[parent] + rng.normal(0, _SHOWER_LENGTH_M, len(parent))
    heading = isotropic(rng, len(parent))
    start = middle[parent] + along[:, None] * direction[parent]
    start += rng.exponential(_NEUTRON_FLIGHT_M, (len(parent), 1)) * heading
    neutrons, delay_ns = capture(rng, detector, start, heading)

    energy = _LOSS_MEV_PER_M * chord * (1 + 0.3 * strength)
    direction[rng.random(count) < muons.failed_fit_share] = np.nan
    return Tracks(Flashes(energy, middle), direction, neutrons, parent, delay_ns)
