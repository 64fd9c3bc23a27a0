"""The verb `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from nuscint.io.tables import TableLike, write_table
from nuscint.io.trigger_reader import TriggerReader
from nuscint.reactor import comparison, samples
from nuscint.reactor.inputs import HowToRead, as_list, check_effort, detector_of, input_tables
from nuscint.reactor.paper_results import PaperResults, paper_results
from nuscint.reactor.sources import open_sources
from nuscint.selection.counting import count_stream
from nuscint.selection.efficiency import binned_efficiency
from nuscint.selection.pairs import Columns, stack, take
from nuscint.selection.selector import ModelLike, Selector, load_selector, standard_cuts
from nuscint.selection.statistics import binomial_error
from nuscint.simulation.reactor.stream import trigger_stream

if TYPE_CHECKING:
    from nuscint.report.page import Section

_INTERACTIONS = 1_000_000
_STREAM_S = 6 * 3600
_EXPLAINED_PAIRS = 20_000


@dataclass(frozen=True)
class Evaluated:
    """`efficiency` maps a variable to its table, out of all interactions and before the vetoes."""

    summary: dict[str, Any]
    efficiency: dict[str, Columns]
    curves: dict[str, np.ndarray]
    selectors: list[Selector]
    paper: PaperResults | None

    def sections(self) -> list[Section]:
        from nuscint.report.evaluation import evaluation_sections

        histories = {s.name: s.record["history"] for s in self.selectors if "history" in s.record}
        return evaluation_sections(self.summary, self.efficiency, self.curves, histories)


def evaluate(
    models: ModelLike | Sequence[ModelLike] = "default",
    output: str | Path | None = None,
    *,
    detector: DetectorLike | None = None,
    singles: TableLike | Sequence[TableLike] = (),
    signal: TableLike | None = None,
    columns: ColumnsLike | None = None,
    good_runs: GoodRuns | None = None,
    veto_intervals: TableLike | None = None,
    sort: bool = False,
    systematics: bool = False,
    paper: bool = False,
    effort: float = 1.0,
    seed: int = 0,
    allow_other_detector: bool = False,
) -> Evaluated:
    """Compare models with each other and with the standard cuts, on data that training never sees.

    Of `singles` and `signal`, only the share that `train` sets aside is used.
    """
    check_effort(effort)
    models, singles = as_list(models), input_tables(singles, required=False)
    how = HowToRead.parse(columns, good_runs, veto_intervals, sort)
    given = [*singles, *([] if signal is None else [signal])]
    if given and (systematics or paper):
        raise InputError(
            "--systematics and --paper work on the simulation. Leave out --singles and --signal."
        )
    own = next((load_selector(model).detector for model in models if model != "cuts"), "juno")
    description = detector_of(given, detector, fallback=own)
    selectors = _uniquely_named(
        [load_selector(model, description, allow_other_detector) for model in models], description
    )
    if output is not None:
        require_writable_folder(output)
    description.vessel.require_sphere("`evaluate`", "Use the figures that `train` prints, and `measure`.")
    inputs = list(dict.fromkeys(name for selector in selectors for name in selector.inputs))
    sources = open_sources(description, singles, signal, how=how, inputs=inputs)

    replicates = comparison.compare(selectors, sources, seed, effort)
    figures = comparison.summarise(replicates, selectors[0].name)
    survival = _survival(description, seed, effort)
    made = samples.interactions(
        samples.random_stream("test", seed, 9),
        description,
        "reactor",
        max(round(_INTERACTIONS * effort), 100),
    )
    kept = {selector.name: selector.accepts(made.columns) & made.triggered for selector in selectors}
    for name, rows in kept.items():
        share, error = rows.mean(), float(binomial_error(rows.mean(), len(rows)))
        figures[name]["efficiency_of_all_interactions"] = (share, error)
        figures[name]["efficiency_with_vetoes"] = (
            share * survival[0],
            np.hypot(error * survival[0], share * survival[1]),
        )
    summary: dict[str, Any] = {
        "detector": description.name,
        "accidentals_from": "your singles" if singles else "simulation",
        "signal_from": "simulation" if signal is None else "your pairs",
        "models": figures,
        "veto_survival": survival,
        "correlated": comparison.correlated_acceptance(selectors, sources, seed, effort),
    }
    if systematics:
        summary["systematics"] = comparison.systematics(selectors, sources, seed, effort)
    reproduced = paper_results(selectors, replicates, description, seed, effort) if paper else None
    if reproduced is not None:
        summary["paper"] = reproduced.summary
    curves = {name: own["curve"].mean(axis=0) for name, own in replicates.items() if "curve" in own}
    result = Evaluated(
        summary | {"output": output},
        _efficiency_tables(made, kept, description),
        curves,
        selectors,
        reproduced,
    )
    if output is not None:
        settings = {"models": [selector.name for selector in selectors], "effort": effort} | how.settings
        provenance = Provenance.record(
            "evaluation", settings=settings, seed=seed, inputs=sources.inputs, detector=description
        )
        _write(result, output, provenance, description, sources.inputs)
    return result


def _uniquely_named(selectors: list[Selector], detector: Detector) -> list[Selector]:
    """With the standard cuts last, under the name `cuts`."""
    cuts = standard_cuts(detector)
    named = {"cuts": cuts}
    for selector in selectors:
        if selector.name == "cuts" and not selector.record:
            continue
        name = selector.name
        while name in named:
            name += "'"
        named[name] = replace(selector, name=name)
    return [*list(named.values())[1:], cuts]


def _survival(detector: Detector, seed: int, effort: float) -> tuple[float, float]:
    """The share of signal that the muon veto and the isolation cut leave in a simulated stream, and its error."""
    stream = trigger_stream(detector, max(_STREAM_S * effort, 600), seed)
    exposure = count_stream(TriggerReader(Recording(stream), detector), [], veto=True).exposure
    share = exposure.veto_survival * exposure.isolation_survival
    # Probes fall closer together than a long veto lasts, so only about every other one is independent.
    return share, float(binomial_error(share, exposure.probes["made"] / 2))


def _efficiency_tables(
    made: samples.Interactions, kept: dict[str, np.ndarray], detector: Detector
) -> dict[str, Columns]:
    radius = detector.vessel.radius_m
    variables: dict[str, tuple[np.ndarray, np.ndarray]] = {
        "e_prompt_mev": (
            made.columns["e_prompt_mev"],
            np.array([0, *range(7, 81), 90, 120]) / 10,
        ),
        "e_nu_mev": (made.truth["e_nu_mev"], np.array([*range(18, 91), 100, 125]) / 10),
        "radius_m": (made.truth["radius_m"], np.round(radius * np.cbrt(np.linspace(0, 1, 61)), 4)),
    }
    tables = {}
    for variable, (values, edges) in variables.items():
        parts = [
            {"model": np.full(len(edges) - 1, name), **binned_efficiency(values, rows, edges)}
            for name, rows in kept.items()
        ]
        tables[variable] = {
            f"{variable}_{key}" if key in ("low", "high") else key: column
            for key, column in stack(parts).items()
        }
    return tables


def _write(
    result: Evaluated,
    output: str | Path,
    provenance: Provenance,
    detector: Detector,
    inputs: Sequence[TableLike],
) -> None:
    from nuscint.report.page import write_page
    from nuscint.report.reactor_paper import paper_sections

    sections, paper = result.sections(), result.paper
    with atomic_directory(output, inputs) as folder:
        if paper is not None:
            sections += paper_sections(
                paper.summary, paper.test, paper.scores, paper.scan, result.curves, detector
            )
            halves = [
                take(part.columns, slice(_EXPLAINED_PAIRS // 2))
                for part in (paper.test.signal, paper.test.background)
            ]
            truth = np.repeat([True, False], [len(half["dr_m"]) for half in halves])
            write_table(
                folder / "balanced_pairs.parquet", stack(halves) | {"truth_signal": truth}, provenance
            )
        for variable, table in result.efficiency.items():
            write_table(folder / f"efficiency_{variable}.csv", table, provenance)
        write_summary(folder, result.summary, provenance)
        write_page(folder / "report.html", "Reactor selectors compared", sections, folder / "figures")
