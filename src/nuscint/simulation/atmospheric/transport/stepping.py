"""Carry one particle to its next discrete process, leaving segments of light behind."""

import math
from typing import NamedTuple

from numba.extending import register_jitable
from numpy.random import Generator

from nuscint.simulation.atmospheric.deposits import CHERENKOV_INDEX, WINDOW_NS, Profile
from nuscint.simulation.atmospheric.transport.kinematics import (
    LIGHT_CM_PER_NS,
    Particle,
    Vector,
    deflected,
    dot,
    exponential,
    momentum_of,
    moved,
)
from nuscint.simulation.atmospheric.transport.medium import (
    KNOCK_ON_CUT_MEV,
    RANGE,
    SCATTERING,
    STOPPING_POWER,
    TOTAL_RATE,
    VISIBLE_TO_REST,
    Medium,
    grid_position,
    largest_knock_on,
    look_up,
)
from nuscint.simulation.atmospheric.transport.species import CHARGE, MASS, NEUTRON, PDG, PHOTON

# Outcomes of a flight, besides the processes of `medium`.
STOPPED, ESCAPED, TOO_LATE = -1, -2, -3
ELECTRON_PROFILE, PROTON_PROFILE, ALPHA_PROFILE = (float(profile) for profile in Profile)

LONGEST_STEP_CM = 30.0
_RANGE_SHARE_PER_STEP = 0.25
_LAST_STEP_CM, _LAST_ELECTRON_STEP_CM = 0.4, 1.0
_ELECTRON_DETOUR = 0.6
PHOTON_CUT_MEV, NEUTRON_CUT_MEV = 0.15, 0.5
# Knock-on electrons below the cut quench more than their parent. Geant4's figures at 0.014 cm/MeV,
# per unit of Birks' constant: the extra loss of light, and its spread over the root of the energy.
_SOFT_QUENCHING_MEV_PER_CM, _SOFT_QUENCHING_SPREAD = 0.2, 0.62


class Segment(NamedTuple):
    start: Vector
    end: Vector
    start_time: float
    end_time: float
    visible: float
    profile: float
    cherenkov: float
    beta: float


@register_jitable
def flash(place: Particle, visible: float, profile: float) -> Segment:
    """Light from a point."""
    return Segment(place.position, place.position, place.time, place.time, visible, profile, 0.0, 0.0)


@register_jitable
def _process_at(medium: Medium, species: int, position: float, rng: Generator) -> int:
    mark = rng.random() * look_up(medium.table, species, position, TOTAL_RATE)
    for process in range(TOTAL_RATE):
        if mark < look_up(medium.table, species, position, process):
            return process
    return TOTAL_RATE


@register_jitable
def fly_neutral(particle: Particle, medium: Medium, world_cm: float, rng: Generator) -> tuple[Particle, int]:
    species, kinetic = particle.species, particle.kinetic
    if kinetic < (NEUTRON_CUT_MEV if species == NEUTRON else PHOTON_CUT_MEV if species == PHOTON else 1e-3):
        return particle, STOPPED
    where = grid_position(kinetic)
    distance = exponential(rng) / look_up(medium.table, species, where, TOTAL_RATE)
    speed = LIGHT_CM_PER_NS * momentum_of(kinetic, MASS[species]) / (kinetic + MASS[species])
    position = moved(particle.position, particle.direction, distance)
    arrived = Particle(species, kinetic, particle.direction, position, particle.time + distance / speed)
    if dot(position, position) > world_cm * world_cm:
        return arrived, ESCAPED
    return arrived, TOO_LATE if arrived.time > WINDOW_NS else _process_at(medium, species, where, rng)


@register_jitable
def fly_charged(
    particle: Particle, medium: Medium, world_cm: float, rng: Generator, segments: list[Segment]
) -> tuple[Particle, int]:
    species, kinetic, direction, position, time = particle
    mass, table, birks = MASS[species], medium.table, medium.birks_cm_per_mev
    is_electron = mass < 1.0
    last_step = _LAST_ELECTRON_STEP_CM if is_electron else _LAST_STEP_CM
    profile = PROTON_PROFILE if abs(PDG[species]) > 1000 else ELECTRON_PROFILE
    while True:
        where = grid_position(kinetic)
        remaining = look_up(table, species, where, RANGE)
        free_path = exponential(rng) / look_up(table, species, where, TOTAL_RATE)
        stops = remaining <= last_step
        if stops:
            step, loss = remaining, kinetic
            visible = min(look_up(table, species, where, VISIBLE_TO_REST), kinetic)
        else:
            limit = max(_RANGE_SHARE_PER_STEP * remaining, 0.5 * last_step)
            step = min(free_path, min(limit, LONGEST_STEP_CM)) + 1e-9
            halfway = kinetic - 0.5 * step * look_up(table, species, where, STOPPING_POWER)
            loss = step * look_up(table, species, grid_position(halfway), STOPPING_POWER)
            visible = loss / (1.0 + birks * loss / step)

        middle = kinetic - 0.5 * loss + 1e-9
        momentum = momentum_of(middle, mass)
        beta = momentum / (middle + mass)
        if stops:
            end = moved(position, direction, step * (_ELECTRON_DETOUR if is_electron else 1.0))
        else:
            largest = min(largest_knock_on(middle, mass), KNOCK_ON_CUT_MEV)
            variance = medium.straggling_mev_per_cm * step * largest * (1.0 / (beta * beta) - 0.5)
            straggling = max(-0.9, min(0.9, rng.standard_normal() * math.sqrt(variance) / loss))
            loss, visible = loss * (1.0 + straggling), visible * (1.0 + straggling)
            # The whole deflection is made at a random point of the step, which gives the right drift.
            squared_angle = look_up(table, species, where, SCATTERING) * step / (momentum * beta) ** 2
            turned = deflected(direction, math.cos(math.sqrt(squared_angle * exponential(rng))), rng)
            hinge = rng.random() * step
            end = moved(moved(position, direction, hinge), turned, step - hinge)
            direction = turned
        soft = _SOFT_QUENCHING_MEV_PER_CM * visible
        visible -= birks * (soft + _SOFT_QUENCHING_SPREAD * math.sqrt(visible) * rng.standard_normal())

        end_time = time + step / (beta * LIGHT_CM_PER_NS)
        cherenkov = CHARGE[species] ** 2 * step * max(0.0, 1.0 - 1.0 / (CHERENKOV_INDEX * beta) ** 2)
        if visible > 0.0:
            segments.append(Segment(position, end, time, end_time, visible, profile, cherenkov, beta))
        kinetic, position, time = max(kinetic - loss, 0.0), end, end_time
        arrived = Particle(species, kinetic, direction, position, time)
        if time > WINDOW_NS:
            return arrived, TOO_LATE
        if stops or kinetic == 0.0:
            return arrived, STOPPED
        if dot(position, position) > world_cm * world_cm:
            return arrived, ESCAPED
        if free_path <= step:
            return arrived, _process_at(medium, species, where, rng)
