"""The verb `train`: a direction model from samples with truth."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nuscint.atmospheric.sample_reading import (
    BATCH_EVENTS,
    Samples,
    feature_settings,
    sample_paths,
    tracked_batches,
    tubes_of,
)
from nuscint.detector import Detector, DetectorLike
from nuscint.direction.cones import ConeCalibration
from nuscint.direction.estimators import METHODS, Estimator
from nuscint.direction.examples import Examples, ExampleStore, Targets
from nuscint.direction.models import MODEL_KIND, DirectionModel, Scope, features_in, joined, short_ids
from nuscint.direction.resolution import opening_angle_deg, quantile68
from nuscint.direction.truth import FLAVOURS, checked_truth, flavour_of
from nuscint.direction.tubes import Tubes
from nuscint.direction.variations import Variation
from nuscint.errors import InputError
from nuscint.io.atomic import require_writable_folder
from nuscint.io.provenance import Provenance
from nuscint.io.samples import CHARGE, FEATURES, FIRST_HIT, Sample
from nuscint.learning.devices import resolve_device

VALIDATION_SHARE = 0.1
_FEWEST_TRAINING_EVENTS = 8
_TRAINING, _VALIDATION, _TEST, _NOT_WANTED = range(4)


@dataclass(frozen=True)
class _Survey:
    """What the samples hold. The detector, tubes and features are the first one's."""

    detector: Detector
    tubes: Tubes
    feature_settings: dict[str, Any] | None
    features: tuple[str, ...]
    truths: list[dict[str, np.ndarray]]


def train(
    samples: Samples,
    output: str | Path,
    *,
    method: str = "equivariant",
    flavour: Literal["muon", "electron"] | None = None,
    features: Sequence[str] | None = None,
    size: Mapping[str, int] | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    test_share: float = 0.1,
    detector: DetectorLike | None = None,
    device: str = "auto",
    devices: int | None = None,
    bfloat16: bool = False,
) -> dict[str, Any]:
    """Write a model to the folder `output`, and return a summary. An interrupted training resumes.

    Events are split by generator event, so that turned copies of one interaction stay together.
    A tenth of them validates and calibrates the cones; `test_share` is left untouched for `evaluate`.
    `flavour` keeps only its charged-current events. `features` defaults to all that the sample has.
    `size` changes the equivariant network's `cell_width`, `scalars`, `vectors` or `rounds`.
    """
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Use one of: {', '.join(METHODS)}.")
    if not 0 <= test_share <= 0.8:
        raise InputError(f"The test share is {test_share}. Give one from 0 to 0.8.")
    paths, output, recipe = sample_paths(samples), Path(output).resolve(), METHODS[method]
    require_writable_folder(output, paths)
    asked = {"epochs": epochs, "batch_size": batch_size, "devices": devices}
    settings = recipe.training.changed(
        seed=seed,
        device=resolve_device(device) if recipe.is_network else "cpu",
        bfloat16=bfloat16,
        **{name: value for name, value in asked.items() if value is not None},
    )
    if devices is None and recipe.is_large and settings.device == "cuda":
        settings = settings.changed(devices=_gpu_count(settings.batch_size))
    survey = _survey(paths, detector)
    scope = Scope.parse({"features": _chosen_features(features, survey, paths[0]), "flavour": flavour})
    parts = _split(survey.truths, scope, test_share, seed)
    estimator = recipe.estimator().untrained(survey.tubes, dict(size or {}), seed)

    output.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    with tempfile.TemporaryDirectory(
        prefix=f".{output.name}.", suffix=".unfinished", dir=output.parent
    ) as folder:
        stores = ExampleStore(Path(folder, "training")), ExampleStore(Path(folder, "validation"))
        rng = np.random.default_rng([seed, 1])
        for path, truth, part in zip(paths, survey.truths, parts, strict=True):
            with Sample(path, detector) as sample:
                _collect(sample, Targets.of(truth), part, estimator, scope, recipe.varied_copies, rng, stores)
        training, validation = _enough_examples(stores, paths)
        history = estimator.learn(training, validation, settings, checkpoint)
        chunks = validation.chunks(BATCH_EVENTS)
        estimates = joined(estimator.estimate(inputs, settings.device) for inputs, _ in chunks)

    cones, angle68 = _calibrated_cones(estimates, validation.targets)
    part = np.concatenate(parts)
    seen = np.concatenate([truth["generator_event"] for truth in survey.truths])[part <= _VALIDATION]
    record = {
        "training_events": len(training),
        "validation_events": len(validation),
        "test_events": int(np.sum(part == _TEST)),
        "validation_angle68_deg": angle68,
        "training_s": sum(epoch.seconds for epoch in history),
    }
    recorded = {"method": method, "features": survey.feature_settings, "test_share": test_share}
    if history:
        recorded["training"] = settings.model_dump()
    model = DirectionModel(
        output.name,
        method,
        estimator,
        _with_answers(scope, estimates, training.targets),
        cones,
        np.unique(short_ids(seen)),
        Provenance.record(MODEL_KIND, settings=recorded, seed=seed, inputs=paths, detector=survey.detector),
        record | {"history": [epoch.model_dump() for epoch in history]},
    )
    model.save(output, paths)
    checkpoint.unlink(missing_ok=True)
    return {"output": output, "method": method, **record, "epochs": len(history)}


def _gpu_count(batch_size: int) -> int:
    """Batch normalisation needs a few events on each."""
    import torch

    return max(min(torch.cuda.device_count(), batch_size // 4), 1)


def _survey(paths: list[Path], detector: DetectorLike | None) -> _Survey:
    with Sample(paths[0], detector) as first:
        present = features_in(first.features(0, BATCH_EVENTS).reshape(-1, len(FEATURES)))
        survey = _Survey(first.detector, tubes_of(first), feature_settings(first), present, [])
    for path in paths:
        with Sample(path, detector) as sample:
            survey.truths.append(checked_truth(sample))
            if (
                not sample.detector.same_as(survey.detector)
                or feature_settings(sample) != survey.feature_settings
            ):
                raise InputError(
                    f"{path}: its detector or features ({sample.detector.fingerprint()}; {feature_settings(sample)}) "
                    f"are not those of {paths[0]} ({survey.detector.fingerprint()}; {survey.feature_settings}). "
                    "Train on samples of one kind."
                )
    return survey


def _chosen_features(asked: Sequence[str] | None, survey: _Survey, path: Path) -> tuple[str, ...]:
    wanted = {*(survey.features if asked is None else asked), FEATURES[CHARGE], FEATURES[FIRST_HIT]}
    if lacking := wanted.difference(survey.features):
        raise InputError(
            f"{path}: its first events have no feature {', '.join(sorted(lacking))}. "
            f"They have: {', '.join(survey.features) or 'none'}."
        )
    return tuple(name for name in FEATURES if name in wanted)


def _split(
    truths: list[dict[str, np.ndarray]], scope: Scope, test_share: float, seed: int
) -> list[np.ndarray]:
    """For each sample, the part that each row goes to."""
    distinct = np.unique(np.concatenate([truth["generator_event"] for truth in truths]))
    place = np.random.default_rng(seed).permutation(len(distinct))
    ends = np.ceil(len(distinct) * np.array([test_share, test_share + VALIDATION_SHARE]))
    part_of = np.select([place < ends[0], place < ends[1]], [_TEST, _VALIDATION], _TRAINING)
    parts = []
    for truth in truths:
        wanted = scope.flavour is None or flavour_of(truth) == FLAVOURS.index(scope.flavour)
        parts.append(
            np.where(wanted, part_of[np.searchsorted(distinct, truth["generator_event"])], _NOT_WANTED)
        )
    return parts


def _collect(
    sample: Sample,
    targets: Targets,
    part: np.ndarray,
    estimator: Estimator,
    scope: Scope,
    varied_copies: int,
    rng: np.random.Generator,
    stores: tuple[ExampleStore, ExampleStore],
) -> None:
    tubes = tubes_of(sample)
    for rows, batch in tracked_batches(sample):
        for code, copies in ((_TRAINING, varied_copies), (_VALIDATION, 0)):
            chosen = np.flatnonzero(part[rows] == code)
            features = scope.blanked(batch[chosen])
            usable, plain = estimator.encode(features, tubes)
            versions = [plain]
            for _ in range(copies):
                still_usable, varied = estimator.encode(
                    Variation.drawn(rng).applied(features, tubes, rng), tubes
                )
                # An event that the variation leaves with too few tubes stays as it was.
                versions.append(tuple(values.copy() for values in plain))
                for values, new_values in zip(versions[-1], varied, strict=True):
                    values[still_usable[usable]] = new_values[usable[still_usable]]
            stores[code].add(versions, targets.take(rows).take(chosen[usable]))


def _enough_examples(
    stores: tuple[ExampleStore, ExampleStore], paths: list[Path]
) -> tuple[Examples, Examples]:
    training, validation = (store.measurable_count for store in stores)
    if training < _FEWEST_TRAINING_EVENTS or not validation:
        raise InputError(
            f"{', '.join(map(str, paths))}: {training} usable charged-current events to train on and "
            f"{validation} to validate on are too few. Simulate more: a useful network needs thousands."
        )
    return stores[0].examples(), stores[1].examples()


def _calibrated_cones(estimates: dict[str, np.ndarray], targets: Targets) -> tuple[ConeCalibration, float]:
    """The calibration, and the 68 % angle of the events that it comes from."""
    rows = targets.is_measurable > 0
    angles, weights = opening_angle_deg(estimates["direction"], targets.direction)[rows], targets.weight[rows]
    cones = ConeCalibration.fit(angles, estimates["log_width"][rows], estimates["log_charge"][rows], weights)
    return cones, quantile68(angles, weights)


def _with_answers(scope: Scope, estimates: dict[str, np.ndarray], targets: Targets) -> Scope:
    """A model answers only what it has had examples of."""

    def enough(known: np.ndarray) -> bool:
        return bool(known.sum() >= _FEWEST_TRAINING_EVENTS)

    flavours = tuple(name for index, name in enumerate(FLAVOURS) if enough(targets.flavour == index))
    return scope.changed(
        energy="log_energy" in estimates and enough(np.isfinite(targets.log_energy) * targets.is_measurable),
        vertex="vertex_m" in estimates and enough(np.isfinite(targets.vertex_m[:, 0])),
        flavours=flavours if "flavour_logits" in estimates and len(flavours) > 1 else (),
    )
