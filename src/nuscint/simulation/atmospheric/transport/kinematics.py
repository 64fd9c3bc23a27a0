"""Particles in flight, and relativistic kinematics on tuples. Units are cm, ns and MeV."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from nuscint.simulation.atmospheric.transport.species import MASS

LIGHT_CM_PER_NS = 29.9792458

Vector = tuple[float, float, float]


class Particle(NamedTuple):
    species: int
    kinetic: float
    direction: Vector
    position: Vector
    time: float


class FourMomentum(NamedTuple):
    energy: float
    momentum: Vector


@register_jitable
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@register_jitable
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@register_jitable
def moved(a: Vector, along: Vector, distance: float) -> Vector:
    return a[0] + along[0] * distance, a[1] + along[1] * distance, a[2] + along[2] * distance


@register_jitable
def unit(a: Vector) -> Vector:
    length = math.sqrt(dot(a, a))
    return scaled(a, 1.0 / length) if length > 0.0 else (0.0, 0.0, 1.0)


@register_jitable
def about_axis(local: Vector, axis: Vector) -> Vector:
    """A vector given in a frame whose z is `axis`, with the branchless basis of Duff et al. (2017)."""
    sign = math.copysign(1.0, axis[2])
    a = -1.0 / (sign + axis[2])
    b = axis[0] * axis[1] * a
    first = (1.0 + sign * axis[0] * axis[0] * a, sign * b, -sign * axis[0])
    second = (b, sign + axis[1] * axis[1] * a, -axis[1])
    return moved(moved(scaled(axis, local[2]), first, local[0]), second, local[1])


@register_jitable
def deflected(direction: Vector, cosine: float, rng: Generator) -> Vector:
    """A direction at this cosine to the given one, at a random azimuth."""
    cosine = min(1.0, max(-1.0, cosine))
    sine, azimuth = math.sqrt(1.0 - cosine * cosine), 2.0 * math.pi * rng.random()
    return about_axis((sine * math.cos(azimuth), sine * math.sin(azimuth), cosine), direction)


@register_jitable
def isotropic(rng: Generator) -> Vector:
    return deflected((0.0, 0.0, 1.0), 2.0 * rng.random() - 1.0, rng)


@register_jitable
def exponential(rng: Generator) -> float:
    return -math.log(1.0 - rng.random())


@register_jitable
def momentum_of(kinetic: float, mass: float) -> float:
    return math.sqrt(kinetic * (kinetic + 2.0 * mass))


@register_jitable
def emitted(parent: Particle, species: int, kinetic: float, direction: Vector) -> Particle:
    """A particle that starts where and when `parent` is."""
    return Particle(species, kinetic, direction, parent.position, parent.time)


@register_jitable
def emitted_with(parent: Particle, species: int, motion: FourMomentum) -> Particle:
    return emitted(parent, species, max(motion.energy - MASS[species], 0.0), unit(motion.momentum))


@register_jitable
def four_momentum(particle: Particle) -> FourMomentum:
    mass = MASS[particle.species]
    return FourMomentum(
        particle.kinetic + mass, scaled(particle.direction, momentum_of(particle.kinetic, mass))
    )


@register_jitable
def combined(a: FourMomentum, b: FourMomentum) -> FourMomentum:
    return FourMomentum(a.energy + b.energy, moved(a.momentum, b.momentum, 1.0))


@register_jitable
def invariant_mass(a: FourMomentum) -> float:
    return math.sqrt(max(a.energy * a.energy - dot(a.momentum, a.momentum), 1e-12))


@register_jitable
def out_of_rest_frame(a: FourMomentum, system: FourMomentum) -> FourMomentum:
    """`a`, given in the rest frame of `system`, as the laboratory sees it."""
    mass = invariant_mass(system)
    energy = (system.energy * a.energy + dot(system.momentum, a.momentum)) / mass
    return FourMomentum(
        energy, moved(a.momentum, system.momentum, (a.energy + energy) / (system.energy + mass))
    )


@register_jitable
def into_rest_frame(a: FourMomentum, system: FourMomentum) -> FourMomentum:
    return out_of_rest_frame(a, FourMomentum(system.energy, scaled(system.momentum, -1.0)))


@register_jitable
def break_up(
    origin: Particle,
    system: FourMomentum,
    products: np.ndarray,
    stretch: float,
    lead: float,
    rng: Generator,
    out: list[Particle],
) -> None:
    """Share a system's energy and momentum exactly among `products`, which are added to `out`.

    With `stretch` 1 and `lead` 0 the break-up is isotropic. Otherwise momenta are stretched along
    the flight of `origin`, and the first two products keep going forward and backward.
    """
    count = len(products)
    momenta = np.empty((count, 3))
    for axis in range(3):
        mean = 0.0
        for i in range(count):
            momenta[i, axis] = rng.standard_normal() * (stretch if axis == 2 else 1.0)
            mean += momenta[i, axis] / count
        for i in range(count):
            momenta[i, axis] -= mean
    momenta[0, 2] += lead * math.sqrt(rng.random())
    momenta[1, 2] -= lead * math.sqrt(rng.random())
    imbalance = 0.0
    for i in range(count):
        imbalance += momenta[i, 2] / count
    for i in range(count):
        momenta[i, 2] -= imbalance

    # The summed energy is convex in a common scale of the momenta, so Newton's method descends safely.
    mass = invariant_mass(system)
    scale = 100.0 * mass
    for _ in range(30):
        excess, slope = -mass, 1e-12
        for i in range(count):
            squared = momenta[i, 0] ** 2 + momenta[i, 1] ** 2 + momenta[i, 2] ** 2
            energy = math.sqrt(scale * scale * squared + MASS[products[i]] ** 2)
            excess += energy
            slope += scale * squared / energy
        if abs(excess) < 1e-4:
            break
        scale = max(scale - excess / slope, 1e-6)

    forward = unit(into_rest_frame(four_momentum(origin), system).momentum)
    for i in range(count):
        momentum = about_axis(scaled((momenta[i, 0], momenta[i, 1], momenta[i, 2]), scale), forward)
        at_rest = FourMomentum(math.sqrt(dot(momentum, momentum) + MASS[products[i]] ** 2), momentum)
        out.append(emitted_with(origin, products[i], out_of_rest_frame(at_rest, system)))


@register_jitable
def scatter(
    projectile: FourMomentum, target: FourMomentum, slope: float, backward: bool, rng: Generator
) -> tuple[FourMomentum, FourMomentum]:
    """Elastic scattering with d(sigma)/dt proportional to exp(slope t), the slope in 1/GeV^2."""
    system = combined(projectile, target)
    before = into_rest_frame(projectile, system)
    squared = dot(before.momentum, before.momentum)
    steepness = max(2e-6 * slope * squared, 1e-6)
    cosine = 1.0 + math.log(1.0 - rng.random() * (1.0 - math.exp(-2.0 * steepness))) / steepness
    direction = deflected(unit(before.momentum), -cosine if backward else cosine, rng)
    after = out_of_rest_frame(FourMomentum(before.energy, scaled(direction, math.sqrt(squared))), system)
    return after, FourMomentum(system.energy - after.energy, moved(system.momentum, after.momentum, -1.0))
