"""What the direction networks share: their loss, their training and their storage."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nuscint.direction.estimators import Estimates
from nuscint.direction.examples import Examples, Inputs, Targets
from nuscint.direction.resolution import CONE_SHARE
from nuscint.direction.tubes import Tubes
from nuscint.learning.settings import Epoch, TrainingSettings

Outputs = dict[str, Tensor]

_EVENTS_TO_STANDARDISE = 512


class DirectionNetwork(nn.Module):
    """An `Estimator`. `forward` takes the inputs of `encode`, and gives the `Estimates` as tensors."""

    # Events at a time, so that the activations stay in the processor's cache.
    batch_events = 32

    @classmethod
    def untrained(cls, tubes: Tubes, size: dict[str, Any], seed: int) -> Self:
        torch.manual_seed(seed)
        return cls.made_for(tubes, size)

    @classmethod
    def restore(cls, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        network = cls.shaped_for(description, weights)
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return network.eval()

    @classmethod
    def made_for(cls, tubes: Tubes, size: dict[str, Any]) -> Self:
        raise NotImplementedError

    @classmethod
    def shaped_for(cls, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        raise NotImplementedError

    def description(self) -> dict[str, Any]:
        raise NotImplementedError

    def standardise_like(self, *inputs: Tensor) -> None:
        raise NotImplementedError

    @staticmethod
    def loss(outputs: Outputs, targets: Targets) -> Tensor:
        raise NotImplementedError

    def from_features(self, tubes: Tubes) -> nn.Module:
        """A module from (events, PMTs, 6) features to `Outputs`, with `usable` among them."""
        raise NotImplementedError

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self.description(), {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def estimate(self, inputs: Inputs, device: str = "cpu") -> Estimates:
        """The network stays on `device` afterwards."""
        if next(self.parameters()).device.type != device:
            self.to(device)
        size = self.batch_events if device == "cpu" else len(inputs[0])
        batches = zip(*(torch.from_numpy(part).to(device).split(size) for part in inputs), strict=True)
        with torch.inference_mode():
            outputs = [self(*batch) for batch in batches]
        return {name: torch.cat([each[name] for each in outputs]).cpu().numpy() for name in outputs[0]}

    def learn(
        self, training: Examples, validation: Examples, settings: TrainingSettings, checkpoint: Path
    ) -> list[Epoch]:
        from nuscint.learning.trainer import fit

        evenly = slice(None, None, max(len(training) // _EVENTS_TO_STANDARDISE, 1))
        self.standardise_like(*map(torch.from_numpy, training.inputs(evenly)))
        checksum = zlib.crc32(training.targets.direction.tobytes() + training.inputs(0)[-1].tobytes())
        identity = f"{type(self).__name__} {self.description()}, {len(training)} events, checksum {checksum}"
        return fit(
            self,
            _BatchLoss(type(self)),
            _Batches(training),
            _Batches(validation),
            settings,
            checkpoint,
            identity,
        )


@dataclass(frozen=True)
class _Batches:
    examples: Examples

    def __len__(self) -> int:
        return len(self.examples)

    def batches(self, size: int, rng: np.random.Generator | None) -> Iterator[tuple[Tensor, ...]]:
        for inputs, targets in self.examples.chunks(size, rng):
            yield tuple(map(torch.from_numpy, (*inputs, *targets)))


@dataclass(frozen=True)
class _BatchLoss:
    kind: type[DirectionNetwork]

    def __call__(self, network: nn.Module, batch: tuple[Tensor, ...]) -> Tensor:
        count = len(Targets._fields)
        return self.kind.loss(network(*batch[:-count]), Targets(*batch[-count:]))


def distance(found: Tensor, true: Tensor) -> Tensor:
    """Euclidean, with a gradient at zero too."""
    return ((found.float() - true).square().sum(dim=1) + 1e-6).sqrt()


def width_loss(log_width: Tensor, miss: Tensor) -> Tensor:
    """A pinball loss, which teaches the width the 68 % quantile of the miss."""
    excess = miss.detach().log() - log_width
    return torch.maximum(CONE_SHARE * excess, (CONE_SHARE - 1) * excess)


def flavour_loss(logits: Tensor, flavour: Tensor) -> Tensor:
    return functional.cross_entropy(logits, flavour.nan_to_num(-1).long(), ignore_index=-1, reduction="none")
