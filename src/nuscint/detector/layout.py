"""Where the tubes are, and how they differ from one another."""

import base64
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from nuscint.detector.photosensors import TUBE_TYPES, PackedTable, Photosensors, Spread
from nuscint.detector.target import Vessel
from nuscint.errors import InputError

GOLDEN_SECTION = (5**0.5 - 1) / 2
# The tubes' median distance from the centre, over the vessel's size. A wrong unit makes it ten times as much.
PLAUSIBLE_DISTANCE = (0.3, 6.0)
_PACKED_ROW = np.dtype([("id", "<i8"), ("position_m", "<f4", 3), ("type", "u1")])


@dataclass(frozen=True)
class Layout:
    """One row for each tube, by rising id. That is also the order of the PMTs in a sample.

    Attributes:
        ids: (tubes,) the table's own, or else the row numbers.
        positions_m: (tubes, 3) centres of the photocathodes.
        types: (tubes,) indices into `TUBE_TYPES`.
        dead: (tubes,) which give no signal.
    """

    ids: NDArray[np.int64]
    positions_m: NDArray[np.float64]
    types: NDArray[np.uint8]
    dead: NDArray[np.bool_]

    @property
    def directions(self) -> NDArray[np.float64]:
        return self.positions_m / np.linalg.norm(self.positions_m, axis=1, keepdims=True)


@lru_cache(maxsize=4)
def layout_of(pmts: Photosensors) -> Layout:
    """The tubes of the detector's table or, if it has none, of its rings."""
    if pmts.has("table"):
        ids, positions_m, types = _unpack(pmts.table)
    elif pmts.has("rings"):
        ids, positions_m, types = np.arange(pmts.count), *_rings(pmts)
    else:
        raise InputError(
            "The detector's description does not say where the PMTs are. Give `table` or `rings` under [pmts]."
        )
    dead = np.array(pmts.dead if pmts.has("dead") else (), np.int64)
    if len(unknown := np.setdiff1d(dead, ids)):
        raise InputError(f"`pmts.dead` lists {unknown[0]}, which is not the id of a PMT. Take it out.")
    layout = Layout(ids, positions_m, types, np.isin(ids, dead))
    for shared_array in vars(layout).values():
        shared_array.flags.writeable = False
    return layout


def _rings(pmts: Photosensors) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """Evenly spaced rings from the top, filled in proportion to their length, with the types mixed evenly."""
    polar = np.radians(np.linspace(pmts.first_ring_deg, 180 - pmts.first_ring_deg, pmts.rings))
    ring_ends = np.rint(np.cumsum(np.sin(polar)) / np.sin(polar).sum() * pmts.count).astype(np.int64)
    ring_sizes = np.diff(ring_ends, prepend=0)
    rings = np.repeat(np.arange(pmts.rings), ring_sizes)
    place = np.arange(pmts.count) - (ring_ends - ring_sizes)[rings]
    azimuth = 2 * np.pi * (place + 0.25 + 0.5 * (rings % 2)) / ring_sizes[rings]
    sine = np.sin(polar)[rings]
    directions = np.stack([sine * np.cos(azimuth), sine * np.sin(azimuth), np.cos(polar)[rings]], axis=1)

    # Dynode tubes come at a steady pace along each ring. A different phase in each ring avoids stripes.
    dynodes = pmts.dynode.count if pmts.has("dynode") else 0
    pace = (place * dynodes / pmts.count + rings * GOLDEN_SECTION) % 1
    types = np.full(pmts.count, TUBE_TYPES.index("mcp"), np.uint8)
    types[np.argsort(pace, kind="stable")[:dynodes]] = TUBE_TYPES.index("dynode")
    return pmts.radius_m * directions, types


def pack(layout: Layout) -> PackedTable:
    rows = np.empty(len(layout.ids), _PACKED_ROW)
    rows["id"], rows["position_m"], rows["type"] = layout.ids, layout.positions_m, layout.types
    # Like bytes of neighbouring rows compress best side by side.
    planes = rows.view(np.uint8).reshape(len(rows), -1).T.tobytes()
    return PackedTable(count=len(rows), rows=base64.b64encode(zlib.compress(planes)).decode())


def _unpack(table: PackedTable) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.uint8]]:
    try:
        planes = np.frombuffer(zlib.decompress(base64.b64decode(table.rows)), np.uint8)
        rows = np.frombuffer(planes.reshape(_PACKED_ROW.itemsize, table.count).T.tobytes(), _PACKED_ROW)
    except ValueError, zlib.error:
        raise InputError("The PMT table in the detector's record is damaged. Pass --detector.") from None
    return rows["id"].astype(np.int64), rows["position_m"].astype(np.float64), rows["type"].copy()


def rows_of(wanted: np.ndarray, ids: np.ndarray) -> NDArray[np.int64]:
    """Where each of `wanted` stands in `ids`, which may be in any order; -1 if it is not there."""
    if len(wanted) > len(ids) and 0 <= ids.min() <= ids.max() < len(wanted):
        # For the million hits of an event, a table is ten times as fast as a search.
        table = np.full(ids.max() + 2, -1)
        table[ids] = np.arange(len(ids))
        return table[np.clip(wanted, -1, ids.max() + 1)]
    order = np.argsort(ids)
    rows = order[np.minimum(np.searchsorted(ids[order], wanted), len(ids) - 1)]
    return np.where(ids[rows] == wanted, rows, -1)


def require_metres(positions_m: np.ndarray, vessel: Vessel, what: str, mend: str) -> None:
    """Refuse tube positions that are in another unit than they claim."""
    distance_m = np.median(np.linalg.norm(positions_m, axis=1))
    if not PLAUSIBLE_DISTANCE[0] < distance_m / vessel.farthest_m < PLAUSIBLE_DISTANCE[1]:
        raise InputError(
            f"{what} puts the tubes {distance_m:.4g} m from the centre of a {vessel.label}. {mend}"
        )


def fast_tubes(pmts: Photosensors, types: np.ndarray) -> NDArray[np.bool_]:
    """Which tubes are of the type with the best timing. One type alone needs no figure for that."""
    present = np.unique(types)
    if len(present) < 2:
        return np.ones(len(types), bool)
    spreads = [getattr(pmts, TUBE_TYPES[code]).transit_sigma_ns.mean for code in present]
    return types == present[np.argmin(spreads)]


def distinct_tubes(pmts: Photosensors) -> tuple[Photosensors, NDArray[np.int64]]:
    """The tubes that have properties of their own, as a detector's, and which of them each tube is like.

    Only those need a simulated calibration, which is then the same wherever the tubes stand.
    """
    if not pmts.has("distinct_tubes") or pmts.distinct_tubes * len(pmts.kinds) >= pmts.count:
        return pmts, np.arange(pmts.count)
    kinds = {TUBE_TYPES[code]: kind.changed(count=pmts.distinct_tubes) for code, kind in pmts.kinds.items()}
    sizes = {"radius_m": pmts.radius_m, "cathode_radius_m": pmts.cathode_radius_m}
    drawn = Photosensors.parse({"rings": 2, "first_ring_deg": 45, "seed": pmts.seed, **sizes, **kinds})
    types, alike = layout_of(pmts).types, np.empty(pmts.count, np.int64)
    for code in pmts.kinds:
        alike[types == code] = np.resize(
            np.flatnonzero(layout_of(drawn).types == code), np.sum(types == code)
        )
    return drawn, alike


def tube_values(pmts: Photosensors, quantity: str) -> NDArray[np.float64]:
    """Each tube's own value of a `Spread` of its type, such as "gain". The same in every run.

    Values follow a gamma distribution, which has the stated mean and sigma and is never negative.
    """
    pmts, alike = distinct_tubes(pmts)
    rng = np.random.default_rng([pmts.seed, *quantity.encode()])
    types = layout_of(pmts).types
    values = np.empty(pmts.count)
    for code, kind in pmts.kinds.items():
        spread: Spread = getattr(kind, quantity)
        chosen = types == code
        if spread.sigma > 0 and spread.mean > 0:
            shape = (spread.mean / spread.sigma) ** 2
            values[chosen] = rng.gamma(shape, spread.mean / shape, chosen.sum())
        else:
            values[chosen] = spread.mean
    return values[alike]
