"""The gamma function and its relatives, in float64.

Small arguments are moved up by a recurrence until an asymptotic series holds, and negative ones are reflected.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache

import numpy as np

from onnxport.patterns import arithmetic, control, reductions, shapes, special
from onnxport.patterns.graph import Builder, Value

_SHIFT = 10
_TERMS = 8
"""From `_SHIFT` on, so many terms of a series give all of float64's digits."""

_MAX_FRACTION_TERMS = 100_000
"""A continued fraction takes about as many terms as the root of its parameters."""


@cache
def _bernoulli(n: int) -> Fraction:
    return -sum((math.comb(n + 1, k) * _bernoulli(k) for k in range(n)), Fraction()) / (n + 1) if n else Fraction(1)


def _series(op: Builder, z: Value, divisor: Callable[[int], int]) -> Value:
    """The sum of `B(n) / divisor(n) / z**(n - 2)` over even `n` from 2."""
    return special.polynomial(op, 1 / (z * z), [float(_bernoulli(n) / divisor(n)) for n in range(2, 2 * _TERMS + 1, 2)])


def _ladder(op: Builder, x: Value, count: int = _SHIFT) -> Value:
    """`x`, `x + 1` and so on, along a new last axis."""
    return shapes.unsqueeze(op, x, -1) + np.arange(count, dtype=np.float64)


def is_whole(op: Builder, x: Value) -> Value:
    return op.Equal(x, op.Floor(x))


def is_pole(op: Builder, x: Value) -> Value:
    return op.And(op.LessOrEqual(x, 0), is_whole(op, x))


def _small_angle(op: Builder, x: Value) -> Value:
    """`pi * x`, less whole half turns, which are taken off before anything is rounded."""
    return (x - op.Round(x)) * math.pi


def sine_near_zeros(op: Builder, angle: Value) -> Value:
    """The sine up to its sign. onnxruntime's is 0 at the float nearest to pi, so pi is taken off in three parts."""
    turns, high = op.Round(angle / math.pi), float(np.float32(math.pi))
    rest = angle - turns * high - turns * (math.pi - high) - turns * math.sin(math.pi)
    return op.Sin(op.Where(op.Less(op.Abs(turns), 2**20), rest, angle))


def lgamma(op: Builder, x: Value) -> Value:
    size = op.Abs(x)
    is_small = op.Less(size, _SHIFT)
    z = op.Where(is_small, size + _SHIFT, size)
    stirling = (z - 0.5) * (op.Log(z) - 1) + (math.log(2 * math.pi) - 1) / 2 + _series(op, z, lambda n: n * (n - 1)) / z
    direct = stirling - op.Where(is_small, op.Log(reductions.product(op, _ladder(op, size), [-1])), 0)
    direct = op.Where(op.Or(op.Equal(size, 1), op.Equal(size, 2)), 0, direct)
    reflected = math.log(math.pi) - op.Log(size) - op.Log(op.Abs(op.Sin(_small_angle(op, x)))) - direct
    return op.Where(op.Or(is_pole(op, x), op.IsInf(x)), math.inf, op.Where(op.Less(x, 0), reflected, direct))


def digamma(op: Builder, x: Value) -> Value:
    """NaN at the poles."""
    is_negative, angle = op.Less(x, 0), _small_angle(op, x)
    start = op.Where(is_negative, 1 - x, x)
    z = start + _SHIFT
    direct = op.Log(z) - 0.5 / z - _series(op, z, lambda n: n) / (z * z)
    direct = direct - reductions.total(op, 1 / _ladder(op, start), [-1])
    return op.Where(is_pole(op, x), math.nan, op.Where(is_negative, direct - math.pi / op.Tan(angle), direct))


def zeta_of_positive(op: Builder, s: Value, q: Value, shift: int = _SHIFT, terms: int = _TERMS) -> Value:
    """The sum of `(q + k)**-s` over all `k`: `shift` of them one by one, and the rest by Euler and Maclaurin."""
    z = q + shift
    total = reductions.total(op, op.Pow(_ladder(op, q, shift), shapes.unsqueeze(op, -s, -1)), [-1])
    power = op.Pow(z, -s)
    total, derivative = total + op.Pow(z, 1 - s) / (s - 1) + power / 2, power * s / z
    for n in range(2, 2 * terms + 1, 2):
        total = total + derivative * float(_bernoulli(n) / math.factorial(n))
        derivative = derivative * ((s + (n - 1)) / z) * ((s + n) / z)
    return total


def zeta(op: Builder, s: Value, q: Value) -> Value:
    """Hurwitz's. It is infinite at the poles, and a negative `q` needs a whole `s`."""
    is_negative, rest = op.Less(q, 0), q - op.Floor(q)
    below_zero = zeta_of_positive(op, s, op.Ceil(q) - q) - zeta_of_positive(op, s, 1 - q)
    below_zero = op.Where(is_negative, op.Pow(op.constant(-1, s.dtype), s) * below_zero, 0)
    total = op.Where(is_pole(op, q), math.inf, zeta_of_positive(op, s, op.Where(is_negative, rest, q)) + below_zero)
    return op.Where(op.Less(s, 1), math.nan, op.Where(op.Equal(s, 1), math.inf, total))


def polygamma_factor(op: Builder, n: Value) -> Value:
    """What `zeta(n + 1, x)` is multiplied by to give derivative `n` of digamma."""
    return op.Pow(op.constant(-1, n.dtype), n + 1) * op.Exp(lgamma(op, n + 1))


def _continued_fraction(
    op: Builder, first: Value, term: Callable[[Value], tuple[Value, Value]], needed: Value
) -> Value:
    """`first + a1 / (b1 + a2 / (b2 + ...))` by Lentz's method, or NaN if it does not settle. `term(i)` is `ai, bi`."""

    def off_zero(x: Value) -> Value:
        return op.Where(op.Equal(x, 0), 1e-300, x)

    def extend(i: Value, value: Value, upper: Value, lower: Value, is_open: Value) -> list[Value]:
        a, b = term(op.cast(i + 1, first.dtype))
        upper, lower = off_zero(b + a / upper), 1 / off_zero(b + a * lower)
        change = upper * lower
        value = op.Where(is_open, value * change, value)
        return [value, upper, lower, op.And(is_open, op.Greater(op.Abs(change - 1), 1e-15))]

    first, needed = shapes.broadcast_all(op, [first, needed])
    state = [first, first, shapes.fill_like(op, first, 0), needed]
    value, *_, is_open = control.loop(
        op, _MAX_FRACTION_TERMS, lambda *state: reductions.any_of(op, state[-1]), extend, state
    )
    return op.declare(op.Where(is_open, math.nan, value), first.dims)


def incomplete(op: Builder, a: Value, x: Value, *, upper: bool = False) -> Value:
    """The regularised incomplete gamma function, from 0 to `x` or with `upper` from `x` on."""
    is_low = op.Less(x, a + 1)
    front = op.Exp(a * op.Log(x) - x - lgamma(op, a + 1))
    front = op.Where(op.Xor(op.IsInf(a), op.IsInf(x)), 0, front)
    first = op.Where(is_low, a - x, x - a) + 1

    def term(i: Value) -> tuple[Value, Value]:
        return i * op.Where(is_low, x, a - i), first + op.Where(is_low, i, 2 * i)

    fraction = _continued_fraction(op, first, term, op.Greater(front, 0))
    part = arithmetic.times_unless_zero(op, front, op.Where(is_low, 1 + x / fraction, a / fraction))
    result = op.Where(is_low, 1 - part, part) if upper else op.Where(is_low, part, 1 - part)
    return op.Where(op.Or(op.Less(a, 0), op.Less(x, 0)), math.nan, result)


def incomplete_beta(op: Builder, a: Value, b: Value, x: Value) -> Value:
    """The regularised incomplete beta function."""
    logs = a * op.Log(x) + b * arithmetic.log1p(op, -x)
    front = op.Exp(logs + lgamma(op, a + b) - lgamma(op, a + 1) - lgamma(op, b + 1))
    is_valid, is_low = op.And(op.GreaterOrEqual(a, 0), op.GreaterOrEqual(b, 0)), op.Less(x, (a + 1) / (a + b + 2))
    a, b, x = op.Where(is_low, a, b), op.Where(is_low, b, a), op.Where(is_low, x, 1 - x)
    one = op.constant(1, x.dtype)

    def term(i: Value) -> tuple[Value, Value]:
        m = op.Floor(i / 2)
        top = op.Where(op.Equal(2 * m, i), m * (b - m), -(a + m) * (a + b + m))
        return top * x / ((a + i - 1) * (a + i)), one

    part = front * b / _continued_fraction(op, one, term, op.And(is_valid, op.Greater(front, 0)))
    part = op.Where(op.Equal(a, 0), b / b, part)
    return op.Where(is_valid, op.Where(is_low, part, 1 - part), math.nan)
