"""Cherenkov light in the fast path.

Most of it is ultraviolet, absorbed on the spot and emitted again in all directions: that part is
simply more scintillation light, with a shorter decay. The rest keeps its direction, and is traced.
"""

import numpy as np
from numpy.typing import NDArray

from nuscint.detector import Detector
from nuscint.detector.layout import layout_of
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.light.hits import Hits, group_by_tube
from nuscint.simulation.atmospheric.light.medium import cherenkov_photons_per_m, likely_colours, medium_of
from nuscint.simulation.atmospheric.light.tracer import trace
from nuscint.simulation.atmospheric.random_bits import midpoints

ON_THE_SPOT_M = 0.25
CELLS_PER_TUBE = 12
# Of a cathode's radius. Near its rim the grid may name a neighbour, so more photons aim at less of it.
TARGET_SHARE = 0.8


class CherenkovLight:
    def __init__(self, detector: Detector, detectable_share: float) -> None:
        self._medium = medium_of(detector)
        self._tube_count = detector.pmts.count
        spectrum = cherenkov_photons_per_m(detector)
        absorbed = self._medium.free_path_m < ON_THE_SPOT_M
        reemitted = float((spectrum * self._medium.reemission)[absorbed].sum())
        # The visible energy that gives as many photons, for a metre of `Deposits.cherenkov_m`.
        self.reemitted_mev_per_m = reemitted / detector.optics.photons_per_mev

        directed = np.where(absorbed, 0.0, spectrum)
        self._colours = likely_colours(directed) if directed.any() else self._medium.emission
        layout = layout_of(detector.pmts)
        self._nearest = _nearest_tubes(layout.positions_m)
        self._centres_m = layout.directions * detector.pmts.radius_m
        self._target_m = TARGET_SHARE * detector.pmts.cathode_radius_m
        # On even rings every arrival can go to the nearest tube, with the gaps taken out beforehand.
        # A table may have panels and holes, so there a photon must land on a tube.
        self._even = not detector.pmts.has("table")
        launched_share = detector.pmts.coverage if self._even else TARGET_SHARE**-2
        self._launched_per_m = directed.sum() * detectable_share * launched_share

    def directed_hits(self, deposits: Deposits, rng: np.random.Generator) -> Hits:
        photons = rng.poisson(deposits.cherenkov_m * self._launched_per_m)
        arrivals = trace(self._medium, deposits, photons, rng, self._colours)
        x, y, z = arrivals.position_m.T
        rows, columns = self._nearest.shape
        row = np.minimum((z / self._medium.tubes_m + 1) * (rows / 2), rows - 1).astype(np.intp)
        turns = np.arctan2(y.astype(np.float32), x.astype(np.float32)) / (2 * np.pi) + 0.5
        column = np.minimum(turns * columns, columns - 1).astype(np.intp)
        tubes, times_ns = self._nearest[row, column], arrivals.time_ns
        if not self._even:
            caught = np.linalg.norm(arrivals.position_m - self._centres_m[tubes], axis=1) < self._target_m
            tubes, times_ns = tubes[caught], times_ns[caught]
        return group_by_tube(tubes, times_ns, self._tube_count)


def _nearest_tubes(positions_m: NDArray[np.float64]) -> NDArray[np.int32]:
    """The nearest tube to each cell of an equal-area grid in height and azimuth."""
    from scipy.spatial import KDTree

    rows = int(np.sqrt(CELLS_PER_TUBE * len(positions_m))) * 3 // 2
    height, azimuth = np.meshgrid(2 * midpoints(rows) - 1, (2 * midpoints(rows) - 1) * np.pi, indexing="ij")
    across = np.sqrt(1 - height**2)
    cells = np.stack([across * np.cos(azimuth), across * np.sin(azimuth), height], axis=-1)
    directions = positions_m / np.linalg.norm(positions_m, axis=1, keepdims=True)
    return KDTree(directions).query(cells)[1].astype(np.int32)
