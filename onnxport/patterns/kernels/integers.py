"""Integer ops that onnxruntime lacks, or computes through doubles and so gets wrong above 2**53."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxport import dtypes
from onnxport.patterns import blocks, control, convolution, shapes
from onnxport.patterns.graph import Builder, Value


def _power(op: Builder, base: Value, exponent: Value) -> Value:
    """Square and multiply. A negative exponent gives 0, unless the base is 1 or -1."""
    exponent = op.cast(exponent, dtypes.INT64)
    if exponent.scalar is not None and exponent.scalar > 0 and exponent.rank <= base.rank:
        result = base
        for bit in bin(exponent.scalar)[3:]:
            result = result * result * base if bit == "1" else result * result
        return result

    def step(result: Value, square: Value, bits: Value) -> list[Value]:
        return [op.Where(op.Equal(op.Mod(bits, 2), 1), result * square, result), square * square, bits / 2]

    ones, base, bits = shapes.broadcast_all(op, [op.constant(1, base.dtype), base, op.Abs(exponent)])
    result = control.while_loop(
        op, lambda r, s, bits: op.Greater(op.ReduceMax(bits, keepdims=0), 0), step, [ones, base, bits]
    )[0]
    return op.Where(op.And(op.Less(exponent, 0), op.Not(op.Equal(op.Abs(base), 1))), 0, result)


def _reduction(along: Callable[[Builder, Value, int], Value]) -> Callable[..., Value]:
    def formula(op: Builder, x: Value, axes: Value | None = None, keepdims: int = 1) -> Value:
        chosen = list(range(x.rank)) if axes is None else shapes.axes_of(x, axes.array.tolist())
        for axis in chosen:
            x = along(op, x, axis)
        return x if keepdims else shapes.squeeze(op, x, chosen)

    return formula


def _sum_along(op: Builder, x: Value, axis: int) -> Value:
    if not isinstance(x.dims[axis], int) or x.dims[axis] == 0:
        x = op.Pad(x, [1, 0], None, [axis])
    return op.Gather(op.CumSum(x, axis), [-1], axis=axis)


def _sum(op: Builder, x: Value, axes: Value | None = None, keepdims: int = 1) -> Value:
    cast = x.made_by("Cast")
    if (cast.operands[0] if cast else x).dtype in (dtypes.BOOL, dtypes.INT8, dtypes.UINT8, dtypes.INT16, dtypes.UINT16):
        total = op.build("ReduceSum", [op.cast(x, dtypes.INT64), axes][: 1 + bool(axes)], {"keepdims": keepdims})[0]
        return op.cast(total, x.dtype)
    return _reduction(_sum_along)(op, x, axes, keepdims)


def _product_along(op: Builder, x: Value, axis: int) -> Value:
    length = op.dim(x, axis)
    if isinstance(length, int) and 0 < length <= 8:
        factors = [op.Slice(x, [i], [i + 1], [axis]) for i in range(length)]
        return shapes.product(factors)
    ones = shapes.fill(op, shapes.replaced(op.shape(x), axis, 1), 1, x.dtype)
    return control.repeat(op, length, lambda i, total: [total * op.Gather(x, [i], axis=axis)], [ones])[0]


def _mean(op: Builder, x: Value, axes: Value | None = None, keepdims: int = 1) -> Value:
    count = shapes.product([op.dim(x, axis) for axis in (range(x.rank) if axes is None else axes.array.tolist())])
    total = op.ReduceSum(op.cast(x, dtypes.INT64), axes, keepdims=keepdims)
    return op.cast(total / count, x.dtype)


INEXACT: dict[str, Callable[..., Value]] = {
    "Pow": _power,
    "ReduceMean": _mean,
    "ReduceProd": _reduction(_product_along),
    "ReduceSum": _sum,
}
"""Used for every integer type."""

FORMULAS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(["Ceil", "Floor", "Round"], lambda op, x: x),
    **dict.fromkeys(["IsInf", "IsNaN"], lambda op, x, **_: op.Less(x, x)),
    "Conv": convolution.as_matmul,
    "ConvTranspose": convolution.transpose_as_conv,
    "DepthToSpace": blocks.depth_to_space_by_reshape,
    "Gemm": lambda op, a, b, c=None: op.MatMul(a, b) if c is None else op.MatMul(a, b) + c,
    "Relu": lambda op, x: op.Max(x, 0),
    "SpaceToDepth": blocks.space_to_depth_by_reshape,
}
"""Used where there is no kernel."""

ORDERED = frozenset("ArgMax ArgMin ReduceMax ReduceMin TopK Unique".split())


def in_signed_order(
    op: Builder, op_type: str, operands: Sequence[Value | None], attrs: dict[str, Any], count: int
) -> list[Value]:
    """Run an op that only compares on uint64: flipping the top bit maps its order onto that of int64."""
    top = op.constant(2**63, dtypes.UINT64)
    results = op.emit(
        op_type, op.cast(op.BitwiseXor(operands[0], top), dtypes.INT64), *operands[1:], outputs=count, **attrs
    )
    if op_type.startswith("Arg"):
        return results
    return [op.BitwiseXor(op.cast(results[0], dtypes.UINT64), top), *results[1:]]
