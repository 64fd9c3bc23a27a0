"""Neutrons: their walk, and their capture on hydrogen, carbon or nitrogen."""

import numpy as np

from nuscint.detector import Detector
from nuscint.simulation.reactor.gammas import transport
from nuscint.simulation.reactor.response import Flashes
from nuscint.simulation.reactor.sampling import by_weight

# Element, thermal cross-section in barn times isotope abundance and branching, gammas in MeV.
CAPTURES = (
    ("H", 0.3326, (2.2232,)),
    ("C", 0.00353 * 0.989 * 0.68, (4.9453,)),
    ("C", 0.00353 * 0.989 * 0.32, (3.6839, 1.2618)),
    ("C", 0.00137 * 0.011, (8.174,)),
    ("N", 0.080 * 0.14, (10.829,)),
    ("N", 0.080 * 0.86, (5.533, 5.298)),
    ("N", 1.86, ()),  # It gives a proton, which is quenched below any threshold.
)
_GAMMAS = np.array([(*gammas, 0.0, 0.0)[:2] for *_, gammas in CAPTURES])

# The walk of a neutron of some 10 keV, fitted to Geant4 with bound hydrogen.
_FORWARD_M = 0.018
_SLOWING_M2 = 0.0010
_DIFFUSION_M2_PER_US = 7.0e-6


def capture_shares(detector: Detector) -> np.ndarray:
    """The probability of each row of `CAPTURES`."""
    rates = np.array([barn * detector.scintillator.atoms_per_cm3(element) for element, barn, _ in CAPTURES])
    return rates / rates.sum()


def walk(rng: np.random.Generator, detector: Detector, heading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The displacement in m and the delay in ns of neutrons that set off along `heading`."""
    count = len(heading)
    delay_us = rng.exponential(detector.response.capture_time_us, count)
    variance = _SLOWING_M2 * rng.gamma(3, 1 / 3, count) + _DIFFUSION_M2_PER_US * delay_us
    displacement = _FORWARD_M * heading + np.sqrt(variance)[:, None] * rng.standard_normal((count, 3))
    return displacement, np.rint(1e3 * delay_us).astype(np.int64)


def capture(
    rng: np.random.Generator, detector: Detector, origin: np.ndarray, heading: np.ndarray
) -> tuple[Flashes, np.ndarray]:
    """The flash of each neutron's capture, and its delay in ns."""
    displacement, delay_ns = walk(rng, detector, heading)
    place = origin + displacement
    rows = by_weight(rng, len(origin), capture_shares(detector))
    rows[np.linalg.norm(place, axis=1) > detector.vessel.radius_m] = 0  # Acrylic and water: hydrogen.
    return transport(rng, detector, place, _GAMMAS[rows]).flashes(place), delay_ns
