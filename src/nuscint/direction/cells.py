"""An event boiled down to a few hundred patches of tubes, in a frame that the event itself defines.

The frame turns with the event, so whatever is computed from the cells is equivariant under rotation.
Cells average over whichever tubes they hold: PMT order, exact positions and dead channels do not matter.
"""

from typing import NamedTuple

import numpy as np

from nuscint.direction.tubes import Tubes, View, first_light_point
from nuscint.io.samples import CHARGE, CHARGE_RATIO, FIRST_HIT, PEAK, PEAK_TIME, SLOPE

# Fewer first hits than this on the fast tubes leave nothing to fit.
FEWEST_TIMED_TUBES = 20

_RINGS = 12
_RING_SIZES = np.rint(2 * _RINGS * np.sin(np.pi * (np.arange(_RINGS) + 0.5) / _RINGS)).astype(np.intp)
_RING_STARTS = np.cumsum(_RING_SIZES) - _RING_SIZES
CELLS = int(_RING_SIZES.sum())
# Cells are equal as seen from this share of the way out to the event: finer near it, yet never empty.
_VIEWPOINT_SHARE = 0.7

_BY_TYPE = (
    "first_hit",
    "first_hit_spread",
    "peak_time",
    "rise",
    "rise_spread",
    "charge_ratio",
    "slope",
    "sharpness",
    "timed_share",
)
CHANNELS = (
    *(f"fast_{name}" for name in _BY_TYPE),
    *(f"slow_{name}" for name in _BY_TYPE),
    "brightness",
    "charge",
    "distance",
    "outward",
)
SCALARS = ("charge", "radius", "depth")
# Of one event's `Cells`.
SHAPES = ((3, 3), (CELLS, 3), (CELLS,), (CELLS, len(CHANNELS)), (len(SCALARS),))


class Cells(NamedTuple):
    """One event, or several along a first axis. Vectors are in the event's frame, whose z points outward."""

    frame: np.ndarray  # (3, 3): the frame's axes, as rows in detector coordinates
    directions: np.ndarray  # (CELLS, 3) from the first-light point
    weights: np.ndarray  # (CELLS,) shares of the solid angle; 0 for a cell with no live tube
    channels: np.ndarray  # (CELLS, CHANNELS)
    scalars: np.ndarray  # (SCALARS,)

    def take(self, rows: slice) -> "Cells":
        return Cells(*(np.array(part[rows]) for part in self))

    def scalar(self, name: str) -> np.ndarray:
        return self.scalars[..., SCALARS.index(name)]


def batch_cells(features: np.ndarray, tubes: Tubes) -> tuple[np.ndarray, Cells]:
    """Which of the (events, PMTs, 6) are usable, and the cells of those."""
    events = [event_cells(event, tubes) for event in features]
    found = [event for event in events if event is not None]
    parts = (
        np.array([event[i] for event in found], np.float32).reshape(-1, *shape)
        for i, shape in enumerate(SHAPES)
    )
    return np.array([event is not None for event in events], bool), Cells(*parts)


def event_cells(features: np.ndarray, tubes: Tubes) -> Cells | None:
    """From one event's (PMTs, 6) features; None if it has too little light to tell anything."""
    features = np.ascontiguousarray(features.T)
    alive = np.isfinite(features[CHARGE])
    charge = np.where(alive, features[CHARGE], 0).clip(0)
    timed = np.isfinite(features).all(axis=0) & (charge > 0) & (features[PEAK] > 0)
    if np.count_nonzero(timed & tubes.is_fast) < FEWEST_TIMED_TUBES:
        return None
    total = float(charge.sum(dtype=np.float64))
    # Without absorption the hits' mean position would be two thirds of the source's; with it, more.
    charge_centre = 1.25 * (tubes.positions_m @ (charge / total))
    point, time_ns = first_light_point(tubes, timed & tubes.is_fast, features[FIRST_HIT], charge_centre)
    frame = _frame(point, charge_centre)
    view = tubes.view(point)
    cell = _cell_numbers(
        frame.astype(np.float32)
        @ (tubes.positions_m - (_VIEWPOINT_SHARE * point[:, None]).astype(np.float32))
    )

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, CELLS)

    exposure = view.exposure * alive
    cell_exposure, live_count = summed(exposure), np.maximum(summed(alive), 1)
    directions = np.column_stack([summed(exposure * component) for component in view.direction]) @ frame.T
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
    weights, cell_charge = cell_exposure / cell_exposure.sum(), summed(charge)
    radius = float(np.linalg.norm(point)) / tubes.vessel_radius_m
    channels = np.column_stack(
        [
            *_pulse_channels(features, view, time_ns, cell + CELLS * ~tubes.is_fast, alive, timed),
            np.log((cell_charge + 1) / (total * weights + 1)),
            np.log(cell_charge / live_count + 0.1),
            np.log(summed(view.distance_m * alive) / (live_count * tubes.vessel_radius_m) + 0.01),
            radius * directions[:, 2],
        ]
    )
    scalars = np.array([np.log(total), radius, np.log(1.02 - radius)])
    if not np.isfinite(channels.sum() + scalars.sum()):
        return None
    return Cells(*(part.astype(np.float32) for part in (frame, directions, weights, channels, scalars)))


def _frame(point: np.ndarray, charge_centre: np.ndarray) -> np.ndarray:
    # The decomposition gives some orthonormal frame even if the two vectors are parallel or zero.
    axes, triangle = np.linalg.qr(np.column_stack([point, charge_centre]), mode="complete")
    outward, sideways = (axes[:, :2] * np.where(triangle.diagonal() < 0, -1, 1)).T
    return np.array([sideways, np.cross(outward, sideways), outward])


def _cell_numbers(offsets: np.ndarray) -> np.ndarray:
    x, y, z = offsets
    ring = np.minimum((np.arctan2(np.sqrt(x * x + y * y), z) * (_RINGS / np.pi)).astype(np.intp), _RINGS - 1)
    size = _RING_SIZES[ring]
    turn = np.arctan2(y, x) / (2 * np.pi) + 0.5
    return _RING_STARTS[ring] + np.minimum((turn * size).astype(np.intp), size - 1)


def _pulse_channels(
    features: np.ndarray, view: View, time_ns: float, group: np.ndarray, alive: np.ndarray, timed: np.ndarray
) -> np.ndarray:
    """(2 * len(_BY_TYPE), CELLS). `group` numbers the cells of the fast tubes, then those of the slow."""
    live_count = np.bincount(group, alive, 2 * CELLS)
    features, group = features[:, timed], group[timed]
    count = np.bincount(group, minlength=2 * CELLS)

    def mean(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        if weights is None:
            return np.bincount(group, values, 2 * CELLS) / np.maximum(count, 1)
        return np.bincount(group, values * weights, 2 * CELLS) / (
            np.bincount(group, weights, 2 * CELLS) + 1e-9
        )

    def centre_and_spread(values: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
        """Little moved by dark hits and by late, scattered light."""
        deviations = (values - mean(values)[group]) / scale
        centre = mean(values, 1 / (1 + deviations**2))
        return centre, mean(np.minimum(np.abs(values - centre[group]), 2 * scale))

    def delay(times_ns: np.ndarray) -> np.ndarray:
        # Linear within some ns, and logarithmic in the tens of ns that long tracks give.
        return np.arcsinh((times_ns - view.flight_ns[timed] - np.float32(time_ns)) / 8)

    first_hit, first_hit_spread = centre_and_spread(delay(features[FIRST_HIT]), 0.4)
    rise, rise_spread = centre_and_spread(
        np.log(np.maximum(features[PEAK_TIME] - features[FIRST_HIT], 1)), 0.6
    )
    by_type = [
        first_hit,
        first_hit_spread,
        centre_and_spread(delay(features[PEAK_TIME]), 0.6)[0],
        rise,
        rise_spread,
        mean(np.sqrt(features[CHARGE_RATIO].clip(0, 1))),
        mean(np.sqrt((features[SLOPE] / features[PEAK]).clip(0, 1))),
        mean(np.sqrt((features[PEAK] / features[CHARGE]).clip(0, 1))),
        count / np.maximum(live_count, 1),
    ]
    return np.reshape(by_type, (len(_BY_TYPE), 2, CELLS)).swapaxes(0, 1).reshape(-1, CELLS)
