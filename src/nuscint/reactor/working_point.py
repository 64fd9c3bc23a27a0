"""Set a selector's threshold on data that neither training nor testing sees."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.progress import log
from nuscint.reactor import samples
from nuscint.reactor.sources import Draw, Sources, simulated_process
from nuscint.selection.pairs import Columns, Examples, WeightedPairs
from nuscint.selection.scorers.box import passes
from nuscint.selection.selector import Selector
from nuscint.selection.thresholds import FEWEST_PAIRS, Ranking, effective_count, level_efficiency, scan_f1
from nuscint.settings import Settings

# The largest share of Bi214-Po214 pairs that a safe selector accepts: 0.1 a day at 1e-16 g/g.
BIPO_LIMIT = 5e-5

_ACCIDENTALS, _SIGNAL, _BIPO = 12_000_000, 300_000, 300_000
_BALANCED_ROWS, _EXPECTED_ROWS, _ROWS_OF_A_KIND = 100, 12_000, 9
_F1_PAIRS = 5_000_000


class WorkingPoint(Settings):
    """One of the first three; with none, the accidental rate of the standard cuts."""

    times_cuts: PositiveFloat | None = None
    accidentals_per_day: PositiveFloat | None = None
    f1: bool = False
    # Vary the threshold with prompt energy, so that the efficiency does not.
    flat: bool = False

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if sum(map(bool, (self.times_cuts, self.accidentals_per_day, self.f1))) > 1:
            raise ValueError("choose one of --times-cuts, --accidentals-per-day and --f1")
        if self.f1 and self.flat:
            raise ValueError("--flat needs an accidental rate, not --f1")
        return self

    def rate(self, accidentals: WeightedPairs, sources: Sources) -> float:
        return self.accidentals_per_day or (self.times_cuts or 1.0) * cuts_rate(accidentals, sources)


def cuts_rate(accidentals: WeightedPairs, sources: Sources) -> float:
    passed = accidentals.weight[passes(sources.detector.analysis.cuts, accidentals.columns)]
    if effective_count(passed) < FEWEST_PAIRS:
        raise InputError(
            f"The background sample cannot resolve the accidental rate of the cuts: it rests on "
            f"{effective_count(passed):.0f} pairs, and {FEWEST_PAIRS} are needed. Give more data."
        )
    return float(passed.sum())


def threshold_examples(sources: Sources, seed: int, effort: float) -> Examples:
    draw = Draw("threshold", seed, 0)
    return Examples(
        sources.signal(draw.of(_SIGNAL * effort)), sources.accidentals(draw.of(_ACCIDENTALS * effort))
    )


def set_working_point(
    selector: Selector, point: WorkingPoint, examples: Examples, sources: Sources, seed: int, effort: float
) -> Selector:
    """The selector with its threshold, its figures on `examples`, and the samples that explain it."""
    signal, accidentals = examples.signal, examples.background
    selector = replace(selector, levelling=None)
    if point.f1:
        selector = replace(selector, threshold=_f1_threshold(selector, examples, sources, seed, effort))
    elif not selector.has_fixed_threshold:
        rate = point.rate(accidentals, sources)
        score = selector.score_within_reach(accidentals.columns)
        if point.flat:
            signal_view = selector.score_within_reach(signal.columns), signal.columns["e_prompt_mev"]
            levelling = level_efficiency(
                signal_view, (score, accidentals.columns["e_prompt_mev"]), accidentals.weight, rate
            )
            selector = replace(selector, levelling=levelling)
            score += np.interp(accidentals.columns["e_prompt_mev"], *levelling)
        selector = replace(
            selector, threshold=Ranking(score, accidentals.weight).resolved_threshold_for(rate)
        )

    kept_signal, kept_accidentals = (part[selector.accepts(part.columns)] for part in (signal, accidentals))
    bipo = simulated_process(
        samples.as_sphere(sources.detector), "bipo214", Draw("threshold", seed, 0).of(_BIPO * effort)
    )
    figures = {
        "efficiency": float(kept_signal.weight.sum() / signal.weight.sum()),
        "accidentals_per_day": float(kept_accidentals.weight.sum()),
        "cuts_efficiency": signal.share(passes(sources.detector.analysis.cuts, signal.columns)),
        "cuts_accidentals_per_day": accidentals.rate(
            passes(sources.detector.analysis.cuts, accidentals.columns)
        ),
        "bipo214_acceptance": bipo.share(selector.accepts(bipo.columns)),
    }
    if figures["bipo214_acceptance"] > BIPO_LIMIT + 3 / len(bipo):
        log.warning(
            "warning: this selector accepts %.1e of Bi214-Po214 pairs; %.0e is safe.",
            figures["bipo214_acceptance"],
            BIPO_LIMIT,
        )
    return replace(
        selector,
        record=selector.record | {"working_point": point.model_dump(), "validation": figures},
        samples=explanatory_samples(selector, signal, kept_accidentals, sources, seed),
    )


def explanatory_samples(
    selector: Selector, signal: WeightedPairs, kept_accidentals: WeightedPairs, sources: Sources, seed: int
) -> dict[str, Columns]:
    """A balanced reference (signal first), the candidates to expect, and a few pairs of each telling kind."""
    rng = samples.random_stream("reference", seed)
    accidentals = sources.accidentals(Draw("threshold", seed, 20_000, with_far_pairs=True))
    kept = selector.accepts(signal.columns)
    balanced = [_typical(rng, part, _BALANCED_ROWS // 2) for part in (signal, accidentals)]
    kinds = {
        "signal": signal[kept],
        "accidental": accidentals[~selector.accepts(accidentals.columns)],
        "missed_signal": signal[~kept],
        "false_candidate": kept_accidentals,
        "gamma_leakage": signal[kept & has_leaked(signal.columns, sources.detector)],
    }
    return {
        "balanced": WeightedPairs.joined(balanced).columns,
        "expected": _typical(
            rng, WeightedPairs.joined([signal[kept], kept_accidentals]), _EXPECTED_ROWS
        ).columns,
        **{kind: _typical(rng, pairs, _ROWS_OF_A_KIND).columns for kind, pairs in kinds.items()},
    }


def has_leaked(signal: Columns, detector: Detector) -> np.ndarray:
    """Signal pairs whose capture gamma lost so much outside that they fall under the cuts' lowest window."""
    return signal["e_delayed_mev"] < min(low for low, _ in detector.analysis.cuts.delayed_mev)


def _typical(rng: np.random.Generator, pairs: WeightedPairs, count: int) -> WeightedPairs:
    """Distinct rows that follow the weights. A short table gives fewer, to keep them in proportion."""
    count = min(count, int(effective_count(pairs.weight) / 2))
    return pairs[np.argsort(-pairs.weight / rng.exponential(size=len(pairs)))[:count]]


def _f1_threshold(
    selector: Selector, examples: Examples, sources: Sources, seed: int, effort: float
) -> float:
    """F1 with the classes weighted as in training: equally for the paper's network, by their rates otherwise."""
    rng = samples.random_stream("threshold", seed)
    if selector.record.get("method") == "fcnn":
        count = round(_F1_PAIRS * effort)
        if sources.inputs:
            draw = Draw("threshold", seed, 0, with_far_pairs=True).of(count / 2)
            classes = sources.signal(draw), sources.accidentals(draw)
            examples = Examples(*(pairs.scaled(1 / pairs.weight.sum()) for pairs in classes))
        else:
            examples = samples.balanced_examples(rng, sources.detector, count)
    signal, background = examples.signal, examples.background
    scores = selector.score_within_reach(signal.columns), selector.score_within_reach(background.columns)
    return scan_f1(rng, scores, (signal.weight, background.weight)).threshold
