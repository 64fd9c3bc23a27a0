"""An event boiled down to 150 patches of tubes, laid out in a frame that the event itself defines.

The patches turn with the event, so whatever is computed from them is equivariant under rotation. They average
over whichever tubes they hold: PMT order, exact positions and dead channels do not matter.

`formulas` holds the arithmetic. `kernel` runs it in Numba, and `graph` in PyTorch for the ONNX export.
"""

from nuscint.direction.cells.channels import CHANNELS, SCALARS, Cells
from nuscint.direction.cells.formulas import FEWEST_TIMED_TUBES
from nuscint.direction.cells.kernel import batch_cells

__all__ = ["CHANNELS", "FEWEST_TIMED_TUBES", "SCALARS", "Cells", "batch_cells"]
