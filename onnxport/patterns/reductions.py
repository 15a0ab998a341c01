"""Reductions. `axes=None` means every axis, and `[]` none."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from onnxport import dtypes
from onnxport.patterns import arithmetic, shapes
from onnxport.patterns.graph import Builder, Size, Value

Axes = Iterable[int] | None


def _reduce(op: Builder, op_type: str, x: Value, axes: Axes, keep: bool) -> Value:
    chosen = shapes.axes_of(x, axes)
    return op.emit(op_type, x, chosen, keepdims=int(keep))[0] if chosen else x


def count(op: Builder, x: Value, axes: Axes) -> Size:
    return shapes.product(op.dim(x, axis) for axis in shapes.axes_of(x, axes))


def total(op: Builder, x: Value, axes: Axes = None, keep: bool = False) -> Value:
    return _reduce(op, "ReduceSum", x, axes, keep)


def product(op: Builder, x: Value, axes: Axes = None, keep: bool = False) -> Value:
    joined = x.made_by("Cast", "Concat") and x.dtype == dtypes.INT32
    if (
        joined and x.rank == 1 and (x.numel or 9) <= 8 and shapes.axes_of(x, axes) and not keep
    ):  # as TensorFlow multiplies a shape
        return op.tensor(shapes.product(op.sizes(x)), x.dtype)
    return _reduce(op, "ReduceProd", x, axes, keep)


def mean(op: Builder, x: Value, axes: Axes = None, keep: bool = False) -> Value:
    """The mean of nothing is NaN. ONNX's ReduceMean gives 0, so it serves only where there is something."""
    elements = count(op, x, axes)
    if x.is_float and not (isinstance(elements, int) and elements):
        wide = arithmetic.widened(op, x)
        return op.cast(total(op, wide, axes, keep) / op.tensor(elements, wide.dtype), x.dtype)
    return _reduce(op, "ReduceMean", x, axes, keep)


def extreme(op: Builder, x: Value, axes: Axes = None, keep: bool = False, *, smallest: bool = False) -> Value:
    """The maximum or minimum. NaN wins, which onnxruntime leaves to chance."""
    best = _reduce(op, "ReduceMin" if smallest else "ReduceMax", x, axes, keep)
    return op.Where(any_of(op, op.IsNaN(x), axes, keep), np.nan, best) if x.is_float and best is not x else best


def any_of(op: Builder, x: Value, axes: Axes = None, keep: bool = False) -> Value:
    flags = op.cast(op.cast(x, dtypes.BOOL), dtypes.UINT8)  # the maximum of no bools fails in onnxruntime
    return op.cast(_reduce(op, "ReduceMax", flags, axes, keep), dtypes.BOOL)


def all_of(op: Builder, x: Value, axes: Axes = None, keep: bool = False) -> Value:
    return op.Not(any_of(op, op.Not(op.cast(x, dtypes.BOOL)), axes, keep))


def arg_extreme(
    op: Builder, x: Value, axis: int, keep: bool = False, *, smallest: bool = False, nan_wins: bool = False
) -> Value:
    """The first place of the maximum or minimum."""
    if x.rank == 0:
        return op.constant(0)
    place = op.emit("ArgMin" if smallest else "ArgMax", x, axis=axis, keepdims=int(keep))[0]
    if nan_wins and x.is_float:
        return op.Where(any_of(op, op.IsNaN(x), [axis], keep), arg_extreme(op, op.IsNaN(x), axis, keep), place)
    return place


def variance(op: Builder, x: Value, axes: Axes = None, keep: bool = False, correction: float = 0) -> Value:
    wide = arithmetic.widened(op, x)
    centred = wide - mean(op, wide, axes, keep=True)
    degrees = op.Max(op.tensor(count(op, x, axes), wide.dtype) - correction, 0)
    return op.cast(total(op, centred * centred, axes, keep) / degrees, x.dtype)


def log_sum_exp(op: Builder, x: Value, axes: Axes = None, keep: bool = False) -> Value:
    top = _reduce(op, "ReduceMax", x, axes, keep=True)
    top = op.Where(arithmetic.is_finite(op, top), top, 0)
    result = op.Log(total(op, op.Exp(x - top), axes, keep=True)) + top
    return result if keep else shapes.squeeze(op, result, shapes.axes_of(x, axes))


def norm(op: Builder, x: Value, order: float, axes: Axes = None, keep: bool = False) -> Value:
    if order == 2 and shapes.axes_of(x, axes):
        return _reduce(op, "ReduceL2", x, axes, keep)
    if order == 0:
        return total(op, op.cast(op.cast(x, dtypes.BOOL), x.dtype), axes, keep)
    if abs(order) == np.inf:
        return extreme(op, op.Abs(x), axes, keep, smallest=order < 0)
    powers = arithmetic.power(op, op.Abs(x), op.constant(order, x.dtype))
    return arithmetic.power(op, total(op, powers, axes, keep), op.constant(1 / order, x.dtype))
