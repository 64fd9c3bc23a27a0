"""What the reconstruction knows of a sample's tubes and of the vessel."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.layout import fast_tubes
from nuscint.detector.optics import LIGHT_M_PER_NS


@dataclass(frozen=True, eq=False)
class Tubes:
    """`is_fast` marks the type of tube with the better timing. `radius_m` encloses the scintillator."""

    positions_m: np.ndarray  # (tubes, 3) float32
    is_fast: np.ndarray
    radius_m: float
    scintillator_ns_per_m: float
    water_ns_per_m: float

    @classmethod
    def of(cls, detector: Detector, positions_m: np.ndarray, types: np.ndarray) -> Self:
        return cls(
            np.asarray(positions_m, np.float32),
            fast_tubes(detector.pmts, types),
            detector.vessel.farthest_m,
            detector.optics.scintillator.group_index / LIGHT_M_PER_NS,
            detector.optics.water.group_index / LIGHT_M_PER_NS,
        )


@lru_cache(maxsize=8)
def nearest_tubes(given: Tubes, wanted: Tubes) -> np.ndarray:
    """For each of `wanted`, the row of the nearest of `given` that is of its type, if there is any."""
    from scipy.spatial import KDTree

    # A fourth coordinate sets the two types far apart.
    here, there = (np.column_stack([t.positions_m, 100 * t.radius_m * t.is_fast]) for t in (given, wanted))
    return KDTree(here).query(there)[1]
