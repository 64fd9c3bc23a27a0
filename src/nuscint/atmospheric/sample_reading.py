"""How `train`, `reconstruct` and `evaluate` read their samples, and check them against a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.direction.models import DirectionModel
from nuscint.direction.tubes import Tubes
from nuscint.errors import InputError
from nuscint.io.samples import Sample
from nuscint.progress import track

BATCH_EVENTS = 64

Samples = str | Path | Sequence[str | Path]


def sample_paths(samples: Samples) -> list[Path]:
    paths = [Path(samples)] if isinstance(samples, str | Path) else [Path(path) for path in samples]
    if not paths:
        raise InputError("No sample was given. Name at least one file.")
    resolved = [path.resolve() for path in paths]
    for number, path in enumerate(paths):
        if resolved[number] in resolved[:number]:
            raise InputError(f"{path}: the sample is given twice. Name each file once.")
    return paths


def tubes_of(sample: Sample) -> Tubes:
    return Tubes.of(sample.detector, sample.positions_m, sample.types)


def tracked_batches(sample: Sample) -> Iterator[tuple[slice, np.ndarray]]:
    return track(
        sample.batches(BATCH_EVENTS), f"{sample.path.name}, batches", -(-len(sample) // BATCH_EVENTS)
    )


def require_fit_for(model: DirectionModel, sample: Sample, allow_other_detector: bool) -> None:
    if allow_other_detector:
        return
    model.detector.require_same(sample.detector, f"{sample.path}: the model {model.name}")
    learnt, given = model.provenance.settings.get("features") or {}, feature_settings(sample) or {}
    if any(learnt[name] != given[name] for name in learnt.keys() & given.keys()):
        raise InputError(
            f"{sample.path}: its features were taken with {given}, but the model {model.name} learnt from "
            f"{learnt}. Take them again that way, train a model on them, or pass --allow-other-detector."
        )


def feature_settings(sample: Sample) -> dict[str, Any] | None:
    """How the features were defined, if the file says."""
    return sample.provenance.settings.get("features") if sample.provenance else None
