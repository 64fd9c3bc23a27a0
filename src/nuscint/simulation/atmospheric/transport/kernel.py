"""The compiled loop that follows every particle of an event."""

import zlib
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from nuscint.simulation.atmospheric.deposits import WINDOW_NS
from nuscint.simulation.atmospheric.transport import electromagnetic, nucleus
from nuscint.simulation.atmospheric.transport import medium as process
from nuscint.simulation.atmospheric.transport.collisions import HadronModel, hit_nucleon
from nuscint.simulation.atmospheric.transport.decays import come_to_rest, decay
from nuscint.simulation.atmospheric.transport.kinematics import Particle, emitted
from nuscint.simulation.atmospheric.transport.medium import Medium
from nuscint.simulation.atmospheric.transport.species import CHARGE, IS_NEUTRINO, PROTON
from nuscint.simulation.atmospheric.transport.stepping import (
    ESCAPED,
    STOPPED,
    Segment,
    flash,
    fly_charged,
    fly_neutral,
)


@register_jitable
def _interact(
    particle: Particle,
    outcome: int,
    medium: Medium,
    model: HadronModel,
    rng: Generator,
    stack: list[Particle],
    segments: list[Segment],
) -> None:
    if outcome == process.KNOCK_ON:
        electromagnetic.knock_on(particle, rng, stack)
    elif outcome == process.RADIATION:
        electromagnetic.radiate(particle, rng, stack)
    elif outcome == process.COMPTON:
        electromagnetic.compton(particle, rng, stack)
    elif outcome == process.PAIR:
        electromagnetic.make_pair(particle, rng, stack)
    elif outcome == process.COULOMB:
        electromagnetic.coulomb_kick(particle, rng, stack)
    elif outcome == process.ANNIHILATION:
        electromagnetic.annihilate_in_flight(particle, rng, stack)
    elif outcome == process.HYDROGEN:
        proton = emitted(particle, PROTON, 0.0, particle.direction)
        hit_nucleon(particle, proton, medium.table, model, rng, stack)
    elif outcome == process.CARBON_ELASTIC:
        nucleus.scatter_on_carbon(particle, rng, stack)
    elif outcome == process.DECAY:
        decay(particle, rng, stack)
    elif outcome == process.CARBON_INELASTIC or outcome == process.PHOTONUCLEAR:
        nucleus.react_with_carbon(particle, medium, model, rng, stack, segments)


def _compiled(sources_checksum: int) -> Callable[..., tuple[np.ndarray, float]]:
    # Numba's cache watches this file alone, but it is also keyed by the closure's values:
    # through the checksum, a change to any other file of the package recompiles the kernel.
    @numba.njit(cache=True, nogil=True, error_model="numpy")
    def follow_particles(
        species: np.ndarray,
        kinetic: np.ndarray,
        directions: np.ndarray,
        vertex: tuple[float, float, float],
        medium: Medium,
        model: HadronModel,
        world_cm: float,
        rng: Generator,
    ) -> tuple[np.ndarray, float]:
        """One row of `Segment` values for each segment, and the kinetic energy that left the world."""
        _ = sources_checksum
        stack = [
            Particle(
                species[i], kinetic[i], (directions[i, 0], directions[i, 1], directions[i, 2]), vertex, 0.0
            )
            for i in range(len(species))
        ]
        segments = [flash(particle, 0.0, 0.0) for particle in stack[:0]]
        escaped = 0.0
        while len(stack):
            particle = stack.pop()
            if IS_NEUTRINO[particle.species]:
                continue
            if CHARGE[particle.species]:
                particle, outcome = fly_charged(particle, medium, world_cm, rng, segments)
            else:
                particle, outcome = fly_neutral(particle, medium, world_cm, rng)
            if outcome == STOPPED:
                particle, outcome = come_to_rest(particle, medium.birks_cm_per_mev, rng, stack, segments)
            if outcome == ESCAPED:
                escaped += particle.kinetic
            elif outcome >= 0 and particle.time <= WINDOW_NS:
                _interact(particle, outcome, medium, model, rng, stack, segments)

        rows = np.empty((len(segments), 12))
        for i in range(len(segments)):
            start, end, start_time, end_time, visible, profile, cherenkov, beta = segments[i]
            values = start + end + (start_time, end_time, visible, profile, cherenkov, beta)
            for column in range(12):
                rows[i, column] = values[column]
        return rows, escaped

    return follow_particles


_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parents[1] / "deposits.py"]
follow_particles = _compiled(zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES)))
