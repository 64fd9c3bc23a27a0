"""Figures of the light stage, and the event display."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from nuscint.io.samples import CHARGE, FIRST_HIT
from nuscint.report.page import new_figure


def light_curves_figure(edges_ns: np.ndarray, curves: Mapping[str, np.ndarray]) -> Figure:
    """The paper's Figure 2. Each curve holds photoelectron counts between `edges_ns`."""
    figure, axes = new_figure(size=(6.4, 4))
    for label, counts in curves.items():
        axes.stairs(counts / counts.sum() / np.diff(edges_ns), edges_ns, label=label, linewidth=1.4)
    axes.set(
        xlabel="time after the muon starts (ns)",
        ylabel="share of photoelectrons per ns",
        xlim=edges_ns[[0, -1]],
    )
    axes.legend(title="angle of the PMT to the track")
    return figure


def tracer_figure(
    angles_deg: np.ndarray, comparisons: Mapping[str, tuple[Sequence[np.ndarray], Sequence[np.ndarray]]]
) -> Figure:
    """Each source has the tracer's and the fast path's charge, first hit, and the spreads of the two."""
    figure, axes = new_figure(2, 3, size=(11, 6.2), sharex=True)
    (charge, time, time_spread), (charge_ratio, time_shift, spread_ratio) = axes
    colours = iter(colormaps["turbo"](np.linspace(0.03, 0.97, len(comparisons))))
    for label, (traced, fast) in comparisons.items():
        colour = next(colours)
        charge.plot([], [], color=colour, label=label)
        for panel, index in ((charge, 0), (time, 1), (time_spread, 3)):
            panel.plot(angles_deg, traced[index], color=colour)
            panel.plot(angles_deg, fast[index], "o", color=colour, markersize=3)
        charge_ratio.plot(angles_deg, 100 * (fast[0] / traced[0] - 1), ".-", color=colour)
        time_shift.plot(angles_deg, fast[1] - traced[1], ".-", color=colour)
        spread_ratio.plot(angles_deg, 100 * (fast[2] / traced[2] - 1), ".-", color=colour)
    charge.set(yscale="log", ylabel="photoelectrons per PMT", title="lines: tracer; dots: fast path")
    time.set(ylabel="first hit (ns)")
    time_spread.set(yscale="log", ylabel="spread of the first hit (ns)")
    charge_ratio.set(ylabel="charge, fast over tracer (%)")
    time_shift.set(ylabel="first hit, fast minus tracer (ns)")
    spread_ratio.set(ylabel="charge spread, fast over tracer (%)")
    charge_ratio.axhspan(-3, 3, color="0.92", zorder=0)
    time_shift.axhspan(-0.5, 0.5, color="0.92", zorder=0)
    for panel in axes[1]:
        panel.set(xlabel="angle between source and PMT (deg)")
    charge.legend(fontsize=7)
    return figure


def event_display(positions_m: np.ndarray, features: np.ndarray, marks: Mapping[str, np.ndarray]) -> Figure:
    """Maps of one event's charge and first hits. `marks` are labelled directions from the centre."""
    figure, axes = new_figure(1, 2, size=(11, 3.9), subplot_kw={"projection": "mollweide"})
    charge, first_hit = features[:, CHARGE], features[:, FIRST_HIT]
    low, high = np.nanpercentile(charge, [0.5, 99.9])
    maps = (
        (charge, "charge (PE)", "inferno", LogNorm(max(low, 0.5), max(high, 2))),
        (first_hit, "first hit (ns)", "viridis_r", Normalize(*np.nanpercentile(first_hit, [0.5, 99]))),
    )
    longitudes, latitudes = np.linspace(-np.pi, np.pi, 241), np.linspace(-np.pi / 2, np.pi / 2, 121)
    nearest = _nearest_tubes(positions_m, longitudes, latitudes)
    for panel, (values, label, colours, norm) in zip(axes, maps, strict=True):
        cells = panel.pcolormesh(longitudes, latitudes, values[nearest], cmap=colours, norm=norm)
        bar = figure.colorbar(cells, ax=panel, label=label, orientation="horizontal", shrink=0.7, aspect=30)
        if isinstance(norm, LogNorm):
            bar.ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        bar.ax.xaxis.set_major_formatter("{x:g}")
        bar.ax.xaxis.set_minor_formatter("")
        for (name, direction), marker in zip(marks.items(), "*XoDs", strict=False):
            panel.plot(
                *_map_angles(direction),
                marker,
                color="white",
                markeredgecolor="black",
                markersize=11,
                label=name,
            )
        panel.set_xticks([])
        panel.set_yticks([])
    if marks:
        figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(marks), frameon=False
        )
    return figure


def _nearest_tubes(positions_m: np.ndarray, longitudes: np.ndarray, latitudes: np.ndarray) -> np.ndarray:
    """For each cell between the given edges."""
    from scipy.spatial import KDTree

    east, north = np.meshgrid(*((edges[1:] + edges[:-1]) / 2 for edges in (longitudes, latitudes)))
    cells = np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)
    return KDTree(positions_m / np.linalg.norm(positions_m, axis=1, keepdims=True)).query(cells)[1]


def _map_angles(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
