"""The verb `measure`: from triggers to a rate and a spectrum of interactions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nuscint.detector import Detector, DetectorLike
from nuscint.errors import InputError
from nuscint.io.atomic import atomic_directory, require_writable_folder
from nuscint.io.provenance import Provenance
from nuscint.io.summary import write_summary
from nuscint.io.tables import TableLike, write_table
from nuscint.reactor import samples
from nuscint.reactor.inputs import as_list, detector_of
from nuscint.reactor.selecting import Counted, count_stream, no_pairs
from nuscint.selection.counting import SPECTRUM_EDGES_MEV
from nuscint.selection.efficiency import binned_efficiency
from nuscint.selection.pairs import Columns, stack
from nuscint.selection.scorers.box import Box
from nuscint.selection.selector import ModelLike, Selector, load_selector
from nuscint.selection.statistics import fit_delays
from nuscint.simulation.reactor.coincidences import PROCESSES

if TYPE_CHECKING:
    from nuscint.report.page import Section

# A subset of the edges on which off-time pairs are counted.
_EDGES_MEV = np.r_[0, np.arange(1.5, 7.25, 0.5), 12]
_SIGNAL, _BACKGROUND = 300_000, {"bipo214": 400_000}
_OTHER_BACKGROUND = 20_000
_FEWEST_FOR_FIT = 30


@dataclass(frozen=True)
class Measured:
    candidates: Columns
    # In bins of reconstructed prompt energy: counts, and interactions a day in the whole scintillator.
    spectrum: Columns
    # Of the pairs that pass the standard cuts but for the delay cut.
    control_delays_us: np.ndarray
    window_us: float
    summary: dict[str, Any]

    def sections(self) -> list["Section"]:
        from nuscint.report.measurement import measurement_sections

        return measurement_sections(self.summary, self.spectrum, self.control_delays_us, self.window_us)


def measure(
    triggers: TableLike | Sequence[TableLike],
    output: str | Path | None = None,
    *,
    detector: DetectorLike | None = None,
    model: ModelLike = "default",
    allow_other_detector: bool = False,
) -> Measured:
    """Accidentals and veto losses come from the data; efficiency and correlated backgrounds from the simulation."""
    sources = as_list(triggers)
    description = detector_of(sources, detector)
    selector = load_selector(model, description, allow_other_detector)
    if output is not None:
        require_writable_folder(output)
    result = measure_stream(sources, description, selector)
    result.summary["output"] = output
    if output is not None:
        from nuscint.report.page import write_page

        provenance = Provenance.record(
            "measurement", settings={"model": selector.name}, inputs=sources, detector=description
        )
        with atomic_directory(output, sources) as folder:
            write_table(folder / "candidates.parquet", result.candidates, provenance)
            write_table(folder / "spectrum.csv", result.spectrum, provenance)
            write_summary(folder, result.summary, provenance)
            write_page(
                folder / "report.html", "Reactor antineutrino rate", result.sections(), folder / "figures"
            )
    return result


def measure_stream(sources: Iterable[TableLike], detector: Detector, selector: Selector) -> Measured:
    analysis = detector.analysis
    # A learned selector shapes the delay, so the fit is made on cuts that do not look at it.
    control = Selector(Box(analysis.cuts.changed(delay_us=analysis.window_us + 1)), detector)
    found, control_pairs = [no_pairs()], [no_pairs()]
    counted = count_stream(
        sources, detector, [(selector, found.append), (control, control_pairs.append)], veto=True
    )
    if not counted.exposure.off_time_days:
        raise InputError(
            "No run is long enough for off-time windows. A rate needs runs of at least a few seconds."
        )
    candidates, delays_us = stack(found), stack(control_pairs)["dt_ns"] / 1e3
    spectrum, totals = _corrected_spectrum(candidates, counted, selector, detector)
    summary = counted.summary() | totals | {"delay_fit": _delay_fit(delays_us, counted, detector)}
    return Measured(candidates, spectrum, delays_us, analysis.window_us, summary)


def _corrected_spectrum(
    candidates: Columns, counted: Counted, selector: Selector, detector: Detector
) -> tuple[Columns, dict[str, Any]]:
    exposure = counted.exposure
    signal_days = exposure.elapsed_ns / 86400e9 * exposure.veto_survival * exposure.isolation_survival
    off_time_scale = exposure.live_s / 86400 / exposure.off_time_days
    off_time = np.histogram(
        SPECTRUM_EDGES_MEV[:-1] + 0.01, _EDGES_MEV, weights=counted.tallies[0].off_time_spectrum
    )[0]
    observed = np.histogram(candidates["e_prompt_mev"], _EDGES_MEV)[0]

    rng = samples.random_stream("reference", 0)
    correlated = {}
    for process in [name for name in PROCESSES if name != "reactor"]:
        pairs = samples.interactions(
            rng, detector, process, _BACKGROUND.get(process, _OTHER_BACKGROUND)
        ).pairs
        kept = pairs[selector.accepts(pairs.columns)]
        correlated[process] = (
            signal_days * np.histogram(kept.columns["e_prompt_mev"], _EDGES_MEV, weights=kept.weight)[0]
        )
    made = samples.interactions(rng, detector, "reactor", _SIGNAL)
    accepted = selector.accepts(made.columns) & made.triggered
    binned = binned_efficiency(made.columns["e_prompt_mev"], accepted, _EDGES_MEV)

    background = np.sum(list(correlated.values()), axis=0)
    net = observed - off_time_scale * off_time - background
    variance = observed + off_time_scale**2 * off_time
    with np.errstate(divide="ignore", invalid="ignore"):
        per_count, total_per_count = (
            1 / (binned["efficiency"] * signal_days),
            1 / (accepted.mean() * signal_days),
        )
    spectrum = {
        "e_prompt_mev_low": _EDGES_MEV[:-1],
        "e_prompt_mev_high": _EDGES_MEV[1:],
        "candidates": observed,
        "accidentals": off_time_scale * off_time,
        "correlated": background,
        "efficiency": binned["efficiency"],
        "per_day": net * per_count,
        "per_day_error": np.sqrt(np.maximum(variance, 1)) * per_count,
        "predicted_per_day": binned["generated"] * made.per_day / _SIGNAL,
    }
    # With the error of the predicted count, as a low count would give itself too small an error.
    expected = spectrum["predicted_per_day"] / per_count + spectrum["accidentals"] + background
    totals = {
        "efficiency": accepted.mean(),
        "backgrounds": {
            "accidentals": spectrum["accidentals"].sum(),
            **{name: counts.sum() for name, counts in correlated.items()},
        },
        "interactions_per_day": (
            net.sum() * total_per_count,
            np.sqrt(max(variance.sum(), 1)) * total_per_count,
        ),
        "predicted_per_day": made.per_day,
        "spectrum_chi2": float(np.sum((observed - expected)[expected > 0] ** 2 / expected[expected > 0])),
        "spectrum_bins": int(np.count_nonzero(expected > 0)),
    }
    return spectrum, totals


def _delay_fit(delays_us: np.ndarray, counted: Counted, detector: Detector) -> dict[str, Any] | None:
    if len(delays_us) < _FEWEST_FOR_FIT:
        return None
    fit = fit_delays(delays_us, detector.analysis.window_us, detector.response.capture_time_us)
    off_time, scale = (
        counted.tallies[1].off_time,
        counted.exposure.live_s / 86400 / counted.exposure.off_time_days,
    )
    return {
        "capture_time_us": fit.capture_time_us,
        "correlated_pairs": fit.correlated,
        "flat_pairs": fit.flat,
        "flat_pairs_from_off_time": (off_time * scale, np.sqrt(max(off_time, 1)) * scale),
    }
