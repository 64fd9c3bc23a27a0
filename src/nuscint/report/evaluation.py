"""The report of `reactor evaluate`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nuscint.report.learning import Histories, learning_figure
from nuscint.report.page import Section, Table, literal, new_figure
from nuscint.report.pair_labels import CUTS_COLOUR, measured
from nuscint.selection.pairs import Columns, take

_PALETTE = ("#c8402f", "#2f6fb3", "#e08a1e", "#7b4fa8", "#1aa0a8", "#8c564b", "#d667b0", "#666666")
_VARIABLES = {
    "e_prompt_mev": "prompt energy [MeV]",
    "e_nu_mev": "antineutrino energy [MeV]",
    "radius_m": "true radius [m]",
}


def _colours(names: Any) -> dict[str, str]:
    return {
        name: CUTS_COLOUR if name == "cuts" else _PALETTE[index % len(_PALETTE)]
        for index, name in enumerate(names)
    }


def evaluation_sections(
    summary: Mapping[str, Any],
    efficiency: Mapping[str, Columns],
    curves: Mapping[str, np.ndarray],
    histories: Histories,
) -> list[Section]:
    models = summary["models"]
    sections = [
        Section(
            "Reactor: efficiency against background",
            f"Detector {summary['detector']}; signal from {summary['signal_from']}, accidentals from "
            f"{summary['accidentals_from']}. Efficiencies are in % of the pairs in which both signals exceed the "
            "threshold, before the vetoes, unless a column says otherwise. Errors are statistical.",
            [_own_thresholds(models), *_levels(models)],
            {"efficiency_against_background": _curve_figure(models, curves)},
        ),
        Section(
            "Reactor: efficiency against energy and radius",
            "Out of all simulated interactions, also those that never trigger; before the vetoes.",
            figures={"efficiency_profiles": _profile_figure(efficiency, models)},
        ),
        Section(
            "Reactor: correlated backgrounds",
            "The share of simulated pairs that each selector accepts, and in brackets how many a day, "
            "before the vetoes.",
            [_correlated(summary["correlated"], models)],
        ),
    ]
    if "systematics" in summary:
        text = "Models are frozen. Cells hold efficiency in % / accidentals a day / share of Bi214-Po214."
        sections.append(Section("Reactor: systematics", text, [_systematics(summary["systematics"], models)]))
    if histories:
        sections.append(
            Section("Reactor: learning curves", figures={"learning_curves": learning_figure(histories)})
        )
    return sections


def _own_thresholds(models: Mapping[str, Any]) -> Table:
    shares = ("efficiency", "efficiency_of_all_interactions", "efficiency_with_vetoes", "leakage_efficiency")
    return Table(
        [
            "model",
            "accidentals a day",
            "efficiency",
            "of all interactions",
            "of all, with the vetoes",
            "if the gamma leaked",
        ],
        [
            [
                name,
                measured(own["accidentals_per_day"], digits=3),
                *(measured(own[key], 100) for key in shares),
            ]
            for name, own in models.items()
        ],
        "At each model's own threshold",
    )


def _levels(models: Mapping[str, Any]) -> list[Table]:
    scanned = {name: own["levels"] for name, own in models.items() if "levels" in own}
    tables = []
    for key, caption, digits in (
        ("efficiency", "Efficiency at multiples of the cuts' accidental rate", 2),
        ("behind_first", f"Points behind {next(iter(models))}, on the same pairs", 3),
    ):
        rows = [
            [name, *(measured(at[key], 100, digits) for at in levels.values())]
            for name, levels in scanned.items()
            if key in levels["1"]
        ]
        if rows:
            tables.append(
                Table(["model", *(f"{level}x" for level in next(iter(scanned.values())))], rows, caption)
            )
    return tables


def _correlated(correlated: Mapping[str, Any], models: Mapping[str, Any]) -> Table:
    def cell(own: Mapping[str, float]) -> str:
        return f"{own['share']:.3g} ({own['per_day']:.2g})" if own["accepted"] else "none"

    rows = [
        [name, found["pairs"], *(cell(found["models"][model]) for model in models)]
        for name, found in correlated.items()
    ]
    return Table(["background", "pairs", *models], rows)


def _systematics(systematics: Mapping[str, Any], models: Mapping[str, Any]) -> Table:
    def cell(own: Mapping[str, float]) -> str:
        return f"{100 * own['efficiency']:.2f} / {own['accidentals_per_day']:.2f} / {own['bipo214_acceptance']:.1g}"

    return Table(
        ["detector", *models],
        [[name, *(cell(row[model]) for model in models)] for name, row in systematics.items()],
    )


def _curve_figure(models: Mapping[str, Any], curves: Mapping[str, np.ndarray]) -> Figure:
    figure, (kept, lost) = new_figure(1, 2)
    for name, colour in _colours(models).items():
        efficiency, rate = models[name]["efficiency"][0], models[name]["accidentals_per_day"][0]
        for axes, shown in ((kept, lambda share: 100 * share), (lost, lambda share: 100 * (1 - share))):
            axes.plot(
                rate, shown(efficiency), "o" if name in curves else "s", color=colour, label=literal(name)
            )
            if name in curves:
                axes.plot(curves[name][2], shown(curves[name][1]), color=colour)
    for axes in (kept, lost):
        axes.axvline(models["cuts"]["accidentals_per_day"][0], color=CUTS_COLOUR, linestyle=":")
        axes.set(xscale="log", xlabel="accidentals a day")
        axes.grid(alpha=0.3)
    kept.set_ylabel("efficiency [%]")
    lost.set(ylabel="signal lost [%]", yscale="log")
    kept.legend(fontsize="small")
    return figure


def _profile_figure(efficiency: Mapping[str, Columns], models: Mapping[str, Any]) -> Figure:
    figure, panels = new_figure(1, len(efficiency))
    for axes, (variable, table) in zip(panels, efficiency.items(), strict=True):
        for name, colour in _colours(models).items():
            own = take(table, (table["model"] == name) & (table["generated"] >= 50))
            centre = (own[f"{variable}_low"] + own[f"{variable}_high"]) / 2
            axes.errorbar(
                centre,
                100 * own["efficiency"],
                100 * own["error"],
                color=colour,
                label=literal(name),
                linewidth=1,
            )
        axes.set(
            xlabel=_VARIABLES[variable],
            ylabel="efficiency [%]",
            ylim=(0 if variable == "radius_m" else 75, 101),
        )
        axes.grid(alpha=0.3)
    panels[-1].legend(fontsize="small")
    return figure
