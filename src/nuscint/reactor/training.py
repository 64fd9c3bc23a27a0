"""The verbs `train` and `threshold`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.detector import DetectorLike
from nuscint.errors import InputError
from nuscint.io.atomic import require_writable_folder
from nuscint.io.provenance import Provenance
from nuscint.io.tables import TableLike
from nuscint.progress import log
from nuscint.reactor import samples
from nuscint.reactor.inputs import as_list, check_effort, detector_of
from nuscint.reactor.sources import Draw, Sources, open_sources, simulated_process
from nuscint.reactor.working_point import WorkingPoint, set_working_point, threshold_examples
from nuscint.selection import recipes
from nuscint.selection.hard_examples import fit_pilot, hard_examples, with_capped_weights
from nuscint.selection.pairs import ALL_INPUTS, Examples, WeightedPairs
from nuscint.selection.recipes import NetworkRecipe
from nuscint.selection.scorers import Scorer
from nuscint.selection.scorers.box import Box
from nuscint.selection.scorers.likelihood import fit_likelihood
from nuscint.selection.scorers.trees import fit_trees
from nuscint.selection.selector import KIND, ModelLike, Selector, load_selector, save_selector
from nuscint.simulation.reactor.variations import NOMINAL, training_variations

METHODS = ("compact", "fcnn", "bdt", "likelihood", "cuts", "ceiling")
_RECIPES = {"compact": recipes.COMPACT, "fcnn": recipes.PAPER, "ceiling": recipes.CEILING}

# Sample sizes at an effort of 1.
_SIGNAL, _ACCIDENTALS, _BIPO214, _BIPO212, _HARD_ROWS = 2_400_000, 8_000_000, 600_000, 40_000, 300_000
_PAPER_TRAINING, _PAPER_VALIDATION = 20_000_000, 5_000_000
_STOPPING_SHARE = 0.1
_VARIATIONS = 32
# Bi-Po pairs a day in training, over the signal's. It is fixed, so a model is as safe for a clean detector.
_BIPO_PER_SIGNAL = {"bipo214": 100.0, "bipo212": 2.0}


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
    singles = as_list(singles)
    given = [table for table in (*singles, signal, background) if table is not None]
    sources = open_sources(
        detector_of(given, detector, fallback="juno"), singles, signal, background, background_days
    )
    safe = safe and method != "fcnn"

    log.info("making the samples")
    calibration = threshold_examples(sources, seed, min(effort, 1))
    rate = 0.0 if point.f1 else point.rate(calibration.background, sources)
    if method == "fcnn":
        training, stopping = paper_examples(sources, seed, effort)
    else:
        training, stopping = weighted_examples(sources, seed, effort, safe)
    record: dict[str, Any] = {
        "method": method,
        "safe": safe,
        "pairs": len(training.signal) + len(training.background),
    }
    checkpoint = (
        None
        if output is None
        else Path(output).resolve().with_name(f"{Path(output).resolve().name}.checkpoint")
    )
    scorer: Scorer
    if network is not None:
        from nuscint.selection.networks import fit_network

        scorer, history = fit_network(
            with_capped_weights(training), with_capped_weights(stopping), network, checkpoint
        )
        record |= {"recipe": network.model_dump(), "history": [epoch.model_dump() for epoch in history]}
    elif method == "cuts":
        from nuscint.selection.tuned_cuts import fit_cuts

        if point.f1 or point.flat:
            raise InputError("Box cuts are tuned to an accidental rate; --f1 and --flat do not apply.")
        scorer = Box(fit_cuts(samples.random_stream("training", seed), calibration, sources.detector, rate))
    elif method == "bdt":
        scorer = fit_trees(with_capped_weights(training), with_capped_weights(stopping), ALL_INPUTS, seed)
    else:
        scorer = fit_likelihood(with_capped_weights(training))

    energy_range = (sources.detector.response.threshold_mev, sources.detector.analysis.cuts.prompt_mev[1])
    selector = Selector(scorer, sources.detector, energy_range_mev=energy_range, record=record, name=method)
    selector = set_working_point(selector, point, calibration, sources, seed, min(effort, 1))
    timing = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    settings = {"method": method, "safe": safe, "effort": effort, "background_days": background_days}
    trained = finish(replace(selector, record=selector.record | timing), output, sources, settings, seed)
    # A run that only hit its cap on epochs keeps its checkpoint, so that a higher cap carries on.
    capped = (
        network is not None
        and network.training.patience
        and len(record["history"]) == network.training.epochs
    )
    if checkpoint is not None and not capped:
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
    singles = as_list(singles)
    given = [table for table in (*singles, signal, background) if table is not None]
    description = detector_of(given, detector, fallback=selector.detector)
    sources = open_sources(description, singles, signal, background, background_days)
    selector = replace(load_selector(selector, description), detector=description)
    examples = threshold_examples(sources, seed, effort)
    selector = set_working_point(selector, working_point or WorkingPoint(), examples, sources, seed, effort)
    return finish(selector, output, sources, {"threshold_of": selector.name, "effort": effort}, seed)


def finish(
    selector: Selector, output: str | Path | None, sources: Sources, settings: dict[str, Any], seed: int
) -> Trained:
    """Add the provenance, save the model if asked, and sum it up."""
    provenance = Provenance.record(
        KIND, settings=settings, seed=seed, inputs=sources.inputs, detector=sources.detector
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


def paper_examples(sources: Sources, seed: int, effort: float) -> tuple[Examples, Examples]:
    """Balanced, unweighted samples for training and for early stopping."""
    sizes: dict[samples.Purpose, int] = {"training": _PAPER_TRAINING, "stopping": _PAPER_VALIDATION}
    made = []
    for purpose, size in sizes.items():
        draw = Draw(purpose, seed, 0, with_far_pairs=True).of(size * effort / 2)
        if sources.inputs:
            signal, background = (source(draw) for source in (sources.signal, sources.accidentals))
            made.append(
                Examples(*(_unweighted(draw.rng(), part, draw.count) for part in (signal, background)))
            )
        else:
            made.append(samples.balanced_examples(draw.rng(), sources.detector, 2 * draw.count))
    return made[0], made[1]


def _unweighted(rng: np.random.Generator, pairs: WeightedPairs, count: int) -> WeightedPairs:
    rows = rng.choice(len(pairs), min(count, 4 * len(pairs)), p=pairs.weight / pairs.weight.sum())
    return WeightedPairs.of(pairs[rows].columns, 1 / len(rows))


def weighted_examples(sources: Sources, seed: int, effort: float, safe: bool) -> tuple[Examples, Examples]:
    """Hard examples, weighted by their rates a day, for training and for early stopping."""
    rng = samples.random_stream("training", seed)
    # Large samples are made and thinned a part at a time.
    parts = 1 if sources.inputs else int(np.ceil(effort))
    pilot = None
    made: list[Examples] = []
    for purpose, part, share in [
        *(("training", i, effort / parts) for i in range(parts)),
        ("stopping", 0, _STOPPING_SHARE * min(effort, 4)),
    ]:
        variations = training_variations(rng, _VARIATIONS if effort >= 0.2 else 8) if safe else [NOMINAL]
        draw = Draw(purpose, seed, 0, variations, part, with_far_pairs=True)  # type: ignore[arg-type]
        examples = _all_examples(sources, draw, share, safe)
        pilot = pilot or fit_pilot(rng, examples)
        made.append(hard_examples(rng, examples, pilot, round(_HARD_ROWS * share)))
    *training, stopping = made
    signal = WeightedPairs.averaged([examples.signal for examples in training])
    return Examples(signal, WeightedPairs.averaged([examples.background for examples in training])), stopping


def _all_examples(sources: Sources, draw: Draw, share: float, safe: bool) -> Examples:
    signal = sources.signal(draw.of(_SIGNAL * share))
    background = [sources.accidentals(draw.of(_ACCIDENTALS * share))]
    for process, count in (("bipo214", _BIPO214), ("bipo212", _BIPO212)) if safe else ():
        pairs = simulated_process(sources.detector, process, draw.of(count * share))
        if len(pairs):  # An alpha under the threshold makes no pair.
            background.append(
                WeightedPairs.of(pairs.columns, _BIPO_PER_SIGNAL[process] * signal.weight.sum() / len(pairs))
            )
    return Examples(signal, WeightedPairs.joined(background))
