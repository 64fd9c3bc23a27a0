"""A network on the cells that turns and mirrors with the event.

An event's state is some scalars and some vectors. In each round, every cell sees the state's scalars
and its own direction's projections on the vectors; the cells' means and dipoles then update the state.
Only dot products enter the nonlinear parts, so the symmetry is exact.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from nuscint.direction.cells import CHANNELS, SCALARS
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


class EquivariantNetwork(nn.Module):
    channel_scale: Tensor
    scalar_mean: Tensor
    scalar_scale: Tensor

    def __init__(self, size: EquivariantSize):
        super().__init__()
        channels, scalars = len(CHANNELS), len(SCALARS) + len(CHANNELS)
        self.register_buffer("channel_scale", torch.ones(channels))
        self.register_buffer("scalar_mean", torch.zeros(scalars))
        self.register_buffer("scalar_scale", torch.ones(scalars))
        self.embed_cells = nn.Linear(channels, size.cell_width, bias=False)
        self.embed_scalars = nn.Linear(scalars, size.scalars)
        self.updates = nn.ModuleList(_Update(size.cell_width, size) for _ in range(size.rounds + 1))
        self.layers = nn.ModuleList(_CellLayer(size) for _ in range(size.rounds))
        self.direction = nn.Linear(size.vectors, 1, bias=False)
        self.width = nn.Sequential(nn.Linear(size.scalars + 1, 32), nn.SiLU(), nn.Linear(32, 1))
        self.vector_count = size.vectors

    @staticmethod
    def _split(weights: Tensor, channels: Tensor, scalars: Tensor) -> tuple[Tensor, Tensor]:
        """Each channel's pattern about its mean over the event; the means join the scalars."""
        means = weights[:, None] @ channels
        return (channels - means) * (weights > 0)[..., None], torch.cat([scalars, means[:, 0]], dim=1)

    def standardise_like(self, weights: Tensor, channels: Tensor, scalars: Tensor) -> None:
        patterns, scalars = self._split(weights, channels, scalars)
        self.channel_scale.copy_(patterns.std(dim=(0, 1)) + 1e-2)
        self.scalar_mean.copy_(scalars.mean(dim=0))
        self.scalar_scale.copy_(scalars.std(dim=0) + 1e-2)

    def forward(
        self, directions: Tensor, weights: Tensor, channels: Tensor, scalars: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A unit vector along the flight, and the logarithm of its 68 % distance from the truth."""
        patterns, scalars = self._split(weights, channels, scalars)
        cells = self.embed_cells(patterns / self.channel_scale)
        scalars = self.embed_scalars(((scalars - self.scalar_mean) / self.scalar_scale).clamp(-5, 5))
        vectors = cells.new_zeros(len(cells), 3, self.vector_count)
        basis = functional.pad(directions, (1, 0), value=1.0)
        centred = functional.pad(6 * (directions - weights[:, None] @ directions), (1, 0), value=2.0)
        pooling = (centred * weights[..., None]).transpose(1, 2)
        scalars, vectors = self.updates[0](cells, pooling, scalars, vectors)
        for layer, update in zip(self.layers, self.updates[1:], strict=True):
            cells = layer(cells, basis, scalars, vectors)
            scalars, vectors = update(cells, pooling, scalars, vectors)
        direction = self.direction(vectors)[..., 0]
        length = direction.norm(dim=1, keepdim=True) + 1e-9
        return direction / length, self.width(torch.cat([scalars, length.log()], dim=1))[:, 0] - 1.0
