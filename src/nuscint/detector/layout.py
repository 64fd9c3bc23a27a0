"""Where the tubes are, and how they differ from one another."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from nuscint.detector.photosensors import Photosensors, Spread

# The names of the values of `Layout.types`.
TUBE_TYPES = ("dynode", "mcp")
GOLDEN_SECTION = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Layout:
    """One row for each tube, ring by ring from the top.

    Attributes:
        positions_m: (tubes, 3) centres of the photocathodes.
        types: (tubes,) indices into `TUBE_TYPES`.
        rings: (tubes,) ring numbers.
    """

    positions_m: NDArray[np.float64]
    types: NDArray[np.uint8]
    rings: NDArray[np.int64]


@lru_cache(maxsize=4)
def ring_layout(pmts: Photosensors) -> Layout:
    """Evenly spaced rings, filled in proportion to their length, with the two types mixed evenly."""
    polar = np.radians(np.linspace(pmts.first_ring_deg, 180 - pmts.first_ring_deg, pmts.rings))
    ring_ends = np.rint(np.cumsum(np.sin(polar)) / np.sin(polar).sum() * pmts.count).astype(np.int64)
    ring_sizes = np.diff(ring_ends, prepend=0)
    rings = np.repeat(np.arange(pmts.rings), ring_sizes)
    place = np.arange(pmts.count) - (ring_ends - ring_sizes)[rings]
    azimuth = 2 * np.pi * (place + 0.25 + 0.5 * (rings % 2)) / ring_sizes[rings]
    sine = np.sin(polar)[rings]
    directions = np.stack([sine * np.cos(azimuth), sine * np.sin(azimuth), np.cos(polar)[rings]], axis=1)

    # Dynode tubes come at a steady pace along each ring. A different phase in each ring avoids stripes.
    pace = (place * pmts.dynode.count / pmts.count + rings * GOLDEN_SECTION) % 1
    types = np.full(pmts.count, TUBE_TYPES.index("mcp"), np.uint8)
    types[np.argsort(pace, kind="stable")[: pmts.dynode.count]] = TUBE_TYPES.index("dynode")

    layout = Layout(pmts.radius_m * directions, types, rings)
    for shared_array in vars(layout).values():
        shared_array.flags.writeable = False
    return layout


def tube_values(pmts: Photosensors, quantity: str) -> NDArray[np.float64]:
    """Each tube's own value of a `Spread` of its type, such as "gain". The same in every run.

    Values follow a gamma distribution, which has the stated mean and sigma and is never negative.
    """
    rng = np.random.default_rng([pmts.seed, *quantity.encode()])
    types = ring_layout(pmts).types
    values = np.empty(pmts.count)
    for code, name in enumerate(TUBE_TYPES):
        spread: Spread = getattr(getattr(pmts, name), quantity)
        chosen = types == code
        if spread.sigma > 0 and spread.mean > 0:
            shape = (spread.mean / spread.sigma) ** 2
            values[chosen] = rng.gamma(shape, spread.mean / shape, chosen.sum())
        else:
            values[chosen] = spread.mean
    return values
