"""Bessel functions of order 0 and 1, and Airy's, in float64.

Near 0 each is its power series. Further out it is a wave or an exponential, times a smooth function of `1 / x`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from onnxport.dtypes import DType
from onnxport.patterns import arithmetic, special
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Value

_DEGREE = 20
_I_END, _J_END, _K_END, _AIRY_END = 20.0, 6.0, 2.0, 3.0
"""Where each series is left, as it gets too long or starts to cancel."""


@cache
def _hankel(order: float, direction: complex, part: str) -> Callable[[float], float]:
    """One part of Hankel's integral, which is 1 at `t == 0`. The trapezoid rule gives all digits of it."""

    def integral(t: float) -> float:
        logs = np.arange(-90, 5, 1 / 16)
        u = np.exp(logs)
        values = np.exp((order + 0.5) * logs - u) * (1 + direction * u * t / 2) ** (order - 0.5)
        return float(getattr(values.sum(), part)) / 16 / math.gamma(order + 0.5)

    return integral


def _decay(op: Builder, order: float, x: Value, start: float) -> Value:
    return special.fitted(op, 1 / x, _hankel(order, 1, "real"), 0.0, 1 / start, _DEGREE)


def _wave(op: Builder, order: float, x: Value, start: float, lag: float, dtype: DType) -> Complex:
    """Hankel's integral times `exp(i * (x - lag))`. Frameworks round that angle to `dtype`, which shows far out."""
    parts = (special.fitted(op, 1 / x, _hankel(order, 1j, part), 0.0, 1 / start, _DEGREE) for part in ("real", "imag"))
    angle = op.cast(op.cast(x, dtype) - lag, x.dtype)
    return Complex(*parts) * Complex(op.Cos(angle), op.Sin(angle))


def _series(op: Builder, order: int, x: Value, sign: int, end: float, *, logarithmic: bool = False) -> Value:
    """The series of I or, with a negative `sign`, of J. `logarithmic` weights its terms as K and Y need."""

    def coefficient(k: int) -> float:
        harmonic = sum(1 / i for n in (k, k + order) for i in range(1, n + 1)) / 2 - np.euler_gamma
        return sign**k * (harmonic if logarithmic else 1) / (math.factorial(k) * math.factorial(k + order))

    # In units of `end`, since onnxruntime drops the addition of a constant that is 0 in float32.
    terms = [coefficient(k) * (end / 2) ** (2 * k) for k in range(12 + round(1.4 * end))]
    total = special.polynomial(op, x * x / end**2, terms)
    return total * x / 2 if order else total


def _second_kind_series(op: Builder, order: int, x: Value, sign: int, end: float) -> Value:
    regular = _series(op, order, x, sign, end) * op.Log(x / 2) - _series(op, order, x, sign, end, logarithmic=True)
    return op.Where(op.Equal(x, 0), sign * math.inf, regular + sign / x) if order else regular


def scaled_i(op: Builder, order: int, x: Value) -> Value:
    """`exp(-abs(x)) * I(x)`."""
    size = op.Abs(x)
    series = [math.prod(((2 * i - 1) ** 2 - 4 * order**2) / (8 * i) for i in range(1, k + 1)) for k in range(_DEGREE)]
    far = special.polynomial(op, 1 / size, series) / op.Sqrt(2 * math.pi * size)
    near = _series(op, order, x, 1, _I_END) * op.Exp(-size)
    return op.Where(op.Less(size, _I_END), near, far * op.Sign(x) if order else far)


def unscaled(op: Builder, scaled: Value, x: Value) -> Value:
    """I, from `scaled_i` and the argument in its own dtype. It overflows where `exp` does, as in the frameworks."""
    return scaled * op.cast(op.Exp(op.Abs(arithmetic.widened(op, x))), scaled.dtype)


def scaled_k(op: Builder, order: int, x: Value) -> Value:
    """`exp(x) * K(x)`."""
    near = _second_kind_series(op, order, x, 1, _K_END) * op.Exp(x)
    far = _decay(op, order, x, _K_END) * op.Sqrt(math.pi / 2 / x)
    return op.Where(op.Less(x, _K_END), near if order else -near, far)


def k(op: Builder, order: int, x: Value) -> Value:
    return scaled_k(op, order, x) * op.Exp(-x)


def _far_j_and_y(op: Builder, order: int, x: Value, dtype: DType) -> Complex:
    return _wave(op, order, x, _J_END, (2 * order + 1) * math.pi / 4, dtype) * op.Sqrt(2 / math.pi / x)


def j(op: Builder, order: int, x: Value, dtype: DType) -> Value:
    """`dtype` is what the framework computes in."""
    size = op.Abs(x)
    far = _far_j_and_y(op, order, size, dtype).real
    return op.Where(op.Less(size, _J_END), _series(op, order, x, -1, _J_END), far * op.Sign(x) if order else far)


def y(op: Builder, order: int, x: Value, dtype: DType) -> Value:
    near = _second_kind_series(op, order, x, -1, _J_END) * (2 / math.pi)
    return op.Where(op.Less(x, _J_END), near, _far_j_and_y(op, order, x, dtype).imag)


def spherical_j0(op: Builder, x: Value) -> Value:
    return op.Where(op.Equal(x, 0), 1, op.Where(op.IsInf(x), 0, op.Sin(x) / x))


def airy_ai(op: Builder, x: Value, dtype: DType) -> Value:
    def series(offset: int) -> Value:
        terms = [1 / math.prod((3 * i + offset) * (3 * i + offset - 1) for i in range(1, n + 1)) for n in range(16)]
        return special.polynomial(op, x * x * x, terms) / (3 ** ((2 - offset) / 3) * math.gamma((2 - offset) / 3))

    root = op.Sqrt(op.Abs(x))
    phase = op.cast(2 * op.cast(op.Abs(x), dtype) * op.cast(root, dtype) / 3, x.dtype)
    start = _AIRY_END**1.5 * 2 / 3
    fading = _decay(op, 1 / 3, phase, start) * op.Exp(-phase) / 2
    far = op.Where(op.Less(x, 0), _wave(op, 1 / 3, phase, start, -math.pi / 4, dtype).imag, fading) / op.Sqrt(
        math.pi * root
    )
    return op.Where(op.Less(op.Abs(x), _AIRY_END), series(0) - x * series(1), far)
