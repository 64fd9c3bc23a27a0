"""The verb `train`: a direction model from simulated samples."""

import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.atmospheric.reconstruction import Samples, feature_settings, sample_cells, sample_paths
from nuscint.detector import Detector, DetectorLike
from nuscint.direction.cells import Cells
from nuscint.direction.classical import ClassicalFit
from nuscint.direction.cones import ConeCalibration
from nuscint.direction.examples import Estimator, Examples, ExampleStore
from nuscint.direction.models import METHODS, MODEL_KIND, DirectionModel, short_ids
from nuscint.direction.resolution import opening_angle_deg, quantile68
from nuscint.direction.truth import checked_truth
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.io.samples import Sample
from nuscint.learning.settings import TrainingSettings

NETWORK_TRAINING = TrainingSettings(
    epochs=30, batch_size=32, learning_rate=3e-3, weight_decay=0.1, gradient_clip=1.0
)
VALIDATION_SHARE = 0.1
_FEWEST_TRAINING_EVENTS = 8


def train(
    samples: Samples,
    output: str | Path,
    *,
    method: str = "equivariant",
    epochs: int = NETWORK_TRAINING.epochs,
    seed: int = 0,
    test_share: float = 0.1,
    detector: DetectorLike | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Write a model to the folder `output`, and return a summary. An interrupted training resumes.

    Events are split by generator event, so that turned copies of one interaction stay together.
    A tenth of them validates and calibrates the cones; `test_share` is left untouched for `evaluate`.
    """
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Use one of: {', '.join(METHODS)}.")
    if not 0 <= test_share <= 0.8:
        raise InputError(f"The test share is {test_share}. Give one from 0 to 0.8.")
    paths, output = sample_paths(samples), Path(output).resolve()
    if output.is_file():
        raise InputError(f"{output}: this is a file. Give a folder for the output.")
    settings = NETWORK_TRAINING.changed(epochs=epochs, seed=seed, device=device)
    data_detector, features, generator_events = _survey(paths, detector)
    distinct = np.random.default_rng(seed).permutation(np.unique(generator_events))
    ends = np.ceil(len(distinct) * np.array([test_share, test_share + VALIDATION_SHARE])).astype(int)
    for_test, for_validation, for_training = np.split(distinct, ends)

    output.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    with tempfile.TemporaryDirectory(
        prefix=f".{output.name}.", suffix=".unfinished", dir=output.parent
    ) as folder:
        training, validation = _collect(paths, detector, for_training, for_validation, Path(folder))
        record: dict[str, Any] = {
            "training_events": len(training),
            "validation_events": len(validation),
            "test_events": int(np.isin(generator_events, for_test).sum()),
        }
        estimator: Estimator
        if method == "classical":
            estimator, history = ClassicalFit.fit(training), []
        else:
            from nuscint.direction.networks.estimator import NetworkEstimator

            identity = f"{len(training)} events, checksum {zlib.crc32(training.directions.tobytes())}"
            estimator, epochs_run = NetworkEstimator.fit(training, validation, settings, checkpoint, identity)
            history = [epoch.model_dump() for epoch in epochs_run]
        cones, record["validation_angle68_deg"] = _calibrate_cones(estimator, validation)
        del training, validation

    recorded = {"method": method, "features": features, "test_share": test_share}
    if history:
        recorded["training"] = settings.model_dump()
    provenance = Provenance.record(
        MODEL_KIND, settings=recorded, seed=seed, inputs=paths, detector=data_detector
    )
    seen = np.sort(short_ids(np.concatenate([for_training, for_validation])))
    DirectionModel(
        output.name, method, estimator, cones, seen, provenance, record | {"history": history}
    ).save(output, paths)
    checkpoint.unlink(missing_ok=True)
    return {"output": output, "method": method, **record, "epochs": len(history)}


def _survey(
    paths: list[Path], detector: DetectorLike | None
) -> tuple[Detector, dict[str, Any] | None, np.ndarray]:
    """The samples' one detector and feature settings, and every row's generator event."""
    kinds, generator_events = [], []
    for path in paths:
        with Sample(path, detector) as sample:
            generator_events.append(checked_truth(sample)["generator_event"])
            kinds.append((sample.detector, feature_settings(sample)))
        (first_detector, first_features), (this_detector, this_features) = kinds[0], kinds[-1]
        if (this_detector.fingerprint(), this_features) != (first_detector.fingerprint(), first_features):
            raise InputError(
                f"{path}: its detector or features ({this_detector.fingerprint()}; {this_features}) are not "
                f"those of {paths[0]} ({first_detector.fingerprint()}; {first_features}). Train on samples "
                "of one kind."
            )
    return *kinds[0], np.concatenate(generator_events)


def _collect(
    paths: list[Path],
    detector: DetectorLike | None,
    for_training: np.ndarray,
    for_validation: np.ndarray,
    folder: Path,
) -> tuple[Examples, Examples]:
    training, validation = ExampleStore(folder / "training"), ExampleStore(folder / "validation")
    for path in paths:
        with Sample(path, detector) as sample:
            truth = checked_truth(sample)
            belongs = [np.isin(truth["generator_event"], ids) for ids in (for_training, for_validation)]
            for rows, usable, cells in sample_cells(sample):
                for store, mask in zip((training, validation), belongs, strict=True):
                    kept, kept_cells = (
                        usable & mask[rows],
                        Cells(*(part[mask[rows][usable]] for part in cells)),
                    )
                    store.add(kept_cells, truth["direction"][rows][kept], truth["weight"][rows][kept])
    if training.count < _FEWEST_TRAINING_EVENTS or not validation.count:
        raise InputError(
            f"{', '.join(map(str, paths))}: {training.count} usable events to train on and "
            f"{validation.count} to validate on are too few. Simulate more: a useful network needs "
            "thousands."
        )
    return training.examples(), validation.examples()


def _calibrate_cones(estimator: Estimator, validation: Examples) -> tuple[ConeCalibration, float]:
    found, log_width = map(np.concatenate, zip(*map(estimator, validation.chunks()), strict=True))
    angles = opening_angle_deg(found, validation.directions)
    cones = ConeCalibration.fit(angles, log_width, validation.cells.scalar("charge"), validation.weights)
    return cones, quantile68(angles, validation.weights)
