"""How a network is trained, and the record of how that went. Importing this does not load PyTorch."""

import math
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from nuscint.settings import Settings


class Epoch(Settings):
    training_loss: float
    validation_loss: float
    learning_rate: float
    seconds: float
    cpu_seconds: float


class TrainingSettings(Settings):
    epochs: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    optimizer: Literal["adam", "sgd", "rmsprop"] = "adam"
    schedule: Literal["none", "exponential", "plateau", "cosine"] = "cosine"
    weight_decay: NonNegativeFloat = 0.0
    gradient_clip: PositiveFloat | None = None
    # Epochs without a better validation loss before training stops.
    patience: PositiveInt | None = None
    seed: NonNegativeInt = 0
    device: str = "auto"
    # With several, each batch is shared out among as many processes.
    devices: PositiveInt = 1
    bfloat16: bool = False

    def rate_at(self, progress: float, history: list[Epoch]) -> float:
        """The learning rate after `progress` epochs. It has no state, so a resumed run follows it exactly."""
        if self.schedule == "cosine":
            share = progress / self.epochs
            warm_up = min(1.0, 0.05 + share / 0.02)
            return self.learning_rate * warm_up * 0.5 * (1 + math.cos(math.pi * share))
        if self.schedule == "exponential":
            return self.learning_rate * 0.9 ** len(history)
        if self.schedule == "plateau" and history:
            stalled = epochs_since_best(history)
            return history[-1].learning_rate * (0.5 if stalled and stalled % 3 == 0 else 1.0)
        return self.learning_rate


def epochs_since_best(history: list[Epoch]) -> int:
    losses = [epoch.validation_loss for epoch in history]
    return len(losses) - 1 - losses.index(min(losses))
