"""The verb `evaluate`: models against the truth, on events that none of them has seen."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.atmospheric.reconstruction import require_fit_for, sample_cells
from nuscint.detector import DetectorLike
from nuscint.direction.models import DirectionModel, Directions, ModelLike, load_model, short_ids
from nuscint.direction.scores import Scores, reported_groups
from nuscint.direction.truth import checked_truth
from nuscint.errors import InputError
from nuscint.io.atomic import atomic_directory
from nuscint.io.provenance import Provenance
from nuscint.io.samples import Sample
from nuscint.io.tables import write_table
from nuscint.progress import log


def evaluate(
    sample: str | Path,
    models: ModelLike | Sequence[ModelLike] = ("default", "classical"),
    output: str | Path | None = None,
    *,
    detector: DetectorLike | None = None,
    allow_other_detector: bool = False,
) -> dict[str, Any]:
    """Return the figures of each model. With `output`, also write them there, with a report."""
    loaded = load_models([models] if isinstance(models, ModelLike) else models)
    with Sample(sample, detector) as opened:
        for model in loaded.values():
            require_fit_for(model, opened, allow_other_detector)
        scores = score_models(opened, loaded)
        settings = {"models": list(loaded)}
        provenance = Provenance.record(
            "resolution", settings=settings, inputs=[sample], detector=opened.detector
        )
        sample_events = len(opened)
    truth = next(iter(scores.values())).truth
    groups = reported_groups(truth)
    figures = {
        name: {group: score.summary(rows) for group, rows in groups.items()} for name, score in scores.items()
    }
    summary = {
        "events": len(truth["direction"]),
        "left_out_as_seen_in_training": sample_events - len(truth["direction"]),
        "models": figures,
    }
    if output is None:
        return summary

    from nuscint.report.direction import resolution_sections
    from nuscint.report.page import write_page

    rows = [
        {"model": name, "group": group, **values}
        for name in figures
        for group, values in figures[name].items()
    ]
    with atomic_directory(output, [sample]) as folder:
        write_table(
            folder / "resolution.csv", {key: [row[key] for row in rows] for key in rows[0]}, provenance
        )
        title = f"Direction resolution on {Path(sample).name}"
        write_page(folder / "report.html", title, resolution_sections(scores), folder / "figures")
    return {"report": Path(output) / "report.html", **summary}


def load_models(models: Sequence[ModelLike]) -> dict[str, DirectionModel]:
    """By name. Models whose folders have the same name are numbered."""
    if not models:
        raise InputError("No model was given. Name at least one, such as `default`.")
    loaded: dict[str, DirectionModel] = {}
    for number, model in enumerate(map(load_model, models), start=1):
        loaded[f"{model.name} ({number})" if model.name in loaded else model.name] = model
    return loaded


def score_models(sample: Sample, models: dict[str, DirectionModel]) -> dict[str, Scores]:
    truth = checked_truth(sample)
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

    found = {
        name: Directions(np.full((len(sample), 3), np.nan), np.full(len(sample), np.nan)) for name in models
    }
    for rows, usable, cells in sample_cells(sample):
        for name, model in models.items():
            found[name].direction[rows][usable], found[name].cone68_deg[rows][usable] = model.predict(cells)
    truth = {name: values[untouched] for name, values in truth.items()}
    return {name: Scores(truth, Directions(*(part[untouched] for part in found[name]))) for name in models}
