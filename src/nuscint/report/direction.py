"""Tables and figures of angular resolution."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nuscint.direction.resolution import CONE_SHARE, Measured, cos_zenith, opening_angle_deg
from nuscint.direction.scores import (
    ENERGY_EDGES_GEV,
    VISIBLE_EDGES_GEV,
    Scores,
    in_bins,
    kinds_of_event,
    reported_groups,
)
from nuscint.report.page import Section, Table, new_figure

_LEPTON_STYLE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "label": "true lepton"}


def resolution_sections(scores: Mapping[str, Scores]) -> list[Section]:
    truth = next(iter(scores.values())).truth
    figures = {"opening-angle": opening_angle_figure(scores)}
    if "energy_gev" in truth:
        figures["resolution-by-energy"] = _energy_figure(scores)
    return [
        resolution_section(scores, figures),
        Section(
            "Zenith and cones",
            "cos zenith is +1 for a neutrino that comes from above. A calibrated cone holds the truth in "
            "68 % of events, whatever their visible energy.",
            figures={"zenith-and-cones": _zenith_and_cone_figure(scores)},
        ),
    ]


def resolution_section(
    scores: Mapping[str, Scores], figures: Mapping[str, Figure], lead_in: str = ""
) -> Section:
    return Section(
        "Angular resolution",
        f"{lead_in} The angle to the true neutrino that 68 % of events stay within, on simulated events "
        "that no model here was trained on. An unusable event counts as 180°. For comparison, "
        "arXiv:2310.06281 has 19.5° (muon flavour) and 22.6° (electron flavour) for 1 to 20 GeV, on its "
        "own simulation.".strip(),
        [_resolution_table(scores)],
        figures,
    )


def _text(figure: Measured, digits: int = 1, factor: float = 1.0) -> str:
    if np.isnan(figure.value):
        return "n/a"
    return f"{factor * figure.value:.{digits}f} ± {factor * figure.error:.{digits}f}"


def _resolution_table(scores: Mapping[str, Scores]) -> Table:
    rows = []
    for group, chosen in reported_groups(next(iter(scores.values())).truth).items():
        for name, score in scores.items():
            summary = score.summary(chosen)
            angle, lepton, zenith, coverage = (
                Measured(summary[key], summary[f"{key}_error"])
                for key in ("angle68_deg", "lepton_angle68_deg", "zenith_std_deg", "cone_coverage")
            )
            rows.append(
                [
                    group,
                    summary["events"],
                    name,
                    _text(angle),
                    _text(lepton),
                    _text(zenith),
                    _text(coverage, factor=100),
                ]
            )
    header = [
        "Events",
        "Count",
        "Model",
        "68 % angle (°)",
        "True lepton (°)",
        "Zenith spread (°)",
        "In cone (%)",
    ]
    return Table(
        header, rows, "Weighted by the sample's weights. Errors are from a bootstrap over generator events."
    )


def _label(name: str) -> str:
    """Matplotlib would read a dollar sign as the start of a formula."""
    return name.replace("$", r"\$")


def opening_angle_figure(scores: Mapping[str, Scores]) -> Figure:
    truth = next(iter(scores.values())).truth
    kinds = kinds_of_event(truth)
    figure, panels = new_figure(1, len(kinds), squeeze=False, sharey=True)
    for axes, (kind, rows) in zip(panels[0], kinds.items(), strict=True):
        curves = [(score.angle_deg, {"label": _label(name)}) for name, score in scores.items()]
        if kind.endswith("flavour") and "lepton_direction" in truth:
            curves.append((opening_angle_deg(truth["lepton_direction"], truth["direction"]), _LEPTON_STYLE))
        for angles, style in curves:
            axes.ecdf(angles[rows], weights=truth["weight"][rows], **style)
        axes.axhline(CONE_SHARE, color="0.8", linewidth=1, zorder=0)
        axes.set(xlim=(0, 70), xlabel="angle to the neutrino (°)", title=f"{kind}, {rows.sum()} events")
        axes.legend(loc="lower right")
    panels[0, 0].set(ylabel="share of events within")
    return figure


def _energy_figure(scores: Mapping[str, Scores]) -> Figure:
    first = next(iter(scores.values()))
    kinds = kinds_of_event(first.truth)
    figure, panels = new_figure(1, len(kinds), squeeze=False, sharey=True)
    for axes, (kind, chosen) in zip(panels[0], kinds.items(), strict=True):
        bins = list(in_bins(np.where(chosen, first.truth["energy_gev"], np.nan), ENERGY_EDGES_GEV))
        curves = [(score.angle68, {"label": _label(name)}) for name, score in scores.items()]
        if kind.endswith("flavour"):
            curves.append((first.lepton_angle68, _LEPTON_STYLE))
        for angle68, style in curves:
            values, errors = np.reshape([angle68(rows) for _, _, rows in bins], (-1, 2)).T
            axes.errorbar(
                [np.sqrt(low * high) for low, high, _ in bins],
                values,
                errors,
                marker="o",
                markersize=4,
                **style,
            )
        axes.set(xscale="log", xlim=(1, 20), xlabel="neutrino energy (GeV)", title=kind)
        axes.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
        axes.legend()
    panels[0, 0].set(ylabel="68 % angle (°)", ylim=(0, None))
    return figure


def _zenith_and_cone_figure(scores: Mapping[str, Scores]) -> Figure:
    name, first = next(iter(scores.items()))
    truth, usable = first.truth, first.usable
    figure, (zenith, cones) = new_figure(1, 2)
    true, found = cos_zenith(truth["direction"])[usable], cos_zenith(first.found.direction)[usable]
    zenith.hist2d(true, found, 20, range=[[-1, 1], [-1, 1]], weights=truth["weight"][usable], cmap="Blues")
    zenith.set(xlabel="true cos zenith", ylabel="reconstructed cos zenith", title=_label(name))

    visible_gev = 1e-3 * truth.get("visible_mev", np.full(len(usable), np.nan))
    bins = {
        f"{low:g} to {high:g}" if np.isfinite(high) else f"over {low:g}": rows
        for low, high, rows in in_bins(visible_gev, VISIBLE_EDGES_GEV)
    } | {"all": usable}
    for number, (name, score) in enumerate(scores.items()):
        values, errors = 100 * np.array([score.coverage(rows) for rows in bins.values()]).T
        cones.errorbar(np.arange(len(bins)) + 0.08 * number, values, errors, fmt="o", label=_label(name))
    cones.axhspan(65, 71, color="0.92", zorder=0)
    cones.set_xticks(range(len(bins)), list(bins))
    cones.set(xlabel="visible energy (GeV)", ylabel="events inside their cone (%)")
    cones.legend()
    return figure
