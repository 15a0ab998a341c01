"""Functions of complex numbers, on their principal branches."""

from __future__ import annotations

import math
from collections.abc import Sequence

from onnxport import dtypes
from onnxport.patterns import arithmetic, complex, cumulative, linear, reductions, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Value

_MAX_WHOLE_EXPONENT = 8
"""Up to here, a whole power is a repeated product."""

_TANH_END = 20.0
"""tanh is 1 from here on, even in float64."""


def magnitude(op: Builder, z: Complex) -> Value:
    return arithmetic.hypot(op, z.real, z.imag)


def angle(op: Builder, z: Complex) -> Value:
    return arithmetic.atan2(op, z.imag, z.real)


def polar(op: Builder, size: Value, turn: Value) -> Complex:
    return Complex(size * op.Cos(turn), size * op.Sin(turn))


def equal(op: Builder, a: Complex, b: Complex) -> Value:
    return op.And(op.Equal(a.real, b.real), op.Equal(a.imag, b.imag))


def is_nonzero(op: Builder, z: Complex) -> Value:
    return op.Or(op.cast(z.real, dtypes.BOOL), op.cast(z.imag, dtypes.BOOL))


def convert(op: Builder, x: Complex | Value, dtype: dtypes.DType) -> Complex | Value:
    """A cast to or from a complex dtype. A real one keeps the real part."""
    if dtype in dtypes.PARTS:
        return complex.of(op, x, dtype)
    assert isinstance(x, Complex)
    return is_nonzero(op, x) if dtype == dtypes.BOOL else op.cast(x.real, dtype)


def sign(op: Builder, z: Complex) -> Complex:
    size = magnitude(op, z)
    return z / op.Where(op.Equal(size, 0), 1, size)


def reciprocal(op: Builder, z: Complex) -> Complex:
    return complex.of(op, 1, z.dtype) / z


def exp(op: Builder, z: Complex) -> Complex:
    size = op.Exp(z.real)
    return Complex(size * op.Cos(z.imag), arithmetic.times_unless_zero(op, op.Sin(z.imag), size))


def expm1(op: Builder, z: Complex) -> Complex:
    half_sine = op.Sin(z.imag / 2)
    return Complex(arithmetic.expm1(op, z.real) * op.Cos(z.imag) - 2 * half_sine * half_sine, exp(op, z).imag)


def log(op: Builder, z: Complex) -> Complex:
    return Complex(op.Log(magnitude(op, z)), angle(op, z))


def log1p(op: Builder, z: Complex) -> Complex:
    plain = log(op, z + 1)
    near_zero = arithmetic.log1p(op, z.real * (z.real + 2) + z.imag * z.imag) / 2
    return Complex(op.Where(op.Less(magnitude(op, z), 0.5), near_zero, plain.real), plain.imag)


def sqrt(op: Builder, z: Complex) -> Complex:
    large = op.Sqrt(magnitude(op, z) / 2 + op.Abs(z.real) / 2)
    small = op.Where(op.Equal(large, 0), 0, op.Abs(z.imag) / (2 * large))
    is_left = op.Less(z.real, 0)
    return Complex(op.Where(is_left, small, large), arithmetic.copy_sign(op, op.Where(is_left, large, small), z.imag))


def power(op: Builder, base: Complex, exponent: Complex) -> Complex:
    count = exponent.real.scalar if exponent.rank == 0 and exponent.imag.scalar == 0 else None
    if count == 0:
        return complex.of(op, shapes.fill_like(op, base.real, 1), base.dtype)
    if count and count in range(1, _MAX_WHOLE_EXPONENT + 1):
        return math.prod([base] * (int(count) - 1), start=base)
    general = exp(op, exponent * log(op, base))
    vanishes = op.And(op.Not(is_nonzero(op, base)), op.Greater(exponent.real, 0))
    return complex.where(op, vanishes, complex.of(op, 0, base.dtype), general)


def sinh(op: Builder, z: Complex) -> Complex:
    imag = arithmetic.times_unless_zero(op, op.Sin(z.imag), op.Cosh(z.real))
    return Complex(op.Sinh(z.real) * op.Cos(z.imag), imag)


def cosh(op: Builder, z: Complex) -> Complex:
    imag = arithmetic.times_unless_zero(op, op.Sin(z.imag), op.Sinh(z.real))
    return Complex(op.Cosh(z.real) * op.Cos(z.imag), imag)


def tanh(op: Builder, z: Complex) -> Complex:
    x, cosine = op.Clip(z.real, -_TANH_END, _TANH_END), op.Cos(z.imag)
    grown = op.Sinh(x)
    return Complex(grown * op.Cosh(x), op.Sin(z.imag) * cosine) / (grown * grown + cosine * cosine)


def sin(op: Builder, z: Complex) -> Complex:
    return -sinh(op, z.times_i()).times_i()


def cos(op: Builder, z: Complex) -> Complex:
    return cosh(op, z.times_i())


def tan(op: Builder, z: Complex) -> Complex:
    return -tanh(op, z.times_i()).times_i()


def asin(op: Builder, z: Complex) -> Complex:
    """By Kahan's formulas, in which nothing cancels."""
    a, b = sqrt(op, -z + 1), sqrt(op, z + 1)
    return Complex(arithmetic.atan2(op, z.real, (a * b).real), op.Asinh((a.conjugate() * b).imag))


def acos(op: Builder, z: Complex) -> Complex:
    a, b = sqrt(op, -z + 1), sqrt(op, z + 1)
    return Complex(2 * arithmetic.atan2(op, a.real, b.real), op.Asinh((b.conjugate() * a).imag))


def acosh(op: Builder, z: Complex) -> Complex:
    a, b = sqrt(op, z - 1), sqrt(op, z + 1)
    return Complex(op.Asinh((a.conjugate() * b).real), 2 * arithmetic.atan2(op, a.imag, b.real))


def atanh(op: Builder, z: Complex) -> Complex:
    return (log1p(op, z) - log1p(op, -z)) / 2


def asinh(op: Builder, z: Complex) -> Complex:
    return -asin(op, z.times_i()).times_i()


def atan(op: Builder, z: Complex) -> Complex:
    return -atanh(op, z.times_i()).times_i()


def sigmoid(op: Builder, z: Complex) -> Complex:
    return reciprocal(op, exp(op, -z) + 1)


def product(op: Builder, z: Complex, axes: reductions.Axes = None, keep: bool = False) -> Complex:
    size, turn = _in_polar_form(op, z)
    result = polar(op, reductions.product(op, size, axes, keep), reductions.total(op, turn, axes, keep))
    return complex.of(op, result, z.dtype)


def cumprod(op: Builder, z: Complex, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Complex:
    size, turn = _in_polar_form(op, z)
    size = cumulative.cumprod(op, size, axis, exclusive=exclusive, reverse=reverse)
    turn = cumulative.cumsum(op, turn, axis, exclusive=exclusive, reverse=reverse)
    return complex.of(op, polar(op, size, turn), z.dtype)


def _in_polar_form(op: Builder, z: Complex) -> tuple[Value, Value]:
    """In float64, since the errors of angles add up."""
    wide = complex.of(op, z, dtypes.COMPLEX128)
    return magnitude(op, wide), angle(op, wide)


def einsum(op: Builder, equation: str, operands: Sequence[Complex], chosen: Sequence[Value] = ()) -> Complex:
    """A sum of real einsums, one for each choice of parts. `chosen` has the parts of the operands before these."""
    first, *rest = operands
    if not rest:
        return first.map(lambda part: linear.einsum(op, equation, [*chosen, part]))
    real, imag = (einsum(op, equation, rest, [*chosen, part]) for part in (first.real, first.imag))
    return real + imag.times_i()


def adjoint(op: Builder, z: Complex) -> Complex:
    return z.map(lambda part: shapes.swap_axes(op, part)).conjugate()


ELEMENTWISE = (
    *(exp, expm1, log, log1p, sqrt, reciprocal, sigmoid),
    *(sin, cos, tan, sinh, cosh, tanh, asin, acos, atan, asinh, acosh, atanh),
)
"""The functions that frameworks call by these names."""
