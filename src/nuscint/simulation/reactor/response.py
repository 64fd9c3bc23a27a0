"""From deposited to visible energy, and from there to reconstructed energy and vertex."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.site import Response

# Electrons in Geant4 with Birks' kB = 0.012 g/cm2/MeV: the share of energy that is seen, and the
# Cherenkov path in cm. Below 0.1 MeV the share is set so that gammas match Geant4 too.
_ELECTRON_MEV = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.511, 1.0, 2.0, 4.0, 8.0, 16.0])
_BIRKS_SHARE = np.array([0.30, 0.45, 0.64, 0.79, 0.886, 0.920, 0.949, 0.960, 0.966, 0.969, 0.970, 0.970])
_CHERENKOV_CM = np.array([0, 0, 0, 0, 0, 0.0004, 0.048, 0.183, 0.510, 1.192, 2.552, 5.27])
# Fitted to Daya Bay's positron non-linearity.
_CHERENKOV_MEV_PER_CM = 0.085
# Puts the capture line of hydrogen at its own energy, 2.223 MeV.
_CALIBRATION = 1.0538

PO214_ALPHA_MEV = 7.687
_ALPHA_POWER = 1.79


def electron_visible(kinetic_mev: np.ndarray) -> np.ndarray:
    share = _BIRKS_SHARE + _CHERENKOV_MEV_PER_CM * _CHERENKOV_CM / _ELECTRON_MEV
    logarithm = np.log(np.maximum(kinetic_mev, _ELECTRON_MEV[0]))
    return _CALIBRATION * kinetic_mev * np.interp(logarithm, np.log(_ELECTRON_MEV), share)


def alpha_visible(kinetic_mev: np.ndarray, response: Response) -> np.ndarray:
    return response.po214_visible_mev * (kinetic_mev / PO214_ALPHA_MEV) ** _ALPHA_POWER


def energy_sigma(energy_mev: np.ndarray, response: Response) -> np.ndarray:
    a, b, c = response.energy_resolution
    return np.sqrt(a**2 * energy_mev + (b * energy_mev) ** 2 + c**2)


@dataclass(frozen=True)
class Flashes:
    """Flashes of light: their energies in MeV and their centroids in m, true or reconstructed."""

    energy: np.ndarray
    position: np.ndarray

    def __len__(self) -> int:
        return len(self.energy)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.energy[rows], self.position[rows])


def reconstruct(rng: np.random.Generator, true: Flashes, detector: Detector) -> Flashes:
    """Apply resolution and biases. Vertices may land outside the vessel."""
    response = detector.response
    noise = rng.standard_normal((len(true), 4), dtype=np.float32)
    energy = response.energy_scale * (true.energy + energy_sigma(true.energy, response) * noise[:, 3])
    spread = response.vertex_resolution_m / np.sqrt(np.maximum(true.energy, 0.05))
    stretch = 1 + response.vertex_bias_m / detector.vessel.radius_m
    return Flashes(energy, stretch * true.position + spread[:, None] * noise[:, :3])
