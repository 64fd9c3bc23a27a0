"""Vectors of 16 float32 lanes for Numba kernels.

The compiler does not vectorise filters and pulse sums well on its own. These few operations let
a kernel say what it means; LLVM maps them to whatever the processor has. Nothing checks bounds.

Numba's cache misses a change to a kernel that another file inlines, such as any here: after one,
delete the `__pycache__` folders.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# Numba's own annotations count an intrinsic's typing context as an argument of the call.
intrinsic: Any = numba.extending.intrinsic
_FLAGS = ("contract", "nnan", "nsz")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use and keep the result on disk. Kernels run without the interpreter lock.

    They cannot allocate arrays. In return Numba counts no references, which would triple their time.
    """
    options: dict[str, Any] = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "_nrt": False}
    # A call between kernels would copy every field of its tuples, so they are always inlined.
    return numba.njit(cache=True, nogil=True, error_model="numpy", forceinline=True, **options)(function)


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros that start on a cache line, where vectors load twice as fast."""
    size = math.prod(shape)
    buffer = np.zeros(size + LANES, np.float32)
    start = -buffer.ctypes.data % (4 * LANES) // 4
    return buffer[start : start + size].reshape(shape)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _operation(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda context, builder, _, values: emit(context, builder, *values)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _lanes_of(context, kind).as_pointer())


def _lanes_of(context: Any, kind: Any) -> Any:
    return ir.VectorType(context.get_data_type(kind.dtype), LANES)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=("reassoc", *_FLAGS))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """16 values from a flat position in a C-ordered array of float32 or integers."""

    def emit(context: Any, builder: Any, data: Any, position: Any) -> Any:
        values = builder.load(_address(context, builder, array, data, position), align=1)
        if array.dtype == types.float32:
            return values
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(values, _VECTOR)

    return _operation(_lanes(array, types.intp), emit)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`. Integers are truncated, and must be in range."""

    def emit(context: Any, builder: Any, data: Any, position: Any, values: Any) -> Any:
        if array.dtype != types.float32:
            values = builder.fptosi(values, _lanes_of(context, array))
        builder.store(values, _address(context, builder, array, data, position), align=1)
        return context.get_dummy_value()

    return _operation(types.none(array, types.intp, _lanes), emit)


def transposer(source_step: int, target_step: int, rows: int = LANES) -> Any:
    """A function (source, index, target, index) that transposes 16 vectors of float32 and writes the first `rows`."""
    half, mask = LANES // 2, ir.VectorType(ir.IntType(32), LANES)
    zips = [mask([start + i // 2 + LANES * (i % 2) for i in range(LANES)]) for start in (0, half)]

    def transpose(_: Any, source: Any, source_index: Any, target: Any, target_index: Any) -> Any:
        def emit(context: Any, builder: Any, read: Any, read_at: Any, written: Any, write_at: Any) -> Any:
            def address(kind: Any, array: Any, start: Any, offset: int) -> Any:
                return _address(context, builder, kind, array, builder.add(start, start.type(offset)))

            vectors = [
                builder.load(address(source, read, read_at, i * source_step), align=1) for i in range(LANES)
            ]
            for _ in range(4):
                vectors = [
                    builder.shuffle_vector(vectors[i], vectors[i + half], z)
                    for i in range(half)
                    for z in zips
                ]
            for row in range(rows):
                builder.store(vectors[row], address(target, written, write_at, row * target_step), align=1)
            return context.get_dummy_value()

        return _operation(types.none(source, types.intp, target, types.intp), emit)

    return intrinsic(transpose)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(_: Any, builder: Any, value: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _operation(_lanes(types.float32), emit)


@intrinsic
def ramp(_: Any) -> Any:
    """0, 1, ... 15."""
    return _operation(_lanes(), lambda *_: _VECTOR([float(lane) for lane in range(LANES)]))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(_: Any, builder: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), values)

    return _operation(types.float32(_lanes), emit)


@intrinsic
def highest(_: Any, vector: Any) -> Any:
    def emit(_: Any, builder: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", ir.FloatType(), values)

    return _operation(types.float32(_lanes), emit)


def _lanewise(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return _operation(_lanes(_lanes, _lanes), lambda _, builder, a, b: combine(builder, a, b))

    return intrinsic(typed)


larger = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _overload_operator(symbol: Any, instruction: str) -> None:
    combine = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: combine(left, right)) if left == _lanes and right == _lanes else None


_overload_operator(operator.add, "fadd")
_overload_operator(operator.iadd, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")


@kernel
def convolve_blocks(sums: np.ndarray, blocks: int, weights: np.ndarray, edges: np.ndarray) -> None:
    """A slow causal filter, worked out from the sums of a trace's 16-sample blocks.

    `edges[k]` becomes the filter's output at the start of block k, for k up to `blocks`.
    `weights` comes from `block_weights`; `sums` needs a spare zero at its end.
    """
    for first in range(0, blocks + 1, LANES):
        even = odd = splat(0)
        for block in range(0, min(first + LANES, blocks), 2):
            lag = LANES + first - block
            even += splat(sums[block]) * load(weights, lag)
            odd += splat(sums[block + 1]) * load(weights, lag - 1)
        store(edges, first, even + odd)


def block_lags(blocks: int) -> np.ndarray:
    """In samples, from the middle of a block to the start of each later one."""
    return (np.arange(blocks) + 0.5) * LANES


def block_weights(response: np.ndarray) -> np.ndarray:
    """Lay out an impulse response, given at `block_lags`, for `convolve_blocks`."""
    return np.pad(response, (LANES + 1, LANES)).astype(np.float32)


@kernel
def across_block(edges: np.ndarray, block: int) -> Any:
    """The straight line from `edges[block]` to `edges[block + 1]`, at each sample of the block."""
    places = (ramp() + splat(0.5)) * splat(1 / LANES)
    return splat(edges[block]) + splat(edges[block + 1] - edges[block]) * places
