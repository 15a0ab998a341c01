"""The tails and the inverses of the error function and the normal distribution, in float64."""

from __future__ import annotations

import math

from onnxport.patterns import arithmetic, control, special
from onnxport.patterns.graph import Builder, Value

_ROOT_PI = math.sqrt(math.pi)
_NEWTON_STEPS = 4


def _erfcx_of_size(op: Builder, size: Value) -> Value:
    series = [math.prod(range(-1, -2 * k, -2)) for k in range(8)]
    far = special.polynomial(op, 0.5 / (size * size), series) / (size * _ROOT_PI)
    return op.Where(op.Greater(size, special.ERFC_END), far, special.scaled_erfc_of_size(op, size))


def erfcx(op: Builder, x: Value) -> Value:
    """`exp(x * x) * erfc(x)`."""
    tail = _erfcx_of_size(op, op.Abs(x))
    return op.Where(op.Less(x, 0), 2 * op.Exp(x * x) - tail, tail)


def log_ndtr(op: Builder, x: Value) -> Value:
    """The logarithm of the normal distribution function."""
    scaled, exponent = _erfcx_of_size(op, op.Abs(x) / math.sqrt(2)) / 2, x * x / -2
    return op.Where(op.Less(x, 0), op.Log(scaled) + exponent, arithmetic.log1p(op, -scaled * op.Exp(exponent)))


def _root(op: Builder, area: Value, tail: Value) -> Value:
    """Where erf is `area` and erfc is `tail`. Whichever is smaller has the digits.

    Newton's method, from the solution of `1 - erf(x)**2 == exp(-x * x)`, which is within a tenth.
    """
    is_central, log_tail = op.Less(area, 0.5), op.Log(tail)

    def improve(_: Value, x: Value) -> list[Value]:
        scaled = _erfcx_of_size(op, x)
        central = (area - special.erf_by_polynomial(op, x)) * op.Exp(x * x)
        outer = (op.Log(scaled) - x * x - log_tail) * scaled
        return [op.declare(x + op.Where(is_central, central, outer) * (_ROOT_PI / 2), x.dims)]

    guess = op.Where(is_central, area * (_ROOT_PI / 2), op.Sqrt(-log_tail - op.Log(1 + area)))
    (root,) = control.repeat(op, _NEWTON_STEPS, improve, [guess])
    return op.Where(op.Equal(tail, 0), math.inf, root)


def erfinv(op: Builder, y: Value) -> Value:
    return _root(op, op.Abs(y), 1 - op.Abs(y)) * op.Sign(y)


def ndtri(op: Builder, p: Value) -> Value:
    """The inverse of the normal distribution function."""
    return _root(op, op.Abs(2 * p - 1), 2 * op.Min(p, 1 - p)) * op.Sign(p - 0.5) * math.sqrt(2)
