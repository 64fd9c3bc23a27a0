"""An event's photoelectrons, drawn tube by tube from the tracer's tables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.detector import Detector
from nuscint.detector.layout import layout_of
from nuscint.simd import LANES, kernel, splat, store
from nuscint.simulation.atmospheric.deposits import Deposits, Profile
from nuscint.simulation.atmospheric.light.cherenkov import CherenkovLight
from nuscint.simulation.atmospheric.light.hits import Hits
from nuscint.simulation.atmospheric.light.points import SETS, Points, draw_points
from nuscint.simulation.atmospheric.light.reference import relative_efficiencies, time_profile
from nuscint.simulation.atmospheric.light.response import (
    DELAY_LEVELS,
    Response,
    response_of,
    straight_ns_per_m,
)
from nuscint.simulation.atmospheric.random_bits import STEP, Stream, field, midpoints, new_stream, scrambled

# How much light one point gives a tube, from the centre. With more, first hits would come out late.
PE_PER_POINT = 1.5
# Angles are looked up by sin(angle / 2), which costs one square root.
CHORD_STEPS = 1024
DELAY_BITS, EMISSION_BITS, POISSON_BITS, FRACTION_BITS = 8, 10, 10, 12
# Poisson counts are tabulated for means in steps of 1/16, up to a mean that never gives more than 16.
STEPS_PER_PE, MOST_STEPS = 16, 88
EMISSION_GRID_NS = np.concatenate([[0], np.geomspace(1e-3, 1e5, 400)])


class Tables(NamedTuple):
    """`pe_per_mev` and `delay_row` are flat over (radius, chord step). `delays_ns` holds even quantiles."""

    tube_directions: NDArray[np.float32]
    efficiencies: NDArray[np.float32]
    tubes_m: np.float32
    ns_per_m: np.float32
    pe_per_mev: NDArray[np.float32]
    delay_row: NDArray[np.uint16]
    delays_ns: NDArray[np.float32]
    poisson: NDArray[np.uint8]


class FastLight:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        response = response_of(detector)
        self._tables = _tables(detector, response)
        self._cherenkov = CherenkovLight(detector, response.detectable_share(detector))
        # The whole detector's light from a source at each radius.
        shares = response.shares.sum(axis=1)
        self._total_pe_per_mev = detector.optics.pe_per_mev_at_centre * shares / shares[0]
        mixtures = [time_profile(detector, profile) for profile in Profile]
        self._emitted_by = [
            -np.expm1(-EMISSION_GRID_NS[:, None] / each.decay_ns) @ each.weights for each in mixtures
        ]

    def hits(self, deposits: Deposits, rng: np.random.Generator) -> Hits:
        detector = self.detector
        directed = self._cherenkov.directed_hits(deposits, rng)
        reemitted_mev = deposits.cherenkov_m * self._cherenkov.reemitted_mev_per_m
        light_mev = deposits.visible_mev + reemitted_mev
        if not light_mev.any():
            return directed
        mev_each = PE_PER_POINT * detector.pmts.count / detector.optics.pe_per_mev_at_centre
        points = draw_points(deposits, light_mev, mev_each, detector.vessel.radius_m, rng)
        emission_ns = self._emission_quantiles(deposits.profile, reemitted_mev, light_mev)
        expected = self._total_pe_per_mev[points.row].sum() / SETS * points.mev_each
        room = int(1.2 * expected) + len(directed.times_ns) + 1000
        stream = new_stream(rng)
        scratch = np.empty(points.x.shape[1], np.uint32), np.empty(points.x.shape[1], np.float32)
        while True:
            hits = Hits(np.empty_like(directed.starts), np.empty(room, np.float32), directed.first_ns.copy())
            if _draw_hits(self._tables, points, emission_ns, directed, stream, scratch, hits):
                return hits._replace(times_ns=hits.times_ns[: hits.starts[-1]])
            room *= 2

    def _emission_quantiles(
        self, profiles: np.ndarray, reemitted_mev: np.ndarray, light_mev: np.ndarray
    ) -> NDArray[np.float32]:
        """For each profile, with this event's share of re-emitted Cherenkov light mixed in."""
        levels = np.linspace(0, 1, 2**EMISSION_BITS + 1)
        levels[-1] = 1 - 2.0 ** -(EMISSION_BITS + 2)
        reemitted_by = -np.expm1(-EMISSION_GRID_NS / self.detector.optics.reemission_ns)
        quantiles = np.empty((len(Profile), len(levels)), np.float32)
        for profile, emitted_by in enumerate(self._emitted_by):
            chosen = profiles == profile
            share = reemitted_mev[chosen].sum() / max(light_mev[chosen].sum(), 1e-30)
            mixed = (1 - share) * emitted_by / emitted_by[-1] + share * reemitted_by
            quantiles[profile] = np.interp(levels, mixed, EMISSION_GRID_NS)
        return quantiles


def _tables(detector: Detector, response: Response) -> Tables:
    angles = 2 * np.arcsin(midpoints(CHORD_STEPS))
    per_tube = detector.optics.pe_per_mev_at_centre / detector.pmts.count / response.shares[0].sum()
    pe_per_mev, delay_row = [], []
    for row, (edges, shares) in enumerate(zip(response.edges.astype(float), response.shares, strict=True)):
        brightness = shares / (-np.diff(np.cos(edges)) / 2)
        centres = np.arccos((np.cos(edges[:-1]) + np.cos(edges[1:])) / 2)
        pe_per_mev.append(per_tube * np.exp(np.interp(angles, centres, np.log(brightness))))
        delay_row.append(row * len(shares) + np.searchsorted(edges[1:-1], angles))

    place = np.interp(np.linspace(0, 1, 2**DELAY_BITS + 1), DELAY_LEVELS, np.arange(len(DELAY_LEVELS)))
    below = np.minimum(place.astype(int), len(DELAY_LEVELS) - 2)
    stored = response.delays_ns.reshape(-1, len(DELAY_LEVELS)).astype(np.float32)
    delays_ns = stored[:, below] + (place - below) * np.diff(stored)[:, below]
    return Tables(
        tube_directions=layout_of(detector.pmts).directions.astype(np.float32),
        efficiencies=relative_efficiencies(detector).astype(np.float32),
        tubes_m=np.float32(detector.pmts.radius_m),
        ns_per_m=np.float32(straight_ns_per_m(detector)),
        pe_per_mev=np.concatenate(pe_per_mev).astype(np.float32),
        delay_row=np.concatenate(delay_row).astype(np.uint16),
        delays_ns=np.ascontiguousarray(delays_ns, np.float32),
        poisson=np.array(
            [_poisson_counts(steps / STEPS_PER_PE) for steps in range(MOST_STEPS + 1)], np.uint8
        ),
    )


def _poisson_counts(mean: float) -> np.ndarray:
    """Equally likely counts, whose average is exactly `mean`."""
    size = 2**POISSON_BITS
    chances = np.exp(-mean) * np.cumprod(np.concatenate([[1], mean / np.arange(1, 4 * LANES)]))
    finer = np.searchsorted(np.cumsum(chances), midpoints(64 * size)).reshape(size, 64)
    # Rounding the running sum, not each entry, keeps the average.
    return np.diff(np.rint(np.cumsum(finer.mean(axis=1))), prepend=0)


@kernel
def _draw_hits(
    tables: Tables,
    points: Points,
    emission_ns: NDArray[np.float32],
    directed: Hits,
    stream: Stream,
    scratch: tuple[NDArray[np.uint32], NDArray[np.float32]],
    hits: Hits,
) -> bool:
    """Fill `hits`, which starts from the first times of `directed`. False if it has too little room."""
    cells, flight_ns = scratch
    times_ns = hits.times_ns
    counter, count = stream[0], 0
    for tube in range(len(tables.efficiencies)):
        hits.starts[tube] = first = count
        counter += STEP
        bits = scrambled(counter)
        chosen = np.int64(bits >> np.uint64(32)) % SETS
        # What is left over from whole steps passes on to the next point.
        expected_steps, used_steps = float(_fraction(bits)), 0
        _view_from_tube(tables, points, chosen, tube, cells, flight_ns)
        room = len(times_ns) - len(directed.times_ns) + directed.starts[tube] - LANES
        steps_per_pe_mev = np.float32(points.mev_each * tables.efficiencies[tube] * STEPS_PER_PE)

        # First, which point each photoelectron comes from; its number is noted where its time will go.
        # Writing 16 copies and keeping some is much faster than a loop of unforeseeable length.
        for point in range(len(cells)):
            counter += STEP
            bits = scrambled(counter)
            expected_steps += steps_per_pe_mev * tables.pe_per_mev[cells[point]]
            steps, used_steps = int(expected_steps) - used_steps, int(expected_steps)
            while True:
                if count > room:
                    return False
                store(times_ns, count, splat(point))
                count += tables.poisson[np.uint64(min(steps, MOST_STEPS)), field(bits, 32, POISSON_BITS)]
                if steps <= MOST_STEPS:
                    break
                steps -= MOST_STEPS
                counter += STEP
                bits = scrambled(counter)

        profiles, first_ns = points.profile[chosen], hits.first_ns[tube]
        # Unsigned indices spare the check for negative ones.
        for hit in range(np.uint64(first), np.uint64(count)):
            counter += STEP
            bits = scrambled(counter)
            source = np.uint32(times_ns[hit])
            delay_ns = _quantile(tables.delays_ns, tables.delay_row[cells[source]], bits, DELAY_BITS)
            delay_ns += _quantile(emission_ns, profiles[source], bits >> np.uint64(32), EMISSION_BITS)
            times_ns[hit] = time_ns = flight_ns[source] + delay_ns
            first_ns = min(first_ns, time_ns)
        hits.first_ns[tube] = first_ns

        for traced in range(directed.starts[tube], directed.starts[tube + 1]):
            times_ns[count] = directed.times_ns[traced]
            count += 1
    hits.starts[-1] = count
    return True


@kernel
def _view_from_tube(
    tables: Tables,
    points: Points,
    chosen: int,
    tube: int,
    cells: NDArray[np.uint32],
    flight_ns: NDArray[np.float32],
) -> None:
    """Each point's cell in the tables, and when its light would arrive by a straight flight."""
    x, y, z = (
        tables.tube_directions[tube, 0],
        tables.tube_directions[tube, 1],
        tables.tube_directions[tube, 2],
    )
    half, steps = np.float32(0.5), np.float32(CHORD_STEPS)
    for point in range(len(cells)):
        cosine = x * points.x[chosen, point] + y * points.y[chosen, point] + z * points.z[chosen, point]
        chord_squared = abs(half - half * cosine)
        step = min(np.sqrt(chord_squared) * steps, steps - half)
        cells[point] = points.row[chosen, point] * CHORD_STEPS + np.int32(step)
        radius_m = points.radius_m[chosen, point]
        depth_m = tables.tubes_m - radius_m
        distance_m = np.sqrt(depth_m * depth_m + np.float32(4) * tables.tubes_m * radius_m * chord_squared)
        flight_ns[point] = points.time_ns[chosen, point] + distance_m * tables.ns_per_m


@kernel
def _quantile(quantiles: NDArray[np.float32], row: int, bits: np.uint64, width: int) -> np.float32:
    below = field(bits, FRACTION_BITS, width)
    low = quantiles[row, below]
    return low + _fraction(bits) * (quantiles[row, below + np.uint64(1)] - low)


@kernel
def _fraction(bits: np.uint64) -> np.float32:
    return np.float32(np.int32(field(bits, 0, FRACTION_BITS))) * np.float32(2.0**-FRACTION_BITS)
