"""Box cuts, re-optimised for a given accidental rate."""

import numpy as np
from scipy.optimize import differential_evolution

from nuscint.detector import Detector
from nuscint.detector.analysis import Cuts
from nuscint.selection.pairs import Examples, WeightedPairs
from nuscint.selection.scorers.box import passes

_ROWS = 120_000


def fit_cuts(rng: np.random.Generator, examples: Examples, detector: Detector, rate: float) -> Cuts:
    """Search all edges at once for the most signal at `rate` a day. The delay cut is set to meet the rate."""
    start, analysis = detector.analysis.cuts, detector.analysis
    capture, *others = start.delayed_mev

    def cuts_at(edges: np.ndarray) -> Cuts:
        prompt, low, high, radius, distance, high_low = map(float, edges)
        upper = [(high_low, start.prompt_mev[1])] if others else []
        return Cuts(
            prompt_mev=(prompt, start.prompt_mev[1]),
            delayed_mev=((low, high), *upper),
            radius_m=radius,
            distance_m=distance,
            delay_us=analysis.window_us,
        )

    bounds = np.array(
        [
            (start.prompt_mev[0], 1.7 * start.prompt_mev[0]),
            (0.65 * capture[0], 1.15 * capture[0]),
            (0.9 * capture[1], 1.1 * capture[1]),
            (start.radius_m - 0.5, detector.vessel.radius_m + 0.5),
            (0.4 * start.distance_m, min(1.6 * start.distance_m, analysis.reach_m)),
            (1.1 * capture[1], others[0][0] + 0.2 if others else 2 * capture[1]),
        ]
    )
    loosest = cuts_at(
        np.array([bounds[0, 0], bounds[1, 0], bounds[2, 1], bounds[3, 1], bounds[4, 1], bounds[5, 0]])
    )
    signal, background = (
        _by_delay(part[passes(loosest, part.columns)]) for part in (examples.signal, examples.background)
    )
    stride = max(len(signal) // _ROWS, 1)

    def with_delay(edges: np.ndarray, pairs: WeightedPairs, scale: int) -> Cuts:
        cuts = cuts_at(edges)
        last = np.searchsorted(np.cumsum(pairs.weight * passes(cuts, pairs.columns)) * scale, rate)
        return (
            cuts
            if last == len(pairs)
            else cuts.changed(delay_us=float(pairs.columns["dt_ns"][last]) / 1e3 + 1e-9)
        )

    thinning = max(len(background) // (2 * _ROWS), 1)
    few_signal, few_background = (
        signal[np.arange(0, len(signal), stride)],
        background[np.arange(0, len(background), thinning)],
    )
    best = differential_evolution(
        lambda edges: (
            -few_signal.rate(passes(with_delay(edges, few_background, thinning), few_signal.columns))
        ),
        bounds,
        maxiter=60,
        popsize=10,
        tol=1e-4,
        polish=False,
        seed=rng,
    )
    return with_delay(best.x.round(3), background, 1)


def _by_delay(pairs: WeightedPairs) -> WeightedPairs:
    return pairs[np.argsort(pairs.columns["dt_ns"])]
