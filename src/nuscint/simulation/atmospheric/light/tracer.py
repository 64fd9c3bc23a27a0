"""Photon by photon from a track to the sphere of tubes.

In the scintillator a photon may scatter, or be absorbed and emitted again. The acrylic has the
scintillator's index, and only absorbs. At the water the photon is reflected or refracted by
Fresnel's laws. Polarisation is averaged over, and nothing comes back from the tubes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.simd import kernel
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.light.medium import Medium
from nuscint.simulation.atmospheric.random_bits import Stream, new_stream, uniform

Vector = tuple[float, float, float]


class Arrivals(NamedTuple):
    """The photons that reach the sphere of tubes and would convert on a photocathode there."""

    position_m: NDArray[np.float64]
    time_ns: NDArray[np.float64]
    segment: NDArray[np.int64]


def trace(
    medium: Medium,
    deposits: Deposits,
    photons: NDArray[np.int64],
    rng: np.random.Generator,
    cherenkov_colours: NDArray[np.int64] | None = None,
) -> Arrivals:
    """Launch `photons[i]` from segment i, at the moment that the particle passes.

    They leave in all directions with the scintillator's spectrum or, given `cherenkov_colours`
    to draw from, on the Cherenkov cone.
    """
    columns = [deposits.start_m, deposits.end_m, deposits.start_ns, deposits.end_ns, deposits.beta]
    segments = np.column_stack(columns).astype(np.float64, order="C")
    on_cone = cherenkov_colours is not None
    colours = medium.emission if cherenkov_colours is None else cherenkov_colours
    most = int(photons.sum())
    arrivals = Arrivals(np.empty((most, 3)), np.empty(most), np.empty(most, np.int64))
    count = _trace(medium, segments, photons, colours, on_cone, new_stream(rng), arrivals)
    return Arrivals._make(column[:count] for column in arrivals)


@kernel
def _trace(
    medium: Medium,
    segments: NDArray[np.float64],
    photons: NDArray[np.int64],
    colours: NDArray[np.int64],
    on_cone: bool,
    stream: Stream,
    arrivals: Arrivals,
) -> int:
    count = 0
    for segment in range(len(segments)):
        row = segments[segment]
        start = (row[0], row[1], row[2])
        step = (row[3] - row[0], row[4] - row[1], row[5] - row[2])
        length = math.sqrt(_dot(step, step))
        axis = _combine(1 / length, step, 0.0, step) if length > 0 else (0.0, 0.0, 1.0)
        for _ in range(photons[segment]):
            along = uniform(stream)
            colour = colours[int(uniform(stream) * len(colours))]
            if on_cone and length > 0:
                cosine = min(1.0, 1 / (medium.phase_index[colour] * row[8]))
            else:
                cosine = 2 * uniform(stream) - 1
            position, flight_ns = _follow(
                medium, _combine(1.0, start, along, step), _turned(axis, cosine, stream), colour, stream
            )
            if flight_ns >= 0:
                for coordinate in range(3):
                    arrivals.position_m[count, coordinate] = position[coordinate]
                arrivals.time_ns[count] = row[6] + along * (row[7] - row[6]) + flight_ns
                arrivals.segment[count] = segment
                count += 1
    return count


@kernel
def _follow(
    medium: Medium, position: Vector, direction: Vector, colour: int, stream: Stream
) -> tuple[Vector, float]:
    """Where the photon converts and after how long. The time is negative if it is lost."""
    time_ns = 0.0
    while True:
        to_wall = _distance_out(position, direction, medium.vessel_m)
        free_path = -medium.free_path_m[colour] * math.log(uniform(stream))
        if free_path < to_wall:
            position = _combine(1.0, position, free_path, direction)
            time_ns += free_path * medium.ns_per_m[colour]
            if uniform(stream) < medium.scattered_share[colour]:
                cosine = _rayleigh_cosine(stream)
            elif uniform(stream) < medium.reemission[colour]:
                cosine = 2 * uniform(stream) - 1
                colour = medium.emission[int(uniform(stream) * len(medium.emission))]
                time_ns -= medium.reemission_ns * math.log(uniform(stream))
            else:
                break
            direction = _turned(direction, cosine, stream)
            continue

        to_water = _distance_out(position, direction, medium.acrylic_m)
        in_acrylic = to_water - to_wall
        position = _combine(1.0, position, to_water, direction)
        time_ns += to_water * medium.ns_per_m[colour]
        # `position / acrylic_m` is the surface's normal.
        incident = _dot(position, direction) / medium.acrylic_m
        ratio = medium.phase_index[colour] / medium.water_index[colour]
        refracted = math.sqrt(max(1 - ratio**2 * (1 - incident**2), 0.0))
        if uniform(stream) < _reflectance(ratio, incident, refracted):
            # The way back through the acrylic mirrors the way out.
            if uniform(stream) > math.exp(-2 * in_acrylic / medium.acrylic_absorption_m):
                break
            direction = _combine(1.0, direction, -2 * incident / medium.acrylic_m, position)
            # Rounding errors would grow from one reflection to the next.
            direction = _combine(1 / math.sqrt(_dot(direction, direction)), direction, 0.0, direction)
            position = _combine(1.0, position, in_acrylic, direction)
            time_ns += in_acrylic * medium.ns_per_m[colour]
            continue

        direction = _combine(ratio, direction, (refracted - ratio * incident) / medium.acrylic_m, position)
        in_water = _distance_out(position, direction, medium.tubes_m)
        depth = in_acrylic / medium.acrylic_absorption_m + in_water / medium.water_absorption_m[colour]
        if uniform(stream) > medium.efficiency[colour] * math.exp(-depth):
            break
        return _combine(1.0, position, in_water, direction), time_ns + in_water * medium.water_ns_per_m[
            colour
        ]
    return position, -1.0


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _combine(p: float, a: Vector, q: float, b: Vector) -> Vector:
    return (p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2])


@kernel
def _distance_out(position: Vector, direction: Vector, radius_m: float) -> float:
    outward = _dot(position, direction)
    return math.sqrt(max(outward**2 + radius_m**2 - _dot(position, position), 0.0)) - outward


@kernel
def _reflectance(ratio: float, incident: float, refracted: float) -> float:
    """Fresnel's mean over polarisations, from the cosines. It is 1 beyond the critical angle."""
    perpendicular = (ratio * incident - refracted) / (ratio * incident + refracted)
    parallel = (ratio * refracted - incident) / (ratio * refracted + incident)
    return (perpendicular**2 + parallel**2) / 2


@kernel
def _rayleigh_cosine(stream: Stream) -> float:
    while True:
        cosine = 2 * uniform(stream) - 1
        if 2 * uniform(stream) < 1 + cosine**2:
            return cosine


@kernel
def _turned(axis: Vector, cosine: float, stream: Stream) -> Vector:
    """A unit vector at the given angle to `axis`, at a random azimuth."""
    while True:
        a, b = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
        if a * a + b * b < 1:
            break
    scale = math.sqrt((1 - cosine**2) / (a * a + b * b))
    x, y, z = axis
    sign = math.copysign(1.0, z)
    k = -1 / (sign + z)
    first = (1 + sign * x * x * k, sign * x * y * k, -sign * x)
    second = (x * y * k, sign + y * y * k, -y)
    return _combine(cosine, axis, scale, _combine(a, first, b, second))
