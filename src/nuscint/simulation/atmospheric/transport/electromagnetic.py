"""Discrete electromagnetic processes. Each adds whatever comes out, survivor included, to `out`."""

import math

from numba.extending import register_jitable
from numpy.random import Generator

from nuscint.simulation.atmospheric.transport.kinematics import (
    Particle,
    Vector,
    deflected,
    emitted,
    momentum_of,
    moved,
    scaled,
    unit,
)
from nuscint.simulation.atmospheric.transport.medium import (
    ELECTRON_MASS,
    KICK_CUT_MEV,
    KNOCK_ON_CUT_MEV,
    RADIATION_CUT_MEV,
    largest_knock_on,
)
from nuscint.simulation.atmospheric.transport.species import ELECTRON, MASS, PHOTON, POSITRON

_CARBON_CUBE_ROOT = 6 ** (1 / 3)
# The size of the carbon nucleus damps larger Coulomb kicks.
_FORM_FACTOR_MEV = 130.0


@register_jitable
def _slowed(particle: Particle, loss: float) -> Particle:
    return emitted(particle, particle.species, particle.kinetic - loss, particle.direction)


@register_jitable
def _in_forward_cone(direction: Vector, gamma: float, rng: Generator) -> Vector:
    """At an angle of the order of 1 / gamma, with the long tail of dipole radiation."""
    share = rng.random()
    return deflected(direction, math.cos(math.sqrt(share / (1.0 - share + 0.1 / gamma**2)) / gamma), rng)


@register_jitable
def knock_on(particle: Particle, rng: Generator, out: list[Particle]) -> None:
    kinetic, mass = particle.kinetic, MASS[particle.species]
    largest = max(largest_knock_on(kinetic, mass), KNOCK_ON_CUT_MEV)
    energy = 1.0 / (1.0 / largest + rng.random() * (1.0 / KNOCK_ON_CUT_MEV - 1.0 / largest))
    momentum = momentum_of(kinetic, mass)
    spin_term = 0.0 if mass < 1.0 else (momentum / (kinetic + mass)) ** 2 * energy / largest
    if energy >= kinetic or rng.random() < spin_term:
        out.append(particle)
        return
    cosine = energy * (kinetic + mass + ELECTRON_MASS) / (momentum_of(energy, ELECTRON_MASS) * momentum)
    # The parent's recoil is part of its Coulomb scattering.
    out.append(_slowed(particle, energy))
    out.append(emitted(particle, ELECTRON, energy, deflected(particle.direction, cosine, rng)))


@register_jitable
def _screening(photon: float, before: float) -> float:
    """Bethe and Heitler's cross-section over its fully screened limit, in Butcher and Messel's form."""
    delta = 136.0 / _CARBON_CUBE_ROOT * ELECTRON_MASS * photon / (before * (before - photon))
    if delta < 1.0:
        function = 20.867 - 3.242 * delta + 0.625 * delta * delta
    else:
        function = 21.12 - 4.184 * math.log(delta + 0.952)
    nuclear = 4.0 * math.log(_CARBON_CUBE_ROOT)
    return (function - nuclear) / (20.867 - nuclear)


@register_jitable
def radiate(particle: Particle, rng: Generator, out: list[Particle]) -> None:
    kinetic, mass = max(particle.kinetic, RADIATION_CUT_MEV), MASS[particle.species]
    photon = RADIATION_CUT_MEV * math.exp(rng.random() * math.log(kinetic / RADIATION_CUT_MEV))
    share = photon / (kinetic + mass)
    chance = 1.0 - share + 0.75 * share * share
    if mass < 1.0:
        chance *= _screening(photon, kinetic + mass)
    if photon >= particle.kinetic or rng.random() > chance:
        out.append(particle)
        return
    out.append(_slowed(particle, photon))
    out.append(
        emitted(particle, PHOTON, photon, _in_forward_cone(particle.direction, 1.0 + kinetic / mass, rng))
    )


@register_jitable
def coulomb_kick(particle: Particle, rng: Generator, out: list[Particle]) -> None:
    kick = KICK_CUT_MEV / math.sqrt(1.0 - rng.random())
    momentum = momentum_of(particle.kinetic, MASS[particle.species])
    direction = particle.direction
    if kick < 2.0 * momentum and rng.random() < math.exp(-((kick / _FORM_FACTOR_MEV) ** 2)):
        direction = deflected(direction, 1.0 - 0.5 * (kick / momentum) ** 2, rng)
    out.append(emitted(particle, particle.species, particle.kinetic, direction))


@register_jitable
def annihilate_in_flight(positron: Particle, rng: Generator, out: list[Particle]) -> None:
    total = positron.kinetic + 2.0 * ELECTRON_MASS
    momentum = momentum_of(positron.kinetic, ELECTRON_MASS)
    softest = 0.5 * (total - momentum)
    soft = softest * math.exp(rng.random() * math.log(0.5 * total / softest))
    direction = deflected(positron.direction, total * (1.0 - ELECTRON_MASS / soft) / momentum, rng)
    rest = unit(moved(scaled(positron.direction, momentum), direction, -soft))
    out.append(emitted(positron, PHOTON, total - soft, rest))
    out.append(emitted(positron, PHOTON, soft, direction))


@register_jitable
def compton(photon: Particle, rng: Generator, out: list[Particle]) -> None:
    k = photon.kinetic / ELECTRON_MASS
    log_softest = -math.log(1.0 + 2.0 * k)
    while True:
        kept = math.exp(rng.random() * log_softest)
        cosine = 1.0 - (1.0 / kept - 1.0) / k
        if 2.0 * rng.random() < 1.0 + kept * kept - kept * (1.0 - cosine * cosine):
            break
    direction = deflected(photon.direction, cosine, rng)
    recoil = unit(moved(photon.direction, direction, -kept))
    out.append(emitted(photon, PHOTON, photon.kinetic * kept, direction))
    out.append(emitted(photon, ELECTRON, photon.kinetic * (1.0 - kept), recoil))


@register_jitable
def make_pair(photon: Particle, rng: Generator, out: list[Particle]) -> None:
    # The dip at equal sharing develops with energy; near threshold the sharing is flat.
    dip = 4.0 / 3.0 * photon.kinetic / (photon.kinetic + 100.0)
    share = rng.random()
    while rng.random() < dip * share * (1.0 - share):
        share = rng.random()
    available = max(photon.kinetic - 2.0 * ELECTRON_MASS, 0.0)
    for species, kinetic in ((ELECTRON, share * available), (POSITRON, (1.0 - share) * available)):
        direction = _in_forward_cone(photon.direction, 1.0 + kinetic / ELECTRON_MASS, rng)
        out.append(emitted(photon, species, kinetic, direction))
