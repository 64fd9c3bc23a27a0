"""How a frozen model's resolution changes: under a variation, on another sample, or against another model."""

from collections.abc import Iterator

import numpy as np

from nuscint.direction import resolution
from nuscint.direction.resolution import Measured, change_of, difference, measure
from nuscint.direction.scores import Row, Scores, in_bins, with_errors
from nuscint.direction.truth import FLAVOURS, flavour_of

# Wider than the paper's 1 GeV above 5 GeV, where few events would make the differences mere noise.
_ENERGY_EDGES_GEV = (1, 2, 3, 4, 5, 7, 10, 20)
_FEWEST_IN_BIN = 40


def paired_changes(before: Scores, after: Scores) -> Iterator[Row]:
    """Both hold the same events, row by row."""
    angles = np.column_stack([before.angle_deg, after.angle_deg])
    for group, rows in before.pointing_kinds.items():
        if group in after.kinds:
            change = before.measured(change_of(resolution.quantile68), angles, rows)
            yield _change_row(group, rows, after.angle68(rows), change, paired=True)


def sample_changes(before: Scores, after: Scores) -> Iterator[Row]:
    """Paired, if most events of `after` are also in `before`, with the same direction."""
    row_of = {key: row for row, key in enumerate(_event_keys(before))}
    rows = np.array([row_of.get(key, -1) for key in _event_keys(after)])
    if np.mean(rows >= 0) > 0.5:
        yield from paired_changes(before.take(rows[rows >= 0]), after.take(rows >= 0))
        return
    for group, rows in after.pointing_kinds.items():
        if group in before.kinds:
            angle = after.angle68(rows)
            yield _change_row(
                group, rows, angle, difference(angle, before.angle68(before.kinds[group])), paired=False
            )


def _event_keys(scores: Scores) -> Iterator[tuple[int, bytes]]:
    return zip(
        scores.truth["generator_event"].tolist(),
        map(np.ndarray.tobytes, scores.truth["direction"]),
        strict=True,
    )


def _change_row(group: str, rows: np.ndarray, angle: Measured, change: Measured, paired: bool) -> Row:
    return {"group": group, "events": int(rows.sum()), "paired": paired} | with_errors(
        {"angle68_deg": angle, "change_deg": change}
    )


def zenith_width_changes(before: Scores, after: Scores) -> Iterator[Row]:
    """In bins of neutrino energy, as in the paper's comparison of generators."""
    if "energy_gev" not in before.truth.keys() & after.truth.keys():
        return
    for group, chosen in after.pointing_kinds.items():
        if group not in before.kinds:
            continue
        energy = np.where(before.kinds[group], before.truth["energy_gev"], np.nan)
        for low, high, rows in in_bins(
            np.where(chosen, after.truth["energy_gev"], np.nan), _ENERGY_EDGES_GEV, _FEWEST_IN_BIN
        ):
            change = difference(
                after.zenith_width(rows), before.zenith_width((energy >= low) & (energy < high))
            )
            yield {"group": group, "low_gev": low, "high_gev": high} | with_errors({"change_deg": change})


def neutral_current_check(before: Scores, after: Scores) -> Row:
    """Has `p_neutral` learnt the generator, if all neutral-current events come from that of `after`?

    If not, it finds them as well among either sample's charged-current events, and cannot tell those apart (0.5).
    """
    neutral = FLAVOURS.index("neutral")

    def pick(scores: Scores, is_neutral: bool) -> Scores:
        return scores.take(scores.usable & ((flavour_of(scores.truth) == neutral) == is_neutral))

    def area(signal: Scores, other: Scores) -> Measured:
        both = signal, other
        values = np.concatenate(
            [np.column_stack([s.found["p_neutral"], np.full(len(s.usable), s is signal)]) for s in both]
        )
        weights, groups = (
            np.concatenate([s.truth[name] for s in both]) for name in ("weight", "generator_event")
        )
        return measure(resolution.area_under_curve, values, weights, groups)

    sets = its_neutral, its_charged, our_charged = pick(after, True), pick(after, False), pick(before, False)
    if "p_neutral" not in after.found or not all(len(each.usable) for each in sets):
        return {}
    return with_errors(
        {
            "auc_neutral_against_own_charged": area(its_neutral, its_charged),
            "auc_neutral_against_first_sample": area(its_neutral, our_charged),
            "auc_between_charged_samples": area(its_charged, our_charged),
        }
    )
