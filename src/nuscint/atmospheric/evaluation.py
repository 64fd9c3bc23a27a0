"""The verb `evaluate`: models against the truth, on events that none of them has seen."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.atmospheric.sample_reading import require_fit_for, sample_paths, tracked_batches, tubes_of
from nuscint.detector import DetectorLike
from nuscint.direction.models import (
    BUILT_IN,
    Answers,
    DirectionModel,
    ModelLike,
    joined,
    load_model,
    short_ids,
)
from nuscint.direction.results import ByModel, Results
from nuscint.direction.scores import Scores
from nuscint.direction.truth import checked_truth
from nuscint.direction.variations import ROBUSTNESS, Variation
from nuscint.errors import InputError
from nuscint.io.atomic import atomic_directory, require_writable_folder
from nuscint.io.provenance import Provenance
from nuscint.io.samples import CHARGE, Sample
from nuscint.io.tables import write_table
from nuscint.progress import log

# The name of the case with no variation.
_PLAIN = ""


def evaluate(
    sample: str | Path,
    models: ModelLike | Sequence[ModelLike] = BUILT_IN,
    output: str | Path | None = None,
    *,
    compare: Sequence[str | Path] = (),
    robustness: bool = False,
    detector: DetectorLike | None = None,
    allow_other_detector: bool = False,
    device: str | None = None,
) -> dict[str, Any]:
    """Return the figures of each model. With `output`, also write tables and a report there.

    `compare` names samples from another generator, transport or detector state. `robustness` repeats
    the sample with dead tubes, wrong calibrations, a shifted trigger and turned events.
    """
    paths = sample_paths([sample, *compare])
    if output is not None:
        require_writable_folder(output, paths)
    loaded = load_models([models] if isinstance(models, ModelLike) else models, device)
    for path in paths:
        with Sample(path, detector) as opened:
            checked_truth(opened)
            for model in loaded.values():
                require_fit_for(model, opened, allow_other_detector)
    others = {}
    for path in paths[1:]:
        with Sample(path, detector) as opened:
            others[str(path) if path.name in others else path.name] = score_models(opened, loaded)
    with Sample(sample, detector) as opened:
        varied = _score_cases(opened, loaded, ROBUSTNESS if robustness else {})
        results = Results(varied.pop(_PLAIN), opened.detector.vessel.farthest_m, varied, others)
        events = len(next(iter(results.scores.values())).usable)
        summary = {
            "events": events,
            "left_out_as_seen_in_training": len(opened) - events,
            **_figures(results),
        }
        if output is None:
            return summary
        _write(results, loaded, opened, Path(output), paths)
    return {"report": Path(output) / "report.html", **summary}


def _figures(results: Results) -> dict[str, Any]:
    figures: dict[str, Any] = {name: {} for name in results.scores}
    for row in map(dict, results.resolution):
        figures[row.pop("model")][row.pop("group")] = row
    return {"models": figures}


def _write(
    results: Results, models: Mapping[str, DirectionModel], sample: Sample, output: Path, inputs: list[Path]
) -> None:
    from nuscint.report.direction import evaluation_sections
    from nuscint.report.page import write_page

    settings = {"models": list(results.scores)}
    provenance = Provenance.record("resolution", settings=settings, inputs=inputs, detector=sample.detector)
    first_events = sample.features(0, 16)
    brightest = first_events[np.nansum(first_events[..., CHARGE], axis=1).argmax()]
    histories = {name: epochs for name, model in models.items() if (epochs := model.training["history"])}
    sections = evaluation_sections(results, brightest, sample.positions_m, histories)
    with atomic_directory(output, inputs) as folder:
        for name, rows in results.tables.items():
            write_table(
                folder / f"{name}.csv", {key: [row[key] for row in rows] for key in rows[0]}, provenance
            )
        write_page(
            folder / "report.html",
            f"Direction resolution on {sample.path.name}",
            sections,
            folder / "figures",
        )


def load_models(models: Sequence[ModelLike], device: str | None = None) -> dict[str, DirectionModel]:
    """By name. Models whose folders have the same name are numbered."""
    if not models:
        raise InputError("No model was given. Name at least one, such as `default`.")
    loaded: dict[str, DirectionModel] = {}
    for number, model in enumerate((load_model(model, device) for model in models), start=1):
        loaded[f"{model.name} ({number})" if model.name in loaded else model.name] = model
    return loaded


def score_models(sample: Sample, models: Mapping[str, DirectionModel]) -> ByModel:
    return _score_cases(sample, models, {})[_PLAIN]


def _score_cases(
    sample: Sample, models: Mapping[str, DirectionModel], variations: Mapping[str, Variation]
) -> dict[str, ByModel]:
    truth, tubes = checked_truth(sample), tubes_of(sample)
    untouched = _untouched(sample, truth, models)
    rng = np.random.default_rng(0)
    found: dict[str, dict[str, list[Answers]]] = {
        case: {name: [] for name in models} for case in (_PLAIN, *variations)
    }
    for rows, batch in tracked_batches(sample):
        plain = batch if untouched[rows].all() else batch[untouched[rows]]
        for case, variation in ((_PLAIN, None), *variations.items()):
            features = plain if variation is None else variation.applied(plain, tubes, rng)
            for name, model in models.items():
                answers = model.predict(features, tubes)
                found[case][name].append(answers if variation is None else variation.turned_back(answers))
    truth = {name: values[untouched] for name, values in truth.items()}
    return {
        case: {
            name: Scores(truth, joined(parts), models[name].scope.flavour) for name, parts in by_model.items()
        }
        for case, by_model in found.items()
    }


def _untouched(
    sample: Sample, truth: Mapping[str, np.ndarray], models: Mapping[str, DirectionModel]
) -> np.ndarray:
    seen = np.concatenate([model.seen for model in models.values()])
    untouched = ~np.isin(short_ids(truth["generator_event"]), seen)
    if not untouched.any():
        raise InputError(
            f"{sample.path}: none of its {len(sample)} events is new to the models. "
            "Simulate a sample from other generator events."
        )
    if not untouched.all():
        log.info(
            "Leaving out %d of %d events, which a model has seen in training.",
            np.sum(~untouched),
            len(sample),
        )
    return untouched
