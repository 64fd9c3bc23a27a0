"""A network behind the estimators' interface, and its training."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from nuscint.direction.cells import Cells
from nuscint.direction.examples import Examples
from nuscint.direction.networks.equivariant import EquivariantNetwork, EquivariantSize
from nuscint.direction.resolution import CONE_SHARE
from nuscint.learning.settings import Epoch, TrainingSettings

_EVENTS_TO_STANDARDISE = 2000
_WIDTH_LOSS_WEIGHT = 0.05


def _inputs(cells: Cells) -> tuple[np.ndarray, ...]:
    return cells.directions, cells.weights, cells.channels, cells.scalars


def _loss(network: Callable[..., Any], batch: tuple[Tensor, ...]) -> Tensor:
    """The distance between unit vectors, and a pinball loss that teaches the width its 68 % quantile."""
    direction, log_width = network(*batch[:-1])
    distance = ((direction - batch[-1]).square().sum(dim=1) + 1e-6).sqrt()
    excess = distance.detach().log() - log_width
    pinball = torch.maximum(CONE_SHARE * excess, (CONE_SHARE - 1) * excess)
    return distance.mean() + _WIDTH_LOSS_WEIGHT * pinball.mean()


@dataclass(frozen=True)
class NetworkEstimator:
    size: EquivariantSize
    network: EquivariantNetwork

    def __call__(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        with torch.inference_mode():
            direction, log_width = self.network(*map(torch.from_numpy, _inputs(cells)))
        return direction.numpy(), log_width.numpy()

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self.size.model_dump(), {
            name: value.numpy() for name, value in self.network.state_dict().items()
        }

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        size = EquivariantSize.parse(description)
        network = EquivariantNetwork(size)
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return cls(size, network.eval())

    @classmethod
    def fit(
        cls,
        training: Examples,
        validation: Examples,
        settings: TrainingSettings,
        checkpoint: Path,
        identity: str,
    ) -> tuple[Self, list[Epoch]]:
        from nuscint.learning.trainer import Arrays, fit

        size = EquivariantSize()
        torch.manual_seed(settings.seed)
        network = EquivariantNetwork(size)
        first_events = training.cells.take(slice(_EVENTS_TO_STANDARDISE))
        network.standardise_like(*map(torch.from_numpy, _inputs(first_events)[1:]))
        learn_from, check_on = (
            Arrays(*_inputs(part.cells), part.directions) for part in (training, validation)
        )
        history = fit(network, _loss, learn_from, check_on, settings, checkpoint, identity)
        return cls(size, network), history
