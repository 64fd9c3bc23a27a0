"""Where the tubes go in the paper's three pictures of an event: a flat grid, HEALPix pixels, groups of points."""

from typing import NamedTuple

import numpy as np

from nuscint.errors import InputError

GRID_SHAPE = (128, 224)


def _polar_and_azimuth(positions_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = np.asarray(positions_m, np.float64).T
    return np.arctan2(np.hypot(x, y), z), np.arctan2(y, x) % (2 * np.pi)


def _spread(shares: np.ndarray, slots: int) -> np.ndarray:
    """A slot of its own for each of the sorted `shares` of the range, as near its place as the others allow."""
    rank = np.arange(len(shares))
    pushed_up = np.maximum.accumulate((shares * slots).astype(int) - rank)
    return np.minimum(pushed_up, slots - len(shares)) + rank


def grid_cells(positions_m: np.ndarray) -> np.ndarray:
    """Each tube's own cell, as row x 224 + column. Row 0 is at the top.

    Even bins of the polar angle would put two of JUNO's rings in one row, so rings get a row each.
    """
    row_count, column_count = GRID_SHAPE
    polar, azimuth = _polar_and_azimuth(positions_m)
    ordered = np.sort(polar)
    ring_starts = ordered[np.diff(ordered, prepend=-1) > 2e-3]
    ring = np.searchsorted(ring_starts, polar, side="right") - 1
    if len(ring_starts) <= row_count and np.bincount(ring).max() <= column_count:
        rows = _spread(ring_starts / np.pi, row_count)[ring]
    else:
        rows = np.minimum(polar / np.pi * row_count, row_count - 1).astype(int)
    if np.bincount(rows).max() > column_count:
        raise InputError(
            f"{np.bincount(rows).max()} tubes fall in one row of the {row_count} x {column_count} grid. "
            "Use another method for this detector."
        )
    cells = np.empty(len(rows), np.int64)
    for row in np.unique(rows):
        tubes = np.flatnonzero(rows == row)
        tubes = tubes[np.argsort(azimuth[tubes], kind="stable")]
        cells[tubes] = row * column_count + _spread(azimuth[tubes] / (2 * np.pi), column_count)
    return cells


def members(group_of: np.ndarray, groups: int) -> np.ndarray:
    """(groups, the most in one): the items of each group, filled up with the number of items."""
    order, sizes = np.argsort(group_of, kind="stable"), np.bincount(group_of, minlength=groups)
    table = np.full((groups, sizes.max()), len(group_of))
    table[group_of[order], np.arange(len(order)) - (np.cumsum(sizes) - sizes)[group_of[order]]] = order
    return table


def healpix_pixels(positions_m: np.ndarray, nside: int) -> np.ndarray:
    """In nested order, so that four pixels in a row make up one of the next coarser map."""
    from astropy_healpix import xyz_to_healpix

    unit = np.asarray(positions_m, np.float64) / np.linalg.norm(positions_m, axis=1, keepdims=True)
    return xyz_to_healpix(*unit.T, nside, order="nested")


class Graph(NamedTuple):
    """A symmetric sparse matrix, as each row's nine columns and values."""

    columns: np.ndarray
    values: np.ndarray


def healpix_laplacian(nside: int) -> Graph:
    """The normalised Laplacian of the paper's graph of neighbouring pixels, scaled to eigenvalues in -1..1."""
    from astropy_healpix import healpix_to_xyz, neighbours
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import eigsh

    pixels = np.arange(12 * nside**2)
    centres = np.column_stack(healpix_to_xyz(pixels, nside, order="nested"))
    # 24 pixels have seven neighbours, and -1 for the eighth.
    with np.errstate(invalid="ignore"):
        beside = neighbours(pixels, nside, order="nested").T
    exists = beside >= 0
    beside = np.where(exists, beside, pixels[:, None])
    distances = np.linalg.norm(centres[beside] - centres[:, None], axis=2)
    weights = exists * np.exp(-((distances / distances[exists].mean()) ** 2))
    root_degree = np.sqrt(weights.sum(axis=1))
    columns = np.column_stack([pixels, beside])
    values = np.column_stack([np.ones(len(pixels)), -weights / root_degree[beside] / root_degree[:, None]])
    matrix = csr_array((values.ravel(), (pixels.repeat(9), columns.ravel())))
    largest = eigsh(matrix, 1, tol=1e-3, v0=np.cos(pixels), return_eigenvectors=False)[0]
    return Graph(columns, (2 * values / (1.02 * largest) - np.eye(1, 9)).astype(np.float32))


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Rows of points that each lie farthest from those before. Starting at the top makes the choice repeatable."""
    chosen, nearest = [int(np.lexsort(points.T)[-1])], np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        nearest = np.minimum(nearest, np.square(points - points[chosen[-1]]).sum(axis=1))
        chosen.append(int(nearest.argmax()))
    return np.array(chosen)


def point_groups(points: np.ndarray, centres: np.ndarray, radius: float, most: int) -> np.ndarray:
    """(centres, size) rows: the points to which a centre is nearest, then up to `most` of those within `radius`.

    Every point is so in a group. The usual rule, the lowest `most` rows in the ball, would skip 28 % of JUNO's tubes.
    """
    from scipy.spatial.distance import cdist

    distances = cdist(centres, points)
    is_own = distances == distances.min(axis=0)
    size = max(is_own.sum(axis=1).max(), min(most, (distances <= radius).sum(axis=1).max()))
    rows = np.argsort(distances - 10 * is_own, axis=1, kind="stable")[:, :size]
    belongs = np.take_along_axis(is_own | (distances <= radius), rows, axis=1)
    # A repeated point changes no maximum.
    return np.where(belongs, rows, rows[:, :1])
