"""Selectors side by side on the same untouched pairs.

The data come in independent replicates, each with its own pools of singles. Errors are the spread
between replicates, which covers the correlation of pairs that share a single and the noise of thresholds.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from nuscint.errors import InputError
from nuscint.progress import track
from nuscint.reactor.sources import Draw, Sources, simulated_process
from nuscint.reactor.working_point import has_leaked
from nuscint.selection.pairs import WeightedPairs
from nuscint.selection.scorers.box import cut_results, passes
from nuscint.selection.selector import Selector
from nuscint.selection.statistics import mean_and_error
from nuscint.selection.thresholds import Ranking
from nuscint.simulation.reactor.coincidences import PROCESSES
from nuscint.simulation.reactor.variations import NOMINAL, SYSTEMATICS, Variation

# Accidental rates, as multiples of the standard cuts'.
LEVELS = (0.2, 0.5, 1.0, 2.0, 5.0)
CURVE_LEVELS = np.geomspace(0.05, 30, 40)

_SIGNAL, _ACCIDENTALS, _BIPO, _OTHER = 1_000_000, 8_000_000, 1_500_000, 50_000
_VARIED_SIGNAL, _VARIED_ACCIDENTALS, _VARIED_BIPO = 150_000, 2_000_000, 400_000

# For each selector, each figure's value in every replicate.
Replicates = dict[str, dict[str, np.ndarray]]


def compare(selectors: Sequence[Selector], sources: Sources, seed: int, effort: float) -> Replicates:
    # A user's singles are few, and their pairs fall with the square of a pool's size.
    parts = 4 if sources.inputs else 8
    figures: dict[str, dict[str, list[Any]]] = {selector.name: defaultdict(list) for selector in selectors}
    for part in track(range(parts), "evaluating, replicates"):
        test = Draw("test", seed, 0, part=part, parts=parts)
        signal = sources.signal(test.of(_SIGNAL * effort / parts))
        accidentals = sources.accidentals(test.of(_ACCIDENTALS * effort / parts))
        matching = sources.accidentals(replace(test, purpose="matching").of(_ACCIDENTALS * effort / parts))
        for selector in selectors:
            for name, value in _figures(selector, signal, accidentals, matching, sources).items():
                figures[selector.name][name].append(value)
    return {model: {name: np.array(values) for name, values in own.items()} for model, own in figures.items()}


def _figures(
    selector: Selector,
    signal: WeightedPairs,
    accidentals: WeightedPairs,
    matching: WeightedPairs,
    sources: Sources,
) -> dict[str, Any]:
    cuts = sources.detector.analysis.cuts
    signal_score, accidental_score = (
        selector.score_within_reach(pairs.columns) for pairs in (signal, accidentals)
    )
    kept, leaked = signal_score > selector.threshold, has_leaked(signal.columns, sources.detector)
    figures: dict[str, Any] = {
        "efficiency": signal.share(kept),
        "leakage_efficiency": signal[leaked].share(kept[leaked]),
        "accidentals_per_day": accidentals.rate(accidental_score > selector.threshold),
    }
    if selector.has_fixed_threshold:
        return figures
    # Thresholds for the other levels come from `matching`, and are then tried on the test pairs.
    matching_score, unit = (
        selector.score_within_reach(matching.columns),
        matching.rate(passes(cuts, matching.columns)),
    )
    for volume in ("whole", "fiducial"):
        ranked = [
            Ranking(
                score
                if volume == "whole"
                else np.where(cut_results(cuts, pairs.columns)["volume"], score, -np.inf),
                pairs.weight,
            )
            for score, pairs in (
                (matching_score, matching),
                (signal_score, signal),
                (accidental_score, accidentals),
            )
        ]
        thresholds = np.array([_threshold_or_nan(ranked[0], level * unit) for level in LEVELS])
        figures[f"{volume}_thresholds"] = thresholds
        figures[f"{volume}_efficiency"] = np.where(
            np.isnan(thresholds), np.nan, ranked[1].rate_above(thresholds) / signal.weight.sum()
        )
        figures[f"{volume}_accidentals"] = np.where(
            np.isnan(thresholds), np.nan, ranked[2].rate_above(thresholds)
        )
        if volume == "whole":
            along = np.array([_threshold_or_nan(ranked[0], level * unit) for level in CURVE_LEVELS])
            curve = [along, ranked[1].rate_above(along) / signal.weight.sum(), ranked[2].rate_above(along)]
            figures["curve"] = np.where(np.isnan(along), np.nan, curve)
    return figures


def _threshold_or_nan(ranking: Ranking, rate: float) -> float:
    with suppress(InputError):
        return ranking.resolved_threshold_for(rate)
    return np.nan


def summarise(replicates: Replicates, first: str) -> dict[str, dict[str, Any]]:
    """Each figure as [value, error]. At each level, `behind_first` is the paired lead of the model `first`."""
    summary: dict[str, dict[str, Any]] = {}
    for model, own in replicates.items():
        summary[model] = {
            name: mean_and_error(own[name])
            for name in ("efficiency", "leakage_efficiency", "accidentals_per_day")
        }
        if "curve" not in own:
            continue
        at_levels = {
            "efficiency": own["whole_efficiency"],
            "accidentals_per_day": own["whole_accidentals"],
            "fiducial_efficiency": own["fiducial_efficiency"],
        }
        if model != first and "curve" in replicates[first]:
            at_levels["behind_first"] = replicates[first]["whole_efficiency"] - own["whole_efficiency"]
        summary[model]["levels"] = {
            f"{level:g}": {name: mean_and_error(values[:, index]) for name, values in at_levels.items()}
            for index, level in enumerate(LEVELS)
        }
    return summary


def correlated_acceptance(
    selectors: Sequence[Selector], sources: Sources, seed: int, effort: float
) -> dict[str, dict[str, Any]]:
    """For each correlated background, the pairs simulated and what each selector takes, before the vetoes."""
    table: dict[str, dict[str, Any]] = {}
    for process in track([name for name in PROCESSES if name != "reactor"], "correlated backgrounds"):
        count = _BIPO if process == "bipo214" else _OTHER
        pairs = simulated_process(sources.detector, process, Draw("test", seed, 0).of(count * effort))
        table[process] = {"pairs": len(pairs), "models": {}}
        for selector in selectors:
            kept = selector.accepts(pairs.columns)
            table[process]["models"][selector.name] = {
                "accepted": int(kept.sum()),
                "share": pairs.share(kept),
                "per_day": pairs.rate(kept),
            }
    return table


def systematics(
    selectors: Sequence[Selector], sources: Sources, seed: int, effort: float
) -> dict[str, dict[str, Any]]:
    """Frozen selectors on varied detectors. All variations share their random numbers, so shifts are precise."""
    variations: dict[str, Variation] = {"nominal": NOMINAL, **SYSTEMATICS}
    table: dict[str, dict[str, Any]] = {}
    for name, variation in track(variations.items(), "systematics"):
        draw = Draw("test", seed, 0, (variation,), part=8, parts=9)
        signal = sources.signal(draw.of(_VARIED_SIGNAL * effort))
        accidentals = sources.accidentals(draw.of(_VARIED_ACCIDENTALS * effort))
        bipo = simulated_process(sources.detector, "bipo214", draw.of(_VARIED_BIPO * effort))
        table[name] = {
            selector.name: {
                "efficiency": signal.share(selector.accepts(signal.columns)),
                "accidentals_per_day": accidentals.rate(selector.accepts(accidentals.columns)),
                "bipo214_acceptance": bipo.share(selector.accepts(bipo.columns)),
            }
            for selector in selectors
        }
    return table
