"""The arithmetic of the cells, on float32 numbers inside Numba or on PyTorch tensors. A vector is a 3-tuple.

Square roots stand in for logarithms and angles, since they cost a tenth as much.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable

Number = Any
Vector = tuple[Number, Number, Number]

# Fewer first hits than this on the fast tubes leave nothing to fit.
FEWEST_TIMED_TUBES = 20
# Cells are squares on the faces of a cube.
SIDE = 5
CELLS = 6 * SIDE * SIDE
# Round by round, first hits further than this from a point source's count less and less.
FIT_SCALES_NS = tuple(map(np.float32, [150, 30, 12, 6, 4, 4, 4]))
# Likewise within a cell, for the first hit, the peak's time and the rise.
ROBUST_SCALES = tuple(map(np.float32, [0.4, 0.6, 0.5]))
# What `tube_terms` returns. Those from "first_hit" on count only for timed tubes.
TERMS = (
    *("exposure", "x", "y", "z", "alive", "charge", "distance", "timed"),
    *("first_hit", "peak_time", "rise", "charge_ratio", "slope", "sharpness"),
)
TIMED, FIRST_ROBUST = TERMS.index("timed"), TERMS.index("first_hit")

# A plain literal would turn Numba's arithmetic to float64.
single = np.float32
ZERO, ONE, TINY = single(0), single(1), single(1e-12)
FAST_MATH: Any = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "forceinline": True,
}
formula: Any = register_jitable(**FAST_MATH)


class Medium(NamedTuple):
    radius_m: Number
    scintillator_ns_per_m: Number
    water_ns_per_m: Number


def root(x: Number) -> Number:
    return x.sqrt()


def floor(x: Number) -> Number:
    return x.floor()


def choose(condition: Number, chosen: Number, otherwise: Number) -> Number:
    import torch

    return torch.where(condition, chosen, otherwise)


overload(root, jit_options=FAST_MATH, strict=False)(lambda x: lambda x: math.sqrt(x))
overload(floor, jit_options=FAST_MATH, strict=False)(lambda x: lambda x: np.floor(x))
overload(choose, jit_options=FAST_MATH, strict=False)(lambda c, a, b: lambda c, a, b: a if c else b)


@formula
def is_number(x: Number) -> Number:
    return abs(x) < single(1e9)


@formula
def at_least(x: Number, lowest: Number) -> Number:
    """NaN gives `lowest` too."""
    return choose(x > lowest, x, lowest)


@formula
def at_most(x: Number, highest: Number) -> Number:
    return choose(x < highest, x, highest)


@formula
def dot(a: Vector, b: Vector) -> Number:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@formula
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@formula
def scaled(a: Vector, factor: Number) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@formula
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@formula
def unit(a: Vector) -> Vector:
    return scaled(a, ONE / root(dot(a, a) + TINY * TINY))


@formula
def kept_inside(point: Vector, medium: Medium) -> Vector:
    return scaled(point, at_most(medium.radius_m / root(dot(point, point) + TINY), ONE))


@formula
def light(charge: Number) -> Number:
    return choose(is_number(charge), at_least(charge, ZERO), ZERO)


@formula
def is_timed(charge: Number, first_hit: Number) -> Number:
    return (light(charge) > ZERO) & is_number(first_hit)


@formula
def charge_centre(moment: Vector, total: Number) -> Vector:
    """Without absorption the hits' mean position would be two thirds of the source's; with it, more."""
    return scaled(moment, single(1.25) / (total + TINY))


@formula
def sight(tube: Vector, inverse_radius: Number, point: Vector, medium: Medium) -> tuple[Any, ...]:
    """A tube's direction, distance, flight time and solid angle from `point`, along a straight line."""
    offset = minus(tube, point)
    distance = root(dot(offset, offset) + single(1e-4))
    nearness = ONE / distance
    direction = scaled(offset, nearness)
    along = dot(point, direction)
    to_wall = (
        root(along * along + at_least(medium.radius_m * medium.radius_m - dot(point, point), ZERO)) - along
    )
    slowing = medium.scintillator_ns_per_m - medium.water_ns_per_m
    flight = medium.water_ns_per_m * distance + slowing * at_most(to_wall, distance)
    facing = at_least((distance + along) * inverse_radius, single(0.05))
    return direction, distance, flight, facing * nearness * nearness


@formula
def robust_weight(deviation: Number, scale: Number) -> Number:
    return scale * scale / (scale * scale + deviation * deviation)


@formula
def fit_terms(seen: tuple[Any, ...], timed: Number, delay_ns: Number, scale_ns: Number) -> tuple[Any, ...]:
    """One tube's share of the normal equations for the place and time of a point source."""
    (x, y, z), _, flight, exposure = seen
    late = delay_ns - flight
    w = timed * exposure * robust_weight(late, scale_ns)
    wx, wy, wz = w * x, w * y, w * z
    return (
        w,
        wx,
        wy,
        wz,
        wx * x,
        wx * y,
        wx * z,
        wy * y,
        wy * z,
        wz * z,
        w * late,
        wx * late,
        wy * late,
        wz * late,
    )


@formula
def fit_step(sums: Any, point: Vector, time_ns: Number, medium: Medium) -> tuple[Vector, Number]:
    """The next place and time, from the sums of `fit_terms`."""
    share, ridge = ONE / (sums[0] + TINY), single(1e-4)
    mean, late = scaled((sums[1], sums[2], sums[3]), share), sums[10] * share
    a = minus((sums[4] * share + ridge, sums[5] * share, sums[6] * share), scaled(mean, mean[0]))
    b = minus((sums[5] * share, sums[7] * share + ridge, sums[8] * share), scaled(mean, mean[1]))
    c = minus((sums[6] * share, sums[8] * share, sums[9] * share + ridge), scaled(mean, mean[2]))
    pull = minus(scaled((sums[11], sums[12], sums[13]), share), scaled(mean, late))
    adjugate = dot(cross(b, c), pull), dot(cross(c, a), pull), dot(cross(a, b), pull)
    gradient = scaled(adjugate, ONE / dot(a, cross(b, c)))
    moved = minus(point, scaled(gradient, ONE / medium.scintillator_ns_per_m))
    return kept_inside(moved, medium), time_ns + late - dot(mean, gradient)


@formula
def event_frame(point: Vector, centre: Vector) -> tuple[Vector, Vector, Vector]:
    """Three axes, the last of them outward. The nudges keep them defined for an event at the very centre."""
    nudge = single(1e-5)
    outward = unit((point[0], point[1], point[2] + nudge))
    normal = unit(cross(outward, (centre[0] + nudge, centre[1], centre[2])))
    return cross(normal, outward), normal, outward


@formula
def _square(tangent: Number) -> Number:
    """From -1..1 across a cube's face to the number of a square, in nearly equal angles."""
    angle = tangent * (single(1.27) - single(0.27) * abs(tangent))
    return at_most(at_least(floor((angle + ONE) * single(SIDE / 2)), ZERO), single(SIDE - 1))


@formula
def cell_number(tube: Vector, point: Vector, frame: tuple[Vector, Vector, Vector]) -> Number:
    # Cells are equal as seen from part of the way out to the event: finer near it, yet never empty.
    offset = minus(tube, scaled(point, single(0.7)))
    x, y, z = dot(frame[0], offset), dot(frame[1], offset), dot(frame[2], offset)
    on_x = (abs(x) > abs(y)) & (abs(x) > abs(z))
    on_z = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
    main = choose(on_x, x, choose(on_z, z, y))
    face = choose(on_x, ZERO, choose(on_z, single(4), single(2))) + choose(main > ZERO, ONE, ZERO)
    inverse = ONE / (abs(main) + TINY)
    row, column = _square(choose(on_x, y, x) * inverse), _square(choose(on_z, y, z) * inverse)
    return (face * single(SIDE) + row) * single(SIDE) + column


@formula
def _compressed(late_ns: Number) -> Number:
    """Linear within some ns, and slower over the tens of ns that long tracks give."""
    x = late_ns * single(1 / 8)
    return choose(is_number(x), x / root(root(ONE + x * x)), ZERO)


@formula
def _root_share(share: Number) -> Number:
    return root(at_most(at_least(share, ZERO), ONE))


@formula
def tube_terms(features: tuple[Any, ...], seen: tuple[Any, ...], time_ns: Number) -> tuple[Any, ...]:
    """What one tube adds to its cell, as `TERMS` names it. A feature that is NaN adds a constant."""
    charge, first_hit, slope, charge_ratio, peak, peak_time = features
    (x, y, z), distance, flight, exposure = seen
    alive, timed = choose(is_number(charge), ONE, ZERO), choose(is_timed(charge, first_hit), ONE, ZERO)
    live_exposure, expected_ns = exposure * alive, time_ns + flight
    return (
        live_exposure,
        live_exposure * x,
        live_exposure * y,
        live_exposure * z,
        alive,
        light(charge),
        alive * distance,
        timed,
        timed * _compressed(first_hit - expected_ns),
        timed * _compressed(peak_time - expected_ns),
        timed * single(2) * root(root(at_most(at_least(peak_time - first_hit, ONE), single(1e4)))),
        timed * _root_share(charge_ratio),
        timed * _root_share(slope / peak),
        timed * _root_share(peak / charge),
    )
