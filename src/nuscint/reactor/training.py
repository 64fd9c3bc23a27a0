"""The verbs `train` and `threshold`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from nuscint.detector import DetectorLike
from nuscint.errors import InputError
from nuscint.io.atomic import require_writable_folder
from nuscint.io.exclusions import GoodRuns
from nuscint.io.maps import ColumnsLike
from nuscint.io.provenance import Provenance
from nuscint.io.tables import TableLike
from nuscint.learning.settings import Epoch
from nuscint.progress import log
from nuscint.reactor import samples
from nuscint.reactor.examples import paper_examples, weighted_examples
from nuscint.reactor.inputs import HowToRead, check_effort, detector_of, input_tables
from nuscint.reactor.sources import Sources, open_sources
from nuscint.reactor.working_point import WorkingPoint, set_working_point, threshold_examples
from nuscint.selection import recipes
from nuscint.selection.pairs import ALL_INPUTS, SYMMETRIC_INPUTS
from nuscint.selection.recipes import NetworkRecipe
from nuscint.selection.scorers import Scorer
from nuscint.selection.scorers.box import Box
from nuscint.selection.scorers.likelihood import fit_likelihood
from nuscint.selection.scorers.trees import fit_trees
from nuscint.selection.selector import KIND, ModelLike, Selector, load_selector, save_selector

METHODS = ("compact", "fcnn", "bdt", "likelihood", "cuts", "ceiling")
_RECIPES = {"compact": recipes.COMPACT, "fcnn": recipes.PAPER, "ceiling": recipes.CEILING}


@dataclass(frozen=True)
class Trained:
    model: Selector
    summary: dict[str, Any]


def train(
    output: str | Path | None = None,
    *,
    method: str = "compact",
    detector: DetectorLike | None = None,
    singles: TableLike | Sequence[TableLike] = (),
    signal: TableLike | None = None,
    background: TableLike | None = None,
    background_days: float | None = None,
    columns: ColumnsLike | None = None,
    good_runs: GoodRuns | None = None,
    veto_intervals: TableLike | None = None,
    sort: bool = False,
    working_point: WorkingPoint | None = None,
    safe: bool = True,
    recipe: NetworkRecipe | str | Path | None = None,
    epochs: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> Trained:
    """Train a selector and set its threshold.

    Accidentals come from `singles` (trigger files), from `background` (a pair table that covers
    `background_days`), or from the simulation; the signal from `signal` (a pair table) or the simulation.
    With `safe`, training includes Bi-Po pairs and variations of the detector; `fcnn`, as in its paper, never does.
    `effort` scales the simulated samples. An interrupted network resumes when the call is repeated.
    """
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'. Choose one of {', '.join(METHODS)}.")
    check_effort(effort)
    network = _recipe(method, recipe, epochs, seed)
    if output is not None:
        require_writable_folder(output)
    start, cpu_start = time.perf_counter(), time.process_time()
    point = working_point or WorkingPoint()
    if method == "cuts" and (point.f1 or point.flat):
        raise InputError("Box cuts are tuned to an accidental rate; --f1 and --flat do not apply.")
    singles = input_tables(singles, required=False)
    how = HowToRead.parse(columns, good_runs, veto_intervals, sort)
    given = [table for table in (*singles, signal, background) if table is not None]
    inputs = network.inputs if network else ALL_INPUTS if method == "bdt" else SYMMETRIC_INPUTS
    description = detector_of(given, detector, fallback="juno")
    sources = open_sources(description, singles, signal, background, background_days, how, inputs)
    safe = safe and method != "fcnn"

    log.info("making the samples")
    calibration = threshold_examples(sources, seed, min(effort, 1))
    # This refuses a level that the sample cannot resolve, before any training.
    rate = 0.0 if point.f1 else point.rate(calibration.background, sources)
    checkpoint = None if output is None else Path(f"{Path(output).resolve()}.checkpoint")
    record: dict[str, Any] = {"method": method, "safe": safe}
    earlier: list[Epoch] = []
    scorer: Scorer
    if method == "cuts":
        from nuscint.selection.tuned_cuts import fit_cuts

        scorer = Box(fit_cuts(samples.random_stream("training", seed), calibration, sources.detector, rate))
    else:
        make = paper_examples if method == "fcnn" else partial(weighted_examples, safe=safe)
        training, stopping = make(sources, seed, effort)
        record["pairs"] = len(training.signal) + len(training.background)
        if network is None:
            scorer = (
                fit_trees(training, stopping, ALL_INPUTS, seed)
                if method == "bdt"
                else fit_likelihood(training)
            )
        else:
            from nuscint.selection.networks import fit_network

            run_now: list[object] = []
            scorer, history = fit_network(training, stopping, network, checkpoint, run_now.append)
            record |= {"recipe": network.model_dump(), "history": [epoch.model_dump() for epoch in history]}
            earlier = history[: len(history) - len(run_now)]

    energy_range = (sources.detector.response.threshold_mev, sources.detector.analysis.cuts.prompt_mev[1])
    selector = Selector(scorer, sources.detector, energy_range_mev=energy_range, record=record, name=method)
    selector = set_working_point(selector, point, calibration, sources, seed, min(effort, 1))
    timing = {
        "seconds": time.perf_counter() - start + sum(epoch.seconds for epoch in earlier),
        "cpu_seconds": time.process_time() - cpu_start + sum(epoch.cpu_seconds for epoch in earlier),
    }
    settings = {"method": method, "safe": safe, "effort": effort, "background_days": background_days}
    trained = finish(replace(selector, record=selector.record | timing), output, sources, settings, seed)
    # A run that only hit its cap on epochs keeps its checkpoint, so that a higher cap carries on.
    capped = network and network.training.patience and len(record["history"]) >= network.training.epochs
    if checkpoint is not None and network is not None and not capped:
        checkpoint.unlink(missing_ok=True)
    return trained


def threshold(
    model: ModelLike,
    output: str | Path | None = None,
    *,
    working_point: WorkingPoint | None = None,
    detector: DetectorLike | None = None,
    singles: TableLike | Sequence[TableLike] = (),
    signal: TableLike | None = None,
    background: TableLike | None = None,
    background_days: float | None = None,
    columns: ColumnsLike | None = None,
    good_runs: GoodRuns | None = None,
    veto_intervals: TableLike | None = None,
    sort: bool = False,
    effort: float = 1.0,
    seed: int = 0,
) -> Trained:
    """A copy of a model with another threshold, set on the simulation or on the user's data; see `train`."""
    check_effort(effort)
    selector = load_selector(model)
    if selector.has_fixed_threshold:
        raise InputError(
            f"{selector.name}: cuts have no threshold. Use `train --method cuts` for another rate."
        )
    if output is not None:
        require_writable_folder(output, [model])
    singles = input_tables(singles, required=False)
    how = HowToRead.parse(columns, good_runs, veto_intervals, sort)
    given = [table for table in (*singles, signal, background) if table is not None]
    description = detector_of(given, detector, fallback=selector.detector)
    sources = open_sources(description, singles, signal, background, background_days, how, selector.inputs)
    selector = replace(load_selector(selector, description), detector=description)
    examples = threshold_examples(sources, seed, effort)
    selector = set_working_point(selector, working_point or WorkingPoint(), examples, sources, seed, effort)
    return finish(selector, output, sources, {"threshold_of": selector.name, "effort": effort}, seed)


def finish(
    selector: Selector, output: str | Path | None, sources: Sources, settings: dict[str, Any], seed: int
) -> Trained:
    """Add the provenance, save the model if asked, and sum it up."""
    provenance = Provenance.record(
        KIND,
        settings=settings | sources.settings,
        seed=seed,
        inputs=sources.inputs,
        detector=sources.detector,
    )
    selector = replace(selector, provenance=provenance)
    if output is not None:
        save_selector(selector, output)
    record = selector.record
    summary = {"method": record.get("method"), "threshold": selector.threshold, **record["validation"]}
    if isinstance(selector.scorer, Box):
        summary["cuts"] = selector.scorer.cuts.model_dump()
    extras = {name: record[name] for name in ("formula", "seconds") if name in record}
    return Trained(selector, summary | extras | {"output": output})


def _recipe(
    method: str, given: NetworkRecipe | str | Path | None, epochs: int | None, seed: int
) -> NetworkRecipe | None:
    if method not in _RECIPES:
        if given is not None or epochs is not None:
            raise InputError(f"--recipe and --epochs apply to the networks, not to '{method}'.")
        return None
    recipe = recipes.read_recipe(given) if isinstance(given, str | Path) else given or _RECIPES[method]
    return recipe.changed(
        training=recipe.training.changed(
            seed=seed, epochs=recipe.training.epochs if epochs is None else epochs
        )
    )
