"""Table 4 and the F1 threshold of arXiv:2406.12901, on unweighted pairs as there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nuscint.detector import Detector
from nuscint.reactor import samples
from nuscint.reactor.comparison import LEVELS, Replicates
from nuscint.reactor.working_point import has_leaked
from nuscint.selection.pairs import Columns, Examples
from nuscint.selection.scorers.box import cut_results
from nuscint.selection.selector import Selector
from nuscint.selection.statistics import binomial_error, mean_and_error
from nuscint.selection.thresholds import F1Scan, scan_f1

_ACCIDENTALS, _BALANCED = 150_000_000, 5_000_000


@dataclass(frozen=True)
class PaperResults:
    summary: dict[str, Any]
    # The balanced test sample, and on it the scores of the model that the F1 study is about.
    test: Examples
    scores: tuple[np.ndarray, np.ndarray] | None
    scan: F1Scan | None


def paper_results(
    selectors: Sequence[Selector], replicates: Replicates, detector: Detector, seed: int, effort: float
) -> PaperResults:
    """The test sample's 2.5M signal pairs and 150M accidentals meet thresholds that were set on other data."""
    test = samples.balanced_examples(
        samples.random_stream("test", seed), detector, max(round(_BALANCED * effort), 200)
    )
    count = round(_ACCIDENTALS * effort)
    passed: dict[str, list[np.ndarray]] = {selector.name: [] for selector in selectors}
    reach_m = max(selector.reach_m for selector in selectors)
    for block in samples.unweighted_accidentals(
        samples.random_stream("test", seed, 1), detector, count, reach_m
    ):
        for selector in selectors:
            passed[selector.name].append(_counts(selector, replicates, block))

    per_day = samples.accidental_pairs_per_day(detector) / count
    table = {}
    for selector in selectors:
        efficiency = _counts(selector, replicates, test.signal.columns) / len(test.signal)
        rows = [
            {
                "efficiency": (share, float(binomial_error(share, len(test.signal)))),
                "accidentals": None if np.isnan(found) else int(found),
                "accidentals_per_day": (found * per_day, np.sqrt(np.maximum(found, 1)) * per_day),
            }
            for share, found in zip(efficiency, np.sum(passed[selector.name], axis=0), strict=True)
        ]
        labels = [
            "own threshold",
            *(f"{volume} {level:g}" for volume in ("whole", "fiducial") for level in LEVELS),
        ]
        table[selector.name] = dict(zip(labels, rows, strict=False))
        table[selector.name]["own threshold"]["weighted_per_day"] = mean_and_error(
            replicates[selector.name]["accidentals_per_day"]
        )
    summary: dict[str, Any] = {"signal_pairs": len(test.signal), "accidental_pairs": count, "table_4": table}

    learned = [selector for selector in selectors if not selector.has_fixed_threshold]
    if not learned:
        return PaperResults(summary, test, None, None)
    studied = next((selector for selector in learned if selector.record.get("method") == "fcnn"), learned[0])
    rng = samples.random_stream("matching", seed)
    validation = samples.balanced_examples(rng, detector, 2 * len(test.signal))
    scan = scan_f1(
        rng, _scores(studied, validation), (validation.signal.weight, validation.background.weight)
    )
    scores = _scores(studied, test)
    kept, false = (score > scan.threshold for score in scores)
    leaked = has_leaked(test.signal.columns, detector)
    summary["f1"] = {
        "model": studied.name,
        "probability_threshold": scan.probability[scan.best],
        "efficiency": kept.mean(),
        "purity": kept.sum() / max(int(kept.sum() + false.sum()), 1),
        "f1": 2 * kept.sum() / (len(kept) + kept.sum() + false.sum()),
        "missed_signal": int((~kept).sum()),
        "false_candidates": int(false.sum()),
        "leakage_efficiency": test.signal[leaked].share(kept[leaked]),
    }
    return PaperResults(summary, test, scores, scan)


def _scores(selector: Selector, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    return selector.score(examples.signal.columns), selector.score(examples.background.columns)


def _counts(selector: Selector, replicates: Replicates, columns: Columns) -> np.ndarray:
    """Pairs above the selector's own threshold, then above each level's in the whole and the fiducial volume.

    NaN for a level that the sample was too small to set a threshold for.
    """
    score, own = selector.score_within_reach(columns), replicates[selector.name]
    counts: list[float] = [int(np.count_nonzero(score > selector.threshold))]
    if not selector.has_fixed_threshold:
        fiducial = score[cut_results(selector.detector.analysis.cuts, columns)["volume"]]
        for volume, scores in (("whole", score), ("fiducial", fiducial)):
            counts += [
                np.nan if np.isnan(threshold) else int(np.count_nonzero(scores > threshold))
                for threshold in own[f"{volume}_thresholds"].mean(axis=0)
            ]
    return np.array(counts)
