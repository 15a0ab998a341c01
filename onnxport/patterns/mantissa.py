"""The parts of a floating-point number, found by arithmetic, as ONNX cannot read a value's bits."""

from __future__ import annotations

import math

import ml_dtypes

from onnxport import dtypes
from onnxport.patterns import arithmetic
from onnxport.patterns.graph import Builder, Value


def _scaled(op: Builder, x: Value, exponent: Value) -> Value:
    """`x * 2**exponent` in two steps, since the power alone may be out of range."""
    two, half = op.constant(2, x.dtype), op.Floor(exponent / 2)
    return x * op.Pow(two, half) * op.Pow(two, exponent - half)


def _split(op: Builder, x: Value) -> tuple[Value, Value]:
    """As `frexp`, with both results in float64."""
    x = op.cast(x, dtypes.FLOAT64)
    is_regular = op.And(arithmetic.is_finite(op, x), arithmetic.not_equal(op, x, op.constant(0, x.dtype)))
    size = op.Where(is_regular, op.Abs(x), 0.5)
    nearest = op.Round(op.Log(size) / math.log(2))
    exponent = nearest + op.cast(op.GreaterOrEqual(_scaled(op, size, -nearest), 1), x.dtype)
    return _scaled(op, x, -exponent), exponent


def frexp(op: Builder, x: Value) -> tuple[Value, Value]:
    """A mantissa whose size is from 0.5 up to 1, and an int32 exponent. That is 0 for 0, infinity and NaN."""
    mantissa, exponent = _split(op, x)
    return op.cast(mantissa, x.dtype), op.cast(exponent, dtypes.INT32)


def next_after(op: Builder, x: Value, toward: Value) -> Value:
    """The neighbour of `x` in its dtype."""
    dtype, limits = x.dtype, ml_dtypes.finfo(x.dtype.numpy())  # type: ignore[no-untyped-call]
    x, toward = op.cast(x, dtypes.FLOAT64), op.cast(toward, dtypes.FLOAT64)
    finite = op.Clip(x, float(limits.min), float(limits.max))
    mantissa, exponent = _split(op, finite)
    direction = op.Where(op.Greater(toward, x), op.constant(1, x.dtype), -1)
    exponent = exponent - op.cast(op.Equal(mantissa * direction, -0.5), x.dtype)  # steps halve below a power of two
    exponent = op.Where(op.Less(op.Abs(x), float(limits.tiny)), limits.minexp + 1, op.Max(exponent, limits.minexp + 1))
    step = _scaled(op, direction, exponent - (limits.nmant + 1))
    moved = op.Where(op.IsInf(x), finite, x + step)
    stays = op.Or(op.Equal(x, toward), op.IsNaN(toward))
    return op.cast(op.Where(stays, toward, moved), dtype)
