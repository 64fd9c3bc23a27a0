"""What every method of finding a direction offers, and the list of methods."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from nuscint.direction.examples import Examples, Inputs
from nuscint.direction.tubes import Tubes
from nuscint.learning.settings import Epoch, TrainingSettings

# Always `direction` (unit vectors along the flight), `log_charge`, and a `log_width` that need only rise with the
# error. Some methods add `vertex_m`, `log_energy` and `flavour_logits`.
Estimates = dict[str, np.ndarray]


class Estimator(Protocol):
    @classmethod
    def untrained(cls, tubes: Tubes, size: dict[str, Any], seed: int) -> Self: ...

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Self: ...

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """A description fit for JSON, and the weights."""

    def encode(self, features: np.ndarray, tubes: Tubes) -> tuple[np.ndarray, Inputs]:
        """Which of the (events, PMTs, 6) are usable, and the inputs of those."""

    def estimate(self, inputs: Inputs, device: str = "cpu") -> Estimates: ...

    def learn(
        self, training: Examples, validation: Examples, settings: TrainingSettings, checkpoint: Path
    ) -> list[Epoch]: ...


@dataclass(frozen=True)
class Method:
    """`varied_copies` of each training event are made with dead tubes and wrong calibrations."""

    implementation: str
    training: TrainingSettings
    varied_copies: int = 0
    is_large: bool = False

    @property
    def is_network(self) -> bool:
        return self.implementation.startswith("networks.")

    def estimator(self) -> type[Estimator]:
        module, name = self.implementation.split(":")
        return getattr(import_module(f"nuscint.direction.{module}"), name)


def _large(implementation: str, batch_size: int, learning_rate: float) -> Method:
    settings = TrainingSettings(
        epochs=40, batch_size=batch_size, learning_rate=learning_rate, weight_decay=0.01
    )
    return Method(implementation, settings, is_large=True)


_EQUIVARIANT = TrainingSettings(
    epochs=30, batch_size=32, learning_rate=3e-3, weight_decay=0.1, gradient_clip=1.0
)
METHODS = {
    "equivariant": Method("networks.equivariant:EquivariantNetwork", _EQUIVARIANT, varied_copies=3),
    "classical": Method("classical:ClassicalFit", _EQUIVARIANT),
    "efficientnet": _large("networks.efficientnet:EfficientNet", 24, 1e-3),
    "deepsphere": _large("networks.deepsphere:DeepSphere", 16, 3e-3),
    "pointnet": _large("networks.pointnet:PointNet", 24, 1e-3),
}
