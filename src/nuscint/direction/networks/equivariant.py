"""A network on the cells that turns and mirrors with the event.

An event's state is some scalars and some vectors. In each round, every cell sees the state's scalars
and its own direction's projections on the vectors; the cells' means and dipoles then update the state.
Only dot products enter the nonlinear parts, so the symmetry is exact.
"""

from typing import Any, Self

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from nuscint.direction.cells import CHANNELS, SCALARS, Cells, batch_cells
from nuscint.direction.cells.graph import CellGraph
from nuscint.direction.examples import Inputs, Targets
from nuscint.direction.networks.base import DirectionNetwork, Outputs, distance, flavour_loss, width_loss
from nuscint.direction.truth import FLAVOURS
from nuscint.direction.tubes import Tubes
from nuscint.settings import Settings


class EquivariantSize(Settings):
    cell_width: PositiveInt = 48
    scalars: PositiveInt = 64
    vectors: PositiveInt = 24
    rounds: PositiveInt = 4


def _softened(vectors: Tensor) -> Tensor:
    """(events, 3, n) with lengths below 1, so that a long muon does not swamp the rest."""
    return vectors * torch.rsqrt(1 + vectors.square().sum(dim=1, keepdim=True))


class _Update(nn.Module):
    """From the cells' means and dipoles to new scalars and vectors."""

    def __init__(self, width: int, size: EquivariantSize):
        super().__init__()
        self.mix = nn.Linear(width + size.vectors, 3 * size.vectors, bias=False)
        self.scalar = nn.Sequential(
            nn.Linear(size.scalars + width + 3 * size.vectors, size.scalars),
            nn.SiLU(),
            nn.Linear(size.scalars, size.scalars),
        )
        self.norm = nn.LayerNorm(size.scalars)
        self.gates = nn.Linear(size.scalars, 2 * size.vectors)

    def forward(
        self, cells: Tensor, pooling: Tensor, scalars: Tensor, vectors: Tensor
    ) -> tuple[Tensor, Tensor]:
        pooled = pooling @ cells
        mixed = self.mix(torch.cat([pooled[:, 1:], vectors], dim=2))
        first, second, third = _softened(mixed).chunk(3, dim=2)
        invariants = torch.cat([first * first, first * second, second * third], dim=2).sum(dim=1)
        scalars = self.norm(scalars + self.scalar(torch.cat([scalars, pooled[:, 0], 2 * invariants], dim=1)))
        first_gate, second_gate = self.gates(scalars)[:, None].chunk(2, dim=2)
        return scalars, vectors + mixed.chunk(3, dim=2)[0] * (1 + first_gate) + second * second_gate


class _CellLayer(nn.Module):
    def __init__(self, size: EquivariantSize):
        super().__init__()
        self.own = nn.Linear(size.cell_width, size.cell_width, bias=False)
        self.from_vectors = nn.Linear(size.vectors, size.cell_width, bias=False)
        self.from_scalars = nn.Linear(size.scalars, size.cell_width)
        self.out = nn.Linear(size.cell_width, size.cell_width, bias=False)

    def forward(self, cells: Tensor, basis: Tensor, scalars: Tensor, vectors: Tensor) -> Tensor:
        context = torch.cat(
            [self.from_scalars(scalars)[:, None], 2 * self.from_vectors(_softened(vectors))], dim=1
        )
        return cells + self.out(functional.silu(torch.baddbmm(self.own(cells), basis, context)))


class EquivariantNetwork(DirectionNetwork):
    channel_scale: Tensor
    scalar_mean: Tensor
    scalar_scale: Tensor

    def __init__(self, size: EquivariantSize, radius_m: float):
        super().__init__()
        self.size, self.radius_m = size, radius_m
        channels, scalars = len(CHANNELS), len(SCALARS) + len(CHANNELS)
        self.register_buffer("channel_scale", torch.ones(channels))
        self.register_buffer("scalar_mean", torch.zeros(scalars))
        self.register_buffer("scalar_scale", torch.ones(scalars))
        self.embed_cells = nn.Linear(channels, size.cell_width, bias=False)
        self.embed_scalars = nn.Linear(scalars, size.scalars)
        self.updates = nn.ModuleList(_Update(size.cell_width, size) for _ in range(size.rounds + 1))
        self.layers = nn.ModuleList(_CellLayer(size) for _ in range(size.rounds))
        self.vector_head = nn.Linear(size.vectors, 2, bias=False)
        self.scalar_head = nn.Sequential(
            nn.Linear(size.scalars + 1, 64), nn.SiLU(), nn.Linear(64, 3 + len(FLAVOURS))
        )

    @classmethod
    def made_for(cls, tubes: Tubes, size: dict[str, Any]) -> Self:
        return cls(EquivariantSize.parse(size), tubes.radius_m)

    @classmethod
    def shaped_for(cls, description: dict[str, Any], weights: dict[str, np.ndarray]) -> Self:
        return cls(EquivariantSize.parse(description["size"]), description["radius_m"])

    def description(self) -> dict[str, Any]:
        return {"size": self.size.model_dump(), "radius_m": self.radius_m}

    def encode(self, features: np.ndarray, tubes: Tubes) -> tuple[np.ndarray, Inputs]:
        return batch_cells(features, tubes)

    def from_features(self, tubes: Tubes) -> nn.Module:
        return _FromFeatures(CellGraph(tubes), self)

    @staticmethod
    def _split(cells: Cells) -> tuple[Tensor, Tensor]:
        """Each channel's pattern about its mean over the event; the means join the scalars."""
        means = cells.weights[:, None] @ cells.channels
        patterns = (cells.channels - means) * (cells.weights > 0)[..., None]
        return patterns, torch.cat([cells.scalars, means[:, 0]], dim=1)

    def standardise_like(self, *inputs: Tensor) -> None:
        patterns, scalars = self._split(Cells(*inputs))
        self.channel_scale.copy_(patterns.std(dim=(0, 1)) + 1e-2)
        self.scalar_mean.copy_(scalars.mean(dim=0))
        self.scalar_scale.copy_(scalars.std(dim=0) + 1e-2)

    def forward(self, *inputs: Tensor) -> Outputs:
        given = Cells(*inputs)
        patterns, scalars = self._split(given)
        cells = functional.linear(patterns, self.embed_cells.weight / self.channel_scale)
        scalars = self.embed_scalars(((scalars - self.scalar_mean) / self.scalar_scale).clamp(-5, 5))
        vectors = cells.new_zeros(cells.shape[0], 3, self.size.vectors)
        basis = functional.pad(given.directions, (1, 0), value=1.0)
        centred = given.directions - given.weights[:, None] @ given.directions
        pooling = (functional.pad(6 * centred, (1, 0), value=2.0) * given.weights[..., None]).transpose(1, 2)
        scalars, vectors = self.updates[0](cells, pooling, scalars, vectors)
        for layer, update in zip(self.layers, self.updates[1:], strict=True):
            cells = layer(cells, basis, scalars, vectors)
            scalars, vectors = update(cells, pooling, scalars, vectors)

        direction, step = self.vector_head(vectors).unbind(2)
        length = direction.norm(dim=1, keepdim=True) + 1e-9
        answers = self.scalar_head(torch.cat([scalars, length.log()], dim=1))
        log_charge = given.scalar("charge")
        # Vertex and energy are corrections, to the first-light point and to the charge.
        return {
            "direction": direction / length,
            "log_width": answers[:, 0] - 1.0,
            "log_charge": log_charge,
            "vertex_m": self.radius_m * (given.point + 0.02 * (step + given.point * answers[:, 1:2])),
            "log_energy": log_charge - self.scalar_mean[0] + 1.0 + 0.3 * answers[:, 2],
            "flavour_logits": answers[:, 3:],
        }

    @staticmethod
    def loss(outputs: Outputs, targets: Targets) -> Tensor:
        miss = distance(outputs["direction"], targets.direction)
        energy_miss = (outputs["log_energy"] - targets.log_energy.nan_to_num()).abs()
        vertex_miss_m = distance(outputs["vertex_m"], targets.vertex_m.nan_to_num())
        of_measurable = (
            miss
            + 0.05 * width_loss(outputs["log_width"], miss)
            + 0.3 * energy_miss * targets.log_energy.isfinite()
        )
        return (
            of_measurable * targets.is_measurable
            + 0.1 * vertex_miss_m * targets.vertex_m[:, 0].isfinite()
            + 0.15 * flavour_loss(outputs["flavour_logits"], targets.flavour)
        ).mean()


class _FromFeatures(nn.Module):
    def __init__(self, cells: CellGraph, network: EquivariantNetwork):
        super().__init__()
        self.cells, self.network = cells, network

    def forward(self, features: Tensor) -> Outputs:
        usable, cells = self.cells(features)
        return self.network(*cells) | {"usable": usable}
