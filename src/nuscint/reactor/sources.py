"""Where labelled pairs come from: the simulation, the user's singles, or the user's pair tables."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.io.drops import drop, warn_of_drops
from nuscint.io.exclusions import Intervals
from nuscint.io.maps.description import PairMap
from nuscint.io.tables import TableLike, source_name
from nuscint.progress import log
from nuscint.reactor import samples
from nuscint.reactor.inputs import HowToRead
from nuscint.selection.close_pairs import close_pairs
from nuscint.selection.pair_tables import read_pairs
from nuscint.selection.pairs import ALL_INPUTS, SYMMETRIC_INPUTS, Columns, WeightedPairs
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

    def of(self, count: float) -> Draw:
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
    return close_pairs(
        draw.rng(), energy, position, rate_hz, detector.analysis, draw.count, far_pairs, detector.vessel
    )


def _tabulated(pairs: WeightedPairs, draw: Draw) -> WeightedPairs:
    # Blocks of rows, since pairs that share a trigger are neighbours.
    part = pairs[draw.share_of(len(pairs))]
    return part.scaled(len(pairs) / len(part))


def usable_pairs(
    table: TableLike,
    inputs: Sequence[str],
    detector: Detector,
    section: PairMap,
    good_runs: Intervals | None = None,
) -> Columns:
    """The rows that are usable, in those columns of the ten that are usable in all of them."""
    found = read_pairs(table, inputs, detector, section, good_runs)
    dropped: Counter[str] = Counter()
    usable = drop(np.ones(len(found.usable), bool), found.faults, dropped)
    warn_of_drops(dropped, len(usable), tolerated=0)
    if usable.sum() < _FEWEST_PAIRS:
        raise InputError(
            f"{source_name(table)}: {usable.sum()} pairs are too few; give {_FEWEST_PAIRS} or more."
        )
    columns = {name: found.columns[name][usable] for name in ALL_INPUTS if name in found.columns}
    return {name: values for name, values in columns.items() if np.isfinite(values).all()}


@dataclass(frozen=True)
class Sources:
    detector: Detector
    signal: Source
    accidentals: Source
    # The user's files and tables, and how they were read, for the provenance.
    inputs: tuple[TableLike, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)


def open_sources(
    detector: Detector,
    singles: Sequence[TableLike] = (),
    signal: TableLike | None = None,
    background: TableLike | None = None,
    background_days: float | None = None,
    how: HowToRead | None = None,
    inputs: Sequence[str] = SYMMETRIC_INPUTS,
) -> Sources:
    """What the user does not supply is simulated. A pair table must have the `inputs`."""
    how = how or HowToRead()
    if signal is None or not (singles or background is not None):
        detector.vessel.require_sphere(
            "The simulation", "`train` and `threshold` take your --singles and --signal."
        )
    if singles and background is not None:
        raise InputError("Give the accidentals either as singles or as a pair table, not both.")
    if background_days is not None and (background is None or not background_days > 0):
        raise InputError("--background-days is the positive exposure of the table given with --background.")
    signal_source: Source = partial(simulated_process, detector, "reactor")
    accidentals: Source = partial(_simulated_accidentals, detector)
    if signal is not None:
        columns = usable_pairs(signal, inputs, detector, how.columns.pairs)
        pairs = WeightedPairs.of(columns, interactions_per_day(detector) / len(columns["dt_ns"]))
        _warn_of_short_delays(pairs, detector, source_name(signal))
        signal_source = partial(_tabulated, pairs)
    if singles:
        pool = gather_singles(how.recording(singles), detector)
        if len(pool.energy) < _FEWEST_SINGLES:
            raise InputError(
                f"{source_name(singles[0])}: {len(pool.energy)} singles remain after the muon veto. "
                f"Give at least {_FEWEST_SINGLES}, and better a million."
            )
        accidentals = partial(_recorded_accidentals, detector, pool)
    if background is not None:
        columns = usable_pairs(background, inputs, detector, how.columns.pairs, how.good_runs)
        days = background_days or len(columns["dt_ns"]) / samples.accidental_pairs_per_day(detector)
        accidentals = partial(_tabulated, WeightedPairs.of(columns, 1 / days))
    given = tuple(table for table in (*singles, signal, background) if table is not None)
    return Sources(detector, signal_source, accidentals, (*given, *how.files) if given else (), how.settings)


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
