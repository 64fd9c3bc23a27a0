"""The tubes as seen from a point in the scintillator, and the point that an event's light comes from."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.layout import TUBE_TYPES

LIGHT_M_PER_NS = 0.299792458
_FIT_ROUNDS = 6
# First hits further than this from a point source's count less and less.
_RESIDUAL_SCALE_NS = 4.0


class View(NamedTuple):
    """Of each tube from one point, along straight lines."""

    direction: np.ndarray  # (3, tubes)
    distance_m: np.ndarray
    flight_ns: np.ndarray
    # Solid angle, up to the area of a tube.
    exposure: np.ndarray


@dataclass(frozen=True)
class Tubes:
    """`is_fast` marks the type of tube with the better timing."""

    positions_m: np.ndarray  # (3, tubes) float32
    is_fast: np.ndarray
    vessel_radius_m: float
    scintillator_ns_per_m: float
    water_ns_per_m: float

    @classmethod
    def of(cls, detector: Detector, positions_m: np.ndarray, types: np.ndarray) -> Self:
        present = np.intersect1d(types, np.arange(len(TUBE_TYPES)))
        spreads = [getattr(detector.pmts, TUBE_TYPES[code]).transit_sigma_ns.mean for code in present]
        return cls(
            np.ascontiguousarray(positions_m.T, np.float32),
            types == present[np.argmin(spreads)] if len(present) else np.ones(len(types), bool),
            detector.vessel.radius_m,
            detector.optics.scintillator.group_index / LIGHT_M_PER_NS,
            detector.optics.water.group_index / LIGHT_M_PER_NS,
        )

    def view(self, point_m: np.ndarray, positions_m: np.ndarray | None = None) -> View:
        positions_m = self.positions_m if positions_m is None else positions_m
        point_m = point_m.astype(np.float32)
        offsets = positions_m - point_m[:, None]
        distance = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
        direction = offsets / distance
        along = point_m @ direction
        in_scintillator = (
            np.sqrt(along**2 + max(self.vessel_radius_m**2 - float(point_m @ point_m), 0.0)) - along
        )
        flight = (
            self.water_ns_per_m * distance
            + (self.scintillator_ns_per_m - self.water_ns_per_m) * in_scintillator
        )
        facing = (distance + along) / np.sqrt(np.einsum("ij,ij->j", positions_m, positions_m))
        return View(direction, distance, flight, facing / distance**2)

    def kept_inside(self, point_m: np.ndarray) -> np.ndarray:
        return point_m * min(1.0, self.vessel_radius_m / max(float(np.linalg.norm(point_m)), 1e-9))


def first_light_point(
    tubes: Tubes, timed: np.ndarray, first_hit_ns: np.ndarray, start_m: np.ndarray
) -> tuple[np.ndarray, float]:
    """The place and time of the point source that best explains the first hits of the `timed` tubes.

    It lies near the start of a track. The fit is by iteratively reweighted least squares.
    """
    positions, times = tubes.positions_m[:, timed], first_hit_ns[timed]
    point = tubes.kept_inside(start_m)
    for _ in range(_FIT_ROUNDS):
        view = tubes.view(point, positions)
        residuals = times - view.flight_ns
        time_ns = float(np.median(residuals))
        residuals -= time_ns
        weights = view.exposure / (1 + (residuals / _RESIDUAL_SCALE_NS) ** 2)
        slopes = np.vstack([np.ones_like(times), -tubes.scintillator_ns_per_m * view.direction]).astype(
            np.float64
        )
        weighted = slopes * weights
        step = np.linalg.lstsq(weighted @ slopes.T, weighted @ residuals)[0]
        point, time_ns = tubes.kept_inside(point + step[1:]), time_ns + step[0]
    return point, time_ns
