"""The shape and the training settings of each pair network."""

import json
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from nuscint.errors import InputError
from nuscint.io.atomic import require_file
from nuscint.learning.settings import TrainingSettings
from nuscint.selection.pairs import ALL_INPUTS, SYMMETRIC_INPUTS
from nuscint.settings import Settings

Activation = Literal["relu", "leaky_relu", "silu", "prelu", "tanh"]
Initialisation = Literal["xavier_uniform", "xavier_normal", "orthogonal", "normal", "uniform"]


class NetworkRecipe(Settings):
    inputs: tuple[str, ...]
    # Ramps for each input, twice as many for an energy; with 0, inputs are only standardised.
    ramps: NonNegativeInt
    widths: tuple[PositiveInt, ...] = Field(min_length=1)
    activation: Activation = "relu"
    batch_norm: bool = False
    initialisation: Initialisation = "xavier_uniform"
    training: TrainingSettings

    @field_validator("inputs")
    @classmethod
    def _known_inputs(cls, inputs: tuple[str, ...]) -> tuple[str, ...]:
        if not set(SYMMETRIC_INPUTS) <= set(inputs) <= set(ALL_INPUTS):
            raise ValueError(f"list {', '.join(SYMMETRIC_INPUTS)}, and any of the angles")
        return inputs


def read_recipe(path: str | Path) -> NetworkRecipe:
    """A JSON file such as `tune` writes."""
    try:
        values = json.loads(require_file(path).read_bytes())
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    return NetworkRecipe.parse(values, path)


COMPACT = NetworkRecipe(
    inputs=SYMMETRIC_INPUTS,
    ramps=10,
    widths=(48, 32),
    training=TrainingSettings(
        epochs=50, batch_size=2048, learning_rate=0.02, weight_decay=0.02, gradient_clip=1.0, device="cpu"
    ),
)

# Far larger than is useful, to show how much is left to gain.
CEILING = COMPACT.changed(
    inputs=ALL_INPUTS,
    ramps=16,
    widths=(192, 128, 128),
    training=COMPACT.training.changed(epochs=25, learning_rate=8e-3, device="auto"),
)

# arXiv:2406.12901, Table 2. Its 84k weights imply batch normalisation. The schedule and the
# initialisation are our assumptions.
PAPER = NetworkRecipe(
    inputs=ALL_INPUTS,
    ramps=0,
    widths=(96, 240, 240),
    batch_norm=True,
    training=TrainingSettings(
        epochs=200, batch_size=1024, learning_rate=3.5e-4, schedule="exponential", patience=20
    ),
)
