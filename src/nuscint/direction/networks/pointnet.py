"""The single-scale PointNet++ classifier on every tube's position and features, with a tanh output.

The tubes never move, so centres and groups are chosen once, and inference draws nothing at random.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from nuscint.direction.networks.paper import PaperNetwork
from nuscint.direction.projections import farthest_points, point_groups
from nuscint.direction.tubes import Tubes


def _layers(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [
            nn.Linear(inputs, outputs),
            nn.BatchNorm1d(outputs),
            nn.ReLU(inplace=True),
            nn.Dropout(dropout),
        ]
    return nn.Sequential(*layers)


class _SetAbstraction(nn.Module):
    """Each centre gets the maximum over its group of a function of the points' offsets and values."""

    groups: Tensor
    offsets: Tensor

    def __init__(self, points: np.ndarray, centres: np.ndarray, groups: np.ndarray, widths: tuple[int, ...]):
        super().__init__()
        self.register_buffer("groups", torch.tensor(groups))
        self.register_buffer("offsets", torch.tensor(points[groups] - centres[:, None], dtype=torch.float32))
        self.layers = _layers(3 + widths[0], *widths[1:])

    def forward(self, values: Tensor) -> Tensor:
        grouped = values.index_select(1, self.groups.flatten())
        offsets = self.offsets.flatten(0, 1).to(values.dtype).expand(values.shape[0], -1, -1)
        mapped = self.layers(torch.cat([offsets, grouped], dim=2).flatten(0, 1))
        return mapped.unflatten(0, (-1, *self.groups.shape)).amax(dim=2)


class PointNet(PaperNetwork):
    batch_events = 1

    def __init__(self, tubes: Tubes):
        super().__init__(tubes)
        points = tubes.positions_m / np.linalg.norm(tubes.positions_m, axis=1).max()
        self.levels = nn.Sequential()
        for count, radius, most, widths in (
            (512, 0.2, 32, (6, 64, 64, 128)),
            (128, 0.4, 64, (128, 128, 128, 256)),
        ):
            centres = points[farthest_points(points, count)]
            self.levels.append(
                _SetAbstraction(points, centres, point_groups(points, centres, radius, most), widths)
            )
            points = centres
        everything = np.arange(len(points))[None]
        self.levels.append(_SetAbstraction(points, np.zeros((1, 3)), everything, (256, 256, 512, 1024)))
        self.head = nn.Sequential(_layers(1024, 512, 256, dropout=0.4), nn.Linear(256, 3), nn.Tanh())

    def vector(self, places: Tensor) -> Tensor:
        return self.head(self.levels(places)[:, 0])
