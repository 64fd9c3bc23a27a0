"""From the sums over each cell's tubes to the channels that estimators read, in NumPy or in PyTorch."""

from types import ModuleType
from typing import Any, NamedTuple

from nuscint.direction.cells.formulas import CELLS, TIMED

_BY_TYPE = (
    *("first_hit", "peak_time", "rise"),
    *("first_hit_agreement", "peak_time_agreement", "rise_agreement"),
    *("charge_ratio", "slope", "sharpness", "timed_share"),
)
CHANNELS = (
    *(f"{speed}_{name}" for speed in ("fast", "slow") for name in _BY_TYPE),
    *("brightness", "charge", "distance", "outward"),
)
SCALARS = ("charge", "radius", "depth")


class Cells(NamedTuple):
    """Events along the first axis. Vectors are in detector coordinates."""

    point: Any  # (3,) where the first light comes from, near the start of a track, in vessel radii
    directions: Any  # (CELLS, 3) from that point
    weights: Any  # (CELLS,) shares of the solid angle; 0 for a cell with no live tube
    channels: Any  # (CELLS, CHANNELS)
    scalars: Any  # (SCALARS,)

    def scalar(self, name: str) -> Any:
        return self.scalars[..., SCALARS.index(name)]


def finished_cells(xp: ModuleType, point_m: Any, sums: Any, robust: Any, radius_m: float) -> Cells:
    """`xp` is numpy or torch. The last axis of the sums has the fast tubes' cells, then the slow tubes'.

    `sums` is (events, TERMS, 2 CELLS). `robust` is (events, 6, 2 CELLS): three weighted sums, then their weights.
    """
    count = sums[:, TIMED : TIMED + 1]
    per_tube = 1 / count.clip(1, None)
    by_type = xp.concat(
        [
            robust[:, :3] / (robust[:, 3:] + 1e-9),
            robust[:, 3:] * per_tube,
            sums[:, -3:] * per_tube,
            count / sums[:, 4:5].clip(1, None),
        ],
        1,
    )
    both = sums[:, :TIMED, :CELLS] + sums[:, :TIMED, CELLS:]
    exposure, moments, alive, charge, distance = both[:, 0], both[:, 1:4], both[:, 4], both[:, 5], both[:, 6]
    alive = alive.clip(1, None)
    point, total = point_m / radius_m, charge.sum(1)[:, None] + 1
    weights = exposure / (exposure.sum(1)[:, None] + 1e-12)
    directions = moments / xp.sqrt((moments * moments).sum(1) + 1e-24)[:, None]
    overall = [
        xp.log((charge + 1) / (total * weights + 1)),
        xp.log(charge / alive + 0.1),
        xp.log(distance / (alive * radius_m) + 0.01),
        (point[:, :, None] * directions).sum(1),
    ]
    channels = xp.concat([by_type[..., :CELLS], by_type[..., CELLS:], xp.stack(overall, 1)], 1)
    radius = xp.sqrt((point * point).sum(1))[:, None]
    scalars = xp.concat([xp.log(total), radius, xp.log(1.02 - radius)], 1)
    return Cells(point, directions.swapaxes(1, 2), weights, channels.swapaxes(1, 2), scalars)
