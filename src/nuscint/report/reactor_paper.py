"""Table 4 and Figures 1, 2, 5 and 7 of arXiv:2406.12901, from our simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from nuscint.detector import Detector
from nuscint.report.page import Section, Table, literal, new_figure
from nuscint.report.pair_labels import (
    BACKGROUND_COLOUR,
    CUTS_COLOUR,
    SIGNAL_COLOUR,
    axis_label,
    measured,
    shown,
    title,
)
from nuscint.selection.pairs import ALL_INPUTS, Examples
from nuscint.selection.thresholds import F1Scan, sigmoid

# From the paper's own simulation.
_PUBLISHED = {"whole": (96.94, 97.79, 98.40, 98.82, 99.21), "fiducial": (91.53, 91.60, 91.63, 91.64, 91.64)}


def paper_sections(
    summary: Mapping[str, Any],
    test: Examples,
    scores: tuple[np.ndarray, np.ndarray] | None,
    scan: F1Scan | None,
    curves: Mapping[str, np.ndarray],
    detector: Detector,
) -> list[Section]:
    table = summary["table_4"]
    weighted = [
        [
            name,
            own["accidentals"],
            measured(own["accidentals_per_day"], digits=3),
            measured(own["weighted_per_day"], digits=3),
        ]
        for name, own in ((name, rows["own threshold"]) for name, rows in table.items())
    ]
    sections = [
        Section(
            "The paper's Table 4",
            f"{summary['signal_pairs']:,} signal pairs and {summary['accidental_pairs']:,} unweighted accidentals, at "
            "thresholds that were set on other data. "
            "A cell holds the efficiency in %, and in brackets the accidentals that pass.",
            [
                _table_4(table),
                Table(
                    ["model", "pairs passing", "a day, unweighted", "a day, weighted"],
                    weighted,
                    "Two estimates of one background",
                ),
            ],
        ),
        Section(
            "The paper's Figures 1 and 2",
            figures={
                "energy_against_radius": _map_figure(test, detector),
                "distributions": distribution_figure(test, ALL_INPUTS),
            },
        ),
    ]
    if scores is not None and scan is not None:
        f1 = summary["f1"]
        sections.append(
            Section(
                "The paper's Figures 5 and 7",
                f"For {f1['model']}, F1 on balanced validation pairs is best at "
                f"a probability of {f1['probability_threshold']:.2f}. "
                f"On the test pairs that gives an efficiency of {f1['efficiency']:.3%}, "
                f"a purity of {f1['purity']:.3%} and an F1 of "
                f"{f1['f1']:.3%}; {f1['missed_signal']} signal pairs are missed "
                f"and {f1['false_candidates']} accidentals pass. "
                "The paper has 0.47, 99.988 %, 99.981 % and 99.985 %.",
                figures={
                    "f1": _f1_figure(scan, scores),
                    "threshold_scan": _threshold_figure(
                        f1["model"], curves[f1["model"]], table["cuts"]["own threshold"]
                    ),
                },
            )
        )
    return sections


def _table_4(table: Mapping[str, Any]) -> Table:
    def cell(own: Mapping[str, Any]) -> str:
        if own["accidentals"] is None:
            return "n/a"
        return f"{measured(own['efficiency'], 100)} ({own['accidentals']})"

    rows: list[list[str]] = []
    for volume, published in _PUBLISHED.items():
        for name, own in table.items():
            if cells := [cell(at) for label, at in own.items() if label.startswith(volume)]:
                rows.append([name, volume, *cells])
        rows.append(
            ["the paper's network, on its simulation", volume, *(f"{value:.2f}" for value in published)]
        )
    rows.append(["cuts", "fiducial", "", "", cell(table["cuts"]["own threshold"]), "", ""])
    return Table(["model", "volume", "0.2x", "0.5x", "1x", "2x", "5x"], rows)


def _map_figure(test: Examples, detector: Detector) -> Figure:
    figure, panels = new_figure(1, 2)
    edges = np.linspace(0, (detector.vessel.radius_m + 0.3) ** 3, 90), np.linspace(0.5, 12, 116)
    for axes, pairs, heading in zip(
        panels, (test.background, test.signal), ("Radioactivity", "Antineutrinos, prompt"), strict=True
    ):
        counts = np.histogram2d(pairs.columns["r_prompt_m"] ** 3, pairs.columns["e_prompt_mev"], edges)[0]
        figure.colorbar(axes.pcolormesh(*edges, counts.T, norm=LogNorm()), label="triggers")
        axes.axvline(detector.analysis.cuts.radius_m**3, color="red", linestyle="--")
        axes.set(title=heading, xlabel="radius cubed [m³]", ylabel="energy [MeV]")
    return figure


def distribution_figure(examples: Examples, inputs: tuple[str, ...]) -> Figure:
    columns = 5 if len(inputs) > 6 else 3
    figure, grid = new_figure(-(-len(inputs) // columns), columns, (12.5, 5.6))
    for axes, name in zip(grid.flat, inputs, strict=False):
        cubed = name.startswith("r_")
        values = [
            shown(name, pairs.columns[name]) ** (3 if cubed else 1)
            for pairs in (examples.signal, examples.background)
        ]
        edges = np.linspace(min(v.min() for v in values), max(v.max() for v in values), 121)
        for data, label, colour in zip(
            values, ("antineutrinos", "accidentals"), (SIGNAL_COLOUR, BACKGROUND_COLOUR), strict=True
        ):
            axes.stairs(np.histogram(data, edges, density=True)[0], edges, color=colour, label=label)
        axes.set(
            xlabel=f"{title(name)} cubed [m³]" if cubed else axis_label(name),
            yscale="linear" if name.startswith(("cos", "phi")) else "log",
        )
    grid.flat[0].set_ylabel("density")
    grid.flat[0].legend(fontsize="small")
    return figure


def _f1_figure(scan: F1Scan, scores: tuple[np.ndarray, np.ndarray]) -> Figure:
    figure, (metrics, outputs) = new_figure(1, 2)
    inner = slice(1, -1)
    for name, median in scan.median.items():
        metrics.plot(scan.probability[inner], 100 * median[inner], label=name)
        band = [100 * (median + sign * scan.spread[name])[inner] for sign in (-1, 1)]
        metrics.fill_between(scan.probability[inner], *band, alpha=0.3)
    shortfall = 100 * (1 - scan.median["f1"][scan.best]) + 1e-4
    metrics.set(xlabel="threshold", ylabel="%", ylim=(100 - 4 * shortfall, 100))
    metrics.ticklabel_format(useOffset=False)
    edges = np.linspace(0, 1, 51)
    for score, label, colour in zip(
        scores, ("antineutrinos", "accidentals"), (SIGNAL_COLOUR, BACKGROUND_COLOUR), strict=True
    ):
        outputs.stairs(np.histogram(sigmoid(score), edges)[0], edges, color=colour, label=label)
    outputs.set(xlabel="output", ylabel="test pairs", yscale="log")
    for axes in (metrics, outputs):
        axes.axvline(scan.probability[scan.best], color="black", linestyle="--")
        axes.legend()
    return figure


def _threshold_figure(name: str, curve: np.ndarray, cuts: Mapping[str, Any]) -> Figure:
    figure, left = new_figure(size=(6.5, 4))
    right = left.twinx()
    threshold, efficiency, rate = curve
    left.plot(threshold, 100 * efficiency, color=SIGNAL_COLOUR)
    left.axhline(
        100 * cuts["efficiency"][0], color=CUTS_COLOUR, linestyle="--", label="efficiency of the cuts"
    )
    right.plot(threshold, rate, color=BACKGROUND_COLOUR)
    known = np.isfinite(threshold)
    for level in (0.2, 0.5, 1, 2, 5) if known.any() else ():
        wanted = level * cuts["weighted_per_day"][0]
        at = np.interp(wanted, rate[known], threshold[known])
        right.plot(at, wanted, "*", color=BACKGROUND_COLOUR, markersize=10)
        right.annotate(f"  {level:g}x", (at, wanted))
        left.plot(
            at,
            100 * np.interp(wanted, rate[known], efficiency[known]),
            "*",
            color=SIGNAL_COLOUR,
            markersize=10,
        )
    left.set(title=literal(name), xlabel="threshold (logit)")
    left.set_ylabel("efficiency [%]", color=SIGNAL_COLOUR)
    right.set_ylabel("accidentals a day", color=BACKGROUND_COLOUR)
    right.set_yscale("log")
    left.legend(loc="center left")
    return figure
