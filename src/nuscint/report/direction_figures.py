"""Figures of angular resolution."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nuscint.direction.projections import GRID_SHAPE, grid_cells
from nuscint.direction.resolution import CONE_SHARE, opening_angle_deg, zenith_deg
from nuscint.direction.results import ByModel, Results
from nuscint.direction.scores import Row, Scores
from nuscint.io.samples import CHARGE, FIRST_HIT
from nuscint.report.page import literal, new_figure

_LEPTON_STYLE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "label": "true lepton"}
_LABELS = {
    "energy_gev": "neutrino energy (GeV)",
    "visible_gev": "visible energy (GeV)",
    "radius_m": "radius of the vertex (m)",
    "cos_zenith": "true cos zenith",
    "angle68_deg": "68 % angle (°)",
    "zenith_width_deg": "Gaussian width in zenith (°)",
    "zenith_bias_deg": "mean zenith residual (°)",
    "cone_coverage": "share inside the cone",
}


def _styles(scores: ByModel) -> dict[str, dict[str, Any]]:
    return {name: {"color": f"C{number}", "label": literal(name)} for number, name in enumerate(scores)}


def kinds_in(scores: ByModel) -> list[str]:
    return list(dict.fromkeys(kind for score in scores.values() for kind in score.pointing_kinds))


def _of_kind(scores: ByModel, kind: str) -> Iterator[tuple[str, Scores]]:
    return ((name, score.take(score.kinds[kind])) for name, score in scores.items() if kind in score.kinds)


def _where(rows: Iterable[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def opening_angle_figure(scores: ByModel) -> Figure:
    """The paper's Figure 11, and the top rows of its Figures 8 and 9."""
    kinds, styles = kinds_in(scores), _styles(scores)
    figure, panels = new_figure(
        2, len(kinds), size=(5.2 * len(kinds), 6), squeeze=False, sharex=True, sharey="row"
    )
    for (density, cumulative), kind in zip(panels.T, kinds, strict=True):
        chosen = dict(_of_kind(scores, kind))
        truth = next(iter(chosen.values())).truth
        curves = [(score.angle_deg, styles[name]) for name, score in chosen.items()]
        if kind.endswith("flavour") and "lepton_direction" in truth:
            curves.append((opening_angle_deg(truth["lepton_direction"], truth["direction"]), _LEPTON_STYLE))
        shares, step = truth["weight"] / truth["weight"].sum(), 2 if len(truth["weight"]) > 1000 else 5
        for angles, style in curves:
            density.hist(
                angles, np.arange(0, 71, step), weights=shares / step, histtype="step", linewidth=1.4, **style
            )
            cumulative.ecdf(angles, weights=shares, **style)
        cumulative.axhline(CONE_SHARE, color="0.8", linewidth=1, zorder=0)
        cumulative.set(xlim=(0, 70), xlabel="angle to the neutrino (°)")
        density.set(title=f"{kind}, {len(shares)} events")
        cumulative.legend(loc="lower right")
    panels[0, 0].set(ylabel="share of events per degree")
    panels[1, 0].set(ylabel="share of events within")
    return figure


def zenith_figure(scores: ByModel, kind: str) -> Figure:
    """The lower rows of the paper's Figures 8 and 9."""
    chosen, styles = dict(_of_kind(scores, kind)), _styles(scores)
    figure, (residuals, *maps) = new_figure(1, 1 + len(chosen), size=(min(3.8 * (1 + len(chosen)), 14), 3.5))
    for axes, (name, score) in zip(maps, chosen.items(), strict=True):
        score = score.take(score.usable)
        weights, edges = score.truth["weight"], np.arange(0, 181, 6)
        residuals.hist(
            score.zenith_residual_deg, np.arange(-60, 61, 4), weights=weights, histtype="step", **styles[name]
        )
        true, found = zenith_deg(score.truth["direction"]), zenith_deg(score.found["direction"])
        axes.hist2d(true, found, edges, weights=weights, cmap="Blues")
        axes.axline((0, 0), slope=1, color="black", linewidth=0.6)
        axes.set(xlabel="true zenith (°)", ylabel="reconstructed zenith (°)", title=literal(name))
    residuals.set(xlabel="reconstructed - true zenith (°)", ylabel="events", title=kind)
    residuals.legend(fontsize="small")
    return figure


def binned_figure(results: Results, plots: Sequence[tuple[str, str]], groups: Sequence[str]) -> Figure | None:
    """A row of panels for each (quantity, variable) that has bins, and a column for each group."""
    plots = [plot for plot in plots if _where(results.binned, variable=plot[1])]
    if not plots:
        return None
    size = 5.2 * len(groups), 3.1 * len(plots)
    figure, panels = new_figure(len(plots), len(groups), size=size, squeeze=False, sharey="row")
    for line, (quantity, variable) in zip(panels, plots, strict=True):
        for axes, group in zip(line, groups, strict=True):
            curves = [
                (rows, quantity, style)
                for name, style in _styles(results.scores).items()
                if (rows := _where(results.binned, model=name, group=group, variable=variable))
            ]
            if curves and quantity == "angle68_deg" and group.endswith("flavour"):
                curves.append((curves[0][0], "lepton_angle68_deg", _LEPTON_STYLE))
            for rows, key, style in curves:
                x, y, errors = ([row[name] for row in rows] for name in ("mean", key, f"{key}_error"))
                axes.errorbar(x, y, errors, marker="o", markersize=3, **style)
            if quantity == "cone_coverage":
                axes.axhspan(0.65, 0.71, color="0.92", zorder=0)
            axes.set(xlabel=_LABELS[variable])
        line[0].set(
            ylabel=_LABELS[quantity], ylim=(0, None) if quantity.endswith(("68_deg", "width_deg")) else None
        )
    for axes, group in zip(panels[0], groups, strict=True):
        axes.set(title=group)
        if axes.lines:
            axes.legend(fontsize="small")
    return figure


def zenith_change_figure(results: Results, case: str) -> Figure:
    """The paper's Figure 12."""
    kinds = kinds_in(results.scores)
    figure, panels = new_figure(1, len(kinds), size=(5.2 * len(kinds), 3.2), squeeze=False, sharey=True)
    for axes, kind in zip(panels[0], kinds, strict=True):
        for number, (name, style) in enumerate(_styles(results.scores).items()):
            if rows := _where(results.zenith_width_changes, model=name, case=case, group=kind):
                centres = [(row["low_gev"] + row["high_gev"]) / 2 + 0.12 * number for row in rows]
                changes, errors = ([row[key] for row in rows] for key in ("change_deg", "change_deg_error"))
                axes.errorbar(centres, changes, errors, fmt="o", markersize=4, **style)
                axes.legend(fontsize="small")
        axes.axhspan(-2, 2, color="0.92", zorder=0)
        axes.set(xlabel=_LABELS["energy_gev"], title=f"{kind}: {literal(case)}")
    panels[0, 0].set(ylabel="change of the zenith width (°)")
    return figure


def grid_figure(event: np.ndarray, positions_m: np.ndarray) -> Figure:
    """The paper's Figure 5: one event on the flat grid."""
    figure, panels = new_figure(1, 2, size=(11, 3.2))
    cells = grid_cells(positions_m)
    for axes, feature, label in zip(
        panels, (CHARGE, FIRST_HIT), ("charge (PE)", "first hit (ns)"), strict=True
    ):
        image = np.full(GRID_SHAPE, np.nan)
        image.flat[cells] = event[:, feature]
        low, high = np.nanquantile(np.append(image, 0) if np.isnan(image).all() else image, [0.005, 0.995])
        figure.colorbar(axes.imshow(image, vmin=low, vmax=high, interpolation="nearest"), label=label)
        axes.set(xlabel="column (azimuth)", ylabel="row (polar angle)")
    return figure
