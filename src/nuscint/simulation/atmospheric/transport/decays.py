"""Decays, and what becomes of a particle that has stopped."""

import math

import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from nuscint.simulation.atmospheric.transport.kinematics import (
    LIGHT_CM_PER_NS,
    FourMomentum,
    Particle,
    break_up,
    emitted,
    emitted_with,
    exponential,
    four_momentum,
    isotropic,
    moved,
    out_of_rest_frame,
    scaled,
)
from nuscint.simulation.atmospheric.transport.medium import CARBON_INELASTIC, DECAY, ELECTRON_MASS, HYDROGEN
from nuscint.simulation.atmospheric.transport.species import (
    ANTIMUON,
    DECAY_PRODUCTS,
    DECAY_SHARES,
    LIFETIME,
    MASS,
    MUON,
    NEUTRON,
    PDG,
    PHOTON,
    PI_MINUS,
    PI_ZERO,
    POSITRON,
    PROTON,
)
from nuscint.simulation.atmospheric.transport.stepping import ELECTRON_PROFILE, STOPPED, Segment, flash

# A negative muon that stops in carbon.
_BOUND_MUON_LIFETIME_NS, _MUON_CAPTURE_SHARE, _CAPTURE_NEUTRON_MEV = 2026.0, 0.078, 6.0
# A negative pion at rest. The share on hydrogen is Geant4's; in real hydrocarbons it is far smaller.
_PION_ON_HYDROGEN_SHARE, _CHARGE_EXCHANGE_SHARE = 0.25, 0.61
# A photon below the cut wanders this far, and its slow electrons lose this much energy per cm.
_SOFT_PHOTON_REACH_CM, _SOFT_ELECTRON_MEV_PER_CM = 14.0, 17.0


@register_jitable
def decay(particle: Particle, rng: Generator, out: list[Particle]) -> None:
    species, channel, mark = particle.species, 0, rng.random()
    while mark >= DECAY_SHARES[species, channel]:
        channel += 1
    products = DECAY_PRODUCTS[species, channel].copy()
    count = len(products)
    while products[count - 1] < 0:
        count -= 1
    if count == 1:
        out.append(emitted(particle, products[0], particle.kinetic, particle.direction))
    elif species == MUON or species == ANTIMUON:  # noqa: SIM109
        # Michel's spectrum, x^2 (3 - 2x). The neutrinos are not made.
        x = rng.random()
        while rng.random() > x * x * (3.0 - 2.0 * x):
            x = rng.random()
        momentum = 0.5 * x * MASS[species]
        at_rest = FourMomentum(math.sqrt(momentum**2 + ELECTRON_MASS**2), scaled(isotropic(rng), momentum))
        out.append(emitted_with(particle, products[0], out_of_rest_frame(at_rest, four_momentum(particle))))
    else:
        break_up(particle, four_momentum(particle), products[:count], 1.0, 0.0, rng, out)


@register_jitable
def come_to_rest(
    particle: Particle, birks_cm_per_mev: float, rng: Generator, out: list[Particle], segments: list[Segment]
) -> tuple[Particle, int]:
    """The particle when it meets its end, and the process that ends it: `STOPPED` if there is none."""
    species = particle.species
    if species == PHOTON:
        reach = _SOFT_PHOTON_REACH_CM * exponential(rng)
        position = moved(particle.position, particle.direction, reach)
        visible = particle.kinetic / (1.0 + birks_cm_per_mev * _SOFT_ELECTRON_MEV_PER_CM)
        end = Particle(species, 0.0, particle.direction, position, particle.time + reach / LIGHT_CM_PER_NS)
        segments.append(flash(end, visible, ELECTRON_PROFILE))
    elif species == POSITRON:
        direction = isotropic(rng)
        out.append(emitted(particle, PHOTON, ELECTRON_MASS, direction))
        out.append(emitted(particle, PHOTON, ELECTRON_MASS, scaled(direction, -1.0)))
    elif species == PI_MINUS:
        if rng.random() > _PION_ON_HYDROGEN_SHARE:
            return particle, CARBON_INELASTIC
        products = np.empty(2, np.int64)
        products[0], products[1] = NEUTRON, PI_ZERO if rng.random() < _CHARGE_EXCHANGE_SHARE else PHOTON
        break_up(
            particle,
            FourMomentum(MASS[PI_MINUS] + MASS[PROTON], (0.0, 0.0, 0.0)),
            products,
            1.0,
            0.0,
            rng,
            out,
        )
    elif PDG[species] < -1000:
        return particle, HYDROGEN
    elif LIFETIME[species] < math.inf:
        wait = exponential(rng) * (_BOUND_MUON_LIFETIME_NS if species == MUON else LIFETIME[species])
        later = Particle(species, 0.0, particle.direction, particle.position, particle.time + wait)
        if species != MUON or rng.random() > _MUON_CAPTURE_SHARE:
            return later, DECAY
        out.append(emitted(later, NEUTRON, _CAPTURE_NEUTRON_MEV * exponential(rng), isotropic(rng)))
    return particle, STOPPED
