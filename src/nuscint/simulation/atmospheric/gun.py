"""A particle gun, and the random directions and vertices that every source shares."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from nuscint.settings import Settings
from nuscint.simulation.atmospheric.primaries import Primaries
from nuscint.simulation.atmospheric.transport.species import PDG_OF_NAME

# A through-going particle starts this far before the scintillator.
_RUN_UP_M = 0.5


class GunSettings(Settings):
    """One particle an event. A vertex or direction that is left out is drawn anew for each.

    A through-going particle comes from outside. Its track passes through `vertex_m`, or else evenly
    through the scintillator; without a `direction` it comes from above, as the cosine squared.
    """

    particle: str = "mu-"
    kinetic_gev: Annotated[float, Field(gt=0, le=1e4)] = 1.0
    vertex_m: tuple[float, float, float] | None = None
    direction: tuple[float, float, float] | None = None
    through_going: bool = False

    @field_validator("particle")
    @classmethod
    def _known_particle(cls, name: str) -> str:
        if name not in PDG_OF_NAME:
            raise ValueError(f"unknown particle {name!r}; use one of {', '.join(PDG_OF_NAME)}")
        return name

    @model_validator(mode="after")
    def _points_somewhere(self) -> Self:
        if self.direction is not None and not any(self.direction):
            raise ValueError("the direction must not be (0, 0, 0)")
        return self


def random_direction(rng: np.random.Generator) -> np.ndarray:
    vector = rng.standard_normal(3)
    return vector / np.linalg.norm(vector)


def random_vertex(radius_m: float, rng: np.random.Generator) -> np.ndarray:
    return radius_m * rng.random() ** (1 / 3) * random_direction(rng)


def frame_about(axis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A rotation whose rows are the images of x, y and z: z goes to `axis`, at a random roll."""
    first = np.cross(axis, random_direction(rng))
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(axis, first), axis])


def fire(gun: GunSettings, radius_m: float, rng: np.random.Generator) -> Primaries:
    if gun.direction is not None:
        direction = np.array(gun.direction) / np.linalg.norm(gun.direction)
    elif gun.through_going:
        cosine, azimuth = rng.random() ** (1 / 3), rng.uniform(0, 2 * np.pi)
        sine = np.sqrt(1 - cosine**2)
        direction = -np.array([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])
    else:
        direction = random_direction(rng)

    if gun.vertex_m is not None:
        vertex = np.array(gun.vertex_m)
    elif gun.through_going:
        vertex = radius_m * np.sqrt(rng.random()) * frame_about(direction, rng)[0]
    else:
        vertex = random_vertex(radius_m, rng)
    if gun.through_going:
        along = vertex @ direction
        to_surface = along + np.sqrt(max(along**2 + radius_m**2 - vertex @ vertex, 0.0))
        vertex = vertex - (to_surface + _RUN_UP_M) * direction
    return Primaries(
        np.array([PDG_OF_NAME[gun.particle]]), np.array([1e3 * gun.kinetic_gev]), direction[None], vertex
    )
