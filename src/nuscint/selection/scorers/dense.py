"""Fully connected networks, evaluated without PyTorch. Scaling and normalisation are folded into the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from nuscint.selection.pairs import Columns
from nuscint.selection.scorers import Stored

# A block's activations stay in the processor's cache.
BLOCK_PAIRS, _KERNEL_PAIRS = 2048, 16_384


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
    def _kernel(self) -> Callable[[Sequence[np.ndarray]], np.ndarray]:
        from nuscint.selection.scorers.ramp_kernel import ramp_network, ramp_scores

        knots = [self.encoding.knots[name] for name in self.inputs]
        return partial(ramp_scores, ramp_network(knots, self.weights, self.biases, self.slopes))

    def score(self, columns: Columns) -> np.ndarray:
        scores = np.empty(len(columns[self.inputs[0]]))
        size = _KERNEL_PAIRS if self.has_kernel else BLOCK_PAIRS
        for rows in (slice(start, start + size) for start in range(0, len(scores), size)):
            if self.has_kernel:
                scores[rows] = self._kernel([columns[name][rows] for name in self.inputs])
            else:
                first = self.weights[0] @ self.encoding.encode(columns, rows)
                first += self.biases[0][:, None]
                scores[rows] = self.finish(first)
        return scores

    def contribution(self, name: str, values: np.ndarray) -> np.ndarray:
        """One input's term in the first layer's sum, shape (units, pairs)."""
        return self.weights[0][:, self.encoding.rows[name]] @ self.encoding.encode_input(name, values)

    def finish(self, hidden: np.ndarray) -> np.ndarray:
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
