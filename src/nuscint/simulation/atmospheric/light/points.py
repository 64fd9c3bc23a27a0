"""Stand-ins for an event's deposits: sets of equally bright points."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.detector.layout import GOLDEN_SECTION
from nuscint.simd import LANES
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.light.response import RADII

SETS = 32
FEWEST_POINTS, MOST_POINTS = 48, 2048
SORTING_CELL_M = 0.5


class Points(NamedTuple):
    """Arrays are (sets, points). Each set is a fair draw from the whole event, and each tube sees one.

    `x`, `y` and `z` make a unit vector, and `row` picks a radius of the response tables.
    """

    mev_each: float
    x: NDArray[np.float32]
    y: NDArray[np.float32]
    z: NDArray[np.float32]
    radius_m: NDArray[np.float32]
    time_ns: NDArray[np.float32]
    row: NDArray[np.int32]
    profile: NDArray[np.uint8]


def draw_points(
    deposits: Deposits,
    light_mev: NDArray[np.float64],
    mev_each: float,
    vessel_m: float,
    rng: np.random.Generator,
) -> Points:
    """Points at equal steps of light along the segments, about `mev_each` apart."""
    # With neighbours in space next to each other, every set gets its share of every part of the event.
    order = np.lexsort(np.floor(deposits.start_m / SORTING_CELL_M).T)
    cumulative = np.concatenate([[0], np.cumsum(light_mev[order])])
    count = LANES * int(np.ceil(np.clip(cumulative[-1] / mev_each, FEWEST_POINTS, MOST_POINTS) / LANES))
    phases = (np.arange(SETS) + rng.random())[:, None] / SETS
    # Every other point moves the opposite way, so that all the sets have the same centre of light.
    phases = np.where(np.arange(count) % 2, 1 - phases, phases)
    marks = (np.arange(count) + phases) * (cumulative[-1] / count)
    place = np.interp(marks, cumulative, np.arange(len(cumulative)))
    rank = np.minimum(place.astype(np.intp), len(order) - 1)
    segment, along = order[rank], place - rank

    def between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return start[segment] + along * (end - start)[segment]

    x, y, z = (between(deposits.start_m[:, axis], deposits.end_m[:, axis]) for axis in range(3))
    radius_m = np.sqrt(x * x + y * y + z * z)
    # At the very centre any direction will do.
    z = np.where(radius_m > 0, z, 1.0)
    length = np.where(radius_m > 0, radius_m, 1.0)
    # Rounding up or down in turn interpolates between the tables' radii.
    dither = (np.arange(count) * GOLDEN_SECTION + rng.random((SETS, 1))) % 1
    row = np.interp(radius_m / vessel_m, RADII, np.arange(len(RADII))) + dither
    floats = (x / length, y / length, z / length, radius_m, between(deposits.start_ns, deposits.end_ns))
    return Points._make(
        [
            float(cumulative[-1] / count),
            *(values.astype(np.float32) for values in floats),
            np.minimum(row, len(RADII) - 1).astype(np.int32),
            deposits.profile[segment].astype(np.uint8),
        ]
    )
