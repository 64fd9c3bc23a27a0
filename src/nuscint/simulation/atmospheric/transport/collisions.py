"""A hadron hits one nucleon, free or bound. Energy, momentum and charge are conserved."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from nuscint.simulation.atmospheric.transport.kinematics import (
    Particle,
    break_up,
    combined,
    emitted_with,
    exponential,
    four_momentum,
    invariant_mass,
    scatter,
)
from nuscint.simulation.atmospheric.transport.medium import (
    ON_NEUTRON_MB,
    ON_PROTON_MB,
    PRODUCTION_ON_NEUTRON_MB,
    PRODUCTION_ON_PROTON_MB,
    grid_position,
    look_up,
)
from nuscint.simulation.atmospheric.transport.species import (
    CHARGE,
    MASS,
    NEUTRON,
    PDG,
    PI_MINUS,
    PI_PLUS,
    PI_ZERO,
    PROTON,
)

_PION_OF_CHARGE = np.array([PI_MINUS, PI_ZERO, PI_PLUS])
_PION_MASS = float(MASS[PI_PLUS])
_MOST_PIONS = 30


class HadronModel(NamedTuple):
    """The free parameters of the hadronic model, fitted to Geant4's single-particle tables."""

    pions_per_gev: float = 1.19
    stretch_per_gev: float = 0.13
    nucleon_lead: float = 1.27
    nucleon_lead_power: float = 0.53
    pion_lead: float = 0.83
    pion_lead_power: float = 0.93
    exchange_fades_mev: float = 1200.0
    nucleus_radius_fm: float = 3.9
    formation_fm_per_gev: float = 0.71
    absorption_scale: float = 0.53
    well_depth_mev: float = 36.0
    evaporated_neutron_share: float = 0.42
    cluster_share: float = 0.03


@register_jitable
def is_pion(species: int) -> bool:
    return abs(PDG[species]) == 211 or species == PI_ZERO


@register_jitable
def is_nucleon(species: int) -> bool:
    return PDG[species] == 2212 or PDG[species] == 2112


@register_jitable
def nucleon_of_charge(charge: int) -> int:
    return PROTON if charge > 0 else NEUTRON


@register_jitable
def _recharged(species: int, rng: Generator) -> int:
    """A pion or nucleon that may have come out of a collision with another charge."""
    if is_pion(species) and rng.random() < 0.6:
        return _PION_OF_CHARGE[int(3.0 * rng.random())]
    if is_nucleon(species) and rng.random() < 0.38:
        return nucleon_of_charge(1 - CHARGE[species])
    return species


@register_jitable
def _produce_pions(
    hadron: Particle, nucleon: Particle, model: HadronModel, rng: Generator, out: list[Particle]
) -> None:
    """Also annihilation, in which an antibaryon and the nucleon both vanish."""
    system = combined(four_momentum(hadron), four_momentum(nucleon))
    annihilates = PDG[hadron.species] < -1000
    first, second = (PI_ZERO, PI_ZERO) if annihilates else (hadron.species, nucleon.species)
    spare = invariant_mass(system) - MASS[first] - MASS[second] - 10.0
    spare_gev = 1e-3 * spare
    # One pion, and a Poisson number more, whose growth slows at high energy.
    expected = model.pions_per_gev * max(spare_gev - 0.4, 0.0) / math.sqrt(1.0 + spare_gev / 15.0)
    pions, waited = 1, exponential(rng)
    while waited < expected and pions < min(int(spare / _PION_MASS), _MOST_PIONS):
        pions, waited = pions + 1, waited + exponential(rng)

    products = np.empty(pions + 2, np.int64)
    while True:
        products[0], products[1] = _recharged(first, rng), _recharged(second, rng)
        missing = CHARGE[hadron.species] + CHARGE[nucleon.species] - CHARGE[products[0]] - CHARGE[products[1]]
        for i in range(2, pions + 2):
            products[i] = _PION_OF_CHARGE[int(3.0 * rng.random())]
            missing -= CHARGE[products[i]]
        if missing == 0:
            break
    jet = 0.0 if annihilates else spare_gev
    if is_pion(first):
        lead = model.pion_lead * jet**model.pion_lead_power
    else:
        lead = model.nucleon_lead * jet**model.nucleon_lead_power
    break_up(hadron, system, products, 1.0 + model.stretch_per_gev * jet, lead, rng, out)


@register_jitable
def _scatter_on_nucleon(
    hadron: Particle,
    nucleon: Particle,
    kinetic: float,
    model: HadronModel,
    rng: Generator,
    out: list[Particle],
) -> None:
    species, target = hadron.species, nucleon.species
    if is_pion(species):
        # The Delta resonance scatters to both sides; above it a diffraction peak takes over.
        slope = min(7.5, 5.0 + kinetic / 400.0)
        backward = rng.random() < 0.62 / (1.0 + (kinetic / 220.0) ** 2)
        new_charge = CHARGE[species] + 2 * CHARGE[target] - 1
        exchange = (0.35 if species == PI_ZERO else 0.65) / (1.0 + (kinetic / 600.0) ** 2)
        if abs(new_charge) <= 1 and rng.random() < exchange:
            species, target = _PION_OF_CHARGE[new_charge + 1], nucleon_of_charge(1 - CHARGE[target])
    else:
        unlike = is_nucleon(species) and species != target
        slope = 8.0 * kinetic**3 / (kinetic**3 + 850.0**3) + (
            6.0 / (1.0 + kinetic / 400.0) if unlike else 0.0
        )
        backward = unlike and rng.random() < 0.5 / (1.0 + kinetic / model.exchange_fades_mev)
    scattered, recoil = scatter(four_momentum(hadron), four_momentum(nucleon), slope, backward, rng)
    out.append(emitted_with(hadron, species, scattered))
    out.append(emitted_with(hadron, target, recoil))


@register_jitable
def hit_nucleon(
    hadron: Particle,
    nucleon: Particle,
    table: np.ndarray,
    model: HadronModel,
    rng: Generator,
    out: list[Particle],
) -> None:
    mass, target_mass = MASS[hadron.species], MASS[nucleon.species]
    energy = invariant_mass(combined(four_momentum(hadron), four_momentum(nucleon)))
    # The kinetic energy that would give the same collision on a nucleon at rest.
    kinetic = max((energy**2 - (mass + target_mass) ** 2) / (2.0 * target_mass), 0.0)
    where, on_proton = grid_position(kinetic), nucleon.species == PROTON
    total = look_up(table, hadron.species, where, ON_PROTON_MB if on_proton else ON_NEUTRON_MB)
    column = PRODUCTION_ON_PROTON_MB if on_proton else PRODUCTION_ON_NEUTRON_MB
    produces = rng.random() * total < look_up(table, hadron.species, where, column)
    if PDG[hadron.species] < -1000 or (produces and energy > mass + target_mass + _PION_MASS + 10.0):
        _produce_pions(hadron, nucleon, model, rng, out)
    else:
        _scatter_on_nucleon(hadron, nucleon, kinetic, model, rng, out)
