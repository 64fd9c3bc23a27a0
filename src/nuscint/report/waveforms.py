"""Figures of waveforms and their features."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from nuscint.io.samples import FIRST_HIT, PEAK, PEAK_TIME
from nuscint.report.page import new_figure

FEATURE_LABELS = (
    "charge (PE)",
    "first hit (ns)",
    "slope (PE/ns²)",
    "charge ratio",
    "peak (PE/ns)",
    "peak time (ns)",
)


def deconvolution_figure(
    sample_ns: float,
    hit_times_ns: np.ndarray,
    counts: np.ndarray,
    deconvolved: np.ndarray,
    features: np.ndarray,
) -> Figure:
    """The paper's Figure 4: one tube's true photoelectrons, its waveform, and that deconvolved."""
    figure, (truth, raw, result) = new_figure(3, 1, size=(8, 6.2), sharex=True)
    time_ns = sample_ns * np.arange(len(counts))
    truth.stairs(*np.histogram(hit_times_ns, np.arange(0, time_ns[-1], 2)), fill=True, color="0.3")
    truth.set(ylabel="PE per 2 ns", title="(a) photoelectrons at the cathode")
    raw.plot(time_ns, counts, linewidth=0.7)
    raw.set(ylabel="ADC counts", title="(b) digitised waveform")
    result.plot(time_ns, deconvolved, linewidth=0.8, color="tab:green")
    result.axvline(features[FIRST_HIT], color="tab:red", linestyle="--", linewidth=0.8, label="first hit")
    result.plot(features[PEAK_TIME], features[PEAK], "v", color="tab:orange", label="peak")
    result.set(
        xlabel="time in the readout window (ns)",
        ylabel="PE/ns",
        title="(c) deconvolved",
        xlim=time_ns[[0, -1]],
    )
    result.legend()
    return figure


def features_figure(features: np.ndarray, reference: Mapping[int, tuple[float, float]]) -> Figure:
    """Histograms of (n, 6) features. `reference` gives a mean and a spread for each column."""
    figure, axes = new_figure(2, 3, size=(11.5, 5.6))
    for column, panel in enumerate(axes.flat):
        values = features[:, column][np.isfinite(features[:, column])]
        mean, spread = reference[column]
        edges = np.linspace(max(mean - 2 * spread, 0), mean + 3 * spread, 70)
        panel.stairs(
            np.histogram(values, edges)[0] / len(values), edges, fill=True, alpha=0.7, label="nuscint"
        )
        panel.axvline(values.mean(), label="its mean")
        panel.axvspan(max(mean - spread, 0), mean + spread, color="tab:orange", alpha=0.15, zorder=0)
        panel.axvline(mean, color="tab:orange", label="JUNO's simulation: mean and spread")
        panel.set(xlabel=FEATURE_LABELS[column], ylabel="share of traces", yscale="log")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure
