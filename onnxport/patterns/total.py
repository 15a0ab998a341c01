"""Integer results for operands on which ONNX leaves the result open, as XLA defines them."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns import division
from onnxport.patterns.graph import Builder, Value


def divide(op: Builder, a: Value, b: Value) -> Value:
    """The quotient, rounded toward zero. Dividing by 0 gives all bits set."""
    if b.is_constant and b.array.all():
        return division.trunc_div(op, a, b)
    is_zero = op.Equal(b, 0)
    return op.Where(is_zero, op.constant(-1, a.dtype), division.trunc_div(op, a, op.Where(is_zero, 1, b)))


def cast(op: Builder, x: Value, dtype: DType) -> Value:
    """A float outside an integer type's range becomes its nearest end, and NaN becomes 0."""
    if not x.is_float or dtype not in dtypes.INTEGERS:
        return op.cast(x, dtype)
    low, high = (op.constant(end, dtype) for end in (np.iinfo(dtype.numpy()).min, np.iinfo(dtype.numpy()).max))
    inside = op.cast(op.Where(op.IsNaN(x), 0, x), dtype)
    above, below = op.GreaterOrEqual(x, op.cast(high, x.dtype)), op.LessOrEqual(x, op.cast(low, x.dtype))
    return op.Where(above, high, op.Where(below, low, inside))


def round_away(op: Builder, x: Value) -> Value:
    """To the nearest whole number, and halves away from zero."""
    whole = division.trunc(op, x)
    return op.Where(op.GreaterOrEqual(op.Abs(x - whole), 0.5), whole + op.Sign(x), whole)
