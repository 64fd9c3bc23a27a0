"""The cells of a batch of events, in Numba.

Tubes come in blocks whose rows lie a fixed step apart: only then does the compiler vectorise the loops.
The last block is filled up with dead tubes.
"""

from functools import lru_cache
from typing import Any

import numba
import numpy as np

from nuscint.direction.cells import formulas as f
from nuscint.direction.cells.channels import Cells, finished_cells
from nuscint.direction.cells.formulas import CELLS, FIRST_ROBUST, ONE, TIMED, ZERO, Medium, Vector, single
from nuscint.direction.tubes import Tubes
from nuscint.io.samples import CHARGE, FIRST_HIT
from nuscint.simd import LANES, aligned_zeros, kernel, load, splat, store, transposer

_BLOCK = 272
_TERMS = len(f.TERMS)
_ROBUST = slice(FIRST_ROBUST, FIRST_ROBUST + 3)
_ROBUST_SCALES = np.ones(LANES, np.float32)
_ROBUST_SCALES[_ROBUST] = f.ROBUST_SCALES
# A block of the geometry has rows of x, y, z, 1 / radius and the first cell of the tube's type.
_INVERSE_RADIUS, _TYPE_OFFSET = 3 * _BLOCK, 4 * _BLOCK
_by_feature, _by_tube = transposer(6, _BLOCK, rows=6), transposer(_BLOCK, LANES)


def batch_cells(features: np.ndarray, tubes: Tubes) -> tuple[np.ndarray, Cells]:
    """Which of the (events, PMTs, 6) have enough light to tell anything, and the cells of those."""
    events = len(features)
    usable, points = np.zeros(events, bool), np.zeros((events, 3), np.float32)
    sums, robust = aligned_zeros(events, 2 * CELLS, LANES), aligned_zeros(events, 2 * CELLS, 2, LANES)
    by_tube = aligned_zeros(-(-len(tubes.is_fast) // _BLOCK) * _BLOCK, LANES)
    flat = np.ascontiguousarray(features, np.float32).reshape(events, 6 * len(tubes.is_fast))
    _sum_events(flat, *_blocked_geometry(tubes), medium_of(tubes), by_tube, usable, points, sums, robust)
    sums, robust = sums[usable, :, :_TERMS], robust[usable, :, :, _ROBUST].reshape(-1, 2 * CELLS, 6)
    sums, robust = (np.ascontiguousarray(part.swapaxes(1, 2)) for part in (sums, robust))
    return usable, finished_cells(np, points[usable], sums, robust, tubes.radius_m)


def medium_of(tubes: Tubes) -> Medium:
    return Medium(*map(single, (tubes.radius_m, tubes.scintillator_ns_per_m, tubes.water_ns_per_m)))


@lru_cache(maxsize=4)
def _blocked_geometry(tubes: Tubes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The blocks of all tubes, the blocks of the fast ones, and the rows of the fast ones."""

    def blocked(rows: np.ndarray) -> np.ndarray:
        padded = np.pad(rows.astype(np.float32), ((0, -len(rows) % _BLOCK), (0, 0)), mode="edge")
        return padded.reshape(-1, _BLOCK, 5).swapaxes(1, 2).reshape(-1, 5 * _BLOCK)

    inverse_radius = 1 / np.linalg.norm(tubes.positions_m, axis=1).clip(1e-3)
    rows = np.column_stack([tubes.positions_m, inverse_radius, CELLS * ~tubes.is_fast])
    return blocked(rows), blocked(rows[tubes.is_fast]), np.flatnonzero(tubes.is_fast).astype(np.uint32)


@numba.njit(cache=True, nogil=True)
def _sum_events(
    features: np.ndarray,
    geometry: np.ndarray,
    fast_geometry: np.ndarray,
    fast_rows: np.ndarray,
    medium: Medium,
    by_tube: np.ndarray,
    usable: np.ndarray,
    points: np.ndarray,
    sums: np.ndarray,
    robust: np.ndarray,
) -> None:
    blocks = np.full((len(geometry), 6 * _BLOCK), np.nan, np.float32)
    first_hits = np.zeros((2, len(fast_geometry) * _BLOCK), np.float32)
    terms, means = np.zeros(LANES * _BLOCK, np.float32), np.empty((2 * CELLS, LANES), np.float32)
    times, timed = first_hits[0], first_hits[1]
    for event in range(len(features)):
        _into_blocks(features[event], blocks)
        centre = _charge_centre(blocks, geometry)
        count, time_ns = _gather_first_hits(features[event], fast_rows, times, timed)
        if count < f.FEWEST_TIMED_TUBES:
            continue
        point = f.kept_inside(centre, medium)
        time_ns -= medium.radius_m * medium.scintillator_ns_per_m
        for scale_ns in f.FIT_SCALES_NS:
            point, time_ns = _fit_round(fast_geometry, times, timed, point, time_ns, scale_ns, medium)
        if not f.is_number(point[0] + point[1] + point[2] + time_ns):
            continue
        frame = f.event_frame(point, centre)
        for block in range(len(geometry)):
            _block_terms(blocks[block], geometry[block], point, time_ns, frame, medium, terms)
            _add_terms(terms, by_tube[_BLOCK * block :], sums[event])
        _add_robustly(by_tube, sums[event], means, robust[event])
        usable[event] = True
        points[event, 0], points[event, 1], points[event, 2] = point


@kernel
def _into_blocks(event: np.ndarray, blocks: np.ndarray) -> None:
    # A transpose reads a little past its 16 tubes, so the last few go one by one.
    tubes = len(event) // 6
    whole = max(tubes - 2, 0) // LANES * LANES
    for tube in range(0, whole, LANES):
        _by_feature(event, 6 * tube, blocks[tube // _BLOCK], tube % _BLOCK)
    for tube in range(whole, tubes):
        for feature in range(6):
            blocks[tube // _BLOCK, feature * _BLOCK + tube % _BLOCK] = event[6 * tube + feature]


@kernel
def _three_rows(block: np.ndarray, first: int, tube: int) -> Vector:
    return (
        block[first * _BLOCK + tube],
        block[(first + 1) * _BLOCK + tube],
        block[(first + 2) * _BLOCK + tube],
    )


@kernel
def _charge_centre(blocks: np.ndarray, geometry: np.ndarray) -> Vector:
    total = x = y = z = ZERO
    for block in range(len(blocks)):
        values, places = blocks[block], geometry[block]
        for tube in range(_BLOCK):
            charge = f.light(values[CHARGE * _BLOCK + tube])
            moment = f.scaled(_three_rows(places, 0, tube), charge)
            total, x, y, z = total + charge, x + moment[0], y + moment[1], z + moment[2]
    return f.charge_centre((x, y, z), total)


@kernel
def _gather_first_hits(event: np.ndarray, rows: np.ndarray, times: np.ndarray, timed: np.ndarray) -> Any:
    """Returns how many of the fast tubes have a first hit, and the mean of those."""
    count = total = ZERO
    for tube in range(len(rows)):
        first_hit = event[6 * rows[tube] + FIRST_HIT]
        has_time = f.is_timed(event[6 * rows[tube] + CHARGE], first_hit)
        times[tube], timed[tube] = f.choose(has_time, first_hit, ZERO), f.choose(has_time, ONE, ZERO)
        count, total = count + timed[tube], total + times[tube]
    return count, total / count


@kernel
def _fit_round(
    geometry: np.ndarray,
    times: np.ndarray,
    timed: np.ndarray,
    point: Vector,
    time_ns: Any,
    scale_ns: Any,
    medium: Medium,
) -> Any:
    s = (ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO)
    for number in range(len(geometry)):
        block, first = geometry[number], number * _BLOCK
        block_times, block_timed = times[first:], timed[first:]
        for tube in range(_BLOCK):
            seen = f.sight(_three_rows(block, 0, tube), block[_INVERSE_RADIUS + tube], point, medium)
            t = f.fit_terms(seen, block_timed[tube], block_times[tube] - time_ns, scale_ns)
            # fmt: off
            s = (
                s[0] + t[0], s[1] + t[1], s[2] + t[2], s[3] + t[3], s[4] + t[4], s[5] + t[5], s[6] + t[6],
                s[7] + t[7], s[8] + t[8], s[9] + t[9], s[10] + t[10], s[11] + t[11], s[12] + t[12], s[13] + t[13],
            )
            # fmt: on
    return f.fit_step(s, point, time_ns, medium)


@kernel
def _block_terms(
    values: np.ndarray,
    block: np.ndarray,
    point: Vector,
    time_ns: Any,
    frame: Any,
    medium: Medium,
    terms: np.ndarray,
) -> None:
    """Fill a row of `terms` for each of `TERMS`, and a last one with the cell."""
    for tube in range(_BLOCK):
        position, features = (
            _three_rows(block, 0, tube),
            _three_rows(values, 0, tube) + _three_rows(values, 3, tube),
        )
        found = f.tube_terms(
            features, f.sight(position, block[_INVERSE_RADIUS + tube], point, medium), time_ns
        )
        for term in range(_TERMS):
            terms[term * _BLOCK + tube] = found[term]
        terms[_TERMS * _BLOCK + tube] = block[_TYPE_OFFSET + tube] + f.cell_number(position, point, frame)


@kernel
def _add_terms(terms: np.ndarray, by_tube: np.ndarray, sums: np.ndarray) -> None:
    """Turn a block's `terms` into one vector for each tube, and add each to its cell."""
    for tube in range(0, _BLOCK, LANES):
        _by_tube(terms, tube, by_tube, tube * LANES)
    for tube in range(_BLOCK):
        cell = LANES * int(terms[_TERMS * _BLOCK + tube])
        store(sums, cell, load(sums, cell) + load(by_tube, tube * LANES))


@kernel
def _add_robustly(by_tube: np.ndarray, sums: np.ndarray, means: np.ndarray, robust: np.ndarray) -> None:
    """Weighted sums, and their weights, that dark hits and late, scattered light barely move."""
    for cell in range(len(sums)):
        store(means, cell * LANES, load(sums, cell * LANES) / splat(max(sums[cell, TIMED], ONE)))
    scales = load(_ROBUST_SCALES, 0)
    for tube in range(len(by_tube)):
        cell, values = LANES * int(by_tube[tube, _TERMS]), load(by_tube, tube * LANES)
        weights = splat(by_tube[tube, TIMED]) * f.robust_weight(values - load(means, cell), scales)
        store(robust, 2 * cell, load(robust, 2 * cell) + weights * values)
        store(robust, 2 * cell + LANES, load(robust, 2 * cell + LANES) + weights)
