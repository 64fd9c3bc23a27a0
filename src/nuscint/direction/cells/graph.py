"""The cells as a PyTorch module, which ONNX can hold."""

import torch
from torch import Tensor, nn

from nuscint.direction.cells import formulas as f
from nuscint.direction.cells.channels import Cells, finished_cells
from nuscint.direction.cells.kernel import medium_of
from nuscint.direction.tubes import Tubes
from nuscint.io.samples import CHARGE, FIRST_HIT


def _total(values: Tensor) -> Tensor:
    return values.sum(dim=1, keepdim=True)


class CellGraph(nn.Module):
    positions_m: Tensor
    fast_rows: Tensor
    type_offset: Tensor

    def __init__(self, tubes: Tubes):
        super().__init__()
        self.register_buffer("positions_m", torch.tensor(tubes.positions_m))
        self.register_buffer("fast_rows", torch.tensor(tubes.is_fast).nonzero()[:, 0])
        self.register_buffer("type_offset", f.CELLS * torch.tensor(~tubes.is_fast))
        self.medium = f.Medium(*map(float, medium_of(tubes)))

    def _sight(self, positions_m: Tensor, point: f.Vector) -> tuple[Tensor, ...]:
        return f.sight(positions_m.unbind(1), 1 / positions_m.norm(dim=1).clamp(min=1e-3), point, self.medium)

    def forward(self, features: Tensor) -> tuple[Tensor, Cells]:
        """Which events are usable, and the cells of all."""
        medium, positions = self.medium, self.positions_m.unbind(1)
        charge = f.light(features[..., CHARGE])
        centre = f.charge_centre(tuple(map(_total, f.scaled(positions, charge))), _total(charge))

        fast = features[:, self.fast_rows]
        has_time = f.is_timed(fast[..., CHARGE], fast[..., FIRST_HIT])
        times, timed = torch.where(has_time, fast[..., FIRST_HIT], 0.0), has_time.float()
        point = f.kept_inside(centre, medium)
        time_ns = _total(times) / _total(timed).clamp(min=1) - medium.radius_m * medium.scintillator_ns_per_m
        for scale_ns in f.FIT_SCALES_NS:
            seen = self._sight(self.positions_m[self.fast_rows], point)
            fit_sums = [_total(term) for term in f.fit_terms(seen, timed, times - time_ns, scale_ns)]
            point, time_ns = f.fit_step(fit_sums, point, time_ns, medium)

        terms = torch.stack(
            f.tube_terms(features.unbind(2), self._sight(self.positions_m, point), time_ns), 1
        )
        number = f.cell_number(positions, point, f.event_frame(point, centre))
        cell = (number.long() + self.type_offset)[:, None]

        def summed(values: Tensor) -> Tensor:
            empty = values.new_zeros(values.shape[0], values.shape[1], 2 * f.CELLS)
            return empty.scatter_add(2, cell.expand_as(values), values)

        sums = summed(terms)
        rows, is_timed = slice(f.FIRST_ROBUST, f.FIRST_ROBUST + 3), slice(f.TIMED, f.TIMED + 1)
        means = (sums[:, rows] / sums[:, is_timed].clamp(min=1)).gather(2, cell.expand(-1, 3, -1))
        scales = torch.tensor([[float(scale)] for scale in f.ROBUST_SCALES])
        weights = terms[:, is_timed] * f.robust_weight(terms[:, rows] - means, scales)
        robust = summed(torch.cat([weights * terms[:, rows], weights], 1))
        usable = timed.sum(dim=1) >= f.FEWEST_TIMED_TUBES
        return usable, finished_cells(torch, torch.cat(point, 1), sums, robust, medium.radius_m)
