"""Reactions on carbon: a cascade through a small Fermi gas, then evaporation."""

import math

import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from nuscint.simulation.atmospheric.transport.collisions import (
    HadronModel,
    hit_nucleon,
    is_nucleon,
    is_pion,
    nucleon_of_charge,
)
from nuscint.simulation.atmospheric.transport.kinematics import (
    FourMomentum,
    Particle,
    break_up,
    combined,
    deflected,
    dot,
    emitted,
    emitted_with,
    exponential,
    four_momentum,
    isotropic,
    momentum_of,
    moved,
    scaled,
    scatter,
)
from nuscint.simulation.atmospheric.transport.medium import (
    ABSORPTION_MB,
    ON_NEUTRON_MB,
    ON_PROTON_MB,
    Medium,
    grid_position,
    look_up,
)
from nuscint.simulation.atmospheric.transport.species import CHARGE, MASS, NEUTRON, PHOTON, PI_ZERO, PROTON
from nuscint.simulation.atmospheric.transport.stepping import ALPHA_PROFILE, Segment, flash

NUCLEONS = 12
_CARBON_MASS = 11175.0
_DIFFRACTION_SLOPE = 65.0
_FERMI_MEV = 25.0
_FM2_PER_MB = 0.1
# Below this a hadron or photon excites the nucleus as a whole.
_CASCADE_ABOVE_MEV = 35.0
_FIRST_LEVEL_MEV, _THREE_ALPHAS_MEV, _ONE_NUCLEON_MEV = 4.44, 7.3, 17.0
_SEPARATION_MEV, _TEMPERATURE_MEV = 8.0, 3.0
# Nucleons slower than this often leave bound in a deuteron or a heavier fragment.
_CLUSTER_BELOW_MEV = 60.0


@register_jitable
def _fragment_light(place: Particle, kinetic: float, medium: Medium) -> Segment:
    """An alpha's light: Birks' law with a mean energy loss that falls as the root of its energy."""
    visible = kinetic / (1.0 + medium.birks_cm_per_mev * 2850.0 / math.sqrt(kinetic + 1e-6))
    return flash(place, visible, ALPHA_PROFILE)


@register_jitable
def scatter_on_carbon(hadron: Particle, rng: Generator, out: list[Particle]) -> None:
    """The recoil is too slow to give light."""
    at_rest = FourMomentum(_CARBON_MASS, (0.0, 0.0, 0.0))
    scattered, _ = scatter(four_momentum(hadron), at_rest, _DIFFRACTION_SLOPE, False, rng)
    out.append(emitted_with(hadron, hadron.species, scattered))


@register_jitable
def _excite(
    particle: Particle, medium: Medium, rng: Generator, out: list[Particle], segments: list[Segment]
) -> None:
    """The few channels that are open to a slow nucleon or a photon in the giant resonance."""
    species, kinetic = particle.species, particle.kinetic
    onward = deflected(particle.direction, 2.0 * math.sqrt(rng.random()) - 1.0, rng)
    if species == PHOTON:
        nucleon = NEUTRON if rng.random() < 0.5 else PROTON
        out.append(emitted(particle, nucleon, max(kinetic - _ONE_NUCLEON_MEV, 0.0), isotropic(rng)))
    elif kinetic < _THREE_ALPHAS_MEV or rng.random() < 6.0 / kinetic:
        out.append(emitted(particle, species, max(0.9 * kinetic - _FIRST_LEVEL_MEV, 0.0), onward))
        out.append(emitted(particle, PHOTON, min(_FIRST_LEVEL_MEV, kinetic), isotropic(rng)))
    else:
        kept = 0.8 * rng.random() * (kinetic - _THREE_ALPHAS_MEV)
        out.append(emitted(particle, species, kept, onward))
        for _ in range(3):
            segments.append(_fragment_light(particle, (kinetic - _THREE_ALPHAS_MEV - kept) / 3.0, medium))


@register_jitable
def _evaporate(
    place: Particle,
    excitation: float,
    medium: Medium,
    model: HadronModel,
    rng: Generator,
    out: list[Particle],
    segments: list[Segment],
) -> None:
    while excitation > _SEPARATION_MEV:
        kinetic = min(_TEMPERATURE_MEV * (exponential(rng) + exponential(rng)), excitation - _SEPARATION_MEV)
        excitation -= kinetic + _SEPARATION_MEV
        kind = rng.random() / model.evaporated_neutron_share
        if kind < 2.0:
            out.append(emitted(place, NEUTRON if kind < 1.0 else PROTON, kinetic, isotropic(rng)))
        else:
            segments.append(_fragment_light(place, kinetic, medium))
    if excitation > 2.0 and rng.random() < 0.5:
        out.append(emitted(place, PHOTON, excitation, isotropic(rng)))


@register_jitable
def _bound_nucleon(place: Particle, species: int, rng: Generator) -> Particle:
    return emitted(place, species, _FERMI_MEV * rng.random() ** (2.0 / 3.0), isotropic(rng))


@register_jitable
def _absorb(particle: Particle, rng: Generator, out: list[Particle]) -> tuple[int, float]:
    """A pion or photon vanishes into two or three nucleons. Returns their count and the holes' energy."""
    count = 2 if rng.random() < 0.7 else 3
    products = np.empty(count, np.int64)
    system, holes = four_momentum(particle), 0.0
    for i in range(count):
        # Mostly a proton and a neutron, of which one takes the pion's charge.
        charge = 1 - i if i < 2 else int(2.0 * rng.random())
        partner = _bound_nucleon(particle, nucleon_of_charge(charge), rng)
        system, holes = combined(system, four_momentum(partner)), holes + _FERMI_MEV - partner.kinetic
        products[i] = nucleon_of_charge(charge + CHARGE[particle.species]) if i < 2 else partner.species
    break_up(particle, system, products, 1.0, 0.0, rng, out)
    return count, holes


@register_jitable
def _collide_inside(
    particle: Particle, table: np.ndarray, left: int, model: HadronModel, rng: Generator, out: list[Particle]
) -> tuple[int, float]:
    """Fly on inside the nucleus, in fm. Returns the nucleons struck, 0 on leaving, and the holes' energy."""
    species, radius = particle.species, model.nucleus_radius_fm
    where = grid_position(particle.kinetic)
    on_proton = 0.5 * look_up(table, species, where, ON_PROTON_MB)
    on_nucleon = on_proton + 0.5 * look_up(table, species, where, ON_NEUTRON_MB)
    total = on_nucleon + model.absorption_scale * look_up(table, species, where, ABSORPTION_MB)
    density = left / (4.0 / 3.0 * math.pi * radius**3)
    position = particle.position
    while left > 2:
        position = moved(position, particle.direction, exponential(rng) / (density * total * _FM2_PER_MB))
        if dot(position, position) > radius * radius:
            break
        here = Particle(species, particle.kinetic, particle.direction, position, particle.time)
        mark = rng.random() * total
        if mark > on_nucleon:
            return _absorb(here, rng, out)
        nucleon = _bound_nucleon(here, PROTON if mark < on_proton else NEUTRON, rng)
        before = len(out)
        hit_nucleon(here, nucleon, table, model, rng, out)
        blocked = False
        for i in range(before, len(out)):
            blocked |= is_nucleon(out[i].species) and out[i].kinetic < _FERMI_MEV
        if not blocked:
            return 1, _FERMI_MEV - nucleon.kinetic
        while len(out) > before:
            out.pop()
    return 0, 0.0


@register_jitable
def _entering(particle: Particle, model: HadronModel, rng: Generator) -> Particle:
    """The projectile just inside the surface, at a random impact parameter."""
    point = deflected(particle.direction, -math.sqrt(rng.random()), rng)
    species, kinetic = particle.species, particle.kinetic
    if is_nucleon(species):
        kinetic += model.well_depth_mev
    elif species == PHOTON and kinetic > MASS[PI_ZERO] + 20.0:
        species, kinetic = PI_ZERO, kinetic - MASS[PI_ZERO]
    return Particle(species, kinetic, particle.direction, scaled(point, 0.99 * model.nucleus_radius_fm), 0.0)


@register_jitable
def react_with_carbon(
    particle: Particle,
    medium: Medium,
    model: HadronModel,
    rng: Generator,
    out: list[Particle],
    segments: list[Segment],
) -> None:
    """An inelastic reaction of a hadron or photon, or the capture of a negative pion at rest."""
    if particle.kinetic < _CASCADE_ABOVE_MEV and (is_nucleon(particle.species) or particle.species == PHOTON):
        _excite(particle, medium, rng, out, segments)
        return
    inside = [particle]
    inside.pop()
    struck, excitation = 0, 0.0
    # The reaction is known to happen, so a projectile that passes clean through is sent in again.
    for _ in range(100):
        projectile = _entering(particle, model, rng)
        if projectile.species == PHOTON or (is_pion(projectile.species) and projectile.kinetic < 1.0):
            struck, excitation = _absorb(projectile, rng, inside)
        else:
            struck, excitation = _collide_inside(projectile, medium.table, NUCLEONS, model, rng, inside)
        if struck:
            break
    if not struck:
        out.append(particle)

    while len(inside):
        hadron = inside.pop()
        species, kinetic = hadron.species, hadron.kinetic
        if is_nucleon(species) and kinetic < model.well_depth_mev:
            excitation += max(kinetic - _FERMI_MEV, 0.0)
            continue
        formation = model.formation_fm_per_gev * 1e-3 * momentum_of(kinetic, MASS[species])
        formed = Particle(
            species, kinetic, hadron.direction, moved(hadron.position, hadron.direction, formation), 0.0
        )
        count, holes = _collide_inside(formed, medium.table, NUCLEONS - struck, model, rng, inside)
        struck, excitation = struck + count, excitation + holes
        if count:
            continue
        if is_nucleon(species):
            kinetic -= model.well_depth_mev
            if kinetic < _CLUSTER_BELOW_MEV and rng.random() < model.cluster_share:
                segments.append(_fragment_light(particle, kinetic, medium))
                continue
        out.append(emitted(particle, species, kinetic, hadron.direction))
    _evaporate(particle, excitation, medium, model, rng, out, segments)
