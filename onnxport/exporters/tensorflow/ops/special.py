"""Special functions."""

from __future__ import annotations

import math

from onnxport.exporters.precision import in_float64
from onnxport.exporters.tensorflow.ops.table import RULES, to_result
from onnxport.patterns import bessel, gamma, gaussian
from onnxport.patterns.graph import Builder, Value
from onnxport.registry import Rule


def _zeta(op: Builder, s: Value, q: Value) -> Value:
    """A pole at which the two sides differ in sign gives NaN."""
    is_two_sided = op.And(gamma.is_pole(op, q), op.Not(op.Or(gamma.is_whole(op, s / 2), op.Equal(s, 1))))
    return op.Where(is_two_sided, math.nan, gamma.zeta(op, s, q))


def _polygamma(op: Builder, n: Value, x: Value) -> Value:
    result = op.Where(op.Equal(n, 0), gamma.digamma(op, x), gamma.polygamma_factor(op, n) * _zeta(op, n + 1, x))
    return op.Where(op.And(gamma.is_whole(op, n), op.GreaterOrEqual(n, 0)), result, math.nan)


def _lower_gamma(op: Builder, a: Value, x: Value) -> Value:
    return op.Where(op.Equal(x, 0), 0, op.Where(op.Equal(a, 0), math.nan, gamma.incomplete(op, a, x)))


def _bessel(order: int) -> dict[str, Rule]:
    return {
        f"BesselI{order}": lambda op, x: bessel.unscaled(op, bessel.scaled_i(op, order, x), to_result(op, x)),
        f"BesselI{order}e": lambda op, x: bessel.scaled_i(op, order, x),
        f"BesselJ{order}": lambda op, x: bessel.j(op, order, x, x.dtype),
        f"BesselY{order}": lambda op, x: op.Where(op.Less(x, 0), -math.inf, bessel.y(op, order, x, x.dtype)),
        f"BesselK{order}": lambda op, x: op.Where(op.Less(x, 0), math.inf, bessel.k(op, order, x)),
        f"BesselK{order}e": lambda op, x: op.Where(op.Less(x, 0), math.inf, bessel.scaled_k(op, order, x)),
    }


RULES.add(
    {
        "Lgamma": gamma.lgamma,
        "Digamma": lambda op, x: op.Where(op.Equal(x, 0), -math.inf, gamma.digamma(op, x)),
        "Polygamma": _polygamma,
        "Zeta": _zeta,
        "Igamma": _lower_gamma,
        "Igammac": lambda op, a, x: op.Where(op.Equal(a, 0), math.nan, gamma.incomplete(op, a, x, upper=True)),
        "Betainc": gamma.incomplete_beta,
        "Erfinv": gaussian.erfinv,
        "Ndtri": gaussian.ndtri,
        **_bessel(0),
        **_bessel(1),
    },
    in_float64,
)
