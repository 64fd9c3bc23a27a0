"""The report of `reactor measure`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nuscint.report.page import Section, Table, new_figure
from nuscint.report.pair_labels import BACKGROUND_COLOUR, SIGNAL_COLOUR, measured
from nuscint.selection.pairs import Columns


def measurement_sections(
    summary: Mapping[str, Any], spectrum: Columns, delays_us: np.ndarray, window_us: float
) -> list[Section]:
    survival, fit = summary["signal_survival"], summary["delay_fit"]
    low, high = summary["accidentals_per_day_68"]
    kept = {"model": summary["efficiency"], **survival}
    flow = [
        [step.replace("_", " "), f"{count:,}", f"{kept[step]:.2%}" if step in kept else ""]
        for step, count in summary["cut_flow"].items()
    ]
    budget = [
        ["triggers read", f"{summary['triggers']:,}"],
        *([f"dropped: {reason}", f"{count:,}"] for reason, count in summary["dropped"].items()),
        [f"muons, by {summary['muons_found_by']}", f"{summary['muons']:,}"],
        ["elapsed hours", f"{summary['elapsed_s'] / 3600:.3f}"],
        ["live hours", f"{summary['live_time_s'] / 3600:.3f}"],
        ["accidentals a live day (68 %)", f"{summary['accidentals_per_day']:.3f} ({low:.3f} to {high:.3f})"],
        *(
            [f"expected among the candidates: {name}", f"{count:.2f}"]
            for name, count in summary["backgrounds"].items()
        ),
    ]
    text = (
        f"{summary['model']} finds {summary['candidates']} candidates. Less the backgrounds and over the "
        f"efficiency, that is {measured(summary['interactions_per_day'], digits=1)} interactions a day in "
        f"the whole scintillator; the detector's description predicts {summary['predicted_per_day']:.1f}. "
        f"The spectrum has a χ² of {summary['spectrum_chi2']:.1f} in {summary['spectrum_bins']} bins "
        "against that prediction. The error is statistical: the efficiency, from "
        f"{summary['efficiency_from']}, and the correlated backgrounds, from {summary['correlated_from']}, "
        "are taken as they are."
    )
    if fit:
        text += (
            "\n\nFor the standard cuts without their delay cut, the fit gives a capture time of "
            f"{measured(fit['capture_time_us'], digits=0)} µs and {measured(fit['flat_pairs'], digits=1)} "
            f"flat pairs; off-time windows give {measured(fit['flat_pairs_from_off_time'], digits=1)}."
        )
    tables = [
        Table(["step", "pairs left", "signal kept by the step"], flow, "Cut flow"),
        Table(["quantity", "value"], budget, "Time and backgrounds"),
    ]
    return [
        Section(
            "Reactor: rate and spectrum",
            text,
            tables,
            {"spectrum_and_delay": _figure(spectrum, delays_us, fit, window_us)},
        )
    ]


def _figure(
    spectrum: Columns, delays_us: np.ndarray, fit: Mapping[str, Any] | None, window_us: float
) -> Figure:
    figure, (energy, delay) = new_figure(1, 2)
    edges = np.r_[spectrum["e_prompt_mev_low"], spectrum["e_prompt_mev_high"][-1]]
    width = np.diff(edges)
    energy.stairs(spectrum["predicted_per_day"] / width, edges, color=SIGNAL_COLOUR, label="predicted")
    energy.errorbar(
        edges[:-1] + width / 2,
        spectrum["per_day"] / width,
        spectrum["per_day_error"] / width,
        fmt="k.",
        label="measured",
    )
    energy.set(xlabel="prompt energy [MeV]", ylabel="interactions a day per MeV")
    energy.legend()
    counts, edges = np.histogram(delays_us, 22, (0, window_us))
    centre, step = (edges[1:] + edges[:-1]) / 2, edges[1]
    delay.errorbar(
        centre[counts > 0], counts[counts > 0], np.sqrt(counts[counts > 0]), fmt="k.", label="pairs"
    )
    if fit:
        tau = fit["capture_time_us"][0]
        falling = fit["correlated_pairs"][0] * -np.diff(np.exp(-edges / tau)) / -np.expm1(-window_us / tau)
        delay.plot(
            centre, falling + fit["flat_pairs"][0] * step / window_us, color=SIGNAL_COLOUR, label="fit"
        )
        delay.axhline(
            fit["flat_pairs_from_off_time"][0] * step / window_us, color=BACKGROUND_COLOUR, label="off time"
        )
        delay.set_yscale("log")
    delay.set(xlabel="delay [µs]", ylabel=f"pairs in {step:.0f} µs")
    delay.legend()
    return figure
