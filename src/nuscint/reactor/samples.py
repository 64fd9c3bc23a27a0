"""Simulated pairs for training, validation and test.

Every sample draws from a stream named by its purpose, so no seed can make test data equal training data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from nuscint.detector import Detector
from nuscint.progress import track
from nuscint.selection.close_pairs import close_pairs
from nuscint.selection.pairs import Columns, Examples, WeightedPairs, length, pair_columns, take
from nuscint.simulation.reactor.coincidences import PROCESSES, rates_per_day
from nuscint.simulation.reactor.response import reconstruct
from nuscint.simulation.reactor.singles import Singles, singles_rate_hz
from nuscint.simulation.reactor.variations import NOMINAL, Variation

Purpose = Literal["training", "stopping", "threshold", "test", "matching", "reference"]

_BLOCK = 250_000


def random_stream(purpose: Purpose, seed: int, *parts: int) -> np.random.Generator:
    return np.random.default_rng(
        np.random.SeedSequence(seed, spawn_key=(get_args(Purpose).index(purpose), *parts))
    )


@dataclass(frozen=True)
class Interactions:
    """All interactions of one process, also those that give no pair of triggers."""

    columns: Columns
    truth: Columns
    triggered: np.ndarray
    per_day: float

    @property
    def pairs(self) -> WeightedPairs:
        """Those in which both signals exceed the threshold."""
        return WeightedPairs.of(take(self.columns, self.triggered), self.per_day / len(self.triggered))


def as_sphere(detector: Detector) -> Detector:
    """In place of a cylinder, the sphere of its radius: good enough for the depth of a minor background."""
    if detector.vessel.shape == "sphere":
        return detector
    return detector.changed(vessel=detector.vessel.changed(shape="sphere", half_height_m=None))


def interactions(
    rng: np.random.Generator, detector: Detector, process: str, count: int, variation: Variation = NOMINAL
) -> Interactions:
    detector.vessel.require_sphere("The simulation")
    detector = variation.applied_to(detector)
    made = PROCESSES[process](rng, detector, count)
    prompt, delayed = reconstruct(rng, made.prompt, detector), reconstruct(rng, made.delayed, detector)
    return Interactions(
        columns=pair_columns(
            (prompt.energy, delayed.energy), (prompt.position, delayed.position), made.delay_ns
        ),
        truth={
            "e_nu_mev": made.neutrino_mev,
            "radius_m": length(made.vertex),
            "e_delayed_mev": made.delayed.energy,
        },
        triggered=np.minimum(prompt.energy, delayed.energy) > detector.response.threshold_mev,
        per_day=rates_per_day(detector)[process],
    )


def accidentals(
    rng: np.random.Generator,
    detector: Detector,
    count: int,
    variation: Variation = NOMINAL,
    far_pairs: int = 0,
) -> WeightedPairs:
    """About `count` weighted close pairs from one fresh pool of singles."""
    detector.vessel.require_sphere("The simulation")
    pool, rate_hz = Singles(detector).triggers(rng, max(count, 20_000), variation)
    return close_pairs(rng, pool.energy, pool.position, rate_hz, detector.analysis, count, far_pairs)


def accidental_pairs_per_day(detector: Detector) -> float:
    return singles_rate_hz(detector) ** 2 * detector.analysis.window_us * 1e-6 * 86400


def unweighted_accidentals(
    rng: np.random.Generator, detector: Detector, count: int, within_m: float = np.inf
) -> Iterator[Columns]:
    """`count` accidentals as they come, a block at a time, less those farther apart than `within_m`."""
    detector.vessel.require_sphere("The simulation")
    singles = Singles(detector)
    surplus = 1.02 * singles.decay_rate_hz / singles_rate_hz(detector)
    for start in track(range(0, count, _BLOCK), "accidental pairs, blocks"):
        size = min(_BLOCK, count - start)
        # As in a stream, each single is the delayed of one pair and the prompt of the next.
        pool = singles.triggers(rng, round(surplus * size) + 1000)[0][: size + 1]
        rows = np.flatnonzero(length(np.diff(pool.position, axis=0)) <= within_m)
        prompt, delayed = pool[rows], pool[rows + 1]
        delay = rng.uniform(0, detector.analysis.window_ns, len(rows))
        yield pair_columns((prompt.energy, delayed.energy), (prompt.position, delayed.position), delay)


def balanced_examples(rng: np.random.Generator, detector: Detector, count: int) -> Examples:
    """As in the paper: `count` pairs, half of them signal, all of equal weight."""
    half = count // 2
    signal: list[WeightedPairs] = []
    for start in track(range(0, half, _BLOCK), "signal pairs, blocks"):
        size = min(_BLOCK, half - start)
        pairs = interactions(rng, detector, "reactor", round(1.1 * size) + 100).pairs
        signal.append(pairs[pairs.columns["dt_ns"] <= detector.analysis.window_ns][:size])
    background = [WeightedPairs.of(block, 1.0) for block in unweighted_accidentals(rng, detector, half)]
    return Examples(
        WeightedPairs.of(WeightedPairs.joined(signal).columns, 1.0), WeightedPairs.joined(background)
    )
