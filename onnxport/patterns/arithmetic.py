"""Elementwise maths that ONNX has no single operator for."""

from __future__ import annotations

import math

import numpy as np

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns.graph import Builder, Value


def not_equal(op: Builder, a: Value, b: Value) -> Value:
    return op.Not(op.Equal(a, b))


def square(op: Builder, x: Value) -> Value:
    return x * x


ROUNDS_ONCE = "rounds once"


def rsqrt(op: Builder, x: Value, *, rounds_once: bool = False) -> Value:
    """PyTorch divides by a rounded root. TensorFlow and JAX do not: see `passes.truncation`."""
    result = op.Reciprocal(op.Sqrt(x))
    result.meta[ROUNDS_ONCE] = rounds_once
    return result


def power(op: Builder, base: Value, exponent: Value) -> Value:
    if exponent.scalar in (1, 2) and exponent.rank == 0:
        return base if exponent.scalar == 1 else base * base
    return op.Pow(base, exponent)


def log1p(op: Builder, x: Value) -> Value:
    """`log(1 + x)`, corrected by the part of `x` that the sum rounded away."""
    wide = widened(op, x)
    total = wide + 1
    kept = total - 1
    corrected = op.Log(total) * op.Where(op.Equal(kept, wide), 1, wide / kept)
    return op.cast(op.Where(op.Equal(kept, 0), wide, corrected), x.dtype)


def expm1(op: Builder, x: Value) -> Value:
    """`exp(x) - 1`, without the cancellation near 0."""
    wide = widened(op, x)
    grown = op.Exp(wide)
    near_zero = op.Where(op.Equal(grown, 1), wide, (grown - 1) * wide / op.Log(grown))
    return op.cast(op.Where(op.Less(op.Abs(wide), 1), near_zero, grown - 1), x.dtype)


def log_base(op: Builder, x: Value, base: float) -> Value:
    """Computed in float64, so that the logarithm of a power of the base is whole."""
    return op.cast(op.Log(op.cast(x, dtypes.FLOAT64)) / math.log(base), x.dtype)


def log_add_exp(op: Builder, a: Value, b: Value) -> Value:
    gap = op.Where(op.Equal(a, b), 0, -op.Abs(a - b))  # equal infinities have no difference
    return op.Max(a, b) + log1p(op, op.Exp(gap))


def times_unless_zero(op: Builder, x: Value, y: Value) -> Value:
    """`x * y`, and 0 where `x` is 0 even if `y` is infinite or NaN."""
    return op.Where(op.Equal(x, 0), 0, x * y)


def sign_bit(op: Builder, x: Value) -> Value:
    """True for negative numbers and for -0.0."""
    return op.Or(op.Less(x, 0), op.Less(1 / x, 0)) if x.is_float else op.Less(x, 0)


def copy_sign(op: Builder, magnitude: Value, sign: Value) -> Value:
    return op.Abs(magnitude) * op.Where(sign_bit(op, sign), op.constant(-1, magnitude.dtype), 1)


def atan2(op: Builder, y: Value, x: Value) -> Value:
    height, width = op.Abs(y), op.Abs(x)
    slope = op.Where(op.Equal(height, width), op.Sign(height), height / width)  # 0/0 and inf/inf
    angle = op.Atan(slope)
    return copy_sign(op, op.Where(sign_bit(op, x), math.pi - angle, angle), y)


def hypot(op: Builder, a: Value, b: Value) -> Value:
    a, b = op.Abs(a), op.Abs(b)
    large = op.Max(a, b)
    ratio = op.Where(op.Equal(a, b), 1, op.Min(a, b) / large)
    return large * op.Sqrt(1 + ratio * ratio)


def is_finite(op: Builder, x: Value) -> Value:
    return op.Less(op.Abs(x), np.inf) if x.is_float else op.Equal(x, x)


def clip(op: Builder, x: Value, low: Value | None, high: Value | None) -> Value:
    """ONNX's Clip takes only scalars, drops a NaN bound and turns an unbounded infinity into a number."""
    if low and high and all(b.rank == 0 and b.scalar is not None and b.scalar == b.scalar for b in (low, high)):
        return op.Clip(x, low, high)
    if low:
        x = op.Relu(x) if low.scalar == 0 and low.rank == 0 and x.is_float else op.Max(x, low)
    return op.Min(x, high) if high else x


def shift_left(op: Builder, x: Value, count: Value) -> Value:
    """Counts outside the width of the type give 0."""
    in_range = op.And(op.GreaterOrEqual(count, 0), op.Less(count, x.dtype.bitwidth))
    return op.Where(in_range, x * _two_to_the(op, count, x.dtype), 0)


def shift_right(op: Builder, x: Value, count: Value) -> Value:
    """An arithmetic shift. Counts outside the width of the type leave only the sign."""
    in_range = op.And(op.GreaterOrEqual(count, 0), op.Less(count, x.dtype.bitwidth))
    sign = -op.cast(op.Less(x, 0), x.dtype)
    bits = op.cast(op.BitwiseXor(x, sign), dtypes.UINT64)
    shifted = op.BitShift(bits, op.cast(op.Where(in_range, count, 0), dtypes.UINT64), direction="RIGHT")
    return op.BitwiseXor(op.Where(in_range, op.cast(shifted, x.dtype), 0), sign)


def _two_to_the(op: Builder, count: Value, dtype: DType) -> Value:
    return op.cast(op.BitShift(1, op.cast(op.Clip(count, 0, 63), dtypes.UINT64), direction="LEFT"), dtype)


def widened(op: Builder, x: Value) -> Value:
    """A 16-bit float as float32, for formulas that need the extra digits."""
    return op.cast(x, dtypes.FLOAT32) if x.dtype in dtypes.HALVES else x
