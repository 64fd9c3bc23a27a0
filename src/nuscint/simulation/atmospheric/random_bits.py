"""Random numbers for the kernels that draw millions an event: SplitMix64, seeded from NumPy."""

import numpy as np
from numpy.typing import NDArray

from nuscint.simd import kernel

Stream = NDArray[np.uint64]

STEP = np.uint64(0x9E3779B97F4A7C15)


def new_stream(rng: np.random.Generator) -> Stream:
    return rng.integers(2**64, size=1, dtype=np.uint64)


@kernel
def scrambled(counter: np.uint64) -> np.uint64:
    """64 random bits for each value of a counter that advances by `STEP`."""
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def field(bits: np.uint64, start: int, width: int) -> np.uint64:
    """Some of the bits, as an index. One draw thus serves several tables."""
    return (bits >> np.uint64(start)) & np.uint64((1 << width) - 1)


@kernel
def uniform(stream: Stream) -> float:
    """A number strictly between 0 and 1."""
    stream[0] += STEP
    return (float(np.int64(scrambled(stream[0]) >> np.uint64(12))) + 0.5) * 2.0**-52


def midpoints(count: int) -> NDArray[np.float64]:
    """The levels at which to tabulate a distribution's quantiles for drawing from it."""
    return (np.arange(count) + 0.5) / count
