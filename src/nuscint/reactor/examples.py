"""The samples that selectors learn from: the paper's balanced pairs, or weighted hard ones."""

from itertools import chain

import numpy as np

from nuscint.reactor import samples
from nuscint.reactor.sources import Draw, Sources, simulated_process
from nuscint.selection.hard_examples import fit_pilot, hard_examples, with_capped_weights
from nuscint.selection.pairs import Examples, WeightedPairs
from nuscint.simulation.reactor.variations import NOMINAL, training_variations

# Sample sizes at an effort of 1.
_SIGNAL, _ACCIDENTALS, _BIPO214, _BIPO212, _HARD_ROWS = 2_400_000, 8_000_000, 600_000, 40_000, 300_000
_PAPER_TRAINING, _PAPER_VALIDATION = 20_000_000, 5_000_000
_STOPPING_SHARE = 0.1
_VARIATIONS = 32
# Bi-Po pairs a day in training, over the signal's. It is fixed, so a model is as safe for a clean detector.
_BIPO_PER_SIGNAL = {"bipo214": 100.0, "bipo212": 2.0}


def paper_examples(sources: Sources, seed: int, effort: float) -> tuple[Examples, Examples]:
    """Balanced, unweighted samples for training and for early stopping."""
    sizes: dict[samples.Purpose, int] = {"training": _PAPER_TRAINING, "stopping": _PAPER_VALIDATION}
    made = []
    for purpose, size in sizes.items():
        draw = Draw(purpose, seed, 0, with_far_pairs=True).of(size * effort / 2)
        if sources.inputs:
            signal, background = (source(draw) for source in (sources.signal, sources.accidentals))
            made.append(
                Examples(*(_unweighted(draw.rng(), part, draw.count) for part in (signal, background)))
            )
        else:
            made.append(samples.balanced_examples(draw.rng(), sources.detector, 2 * draw.count))
    return made[0], made[1]


def _unweighted(rng: np.random.Generator, pairs: WeightedPairs, count: int) -> WeightedPairs:
    rows = rng.choice(len(pairs), min(count, 4 * len(pairs)), p=pairs.weight / pairs.weight.sum())
    return WeightedPairs.of(pairs[rows].columns, 1 / len(rows))


def weighted_examples(sources: Sources, seed: int, effort: float, safe: bool) -> tuple[Examples, Examples]:
    """Hard examples, weighted by their rates a day, for training and for early stopping."""
    rng = samples.random_stream("training", seed)

    def everything(purpose: samples.Purpose, part: int, share: float) -> Examples:
        variations = training_variations(rng, _VARIATIONS if effort >= 0.2 else 8) if safe else [NOMINAL]
        return _all_examples(
            sources, Draw(purpose, seed, 0, variations, part, with_far_pairs=True), share, safe
        )

    # Large samples are made and thinned a part at a time.
    parts = 1 if sources.inputs else int(np.ceil(effort))
    first = everything("training", 0, effort / parts)
    pilot = fit_pilot(rng, first)
    wholes = chain([first], (everything("training", part, effort / parts) for part in range(1, parts)))
    hard = [hard_examples(rng, whole, pilot, round(_HARD_ROWS * effort / parts)) for whole in wholes]
    training = Examples(
        WeightedPairs.averaged([part.signal for part in hard]),
        WeightedPairs.averaged([part.background for part in hard]),
    )
    share = _STOPPING_SHARE * min(effort, 4)
    stopping = hard_examples(rng, everything("stopping", 0, share), pilot, round(_HARD_ROWS * share))
    return with_capped_weights(training), with_capped_weights(stopping)


def _all_examples(sources: Sources, draw: Draw, share: float, safe: bool) -> Examples:
    signal = sources.signal(draw.of(_SIGNAL * share))
    background = [sources.accidentals(draw.of(_ACCIDENTALS * share))]
    for process, count in (("bipo214", _BIPO214), ("bipo212", _BIPO212)) if safe else ():
        pairs = simulated_process(samples.as_sphere(sources.detector), process, draw.of(count * share))
        if len(pairs):  # An alpha under the threshold makes no pair.
            background.append(
                WeightedPairs.of(pairs.columns, _BIPO_PER_SIGNAL[process] * signal.weight.sum() / len(pairs))
            )
    return Examples(signal, WeightedPairs.joined(background))
