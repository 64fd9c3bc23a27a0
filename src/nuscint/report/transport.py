"""Figures and tables that set the fast transport beside Geant4."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from nuscint.report.page import Section, Table, new_figure
from nuscint.simulation.atmospheric.shapes import QUANTITIES, STATISTICS, Comparison

_TITLES = dict(
    zip(QUANTITIES, ("visible energy", "centroid", "length", "width", "centroid angle"), strict=True)
)


def single_particle_section(comparisons: Sequence[Comparison], count: int) -> Section:
    particles = list(dict.fromkeys(c.particle for c in comparisons))
    tally = []
    for particle in particles:
        row: list[object] = [particle]
        for statistic in STATISTICS:
            own = [c for c in comparisons if (c.particle, c.statistic) == (particle, statistic)]
            typical = np.median([abs(c.ours / c.geant4 - 1) for c in own])
            row += [f"{sum(c.passes for c in own)} of {len(own)}", f"{typical:.1%}"]
        tally.append(row)
    misses = [
        [
            c.particle,
            f"{c.kinetic_gev:g}",
            f"{c.quantity}, {c.statistic}",
            f"{c.ours:.3g}",
            f"{c.geant4:.3g} ± {c.geant4_error:.2g}",
            "" if c.second_list is None else f"{c.second_list:.3g}",
        ]
        for c in comparisons
        if not c.passes
    ]
    return Section(
        "Transport: single particles against Geant4",
        f"{count} particles at each of five energies. Means must agree within 5 % (15 % for hadrons), and "
        "spreads (half the 16 to 84 % range) within 25 %. A figure also passes within three bootstrap "
        "errors of Geant4's, or between its two physics lists. The hadron model was tuned on these same "
        "tables.",
        [
            Table(
                [
                    "Particle",
                    "Means that pass",
                    "Median difference",
                    "Spreads that pass",
                    "Median difference",
                ],
                tally,
            ),
            Table(
                ["Particle", "GeV", "Figure", "Ours", "FTFP_BERT_HP", "QGSP_INCLXX_HP"],
                misses,
                "Figures that do not pass.",
            ),
        ],
        {"transport-single-particles": _ratio_figure(comparisons, particles)},
    )


def _ratio_figure(comparisons: Sequence[Comparison], particles: Sequence[str]) -> Figure:
    figure, panels = new_figure(2, len(QUANTITIES), (12.5, 5.6), sharex=True, sharey=True)
    for row, statistic in zip(panels, STATISTICS, strict=True):
        for axes, quantity in zip(row, QUANTITIES, strict=True):
            own = [c for c in comparisons if (c.quantity, c.statistic) == (quantity, statistic)]
            for tolerance in {c.tolerance for c in own}:
                axes.axhspan(1 - tolerance, 1 + tolerance, color="black", alpha=0.07, linewidth=0)
            for particle in particles:
                points = np.array([(c.kinetic_gev, c.ours / c.geant4) for c in own if c.particle == particle])
                axes.plot(
                    points[:, 0],
                    points[:, 1].clip(0.52, 1.48),
                    "o-",
                    markersize=3,
                    linewidth=1,
                    label=particle,
                )
            for c in own:
                if not c.passes:
                    axes.plot(
                        c.kinetic_gev,
                        np.clip(c.ours / c.geant4, 0.52, 1.48),
                        "o",
                        color="black",
                        fillstyle="none",
                        markersize=9,
                    )
            axes.set(xscale="log", ylim=(0.5, 1.5), title=f"{_TITLES[quantity]}: {statistic}")
        row[0].set(ylabel="ours / Geant4")
    figure.supxlabel(
        "kinetic energy (GeV); circled points do not pass; ratios are cut off at the frame", fontsize=10
    )
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(particles))
    return figure


def neutrino_event_section(shapes: Mapping[str, np.ndarray]) -> Section:
    """`shapes` maps "fast" and "geant4" to the (events, quantities) of the same interactions."""
    figure, panels = new_figure(1, len(QUANTITIES), (12.5, 3.0))
    rows = []
    for column, (axes, quantity) in enumerate(zip(panels, QUANTITIES, strict=True)):
        fast, geant4 = shapes["fast"][:, column], shapes["geant4"][:, column]
        edges = np.linspace(0, np.quantile(geant4, 0.97), 30)
        axes.hist(geant4, edges, color="0.8", label="Geant4")
        axes.hist(fast, edges, histtype="step", label="fast")
        axes.set(xlabel=quantity, title=_TITLES[quantity])
        error = np.std(fast - geant4) / np.sqrt(len(fast)) / geant4.mean()
        spreads = [STATISTICS["spread"](values) for values in (fast, geant4)]
        ratio = f"{fast.mean() / geant4.mean():.3f} ± {error:.3f}"
        rows.append(
            [quantity, f"{fast.mean():.4g}", f"{geant4.mean():.4g}", ratio, f"{spreads[0] / spreads[1]:.3f}"]
        )
    panels[0].legend()
    return Section(
        "Transport: whole neutrino events against Geant4",
        f"The same {len(shapes['fast'])} GENIE interactions through both back ends, in an unbounded "
        "scintillator. Lengths and the angle are about the neutrino's direction. Nothing was tuned on "
        "these events.",
        [Table(["Quantity", "Mean, fast", "Mean, Geant4", "Ratio of means", "Ratio of spreads"], rows)],
        {"transport-neutrino-events": figure},
    )
