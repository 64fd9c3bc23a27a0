"""Directions and weights from the unoscillated atmospheric flux."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from nuscint.io.flux import FLUX_SPECIES, FluxTable

COEFFICIENTS_FILE = Path(__file__).parent / "data" / "flux_coefficients.json"
FITTED_GEV = (0.1, 1000.0)
_ENERGY_DEGREE = 6

# The flux that the packaged events were generated with: a power law for each flavour.
_GENERATED_GEV = (1.0, 20.0)
_GENERATED_INDEX = {14: 2.7, 12: 3.0}
_GENERATED_NEUTRINO_SHARE = 1.2 / 2.2


def flux_terms(energy_gev: np.ndarray, cos_zenith: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
    """(patches, energies, terms): the functions whose weighted sum is the logarithm of the built-in flux."""
    low, high = np.log(FITTED_GEV)
    in_energy = np.polynomial.legendre.legvander(
        2 * (np.log(energy_gev) - low) / (high - low) - 1, _ENERGY_DEGREE
    )
    sine, azimuth = np.sqrt(1 - cos_zenith**2), np.radians(azimuth_deg)
    # The excess at the horizon, the difference between up and down, and the east-west effect.
    in_zenith = [np.ones_like(sine), cos_zenith**2, np.log(cos_zenith**2 + 0.02), cos_zenith]
    in_azimuth = [sine * wave(azimuth) * tilt for wave in (np.cos, np.sin) for tilt in (1, cos_zenith)]
    terms = np.einsum("ap,ek->peak", np.array(in_zenith + in_azimuth), in_energy)
    return terms.reshape(len(cos_zenith), len(energy_gev), -1)


@cache
def built_in_flux() -> FluxTable:
    """A smooth fit to Honda's table for the JUNO site at solar minimum."""
    cosines, azimuths = np.linspace(1, -1, 21), np.linspace(0, 360, 13)
    cos_zenith = np.repeat(np.column_stack([cosines[1:], cosines[:-1]]), 12, axis=0)
    azimuth_deg = np.tile(np.column_stack([azimuths[:-1], azimuths[1:]]), (20, 1))
    energy_gev = np.geomspace(*FITTED_GEV, 81)
    coefficients = np.array(json.loads(COEFFICIENTS_FILE.read_bytes())).T
    terms = flux_terms(energy_gev, cos_zenith.mean(axis=1), azimuth_deg.mean(axis=1))
    return FluxTable(energy_gev, cos_zenith, azimuth_deg, np.exp(terms @ coefficients))


def _column(nu_pdg: int) -> int:
    # Tau neutrinos come from muon neutrinos, by oscillation.
    return FLUX_SPECIES.index(nu_pdg if abs(nu_pdg) != 16 else 14 * nu_pdg // 16)


class Flux:
    """Interpolates a table as a power law between its energies, and holds its end values beyond them."""

    def __init__(self, table: FluxTable):
        self._table = table
        self._log_energy = np.log(table.energy_gev)
        self._log_by_patch = np.log(table.flux * table.solid_angle[:, None, None])
        self._log_whole_sky = np.log(np.exp(self._log_by_patch).sum(axis=0))
        energies = np.geomspace(*_GENERATED_GEV, 400)
        self._generated_range_total = {
            flavour: np.trapezoid(
                self.whole_sky(flavour, energies) + self.whole_sky(-flavour, energies), energies
            )
            for flavour in _GENERATED_INDEX
        }

    def whole_sky(self, nu_pdg: int, energy_gev: np.ndarray | float) -> np.ndarray:
        """Per m2 s GeV."""
        return np.exp(
            np.interp(np.log(energy_gev), self._log_energy, self._log_whole_sky[:, _column(nu_pdg)])
        )

    def draw_direction(self, nu_pdg: int, energy_gev: float, rng: np.random.Generator) -> np.ndarray:
        """A unit vector along the flight. The table's azimuth runs from +x towards +y."""
        position = np.interp(np.log(energy_gev), self._log_energy, np.arange(len(self._log_energy)))
        below = min(int(position), len(self._log_energy) - 2)
        low, high = self._log_by_patch[:, below : below + 2, _column(nu_pdg)].T
        running = np.exp(low + (position - below) * (high - low)).cumsum()
        patch = np.searchsorted(running, rng.random() * running[-1])
        cosine = rng.uniform(*self._table.cos_zenith[patch])
        azimuth, sine = np.radians(rng.uniform(*self._table.azimuth_deg[patch])), np.sqrt(1 - cosine**2)
        return -np.array([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])

    def over_power_law(self, nu_pdg: int, energy_gev: float) -> float:
        """This flux over the packaged events' own, both scaled to 1 for each flavour from 1 to 20 GeV."""
        flavour = 12 if abs(nu_pdg) == 12 else 14
        index, (low, high) = _GENERATED_INDEX[flavour], _GENERATED_GEV
        share = _GENERATED_NEUTRINO_SHARE if nu_pdg > 0 else 1 - _GENERATED_NEUTRINO_SHARE
        generated = share * energy_gev**-index * (index - 1) / (low ** (1 - index) - high ** (1 - index))
        return float(self.whole_sky(nu_pdg, energy_gev) / self._generated_range_total[flavour] / generated)
