"""Fully connected networks, evaluated without PyTorch. Scaling and normalisation are folded into the weights."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from nuscint.selection.pairs import Columns
from nuscint.selection.scorers import Stored, ramp_kernel

# A block's activations stay in the processor's cache.
_BLOCK_VALUES, _KERNEL_PAIRS = 1 << 17, 1 << 14


@dataclass(frozen=True)
class Encoding:
    """Turns each input on its own into features.

    An input with knots becomes one ramp from 0 to 1 between each two of them. That resolves sharp
    edges, and is constant beyond the range seen in training. Any other input is passed on, a radius
    as its cube.
    """

    inputs: tuple[str, ...]
    knots: dict[str, np.ndarray]

    @cached_property
    def rows(self) -> dict[str, slice]:
        """Where each input's features lie."""
        edges = np.cumsum(
            [0, *(len(self.knots[name]) - 1 if name in self.knots else 1 for name in self.inputs)]
        )
        return {name: slice(int(edges[i]), int(edges[i + 1])) for i, name in enumerate(self.inputs)}

    def encode_input(self, name: str, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32, copy=False)
        if name not in self.knots:
            return (values**3 if name.startswith("r_") else values)[None]
        knots = self.knots[name][:, None]
        ramps = values - knots[:-1]
        ramps /= knots[1:] - knots[:-1]
        return ramps.clip(0, 1, out=ramps)

    def encode(self, columns: Columns, rows: slice = slice(None)) -> np.ndarray:
        """Shape (features, pairs)."""
        return np.concatenate([self.encode_input(name, columns[name][rows]) for name in self.inputs])


@dataclass(frozen=True)
class Dense:
    kind: ClassVar[str] = "dense"
    encoding: Encoding
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    # "silu", "tanh", or "rectifier" with the slope below zero of each layer.
    activation: str
    slopes: tuple[float, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.encoding.inputs

    @property
    def has_kernel(self) -> bool:
        is_on_ramps = self.encoding.knots.keys() == set(self.inputs)
        return is_on_ramps and self.activation == "rectifier" and self.weights[0].dtype == np.float32

    @cached_property
    def _packed(self) -> ramp_kernel.RampNetwork:
        knots = [self.encoding.knots[name] for name in self.inputs]
        return ramp_kernel.ramp_network(knots, self.weights, self.biases, self.slopes)

    @property
    def _block_pairs(self) -> int:
        return _KERNEL_PAIRS if self.has_kernel else max(_BLOCK_VALUES // max(map(len, self.biases)), 1)

    def score(self, columns: Columns) -> np.ndarray:
        scores, size = np.empty(len(columns[self.inputs[0]])), self._block_pairs
        for rows in (slice(start, start + size) for start in range(0, len(scores), size)):
            if self.has_kernel:
                scores[rows] = ramp_kernel.ramp_scores(
                    self._packed, [columns[name][rows] for name in self.inputs]
                )
            else:
                first = self.weights[0] @ self.encoding.encode(columns, rows)
                first += self.biases[0][:, None]
                scores[rows] = self._finish(first)
        return scores

    def crossed_scores(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Of every mix of two sets of pairs, given as the sums of their inputs' `contribution`s."""
        if rows.shape[1] > columns.shape[1]:
            # The longer axis goes last, where NumPy's inner loop runs.
            return self.crossed_scores(columns, rows).T
        rows, size = rows + self.biases[0][:, None], self._block_pairs
        if self.has_kernel:
            return ramp_kernel.crossed_scores(self._packed, rows, columns)
        scores, step = (
            np.empty((rows.shape[1], columns.shape[1]), np.float32),
            max(size // columns.shape[1], 1),
        )
        for row, column in product(range(0, len(scores), step), range(0, columns.shape[1], size)):
            block = slice(row, row + step), slice(column, column + size)
            first = rows[:, block[0], None] + columns[:, None, block[1]]
            scores[block] = self._finish(first.reshape(len(first), -1)).reshape(first.shape[1:])
        return scores

    def contribution(self, name: str, values: np.ndarray) -> np.ndarray:
        """One input's term in the first layer's sum, shape (units, pairs)."""
        return self.weights[0][:, self.encoding.rows[name]] @ self.encoding.encode_input(name, values)

    def _finish(self, hidden: np.ndarray) -> np.ndarray:
        """Scores from the first layer's sums, which are overwritten."""
        for weight, bias, slope in zip(self.weights[1:], self.biases[1:], self.slopes, strict=True):
            hidden = weight @ self._activate(hidden, slope)
            hidden += bias[:, None]
        return hidden[0]

    def _activate(self, hidden: np.ndarray, slope: float) -> np.ndarray:
        if self.activation == "tanh":
            return np.tanh(hidden, out=hidden)
        if self.activation == "silu":
            hidden *= 0.5
            return hidden * (1 + np.tanh(hidden))
        if slope:
            return hidden + (slope - 1) * np.minimum(hidden, 0)
        return hidden.clip(0, np.inf, out=hidden)

    def stored(self) -> Stored:
        description = {"inputs": self.inputs, "activation": self.activation, "slopes": self.slopes}
        arrays = {f"knots.{name}": knots for name, knots in self.encoding.knots.items()}
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"weight.{index}": weight, f"bias.{index}": bias}
        return description, arrays

    @classmethod
    def restored(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        inputs, layers = tuple(description["inputs"]), range(len(description["slopes"]) + 1)
        knots = {name: arrays[f"knots.{name}"] for name in inputs if f"knots.{name}" in arrays}
        return cls(
            Encoding(inputs, knots),
            tuple(arrays[f"weight.{index}"] for index in layers),
            tuple(arrays[f"bias.{index}"] for index in layers),
            description["activation"],
            tuple(description["slopes"]),
        )
