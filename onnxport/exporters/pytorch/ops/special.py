"""Special functions."""

from __future__ import annotations

import functools
import math
from typing import Any

from onnxport import dtypes
from onnxport.exporters.precision import in_float64
from onnxport.exporters.pytorch.ops.table import RULES, promoted, result_dtype, to_result
from onnxport.patterns import arithmetic, bessel, gamma, gaussian, polynomials
from onnxport.patterns.graph import Builder, Value
from onnxport.registry import Rule

_MAX_HERMITE_DEGREE = {dtypes.FLOAT32: 128, dtypes.FLOAT64: 512}
"""Above this, PyTorch gives NaN."""


def _precise(rule: Rule) -> Rule:
    """The operands are converted to the result's dtype, and then to float64."""
    wide = in_float64(rule)
    return promoted(functools.wraps(rule)(lambda op, *operands: wide(op, *operands)[0]))


def _digamma(op: Builder, x: Value) -> Value:
    return op.Where(op.Equal(x, 0), -1 / x, gamma.digamma(op, x))


def _trigamma(op: Builder, x: Value) -> Value:
    """With PyTorch's short series, and its rounding of the angle, which leaves the poles finite."""
    is_reflected = op.Less(x, 0.5)
    direct = gamma.zeta_of_positive(op, op.constant(2, x.dtype), op.Where(is_reflected, 1 - x, x), shift=6, terms=3)
    sine = gamma.sine_near_zeros(op, op.cast(arithmetic.widened(op, to_result(op, x)) * math.pi, x.dtype))
    return op.Where(is_reflected, math.pi**2 / (sine * sine) - direct, direct)


@RULES("polygamma special_polygamma")
def polygamma(op: Builder, n: int, x: Value) -> Value:
    def general(op: Builder, x: Value) -> Value:
        order = op.constant(n, x.dtype)
        return gamma.polygamma_factor(op, order) * gamma.zeta(op, order + 1, x)

    return _precise({0: _digamma, 1: _trigamma}.get(n, general))(op, x)


def _modified(order: int) -> Rule:
    return lambda op, x: bessel.unscaled(op, bessel.scaled_i(op, order, x), to_result(op, x))


def _of_order(pattern: Rule, order: int) -> Rule:
    return lambda op, x: pattern(op, order, x)


RULES.add(
    {
        "lgamma special_gammaln prims::lgamma": gamma.lgamma,
        "digamma special_digamma special_psi prims::digamma": _digamma,
        "special_zeta prims::zeta": gamma.zeta,
        "igamma special_gammainc prims::igamma": gamma.incomplete,
        "igammac special_gammaincc prims::igammac": lambda op, a, x: gamma.incomplete(op, a, x, upper=True),
        "erfinv special_erfinv prims::erf_inv": gaussian.erfinv,
        "special_ndtri prims::ndtri": gaussian.ndtri,
        "special_erfcx prims::erfcx": gaussian.erfcx,
        "special_log_ndtr": gaussian.log_ndtr,
        "i0 special_i0 special_modified_bessel_i0 prims::bessel_i0": _modified(0),
        "special_i1 special_modified_bessel_i1 prims::bessel_i1": _modified(1),
        "special_spherical_bessel_j0": bessel.spherical_j0,
        "special_airy_ai": lambda op, x: op.Where(op.IsInf(x), math.nan, bessel.airy_ai(op, x, result_dtype(op))),
    },
    _precise,
)
RULES.add(
    {
        name.format(order): _of_order(pattern, order)
        for order in (0, 1)
        for name, pattern in {
            "special_i{}e": bessel.scaled_i,
            "special_bessel_j{}": lambda op, order, x: bessel.j(op, order, x, result_dtype(op)),
            "special_bessel_y{}": lambda op, order, x: bessel.y(op, order, x, result_dtype(op)),
            "special_modified_bessel_k{}": bessel.k,
            "special_scaled_modified_bessel_k{}": bessel.scaled_k,
        }.items()
    },
    _precise,
)


def _polynomial(pattern: Rule) -> Rule:
    def rule(op: Builder, x: Any, n: Any) -> Value:
        return pattern(op, to_result(op, x), op.cast(to_result(op, n), dtypes.INT64))

    return rule


def _chebyshev(kind: str, shifted: bool) -> Rule:
    return lambda op, x, degree: polynomials.chebyshev(op, 2 * x - 1 if shifted else x, degree, kind)


def _hermite(op: Builder, x: Value, degree: Value, scale: int) -> Value:
    is_too_high = op.Greater(degree, _MAX_HERMITE_DEGREE[result_dtype(op)])
    return op.Where(is_too_high, math.nan, polynomials.hermite(op, x, op.Where(is_too_high, 0, degree), scale))


RULES.add(
    {f"special_chebyshev_polynomial_{kind}": _chebyshev(kind, False) for kind in "tuvw"}
    | {f"special_shifted_chebyshev_polynomial_{kind}": _chebyshev(kind, True) for kind in "tuvw"}
    | {
        "special_hermite_polynomial_h": functools.partial(_hermite, scale=2),
        "special_hermite_polynomial_he": functools.partial(_hermite, scale=1),
        "special_laguerre_polynomial_l": polynomials.laguerre,
        "special_legendre_polynomial_p": polynomials.legendre,
    },
    _polynomial,
)
