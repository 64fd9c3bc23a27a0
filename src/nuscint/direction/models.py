"""A direction model: an estimator, the calibration of its cones, and the record of how it was made."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nuscint.detector import Detector
from nuscint.direction.cones import ConeCalibration
from nuscint.direction.estimators import METHODS, Estimator
from nuscint.direction.truth import FLAVOURS
from nuscint.direction.tubes import Tubes
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.io.samples import FEATURES
from nuscint.learning.bundle import Bundle, is_built_in, load_bundle, save_bundle
from nuscint.learning.devices import resolve_device
from nuscint.settings import Settings

MODEL_KIND = "direction model"
BUILT_IN_FOLDER = Path(__file__).parent / "built_in"
BUILT_IN = ("default", "classical")
_SEEN_KEY = "seen_events"

# `direction` (events, 3) along the flight and `cone68_deg`; from some models also `energy_gev`, `vertex_m` and
# `p_<flavour>`. An unusable event has NaN in all.
Answers = dict[str, Any]


class Scope(Settings):
    """The features that a model reads, the events that it is for, and what it has learnt beside the direction."""

    features: tuple[str, ...] = FEATURES
    flavour: Literal["muon", "electron"] | None = None
    energy: bool = False
    vertex: bool = False
    flavours: tuple[str, ...] = ()

    def blanked(self, features: np.ndarray) -> np.ndarray:
        """With NaN for the features that the model does not read."""
        if len(self.features) == len(FEATURES):
            return features
        return features * np.array([1 if name in self.features else np.nan for name in FEATURES], np.float32)


def short_ids(generator_events: np.ndarray) -> np.ndarray:
    """What a model keeps of the generator events that it has seen."""
    return generator_events.astype(np.uint32)


def joined(batches: Iterable[Answers]) -> Answers:
    parts = list(batches)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def features_in(event: np.ndarray) -> tuple[str, ...]:
    """Those that any tube of the event has."""
    return tuple(name for name, values in zip(FEATURES, event.T, strict=True) if np.isfinite(values).any())


@dataclass(frozen=True)
class DirectionModel:
    """`seen` holds the `short_ids` of its training and validation events, which no evaluation may use."""

    name: str
    method: str
    estimator: Estimator
    scope: Scope
    cones: ConeCalibration
    seen: np.ndarray
    provenance: Provenance
    training: dict[str, Any]
    device: str = "cpu"

    @property
    def detector(self) -> Detector:
        assert self.provenance.detector is not None
        return self.provenance.detector

    @property
    def answer_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of one event's `Answers`."""
        shapes: dict[str, tuple[int, ...]] = {"direction": (3,), "cone68_deg": ()}
        if self.scope.energy:
            shapes["energy_gev"] = ()
        if self.scope.vertex:
            shapes["vertex_m"] = (3,)
        return shapes | {f"p_{name}": () for name in self.scope.flavours}

    def predict(self, features: np.ndarray, tubes: Tubes) -> Answers:
        """From (events, PMTs, 6) float32."""
        answers = {
            name: np.full((len(features), *shape), np.nan) for name, shape in self.answer_shapes.items()
        }
        usable, inputs = self.estimator.encode(self.scope.blanked(features), tubes)
        if not usable.any():
            return answers
        present = features_in(features[usable.argmax()])
        if lacking := [name for name in self.scope.features if name not in present]:
            raise InputError(
                f"The model {self.name} needs the features {', '.join(lacking)}, which these events lack. "
                "Train a model on a sample like this one."
            )
        for name, values in self.answers(np, self.estimator.estimate(inputs, self.device)).items():
            answers[name][usable] = values
        answers["direction"] /= np.linalg.norm(answers["direction"], axis=1, keepdims=True)
        return answers

    def answers(self, xp: Any, estimates: dict[str, Any]) -> Answers:
        """`xp` is numpy, or torch for the export."""
        cone = self.cones.cone_deg(xp, estimates["log_width"], estimates["log_charge"])
        answers = {"direction": estimates["direction"], "cone68_deg": cone}
        if self.scope.energy:
            answers["energy_gev"] = xp.exp(estimates["log_energy"])
        if self.scope.vertex:
            answers["vertex_m"] = estimates["vertex_m"]
        odds = {
            name: xp.exp(estimates["flavour_logits"][:, FLAVOURS.index(name)].clip(-40, 40))
            for name in self.scope.flavours
        }
        return answers | {f"p_{name}": value / sum(odds.values()) for name, value in odds.items()}

    def digest(self) -> str:
        """Changes with anything that changes the answers."""
        description, weights = self.estimator.stored()
        parts = repr((description, self.scope, self.cones)).encode(), *(w.tobytes() for w in weights.values())
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def save(self, folder: str | Path, inputs: Iterable[object] = ()) -> None:
        estimator, weights = self.estimator.stored()
        description = {
            "method": self.method,
            "estimator": estimator,
            "scope": self.scope.model_dump(),
            "cones": self.cones.model_dump(),
            "training": self.training,
        }
        save_bundle(Bundle(self.provenance, description, {**weights, _SEEN_KEY: self.seen}), folder, inputs)


ModelLike = DirectionModel | str | Path


def load_model(model: ModelLike, device: str | None = None) -> DirectionModel:
    """A built-in model by its name, or a folder. It runs on the CPU unless a `device` is named."""
    model = model if isinstance(model, DirectionModel) else _read_model(model)
    return model if device is None else replace(model, device=resolve_device(device))


def _read_model(model: str | Path) -> DirectionModel:
    folder = BUILT_IN_FOLDER / model if is_built_in(model, BUILT_IN) else Path(model)
    if not folder.is_dir():
        raise InputError(
            f"{model}: no such model. Give a folder from `train`, or one of: {', '.join(BUILT_IN)}."
        )
    bundle = load_bundle(folder, MODEL_KIND)
    description, weights = bundle.description, dict(bundle.weights)
    try:
        seen, method, training = weights.pop(_SEEN_KEY), description["method"], description["training"]
        estimator = METHODS[method].estimator().restore(description["estimator"], weights)
        scope = Scope.parse(description["scope"], folder)
        cones = ConeCalibration.parse(description["cones"], folder)
        if bundle.provenance.detector is None:
            raise KeyError("detector")
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{folder}: not a model that this version can run ({str(error).splitlines()[0]}). "
            "Copy it again, or upgrade nuscint."
        ) from None
    return DirectionModel(
        folder.resolve().name, method, estimator, scope, cones, seen, bundle.provenance, training
    )
