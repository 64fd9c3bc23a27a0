"""The verb `measure`: from triggers to a rate and a spectrum of interactions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nuscint.detector import Detector, DetectorLike
from nuscint.errors import InputError
from nuscint.io.atomic import atomic_directory, require_writable_folder
from nuscint.io.exclusions import GoodRuns
from nuscint.io.maps import ColumnsLike
from nuscint.io.provenance import Provenance
from nuscint.io.recording import Recording
from nuscint.io.summary import write_summary
from nuscint.io.tables import CHUNK_ROWS, TableLike, source_name, write_table
from nuscint.parallel import SchedulerLike
from nuscint.reactor import samples
from nuscint.reactor.inputs import HowToRead, detector_of, input_tables
from nuscint.reactor.selecting import summarise
from nuscint.reactor.sharding import Pass, open_runner
from nuscint.reactor.sources import usable_pairs
from nuscint.selection.counting import Counts, no_pairs
from nuscint.selection.efficiency import binned_efficiency
from nuscint.selection.off_time import SPECTRUM_BINS, SPECTRUM_STEP_MEV, Accidentals
from nuscint.selection.pairs import Columns, stack
from nuscint.selection.scorers.box import Box
from nuscint.selection.selector import ModelLike, Selector, load_selector
from nuscint.selection.statistics import fit_delays
from nuscint.simulation.reactor.antineutrinos import interactions_per_day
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
    runs: Columns
    # In bins of reconstructed prompt energy: counts, and interactions a day in the whole scintillator.
    spectrum: Columns
    # Of the pairs that pass the standard cuts but for the delay cut.
    control_delays_us: np.ndarray
    window_us: float
    summary: dict[str, Any]

    def sections(self) -> list[Section]:
        from nuscint.report.measurement import measurement_sections

        return measurement_sections(self.summary, self.spectrum, self.control_delays_us, self.window_us)


def measure(
    triggers: TableLike | Sequence[TableLike],
    output: str | Path | None = None,
    *,
    detector: DetectorLike | None = None,
    model: ModelLike = "default",
    columns: ColumnsLike | None = None,
    good_runs: GoodRuns | None = None,
    veto_intervals: TableLike | None = None,
    sort: bool = False,
    signal: TableLike | None = None,
    signal_generated: int | None = None,
    allow_other_detector: bool = False,
    workers: int | None = None,
    scheduler: SchedulerLike | None = None,
    threads: int | None = None,
) -> Measured:
    """Accidentals and veto losses come from the data; efficiency and correlated backgrounds from the simulation.

    With `signal`, the efficiency comes from that pair table, which `signal_generated` interactions gave.
    """
    sources = input_tables(triggers)
    how = HowToRead.parse(columns, good_runs, veto_intervals, sort)
    description = detector_of(sources, detector)
    selector = load_selector(model, description, allow_other_detector)
    own = _own_signal(signal, signal_generated, how, selector, description)
    if output is not None:
        require_writable_folder(output)
    work = _pass(how.recording(sources), description, selector)
    with open_runner(work.recording, output, workers, scheduler, threads) as runner:
        found: list[list[Columns]] = [[], []]
        result = _measured(runner.count(work, [rows.append for rows in found]), work, found, own)
        result.summary["output"] = output
        if output is not None:
            inputs = [*sources, *how.files, *([] if signal is None else [signal])]
            settings = {"model": selector.name, "signal_generated": signal_generated} | how.settings
            record = Provenance.record("measurement", settings=settings, inputs=inputs, detector=description)
            _write(result, output, record, inputs)
    return result


def measure_stream(sources: Iterable[TableLike], detector: Detector, selector: Selector) -> Measured:
    """As `measure`, for tables that are made one after another."""
    work = _pass(Recording(sources), detector, selector)
    found: list[list[Columns]] = [[], []]
    return _measured(work.count([rows.append for rows in found]), work, found, None)


def _pass(recording: Recording, detector: Detector, selector: Selector) -> Pass:
    analysis = detector.analysis
    # A learned selector shapes the delay, so the fit is made on cuts that do not look at it.
    control = Selector(Box(analysis.cuts.changed(delay_us=analysis.window_us + 1)), detector)
    return Pass(recording, detector, [selector, control], veto=True, all_pairs=False, chunk_rows=CHUNK_ROWS)


@dataclass(frozen=True)
class _Signal:
    """A sample of the signal, and how many interactions in all each of its rows stands for."""

    prompt_mev: np.ndarray
    accepted: np.ndarray
    interactions_each: float
    origin: str


def _own_signal(
    signal: TableLike | None, generated: int | None, how: HowToRead, selector: Selector, detector: Detector
) -> _Signal | None:
    if (signal is None) != (generated is None):
        raise InputError(
            "Give --signal together with --signal-generated: the interactions that were simulated in the whole "
            "scintillator to make it, also those that gave no pair."
        )
    if signal is None or generated is None:
        mend = "Give your own with --signal and --signal-generated."
        detector.vessel.require_sphere("The simulated signal, which gives the efficiency,", mend)
        return None
    columns = usable_pairs(signal, selector.inputs, detector, how.columns.pairs)
    accepted = selector.accepts(columns)
    if accepted.sum() > generated:
        raise InputError(
            f"{source_name(signal)}: {accepted.sum()} of its pairs are selected, more than the {generated} "
            "of --signal-generated. Count all the interactions that went into it."
        )
    return _Signal(columns["e_prompt_mev"], accepted, generated / len(accepted), "your signal pairs")


def _write(result: Measured, output: str | Path, provenance: Provenance, inputs: list[TableLike]) -> None:
    from nuscint.report.page import write_page

    with atomic_directory(output, inputs) as folder:
        write_table(folder / "candidates.parquet", result.candidates, provenance)
        write_table(folder / "spectrum.csv", result.spectrum, provenance)
        write_table(folder / "runs.csv", result.runs, provenance)
        write_summary(folder, result.summary, provenance)
        write_page(folder / "report.html", "Reactor antineutrino rate", result.sections(), folder / "figures")


def _measured(counts: Counts, work: Pass, found: list[list[Columns]], signal: _Signal | None) -> Measured:
    detector, selector = work.detector, work.selectors[0]
    accidentals, flat = (counts.accidentals(index, detector) for index in range(2))
    if accidentals is None or flat is None or not counts.exposure.signal_days:
        raise InputError(
            "No run is long enough for off-time windows, or the vetoes leave no time. "
            "A rate needs runs of at least a few seconds."
        )
    candidates, control = (stack([no_pairs(selector, detector), *rows]) for rows in found)
    delays_us = control["dt_ns"] / 1e3
    signal_days = counts.exposure.signal_days
    spectrum, totals = _corrected_spectrum(candidates, accidentals, signal_days, selector, detector, signal)
    summary = summarise(counts, work) | totals | {"delay_fit": _delay_fit(delays_us, flat, detector)}
    return Measured(candidates, counts.per_run(), spectrum, delays_us, detector.analysis.window_us, summary)


def _corrected_spectrum(
    candidates: Columns,
    accidentals: Accidentals,
    signal_days: float,
    selector: Selector,
    detector: Detector,
    signal: _Signal | None,
) -> tuple[Columns, dict[str, Any]]:
    centres = (np.arange(SPECTRUM_BINS + 1) + 0.5) * SPECTRUM_STEP_MEV
    off_time, off_time_variance = (
        np.histogram(centres, _EDGES_MEV, weights=values)[0]
        for values in (accidentals.spectrum, accidentals.variance)
    )
    observed = np.histogram(candidates["e_prompt_mev"], _EDGES_MEV)[0]

    rng = samples.random_stream("reference", 0)
    correlated = {}
    for process in [name for name in PROCESSES if name != "reactor"]:
        pairs = samples.interactions(
            rng, samples.as_sphere(detector), process, _BACKGROUND.get(process, _OTHER_BACKGROUND)
        ).pairs
        kept = pairs[selector.accepts(pairs.columns)]
        correlated[process] = (
            signal_days * np.histogram(kept.columns["e_prompt_mev"], _EDGES_MEV, weights=kept.weight)[0]
        )
    if signal is None:
        made = samples.interactions(rng, detector, "reactor", _SIGNAL)
        accepted = selector.accepts(made.columns) & made.triggered
        signal = _Signal(made.columns["e_prompt_mev"], accepted, 1.0, "the simulation")
    binned = binned_efficiency(signal.prompt_mev, signal.accepted, _EDGES_MEV)
    efficiency, overall = (
        e / signal.interactions_each for e in (binned["efficiency"], signal.accepted.mean())
    )
    predicted_per_day = interactions_per_day(detector)

    background = np.sum(list(correlated.values()), axis=0)
    net = observed - off_time - background
    variance = observed + off_time_variance
    with np.errstate(divide="ignore", invalid="ignore"):
        per_count, total_per_count = 1 / (efficiency * signal_days), 1 / (overall * signal_days)
    spectrum = {
        "e_prompt_mev_low": _EDGES_MEV[:-1],
        "e_prompt_mev_high": _EDGES_MEV[1:],
        "candidates": observed,
        "accidentals": off_time,
        "correlated": background,
        "efficiency": efficiency,
        "per_day": net * per_count,
        "per_day_error": np.sqrt(np.maximum(variance, 1)) * per_count,
        "predicted_per_day": binned["generated"] * predicted_per_day / len(signal.accepted),
    }
    # With the error of the predicted count, as a low count would give itself too small an error.
    expected = spectrum["predicted_per_day"] / per_count + spectrum["accidentals"] + background
    totals = {
        "efficiency": overall,
        "efficiency_from": signal.origin,
        "correlated_from": "the simulation"
        + " of a sphere of the same radius" * (detector.vessel.shape != "sphere"),
        "backgrounds": {
            "accidentals": spectrum["accidentals"].sum(),
            **{name: counts.sum() for name, counts in correlated.items()},
        },
        "interactions_per_day": (
            net.sum() * total_per_count,
            np.sqrt(max(variance.sum(), 1)) * total_per_count,
        ),
        "predicted_per_day": predicted_per_day,
        "spectrum_chi2": float(np.sum((observed - expected)[expected > 0] ** 2 / expected[expected > 0])),
        "spectrum_bins": int(np.count_nonzero(expected > 0)),
    }
    return spectrum, totals


def _delay_fit(delays_us: np.ndarray, flat: Accidentals, detector: Detector) -> dict[str, Any] | None:
    if len(delays_us) < _FEWEST_FOR_FIT:
        return None
    fit = fit_delays(delays_us, detector.analysis.window_us, detector.response.capture_time_us)
    return {
        "capture_time_us": fit.capture_time_us,
        "correlated_pairs": fit.correlated,
        "flat_pairs": fit.flat,
        "flat_pairs_from_off_time": (flat.count, flat.error),
    }
