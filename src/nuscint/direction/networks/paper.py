"""What the paper's three networks share: they read the features of one fixed set of tubes, and give a vector."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from nuscint.direction.cells import FEWEST_TIMED_TUBES
from nuscint.direction.cells.formulas import is_number, is_timed, light
from nuscint.direction.examples import Examples, Inputs, Targets
from nuscint.direction.networks.base import DirectionNetwork, Outputs, distance
from nuscint.direction.tubes import Tubes, nearest_tubes
from nuscint.direction.variations import random_turns
from nuscint.io.samples import CHARGE, CHARGE_RATIO, FIRST_HIT, PEAK_TIME
from nuscint.learning.settings import Epoch, TrainingSettings

_TIMES = torch.tensor([feature in (FIRST_HIT, PEAK_TIME) for feature in range(6)])


def masked_mean(values: Tensor, present: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    return torch.where(present, values, 0.0).sum(dim) / present.sum(dim).clamp(min=1)


class PaperNetwork(DirectionNetwork):
    """A sample with its tubes in other places or in another order is first resampled to the network's own."""

    batch_events = 8
    positions_m: Tensor
    is_fast: Tensor
    is_time: Tensor
    mean: Tensor
    scale: Tensor
    turns: Tensor
    turned_orders: Tensor

    def __init__(self, tubes: Tubes):
        super().__init__()
        self.tubes = tubes
        self.register_buffer("positions_m", torch.tensor(tubes.positions_m))
        self.register_buffer("is_fast", torch.tensor(tubes.is_fast))
        self.register_buffer("is_time", _TIMES, persistent=False)
        self.register_buffer("mean", torch.zeros(6))
        self.register_buffer("scale", torch.ones(6))
        self.register_buffer("turns", torch.empty(0), persistent=False)
        self.register_buffer("turned_orders", torch.empty(0), persistent=False)

    def project(self, features: Tensor) -> Tensor:
        """From (events, PMTs, 6) to (events, places, 6), for a network whose places are not tubes."""
        return features

    def vector(self, places: Tensor) -> Tensor:
        """From standardised (events, places, 6) to (events, 3)."""
        raise NotImplementedError

    @classmethod
    def made_for(cls, tubes: Tubes, size: dict[str, Any]) -> Self:
        return cls(tubes)

    @classmethod
    def shaped_for(cls, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        return cls(Tubes(weights["positions_m"], weights["is_fast"], **description))

    def description(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self.tubes).items() if not isinstance(value, np.ndarray)}

    def encode(self, features: np.ndarray, tubes: Tubes) -> tuple[np.ndarray, Inputs]:
        order = nearest_tubes(tubes, self.tubes)
        if not np.array_equal(order, np.arange(features.shape[1])):
            features = features.take(order, axis=1)
        usable = _usable(torch.from_numpy(features)).numpy()
        return usable, (features if usable.all() else features[usable],)

    def from_features(self, tubes: Tubes) -> nn.Module:
        return _FromFeatures(nearest_tubes(tubes, self.tubes), self)

    def _unscaled(self, features: Tensor) -> Tensor:
        """Sizes on a logarithmic scale, and times from the event's mean first hit."""
        places = self.project(features)
        first_hit = places[..., FIRST_HIT]
        origin = masked_mean(first_hit, is_number(first_hit), 1)[:, None, None]
        sizes = (places.clamp(min=0) + 0.01).log()
        sizes[..., CHARGE_RATIO] = places[..., CHARGE_RATIO]
        return torch.where(self.is_time, places - origin, sizes)

    def standardise_like(self, *inputs: Tensor) -> None:
        values = self._unscaled(inputs[0])
        self.mean.copy_(masked_mean(values, is_number(values), (0, 1)))
        self.scale.copy_(masked_mean((values - self.mean) ** 2, is_number(values), (0, 1)).sqrt() + 1e-3)

    def learn(
        self, training: Examples, validation: Examples, settings: TrainingSettings, checkpoint: Path
    ) -> list[Epoch]:
        """These networks know no symmetry, so each event is shown turned or mirrored afresh in each epoch."""
        self.turns, self.turned_orders = map(torch.from_numpy, random_turns(self.tubes))
        return super().learn(training, validation, settings, checkpoint)

    def _vector_of(self, features: Tensor) -> Tensor:
        values = (self._unscaled(features) - self.mean) / self.scale
        return self.vector(torch.where(is_number(values), values.clamp(-6, 6), 0.0)).float()

    def _vector_of_turned(self, features: Tensor) -> Tensor:
        """In the frame of the event as it was given."""
        chosen = torch.randint(len(self.turns), features.shape[:1], device=features.device)
        turned = features.take_along_dim(self.turned_orders[chosen, :, None].long(), dim=1)
        return (self._vector_of(turned)[..., None] * self.turns[chosen]).sum(dim=1)

    def forward(self, features: Tensor) -> Outputs:
        is_turned = self.training and len(self.turns)
        vector = self._vector_of_turned(features) if is_turned else self._vector_of(features)
        # The Euclidean loss makes a network shorten the vector when it is unsure.
        length = vector.norm(dim=1) + 1e-9
        return {
            "vector": vector,
            "direction": vector / length[:, None],
            "log_width": -length.log(),
            "log_charge": (light(features[..., CHARGE]).sum(1) + 1).log(),
        }

    @staticmethod
    def loss(outputs: Outputs, targets: Targets) -> Tensor:
        return (distance(outputs["vector"], targets.direction) * targets.is_measurable).mean()


def _usable(features: Tensor) -> Tensor:
    return is_timed(features[..., CHARGE], features[..., FIRST_HIT]).sum(1) >= FEWEST_TIMED_TUBES


class _FromFeatures(nn.Module):
    order: Tensor

    def __init__(self, order: np.ndarray, network: PaperNetwork):
        super().__init__()
        self.register_buffer("order", torch.tensor(order))
        self.network = network

    def forward(self, features: Tensor) -> Outputs:
        features = features[:, self.order]
        return self.network(features) | {"usable": _usable(features)}
