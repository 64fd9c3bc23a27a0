"""What the light stage hands to the electronics."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Hits(NamedTuple):
    """When each photoelectron left its photocathode, grouped by tube and otherwise in no order.

    Tube i has `times_ns[starts[i]:starts[i + 1]]`; `first_ns[i]` is the earliest, or infinity.
    """

    starts: NDArray[np.int64]
    times_ns: NDArray[np.float32]
    first_ns: NDArray[np.float32]

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def of_tube(self, tube: int) -> NDArray[np.float32]:
        return self.times_ns[self.starts[tube] : self.starts[tube + 1]]


def group_by_tube(tubes: NDArray[np.integer], times_ns: NDArray[np.floating], tube_count: int) -> Hits:
    # The narrowest type lets NumPy use a radix sort.
    order = np.argsort(tubes.astype(np.min_scalar_type(tube_count)), kind="stable")
    starts = np.concatenate([[0], np.cumsum(np.bincount(tubes, minlength=tube_count))])
    times = times_ns.astype(np.float32)
    first_ns = np.full(tube_count, np.inf, np.float32)
    np.minimum.at(first_ns, tubes, times)
    return Hits(starts, times[order], first_ns)
