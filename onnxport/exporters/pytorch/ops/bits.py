"""Ops that read the bits of numbers."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, all_if_empty, result_dtype
from onnxport.patterns import bits, cumulative, padding, shapes
from onnxport.patterns.graph import Builder, Value


@RULES("view.dtype view_copy.dtype prims::view_of_dtype")
def view_as_dtype(op: Builder, x: Value) -> Value:
    """The last axis grows or shrinks with the width of an element."""
    dtype = result_dtype(op)
    if dtype.bitwidth > x.dtype.bitwidth:
        x = shapes.unflatten(op, x, -1, [-1, dtype.bitwidth // x.dtype.bitwidth])
    result = bits.reinterpret(op, x, dtype)
    return shapes.flatten(op, result, -2) if result.rank > x.rank else result


@RULES("hash_tensor")
def hash_tensor(op: Builder, x: Value, dim: list[int], *, keepdim: bool) -> Value:
    """The exclusive or of the elements, each widened to 64 bits."""
    words = bits.reinterpret(op, op.cast(x, dtypes.FLOAT64 if x.is_float else dtypes.INT64), dtypes.INT64)
    axes = shapes.axes_of(x, all_if_empty(dim))
    for axis in axes:
        words = padding.pad(op, words, [(1, 0), *[(0, 0)] * (x.rank - 1 - axis)])
        words = op.Gather(cumulative.scan(op, words, axis, op.BitwiseXor, 0), [-1], axis=axis)
    return op.cast(shapes.squeeze(op, words, [] if keepdim else axes), dtypes.UINT64)
