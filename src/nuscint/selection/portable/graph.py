"""A pair network as an ONNX graph."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nuscint import __version__
from nuscint.selection.portable import Portable, Ramps
from nuscint.selection.selector import OUT_OF_RANGE_PENALTY

# Those of 2020, so that the runtimes which experiments have pinned can load it.
_OPSET, _IR_VERSION = 13, 7


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *operands: Any, name: str | None = None, **attributes: Any) -> str:
        """Add a node and return its output's name. An operand that is no name is a constant."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def onnx_model(model: Portable) -> onnx.ModelProto:
    """From `pairs` (pairs, inputs) to `score` and `selected`, each (pairs,)."""
    node, network, selector = _Graph(), model.network, model.selector
    hidden = node("Gemm", _ramps(node, model.features), network.weights[0], network.biases[0], transB=1)
    for weight, bias, slope in zip(network.weights[1:], network.biases[1:], network.slopes, strict=True):
        hidden = node("Gemm", _activate(node, hidden, network.activation, slope), weight, bias, transB=1)
    score = node("Gather", hidden, 0, axis=1)
    if model.levelling is not None:
        start, ramps, steps = model.levelling
        added = node("Gemm", _ramps(node, ramps), steps[None], [start], transB=1)
        score = node("Add", score, node("Gather", added, 0, axis=1))
    for index in model.energies:
        energy, (low, high) = node("Gather", "pairs", index, axis=1), selector.energy_range_mev or (0, 0)
        outside = node("Or", node("Less", energy, float(low)), node("Greater", energy, float(high)))
        score = node("Sub", score, node("Where", outside, OUT_OF_RANGE_PENALTY, 0.0))
    # Runtimes differ in whether a NaN survives Clip and Relu, and a blank input must not pass for a value.
    blank = node("IsNaN", node("ReduceSum", "pairs", [1], keepdims=0))
    selected = node("Greater", node("Where", blank, np.nan, score, name="score"), selector.threshold)
    for index, limit in model.limits.items():
        selected = node("And", selected, node("LessOrEqual", node("Gather", "pairs", index, axis=1), limit))
    node("Identity", selected, name="selected")
    declare = helper.make_tensor_value_info
    graph = helper.make_graph(
        node.nodes,
        "pair selector",
        [declare("pairs", TensorProto.FLOAT, ["count", len(selector.inputs)])],
        [declare("score", TensorProto.FLOAT, ["count"]), declare("selected", TensorProto.BOOL, ["count"])],
        node.constants,
    )
    return helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="nuscint",
        producer_version=__version__,
    )


def _ramps(node: _Graph, ramps: Ramps) -> str:
    values = node("Gather", "pairs", ramps.source, axis=1)
    if ramps.cubed.any():
        values = node("Where", ramps.cubed, node("Mul", values, node("Mul", values, values)), values)
    values = node("Div", node("Sub", values, ramps.low), ramps.width)
    return node("Where", ramps.bounded, node("Clip", values, 0.0, 1.0), values)


def _activate(node: _Graph, hidden: str, activation: str, slope: float) -> str:
    if activation == "tanh":
        return node("Tanh", hidden)
    if activation == "silu":
        return node("Mul", hidden, node("Sigmoid", hidden))
    return node("LeakyRelu", hidden, alpha=float(slope)) if slope else node("Relu", hidden)
