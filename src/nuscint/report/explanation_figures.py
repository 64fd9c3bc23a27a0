"""Figures of Shapley values and partial dependence, after Figures 6 and 8 to 11 of arXiv:2406.12901."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.figure import Figure

from nuscint.detector.analysis import Cuts
from nuscint.explanation.dependence import Dependence
from nuscint.explanation.shapley import Shapley
from nuscint.report.page import new_figure
from nuscint.report.pair_labels import (
    BACKGROUND_COLOUR,
    CUTS_COLOUR,
    SIGNAL_COLOUR,
    axis_label,
    shown,
    title,
    with_value,
)

MOST_POINTS = 20_000


def _some_rows(shapley: Shapley) -> slice:
    return slice(None, None, -(-len(shapley.score) // MOST_POINTS))


def importance_figure(shapley: Shapley) -> Figure:
    figure, (bars, swarm) = new_figure(1, 2, (11.5, 4.6), sharey=True, width_ratios=(1, 1.7))
    order = np.argsort(shapley.importance)
    drawn = bars.barh(
        [title(shapley.inputs[i]) for i in order], shapley.importance[order], color=BACKGROUND_COLOUR
    )
    bars.bar_label(drawn, fmt="%.3f", padding=2)
    bars.set(xlabel="mean |Shapley value|, normalised", xlim=(0, 1.2 * shapley.importance.max() + 1e-3))
    rng = np.random.default_rng(0)
    values, data = shapley.values[_some_rows(shapley)], shapley.data[_some_rows(shapley)]
    edges = np.linspace(values.min(), values.max() + 1e-9, 120)
    for height, index in enumerate(order):
        cell = np.digitize(values[:, index], edges)
        crowd = np.sqrt(np.bincount(cell))[cell]
        rank = np.argsort(np.argsort(data[:, index])) / max(len(data) - 1, 1)
        spread = 0.4 * crowd / crowd.max() * rng.uniform(-1, 1, len(cell))
        points = swarm.scatter(
            values[:, index], height + spread, 5, rank, cmap="viridis", vmin=0, vmax=1, linewidths=0
        )
    swarm.axvline(0, color="grey", linewidth=0.7)
    swarm.set_xlabel(f"Shapley value ({shapley.scale})")
    figure.colorbar(points, ticks=[0, 1], label="value of the input").set_ticklabels(["low", "high"])
    return figure


def value_figure(shapley: Shapley, selected: np.ndarray) -> Figure:
    """For the six chief inputs: the Shapley value against the input, above its distribution."""
    figure, axes = new_figure(4, 3, (12, 9), height_ratios=(2, 1, 2, 1))
    rows = _some_rows(shapley)
    for place, index in enumerate(np.argsort(-shapley.importance)[:6]):
        top, bottom = axes[2 * (place // 3) : 2 * (place // 3) + 2, place % 3]
        name = shapley.inputs[index]
        data, values = shown(name, shapley.data[rows, index]), shapley.values[rows, index]
        reach = np.quantile(np.abs(values), 0.9) + 1e-9
        top.scatter(data, values, 5, values, cmap="coolwarm", vmin=-reach, vmax=reach, linewidths=0)
        top.set_ylabel(f"Shapley value ({shapley.scale})")
        top.tick_params(labelbottom=False)
        edges = np.histogram_bin_edges(data, 60)
        for members, label, colour in (
            (selected[rows], "selected", SIGNAL_COLOUR),
            (~selected[rows], "rejected", BACKGROUND_COLOUR),
        ):
            if members.any():
                bottom.hist(data[members], edges, histtype="step", log=True, color=colour, label=label)
        bottom.sharex(top)
        bottom.set(xlabel=axis_label(name), ylabel="pairs")
    axes[1, 0].legend(fontsize="small")
    return figure


def dependence_figure(surface: Dependence, cuts: Cuts) -> Figure:
    figure, axes = new_figure(size=(7.5, 5))
    x, y = (shown(name, grid) for name, grid in zip(surface.inputs, surface.grids, strict=True))
    figure.colorbar(
        axes.contourf(x, y, surface.mean_output, 14, cmap="RdBu_r"), label=f"mean output ({surface.scale})"
    )
    for share, style in ((0.9, ":"), (0.5, "-"), (0.1, "--")):
        if surface.still_accepted.min() < share < surface.still_accepted.max():
            axes.contour(x, y, surface.still_accepted, [share], colors="black", linestyles=style)
            axes.plot([], [], style, color="black", label=f"{share:.0%} of candidates still pass")
    edges: dict[str, Iterable[float]] = {
        "e_prompt_mev": cuts.prompt_mev,
        "e_delayed_mev": np.ravel(cuts.delayed_mev),
        "r_prompt_m": [cuts.radius_m],
        "r_delayed_m": [cuts.radius_m],
        "dr_m": [cuts.distance_m],
        "dt_ns": [1e3 * cuts.delay_us],
    }
    for name, line in zip(surface.inputs, (axes.axvline, axes.axhline), strict=True):
        for edge in edges.get(name, ()):
            line(shown(name, edge), color=CUTS_COLOUR, linewidth=2)
    axes.plot([], [], color=CUTS_COLOUR, linewidth=2, label="standard cuts")
    axes.set(
        xlabel=axis_label(surface.inputs[0]),
        ylabel=axis_label(surface.inputs[1]),
        xlim=x[[0, -1]],
        ylim=y[[0, -1]],
    )
    axes.legend(loc="upper right", fontsize="small")
    return figure


def waterfall_steps(shapley: Shapley, row: int) -> list[tuple[str, float, float]]:
    """Each input with its value, and the output before and after it, the largest step first."""
    order = np.argsort(-np.abs(shapley.values[row]))
    levels = shapley.base + np.r_[0, np.cumsum(shapley.values[row, order])]
    return [
        (with_value(shapley.inputs[i], shapley.data[row, i]), levels[k], levels[k + 1])
        for k, i in enumerate(order)
    ]


def waterfall_figure(panels: Mapping[str, tuple[Shapley, int]]) -> Figure:
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    height = 1.2 + 0.27 * max(len(shapley.inputs) for shapley, _ in panels.values())
    figure, grid = new_figure(rows, columns, (6 * columns, height * rows), squeeze=False)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    for axes, (heading, (shapley, row)) in zip(grid.flat, panels.items(), strict=False):
        labels, starts, ends = map(np.array, zip(*waterfall_steps(shapley, row), strict=True))
        colours = np.where(ends > starts, SIGNAL_COLOUR, BACKGROUND_COLOUR)
        axes.use_sticky_edges = False
        axes.bar_label(
            axes.barh(labels, ends - starts, left=starts, color=colours),
            [f"{step:+.2f}" for step in ends - starts],
            padding=2,
            fontsize="small",
        )
        axes.axvline(shapley.base, color="grey", linestyle=":")
        axes.axvline(shapley.score[row], color="black", linewidth=0.8)
        axes.invert_yaxis()
        axes.margins(x=0.2)
        axes.set(
            title=heading,
            xlabel=f"{shapley.scale}: from the base, {shapley.base:.2f}, to {shapley.score[row]:.2f}",
        )
    return figure
