"""EfficientNetV2-S on the tubes' 128 x 224 grid of polar angle and azimuth."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import efficientnet_v2_s

from nuscint.direction.networks.paper import PaperNetwork
from nuscint.direction.projections import GRID_SHAPE, grid_cells, members
from nuscint.direction.tubes import Tubes


class EfficientNet(PaperNetwork):
    tube_of_cell: Tensor

    def __init__(self, tubes: Tubes):
        super().__init__(tubes)
        cells = members(grid_cells(tubes.positions_m), math.prod(GRID_SHAPE))
        self.register_buffer("tube_of_cell", torch.tensor(cells[:, 0]))
        self.body = efficientnet_v2_s(num_classes=3)
        self.body.features[0][0] = nn.Conv2d(6, 24, 3, stride=2, padding=1, bias=False)
        self.body.to(memory_format=torch.channels_last)

    def vector(self, places: Tensor) -> Tensor:
        image = functional.pad(places, (0, 0, 0, 1))[:, self.tube_of_cell].unflatten(1, GRID_SHAPE)
        return self.body(image.permute(0, 3, 1, 2)).tanh()
