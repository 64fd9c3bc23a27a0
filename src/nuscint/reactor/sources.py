"""Where labelled pairs come from: the simulation, the user's singles, or the user's pair tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.io.pairs import read_pairs
from nuscint.io.tables import TableLike, source_name
from nuscint.progress import log
from nuscint.reactor import samples
from nuscint.selection.close_pairs import close_pairs
from nuscint.selection.pairs import ALL_INPUTS, WeightedPairs
from nuscint.selection.pool import Pool, gather_singles
from nuscint.simulation.reactor.antineutrinos import interactions_per_day
from nuscint.simulation.reactor.variations import NOMINAL, Variation

# The share of a user's data that each purpose gets. It never depends on the seed, so that
# `evaluate` finds data that `train` has not touched.
_SHARES = {"training": 0.4, "stopping": 0.1, "threshold": 0.25, "matching": 0.125, "test": 0.125}
_PAIRS_PER_POOL = 500_000
_FEWEST_SINGLES = 2000
_FEWEST_PAIRS = 400


@dataclass(frozen=True)
class Draw:
    """A request for pairs. Draws that differ in purpose or in part are independent."""

    purpose: samples.Purpose
    seed: int
    count: int
    # Only the simulation can follow these; it spreads `count` over them.
    variations: Sequence[Variation] = (NOMINAL,)
    part: int = 0
    parts: int = 1
    with_far_pairs: bool = False

    def rng(self, *keys: int) -> np.random.Generator:
        return samples.random_stream(self.purpose, self.seed, self.part, *keys)

    def of(self, count: float) -> "Draw":
        return replace(self, count=max(round(count), 100))

    def share_of(self, rows: int) -> slice:
        ends = dict(zip(_SHARES, np.cumsum(list(_SHARES.values())), strict=True))
        width = _SHARES[self.purpose] / self.parts
        start = ends[self.purpose] - _SHARES[self.purpose] + self.part * width
        return slice(round(rows * start), round(rows * (start + width)))


Source = Callable[[Draw], WeightedPairs]


def simulated_process(detector: Detector, process: str, draw: Draw) -> WeightedPairs:
    each = -(-draw.count // len(draw.variations))
    return WeightedPairs.averaged(
        [
            samples.interactions(draw.rng(index, *process.encode()), detector, process, each, variation).pairs
            for index, variation in enumerate(draw.variations)
        ]
    )


def _simulated_accidentals(detector: Detector, draw: Draw) -> WeightedPairs:
    variations = list(draw.variations) * -(-draw.count // (_PAIRS_PER_POOL * len(draw.variations)))
    each = draw.count // len(variations)
    return WeightedPairs.averaged(
        [
            samples.accidentals(draw.rng(index), detector, each, variation, each // 8 * draw.with_far_pairs)
            for index, variation in enumerate(variations)
        ]
    )


def _recorded_accidentals(detector: Detector, pool: Pool, draw: Draw) -> WeightedPairs:
    rows = draw.share_of(len(pool.energy))
    energy, position = pool.energy[rows], pool.position[rows]
    rate_hz = np.full(len(energy), pool.rate_hz / len(energy))
    far_pairs = draw.count // 8 * draw.with_far_pairs
    return close_pairs(draw.rng(), energy, position, rate_hz, detector.analysis, draw.count, far_pairs)


def _tabulated(pairs: WeightedPairs, draw: Draw) -> WeightedPairs:
    # Blocks of rows, since pairs that share a trigger are neighbours.
    part = pairs[draw.share_of(len(pairs))]
    return part.scaled(len(pairs) / len(part))


def _read_table(table: TableLike, detector: Detector, per_day: Callable[[int], float]) -> WeightedPairs:
    columns = read_pairs(table, ALL_INPUTS, detector)
    count = len(columns["dt_ns"])
    if count < _FEWEST_PAIRS:
        raise InputError(f"{source_name(table)}: {count} pairs are too few; give {_FEWEST_PAIRS} or more.")
    return WeightedPairs.of(columns, per_day(count) / count)


@dataclass(frozen=True)
class Sources:
    detector: Detector
    signal: Source
    accidentals: Source
    # The user's files and tables, for the provenance.
    inputs: tuple[TableLike, ...] = ()


def open_sources(
    detector: Detector,
    singles: Sequence[TableLike] = (),
    signal: TableLike | None = None,
    background: TableLike | None = None,
    background_days: float | None = None,
) -> Sources:
    """What the user does not supply is simulated."""
    if singles and background is not None:
        raise InputError("Give the accidentals either as singles or as a pair table, not both.")
    if background_days is not None and (background is None or not background_days > 0):
        raise InputError("--background-days is the positive exposure of the table given with --background.")
    signal_source: Source = partial(simulated_process, detector, "reactor")
    accidentals: Source = partial(_simulated_accidentals, detector)
    if signal is not None:
        pairs = _read_table(signal, detector, lambda count: interactions_per_day(detector))
        _warn_of_short_delays(pairs, detector, source_name(signal))
        signal_source = partial(_tabulated, pairs)
    if singles:
        pool = gather_singles(singles, detector)
        if len(pool.energy) < _FEWEST_SINGLES:
            raise InputError(
                f"{source_name(singles[0])}: {len(pool.energy)} singles remain after the muon veto. "
                f"Give at least {_FEWEST_SINGLES}, and better a million."
            )
        accidentals = partial(_recorded_accidentals, detector, pool)
    if background is not None:
        nominal = samples.accidental_pairs_per_day(detector)
        pairs = _read_table(
            background, detector, lambda count: count / background_days if background_days else nominal
        )
        accidentals = partial(_tabulated, pairs)
    given = tuple(table for table in (*singles, signal, background) if table is not None)
    return Sources(detector, signal_source, accidentals, given)


def _warn_of_short_delays(signal: WeightedPairs, detector: Detector, origin: str) -> None:
    delay = signal.columns["dt_ns"]
    longest, mean = float(delay.max()), float(delay.mean())
    expected_beyond = len(delay) * np.exp(-longest / mean)
    if expected_beyond > 7 and longest < 0.95 * detector.analysis.window_ns:
        log.warning(
            "warning: %s has no delay over %.0f us, but accidentals reach %.0f us. "
            "The model will reject all longer delays.",
            origin,
            longest / 1e3,
            detector.analysis.window_us,
        )
