"""Polynomials that are fitted to a function on first use, and the error function as one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from onnxport import dtypes
from onnxport.patterns import arithmetic
from onnxport.patterns.graph import Builder, Value

ERFC_END = 26.0
"""erfc is about to leave the range of float64 here."""


def polynomial(op: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule, with the constant term first."""
    total = op.constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


@cache
def _fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return [float(c) for c in np.polynomial.chebyshev.cheb2poly(series.coef)]


def fitted(op: Builder, x: Value, function: Callable[[float], float], low: float, high: float, degree: int) -> Value:
    """A smooth function of `x` between `low` and `high`. float32 needs half the degree."""
    coefficients = _fit(function, low, high, degree if x.dtype == dtypes.FLOAT64 else degree // 2)
    return polynomial(op, (x - (low + high) / 2) * (2 / (high - low)), coefficients)


def _scaled_erfc(t: float) -> float:
    x = 3 / t - 3
    return math.erfc(x) * math.exp(x * x) / t


def _erf_over_x(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square)


def _erf_near_zero(op: Builder, x: Value) -> Value:
    return x * fitted(op, x * x, _erf_over_x, 0.0, 1.0, 12)


def scaled_erfc_of_size(op: Builder, size: Value) -> Value:
    """`exp(x * x) * erfc(x)`, from 0 to `ERFC_END`."""
    t = 3 / (op.Min(size, ERFC_END) + 3)
    return t * fitted(op, t, _scaled_erfc, 3 / (3 + ERFC_END), 1.0, 22)


def _erfc_of_size(op: Builder, size: Value) -> Value:
    return op.Exp(-size * size) * scaled_erfc_of_size(op, size)


def _erfc(op: Builder, x: Value) -> Value:
    wide = arithmetic.widened(op, x)
    tail = _erfc_of_size(op, op.Abs(wide))
    result = op.Where(op.Less(wide, 0), 2 - tail, tail)
    if x.dtype == dtypes.FLOAT64:  # the fit of the tail is least exact at its end
        result = op.Where(op.Less(op.Abs(x), 0.5), 1 - _erf_near_zero(op, x), result)
    return op.cast(result, x.dtype)


def erfc(op: Builder, x: Value) -> Value:
    """`1 - erf(x)`, with all its digits in the tail."""
    return op.defer("Erfc", _erfc, x)


def erf_by_polynomial(op: Builder, x: Value) -> Value:
    size = op.Abs(x)
    return op.Where(op.Less(size, 1), _erf_near_zero(op, x), op.Sign(x) * (1 - _erfc_of_size(op, size)))
