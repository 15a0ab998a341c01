"""Orthogonal polynomials, by their recurrences. The degree is a tensor, and a negative one gives 0."""

from __future__ import annotations

from collections.abc import Callable

from onnxport import dtypes
from onnxport.patterns import control, reductions, shapes
from onnxport.patterns.graph import Builder, Value


def _by_recurrence(op: Builder, linear: Value, degree: Value, step: Callable[[Value, Value, Value], Value]) -> Value:
    """`step(k, this, last)` gives degree `k + 1` from degrees `k` and `k - 1`."""
    linear, degree = shapes.broadcast_all(op, [linear, degree])

    def advance(i: Value, this: Value, last: Value) -> list[Value]:
        k = i + 1
        following = op.Where(op.Less(k, degree), step(op.cast(k, this.dtype), this, last), this)
        return [op.declare(following, this.dims), this]

    count = op.Max(reductions.extreme(op, degree), 1) - 1
    result, _ = control.repeat(op, count, advance, [linear, shapes.fill_like(op, linear, 1)])
    return op.Where(op.Greater(degree, 0), result, op.cast(op.Equal(degree, 0), linear.dtype))


def chebyshev(op: Builder, x: Value, degree: Value, kind: str) -> Value:
    """`kind` is t, u, v or w. Between -1 and 1 float64 is used, as rounding adds up there and nothing overflows."""

    def evaluated(x: Value) -> Value:
        linear = x if kind == "t" else 2 * x + {"u": 0, "v": -1, "w": 1}[kind]
        return _by_recurrence(op, linear, degree, lambda k, this, last: 2 * x * this - last)

    if x.dtype == dtypes.FLOAT64:
        return evaluated(x)
    return op.Where(op.Less(op.Abs(x), 1), op.cast(evaluated(op.cast(x, dtypes.FLOAT64)), x.dtype), evaluated(x))


def hermite(op: Builder, x: Value, degree: Value, scale: int) -> Value:
    """`scale` is 2 for the physicists' and 1 for the probabilists'."""
    return _by_recurrence(op, scale * x, degree, lambda k, this, last: scale * x * this - scale * k * last)


def laguerre(op: Builder, x: Value, degree: Value) -> Value:
    return _by_recurrence(op, 1 - x, degree, lambda k, this, last: ((2 * k + (1 - x)) * this - k * last) / (k + 1))


def legendre(op: Builder, x: Value, degree: Value) -> Value:
    return _by_recurrence(op, x, degree, lambda k, this, last: ((2 * k + 1) * x * this - k * last) / (k + 1))
