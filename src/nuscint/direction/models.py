"""A direction model: an estimator, the calibration of its cones, and the record of how it was made."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nuscint.detector import Detector
from nuscint.direction.cells import Cells
from nuscint.direction.classical import ClassicalFit
from nuscint.direction.cones import ConeCalibration
from nuscint.direction.examples import Estimator
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.learning.bundle import Bundle, load_bundle, save_bundle

MODEL_KIND = "direction model"
BUILT_IN_FOLDER = Path(__file__).parent / "built_in"
BUILT_IN = ("default", "classical")
METHODS = ("equivariant", "classical")
_SEEN_KEY = "seen_events"


class Directions(NamedTuple):
    """Unit vectors along the flight, in detector coordinates."""

    direction: np.ndarray
    cone68_deg: np.ndarray


def short_ids(generator_events: np.ndarray) -> np.ndarray:
    """What a model keeps of the generator events that it has seen."""
    return generator_events.astype(np.uint32)


@dataclass(frozen=True)
class DirectionModel:
    """`seen` holds the `short_ids` of its training and validation events, which no evaluation may use."""

    name: str
    method: str
    estimator: Estimator
    cones: ConeCalibration
    seen: np.ndarray
    provenance: Provenance
    training: dict[str, Any]

    @property
    def detector(self) -> Detector:
        assert self.provenance.detector is not None
        return self.provenance.detector

    def predict(self, cells: Cells) -> Directions:
        if not len(cells.frame):
            return Directions(np.empty((0, 3)), np.empty(0))
        in_frame, log_width = self.estimator(cells)
        direction = np.einsum("ei,eij->ej", in_frame, cells.frame, dtype=np.float64)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        return Directions(direction, self.cones.cone_deg(log_width, cells.scalar("charge")))

    def save(self, folder: str | Path, inputs: Iterable[object] = ()) -> None:
        estimator, weights = self.estimator.stored()
        description = {
            "method": self.method,
            "estimator": estimator,
            "cones": self.cones.model_dump(),
            "training": self.training,
        }
        save_bundle(Bundle(self.provenance, description, {**weights, _SEEN_KEY: self.seen}), folder, inputs)


ModelLike = DirectionModel | str | Path


def load_model(model: ModelLike) -> DirectionModel:
    """A built-in model by its name, or a folder."""
    if isinstance(model, DirectionModel):
        return model
    folder = BUILT_IN_FOLDER / model if isinstance(model, str) and model in BUILT_IN else Path(model)
    if not folder.is_dir():
        raise InputError(
            f"{model}: no such model. Give a folder from `train`, or one of: {', '.join(BUILT_IN)}."
        )
    bundle = load_bundle(folder, MODEL_KIND)
    description, weights = bundle.description, dict(bundle.weights)
    try:
        seen = weights.pop(_SEEN_KEY)
        estimator = _restore(description["method"], description["estimator"], weights)
        cones = ConeCalibration.parse(description["cones"], folder)
        training = description["training"]
        if bundle.provenance.detector is None:
            raise KeyError("detector")
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{folder}: not a model that this version can run ({str(error).splitlines()[0]}). "
            "Copy it again, or upgrade nuscint."
        ) from None
    return DirectionModel(
        folder.resolve().name, description["method"], estimator, cones, seen, bundle.provenance, training
    )


def _restore(method: str, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Estimator:
    if method == "classical":
        return ClassicalFit.restore(description, weights)
    if method == "equivariant":
        from nuscint.direction.networks.estimator import NetworkEstimator

        return NetworkEstimator.restore(description, weights)
    raise KeyError(method)
