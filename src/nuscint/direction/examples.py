"""Events with known directions, ready to learn from, and what every estimator must offer."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from nuscint.direction.cells import SHAPES, Cells

_CHUNK_EVENTS = 256


class Estimator(Protocol):
    def __call__(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Unit vectors along the flight, each in its event's frame, and the logarithm of a width.

        The width need only rise with the error; `cones` turns it into an angle.
        """

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """A description fit for JSON, and the weights."""


@dataclass(frozen=True)
class Examples:
    """`directions` are the true ones, each in its event's frame."""

    cells: Cells
    directions: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.directions)

    def chunks(self) -> Iterator[Cells]:
        for start in range(0, len(self), _CHUNK_EVENTS):
            yield self.cells.take(slice(start, start + _CHUNK_EVENTS))


class ExampleStore:
    """Collects examples in files under `folder`, so that they may outgrow the memory."""

    def __init__(self, folder: Path):
        folder.mkdir()
        self._files = [folder / name for name in (*Cells._fields, "truth", "truth_weight")]
        self.count = 0

    def add(self, cells: Cells, directions: np.ndarray, weights: np.ndarray) -> None:
        """`directions` are in detector coordinates."""
        in_frame = np.einsum("eij,ej->ei", cells.frame, directions)
        for path, values in zip(self._files, (*cells, in_frame, weights), strict=True):
            with path.open("ab") as file:
                file.write(values.astype(np.float32).tobytes())
        self.count += len(directions)

    def examples(self) -> Examples:
        *cells, directions, weights = (
            np.asarray(np.memmap(path, np.float32, "r", shape=(self.count, *shape)))
            for path, shape in zip(self._files, (*SHAPES, (3,), ()), strict=True)
        )
        return Examples(Cells(*cells), directions, weights)
