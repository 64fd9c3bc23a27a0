"""The report of `reactor explain`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nuscint.detector.analysis import Cuts
from nuscint.explanation.anomalies import FALSE_ALARMS
from nuscint.explanation.dependence import Dependence
from nuscint.explanation.shapley import Shapley
from nuscint.report import explanation_figures as figures
from nuscint.report.page import Bar, Link, Section, Table
from nuscint.report.pair_labels import axis_label, value_text
from nuscint.selection.pairs import SYMMETRIC_INPUTS, Columns

_MOST_LISTED = 1000
_MOST_ANOMALIES = 100
_KIND_TITLES = {
    "signal": "A typical antineutrino",
    "accidental": "A typical accidental",
    "missed_signal": "An antineutrino that is rejected",
    "false_candidate": "An accidental that is selected",
    "gamma_leakage": "A selected antineutrino whose gamma leaked",
}


def explanation_sections(
    summary: Mapping[str, Any],
    table: Columns,
    shapley: Shapley,
    surface: Dependence,
    examples: Mapping[str, Shapley],
    named: Sequence[int],
    cuts: Cuts,
) -> list[Section]:
    selected, by_cuts = table["selected"], table["passes_cuts"]
    flagged = np.flatnonzero(table["anomaly_group"] >= 0)
    lists = {
        "Gained: selected by the model, not by the cuts": np.flatnonzero(selected & ~by_cuts),
        "Lost: selected by the cuts, not by the model": np.flatnonzero(by_cuts & ~selected),
        "Selected by both": np.flatnonzero(selected & by_cuts),
    }
    oddest = flagged[np.argsort(table["anomaly_p"][flagged])][:_MOST_ANOMALIES]
    linked = np.unique(np.concatenate([oddest, *(rows[:_MOST_LISTED] for rows in lists.values())]))
    overview = (
        {"importance": figures.importance_figure(shapley), "values": figures.value_figure(shapley, selected)}
        if len(selected)
        else {}
    )
    waterfalls = {}
    if named:
        waterfalls["named_waterfalls"] = figures.waterfall_figure(
            {_name(table, row): (shapley, row) for row in named}
        )
    if examples:
        waterfalls["waterfalls"] = figures.waterfall_figure(
            {_KIND_TITLES[kind]: (values, 0) for kind, values in examples.items()}
        )
    no_rejects = (
        ""
        if not selected.all()
        else " This table holds only candidates; explain the output of select --all-pairs to see lost ones."
    )
    return [
        Section(
            "What matters most",
            f"Shapley values ({summary['method']}) of {summary['pairs']} pairs on the {shapley.scale} scale, against "
            f"{summary['reference_rows']} reference rows ({summary['reference']}). "
            f"The base is {shapley.base:.4g}; with a "
            f"pair's values it adds up to its score within {shapley.residual:.1e}.",
            figures=overview,
        ),
        Section(
            "The decision boundary",
            "The mean output over the reference rows, with two inputs set to each point of the map.",
            figures={"dependence": figures.dependence_figure(surface, cuts)},
        ),
        Section(
            "Waterfalls",
            "Pairs of known kind come from the model's validation sample, not from this table.",
            figures=waterfalls,
        ),
        _anomaly_section(table, oddest),
        Section(
            "Candidates against the cuts",
            f"Click a pair for its waterfall. Each list stops at {_MOST_LISTED} pairs; "
            f"--pair draws any other.{no_rejects}",
            [
                _listing(table, rows[:_MOST_LISTED], f"{caption} ({len(rows)})")
                for caption, rows in lists.items()
            ],
        ),
        *(_waterfall_section(table, shapley, int(row)) for row in linked),
    ]


def _name(table: Columns, row: int) -> str:
    if "prompt_event" not in table:
        return f"row {table['row'][row]}"
    return f"row {table['row'][row]}, event {table['run'][row] if 'run' in table else 0}:{table['prompt_event'][row]}"


def _listing(table: Columns, rows: np.ndarray, caption: str, extra: Sequence[str] = ()) -> Table:
    def cells(row: int) -> list[object]:
        notes = [f"{table[name][row]:.2g}" if name == "anomaly_p" else table[name][row] for name in extra]
        values = [value_text(name, table[name][row]) for name in SYMMETRIC_INPUTS]
        return [Link(_name(table, row), f"pair-{row}"), *values, f"{table['score'][row]:.2f}", *notes]

    return Table(
        ["pair", *map(axis_label, SYMMETRIC_INPUTS), "score", *extra], [cells(row) for row in rows], caption
    )


def _anomaly_section(table: Columns, oddest: np.ndarray) -> Section:
    judged, group = np.isfinite(table["anomaly_p"]).sum(), table["anomaly_group"]
    if not judged:
        return Section(
            "Anomalies",
            "There are no candidates, or this model keeps too few expected ones to compare them with.",
        )
    groups = []
    for number in range(min(group.max() + 1, 20)):
        rows = np.flatnonzero(group == number)
        inputs = str(table["anomaly_inputs"][rows[0]]).split(" + ")
        where = "; ".join(
            f"{axis_label(n)} {value_text(n, table[n][rows].min())} to {value_text(n, table[n][rows].max())}"
            for n in inputs
        )
        groups.append([number, len(rows), f"{table['anomaly_p'][rows].min():.2g}", where])
    return Section(
        "Anomalies",
        f"{(group >= 0).sum()} of {judged} candidates have p < {FALSE_ALARMS:g}; chance alone would flag about "
        f"{FALSE_ALARMS * judged:.1f}. A candidate is flagged if it is far from all that the model expects, or if too "
        "many others lie around it.",
        [
            Table(
                ["group", "candidates", "smallest p", "what sets it apart"],
                groups,
                "Groups, the oddest first",
            ),
            _listing(table, oddest, "The oddest candidates", ("anomaly_p", "anomaly_group")),
        ],
    )


def _waterfall_section(table: Columns, shapley: Shapley, row: int) -> Section:
    steps = figures.waterfall_steps(shapley, row)
    levels = [level for _, *ends in steps for level in ends]
    low, span = min(levels), max(levels) - min(levels) + 1e-12
    return Section(
        f"{_name(table, row)}: from the base, {shapley.base:.2f}, to {shapley.score[row]:.2f}",
        anchor=f"pair-{row}",
        bars=[
            Bar(label, (start - low) / span, (end - low) / span, f"{end - start:+.2f}")
            for label, start, end in steps
        ],
    )
