"""Tables of energy loss and of the rate of each process, for every species in a hydrocarbon."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from nuscint.detector.target import Scintillator
from nuscint.simulation.atmospheric.transport import cross_sections
from nuscint.simulation.atmospheric.transport.cross_sections import on_grid
from nuscint.simulation.atmospheric.transport.kinematics import LIGHT_CM_PER_NS
from nuscint.simulation.atmospheric.transport.species import ELECTRON, MASS, SPECIES, Species

ELECTRON_MASS = float(MASS[ELECTRON])
ELECTRON_RADIUS_CM = 2.81794e-13
CM2_PER_MB = 1e-27

# Softer knock-on electrons, photons and Coulomb kicks are folded into continuous effects.
KNOCK_ON_CUT_MEV = 2.0
RADIATION_CUT_MEV = 0.2
KICK_CUT_MEV = 5.0
# The atom's electrons screen kicks below this momentum.
_SCREENING_MEV = 0.012
# Only kicks below this share of the momentum add up as a Gaussian; set by Geant4's slow electrons.
_SMALL_ANGLE = 0.085

LOWEST_MEV, HIGHEST_MEV, _BINS_PER_DECADE = 1e-2, 1e7, 40
_KINETIC = np.geomspace(LOWEST_MEV, HIGHEST_MEV, 9 * _BINS_PER_DECADE + 1)

# Columns of `Medium.table`. The processes come first and hold running sums of rates per cm.
(
    KNOCK_ON,
    RADIATION,
    COMPTON,
    PAIR,
    COULOMB,
    ANNIHILATION,
    PHOTONUCLEAR,
    HYDROGEN,
    CARBON_ELASTIC,
    CARBON_INELASTIC,
    DECAY,
    STOPPING_POWER,
    SCATTERING,
    RANGE,
    VISIBLE_TO_REST,
    ON_PROTON_MB,
    ON_NEUTRON_MB,
    PRODUCTION_ON_PROTON_MB,
    PRODUCTION_ON_NEUTRON_MB,
    ABSORPTION_MB,
) = _COLUMNS = range(20)
TOTAL_RATE = DECAY


class Medium(NamedTuple):
    table: np.ndarray  # (species, kinetic energy, column)
    birks_cm_per_mev: float
    # Growth per cm, at beta = 1, of the variance of the energy loss over its largest transfer.
    straggling_mev_per_cm: float


@register_jitable
def grid_position(kinetic: float) -> float:
    position = math.log(max(kinetic, LOWEST_MEV) / LOWEST_MEV) * (_BINS_PER_DECADE / math.log(10.0))
    return min(position, len(_KINETIC) - 1.001)


@register_jitable
def look_up(table: np.ndarray, species: int, position: float, column: int) -> float:
    below = int(position)
    low = table[species, below, column]
    return low + (position - below) * (table[species, below + 1, column] - low)


@register_jitable
def largest_knock_on(kinetic: float, mass: float) -> float:
    if mass < 1.0:
        return 0.5 * kinetic
    gamma, ratio = 1.0 + kinetic / mass, ELECTRON_MASS / mass
    return 2.0 * ELECTRON_MASS * (gamma * gamma - 1.0) / (1.0 + 2.0 * gamma * ratio + ratio * ratio)


class _Material:
    """Bulk properties. Elements other than hydrogen count as carbon."""

    def __init__(self, scintillator: Scintillator):
        hydrogen_share = scintillator.mass_fractions.H
        self.density = scintillator.density_g_cm3
        self.electrons = scintillator.electrons_per_cm3
        self.hydrogens = scintillator.atoms_per_cm3("H")
        self.carbons = (self.electrons - self.hydrogens) / 6
        self.radiation_length = 1 / (self.density * (hydrogen_share / 63.04 + (1 - hydrogen_share) / 42.70))
        on_hydrogen = self.hydrogens / self.electrons
        self.excitation = 19.2e-6**on_hydrogen * 81e-6 ** (1 - on_hydrogen)
        self.plasma_energy = 3.7133e-17 * math.sqrt(self.electrons)
        # The scales of Rutherford's formula for energy lost to electrons, and for momentum kicks.
        # Electrons are too light to give the hard kicks.
        self.knock_on_scale = 2 * math.pi * ELECTRON_RADIUS_CM**2 * ELECTRON_MASS * self.electrons
        per_charge_squared = 4 * math.pi * (ELECTRON_RADIUS_CM * ELECTRON_MASS) ** 2
        self.hard_kick_scale = per_charge_squared * (self.hydrogens + 36 * self.carbons)
        self.soft_kick_scale = self.hard_kick_scale + per_charge_squared * self.electrons

    def density_effect(self, beta_gamma: np.ndarray) -> np.ndarray:
        """Sternheimer and Peierls's general form, for light liquids."""
        offset = 2 * math.log(self.excitation / self.plasma_energy) + 1
        x = np.log10(beta_gamma)
        bend = (offset - 4.606 * 0.2) * (np.maximum(2 - x, 0) / 1.8) ** 3
        return np.where(x > 0.2, 4.606 * x - offset + bend, 0.0)


@lru_cache(maxsize=4)
def build_medium(scintillator: Scintillator, birks_g_cm2_mev: float) -> Medium:
    material = _Material(scintillator)
    birks = birks_g_cm2_mev / material.density
    table = np.zeros((len(SPECIES), len(_KINETIC), len(_COLUMNS)))
    for species, columns in zip(SPECIES, table.transpose(0, 2, 1), strict=True):
        if species.charge:
            _fill_charged(columns, species, material, birks)
        if species.pdg == 22:
            _fill_photon(columns, material)
        if abs(species.pdg) > 100:
            _fill_hadron(columns, species, material)
        if species.decays:
            beta_gamma = np.sqrt(_KINETIC * (_KINETIC + 2 * species.mass_mev)) / species.mass_mev
            columns[DECAY] = 1 / (beta_gamma * LIGHT_CM_PER_NS * species.lifetime_ns)
    table[..., : TOTAL_RATE + 1] = table[..., : TOTAL_RATE + 1].cumsum(axis=-1)
    return Medium(table, birks, material.knock_on_scale)


def _fill_charged(columns: np.ndarray, species: Species, material: _Material, birks: float) -> None:
    gamma = 1 + _KINETIC / species.mass_mev
    beta2 = 1 - 1 / gamma**2
    largest = np.array([largest_knock_on(kinetic, species.mass_mev) for kinetic in _KINETIC])
    cut = np.minimum(largest, KNOCK_ON_CUT_MEV)
    scale = material.knock_on_scale * species.charge**2 / beta2

    # Bethe's formula, restricted to the cut. Adding 1 under the logarithm keeps it sane near rest.
    logarithm = np.log1p(2 * ELECTRON_MASS * beta2 * gamma**2 * cut / material.excitation**2)
    corrections = beta2 * (1 + cut / largest) + material.density_effect(np.sqrt(beta2) * gamma)
    stopping = scale * (logarithm - corrections)
    widths = np.diff(_KINETIC, prepend=0.0)
    in_bin = np.sqrt(stopping * np.concatenate([stopping[:1], stopping[:-1]]))
    columns[STOPPING_POWER] = stopping
    columns[RANGE] = np.cumsum(widths / in_bin)
    columns[VISIBLE_TO_REST] = np.cumsum(widths / (1 + birks * in_bin))

    # Growth per cm of the squared transverse momentum, times beta squared.
    largest_kick = np.clip(_SMALL_ANGLE * species.mass_mev * gamma * np.sqrt(beta2), 0.1, KICK_CUT_MEV)
    columns[SCATTERING] = material.soft_kick_scale * (2 * np.log(largest_kick / _SCREENING_MEV) - 1)

    # These three are upper bounds; the interactions reject the excess.
    columns[KNOCK_ON] = scale * (1 / cut - 1 / largest)
    columns[COULOMB] = material.hard_kick_scale / (np.maximum(beta2, 0.01) * KICK_CUT_MEV**2)
    decades = np.log(np.maximum(_KINETIC / RADIATION_CUT_MEV, 1.0))
    if abs(species.pdg) == 11:
        columns[RADIATION] = 4 / 3 * decades / material.radiation_length
    if abs(species.pdg) == 13:
        # Pairs and photonuclear losses are drawn from the bremsstrahlung spectrum too.
        loss_cm2_g = 1e-6 * np.clip(0.8 + 0.36 * np.log(_KINETIC / 1e3), 0.0, 3.6)
        columns[RADIATION] = 4 / 3 * decades * loss_cm2_g * material.density
    if species.pdg == -11:
        root = np.sqrt(gamma**2 - 1)
        heitler = (gamma**2 + 4 * gamma + 1) / root**2 * np.log(gamma + root) - (gamma + 3) / root
        columns[ANNIHILATION] = material.electrons * math.pi * ELECTRON_RADIUS_CM**2 * heitler / (gamma + 1)


def _fill_photon(columns: np.ndarray, material: _Material) -> None:
    k = _KINETIC / ELECTRON_MASS
    logarithm = np.log1p(2 * k)
    klein_nishina = (
        (1 + k) / k**2 * (2 * (1 + k) / (1 + 2 * k) - logarithm / k)
        + logarithm / (2 * k)
        - (1 + 3 * k) / (1 + 2 * k) ** 2
    )
    columns[COMPTON] = material.electrons * 2 * math.pi * ELECTRON_RADIUS_CM**2 * klein_nishina
    columns[PAIR] = 7 / 9 / material.radiation_length * on_grid(cross_sections.PAIR_SHARE, _KINETIC)
    columns[PHOTONUCLEAR] = material.carbons * CM2_PER_MB * on_grid(cross_sections.PHOTON_CARBON, _KINETIC)


def _fill_hadron(columns: np.ndarray, species: Species, material: _Material) -> None:
    targets = ((ON_PROTON_MB, PRODUCTION_ON_PROTON_MB), (ON_NEUTRON_MB, PRODUCTION_ON_NEUTRON_MB))
    for curves, (total, production) in zip(cross_sections.on_nucleons(species.pdg), targets, strict=True):
        columns[total] = np.mean([on_grid(curve.total, _KINETIC) for curve in curves], axis=0)
        columns[production] = np.mean([on_grid(curve.pion_production, _KINETIC) for curve in curves], axis=0)
    if abs(species.pdg) in (111, 211):
        columns[ABSORPTION_MB] = on_grid(cross_sections.PION_ABSORPTION, _KINETIC)
    carbon = cross_sections.on_carbon(species.pdg)
    columns[HYDROGEN] = material.hydrogens * CM2_PER_MB * columns[ON_PROTON_MB]
    columns[CARBON_ELASTIC] = material.carbons * CM2_PER_MB * on_grid(carbon.elastic, _KINETIC)
    columns[CARBON_INELASTIC] = material.carbons * CM2_PER_MB * on_grid(carbon.inelastic, _KINETIC)
