"""DeepSphere: Chebyshev convolutions on the graph of HEALPix pixels.

The order of layers is the paper's. It gives no widths; these are those of a public network for JUNO with that order.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from nuscint.direction.cells.formulas import is_number
from nuscint.direction.networks.paper import PaperNetwork
from nuscint.direction.projections import healpix_laplacian, healpix_pixels, members
from nuscint.direction.tubes import Tubes
from nuscint.io.samples import CHARGE, FIRST_HIT

NSIDE = 32
CHEBYSHEV_TERMS = 10
_BLOCK_WIDTHS = ((6, 12, 24), (24, 24, 48), (48, 48, 24), (24, 12, 6))


class _SymmetricProduct(torch.autograd.Function):
    """A symmetric sparse matrix times (pixels, anything). Its gradient is the same product, so no scatter."""

    @staticmethod
    def forward(context: Any, signal: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        context.matrix = columns, values
        return functional.embedding_bag(columns, signal.detach(), mode="sum", per_sample_weights=values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _SymmetricProduct.apply(gradient.contiguous(), *context.matrix), None, None


class Laplacian(nn.Module):
    columns: Tensor
    values: Tensor

    def __init__(self, nside: int):
        super().__init__()
        for name, array in healpix_laplacian(nside)._asdict().items():
            self.register_buffer(name, torch.tensor(array))

    def forward(self, signal: Tensor) -> Tensor:
        """Of (pixels, events, channels)."""
        flat = signal.flatten(1)
        if torch.onnx.is_in_onnx_export():
            # ONNX has no bags of embeddings.
            return (self.values[:, None] @ flat[self.columns]).view_as(signal)
        return _SymmetricProduct.apply(flat, self.columns, self.values).view_as(signal)


class Chebyshev(nn.Module):
    def __init__(self, inputs: int, outputs: int):
        super().__init__()
        self.mix = nn.Conv2d(inputs, outputs, (CHEBYSHEV_TERMS, 1))

    def forward(self, signal: Tensor, laplacian: Laplacian) -> Tensor:
        terms = [signal.float(), laplacian(signal.float())]
        while len(terms) < CHEBYSHEV_TERMS:
            terms.append(2 * laplacian(terms[-1]) - terms[-2])
        # As an image of terms by pixels, with its channels last: twice as fast as so thin a matrix product.
        image = torch.stack(terms).flatten(1, 2)[None].permute(0, 3, 1, 2)
        return self.mix(image).permute(0, 2, 3, 1).reshape(*signal.shape[:2], -1)


class _Block(nn.Module):
    def __init__(self, nside: int, widths: tuple[int, ...]):
        super().__init__()
        self.laplacian = Laplacian(nside)
        self.convolutions = nn.ModuleList(Chebyshev(*pair) for pair in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in widths[1:])

    def forward(self, signal: Tensor) -> Tensor:
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            signal = convolution(signal, self.laplacian)
            signal = norm(signal.flatten(0, 1)).relu_().view_as(signal)
        return signal.unflatten(0, (-1, 4)).amax(dim=1)


class DeepSphere(PaperNetwork):
    batch_events = 4
    tubes_of_pixel: Tensor

    def __init__(self, tubes: Tubes):
        super().__init__(tubes)
        pixels = members(healpix_pixels(tubes.positions_m, NSIDE), 12 * NSIDE**2)
        self.register_buffer("tubes_of_pixel", torch.tensor(pixels.T.copy()))
        self.blocks = nn.Sequential(*(_Block(NSIDE >> n, widths) for n, widths in enumerate(_BLOCK_WIDTHS)))
        last_nside = NSIDE >> len(_BLOCK_WIDTHS)
        self.laplacian, self.last = Laplacian(last_nside), Chebyshev(_BLOCK_WIDTHS[-1][-1], 3)
        self.head = nn.Linear(3 * 12 * last_nside**2, 3)

    def project(self, features: Tensor) -> Tensor:
        """A pixel has its tubes' summed charge, their earliest first hit, and their mean of the rest."""
        padded = functional.pad(features, (0, 0, 0, 1), value=torch.nan)
        tubes = padded.index_select(1, self.tubes_of_pixel.flatten()).unflatten(1, self.tubes_of_pixel.shape)
        present = is_number(tubes)
        sums = torch.where(present, tubes, 0.0).sum(dim=1)
        pixels = sums / present.sum(dim=1, dtype=sums.dtype)
        pixels[..., CHARGE] = sums[..., CHARGE]
        pixels[..., FIRST_HIT] = torch.where(present[..., FIRST_HIT], tubes[..., FIRST_HIT], torch.inf).amin(
            dim=1
        )
        return pixels

    def vector(self, places: Tensor) -> Tensor:
        signal = self.last(self.blocks(places.transpose(0, 1).contiguous()), self.laplacian)
        return self.head(signal.transpose(0, 1).flatten(1))
