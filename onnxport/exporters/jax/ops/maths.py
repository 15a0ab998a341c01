"""Linear algebra and special functions."""

from __future__ import annotations

from onnxport.exporters.jax.ops.table import RULES
from onnxport.exporters.precision import in_float64
from onnxport.patterns import bessel, elimination, gamma, gaussian, orthogonal, shapes
from onnxport.patterns.graph import Builder, NoPattern, Value


def _lu(op: Builder, a: Value) -> list[Value]:
    packed, pivots = elimination.lu(op, a)
    return [packed, pivots, shapes.squeeze(op, elimination.row_order(op, pivots, op.dim(a, -2)), [-1])]


def _triangular_solve(
    op: Builder,
    a: Value,
    b: Value,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> Value:
    """`x @ a == b` is `a.T @ x.T == b.T`."""
    is_turned = transpose_a == left_side
    a, b = shapes.swap_axes(op, a) if is_turned else a, b if left_side else shapes.swap_axes(op, b)
    x = elimination.solve_triangular(op, a, b, lower=lower != is_turned, unit=unit_diagonal)
    return x if left_side else shapes.swap_axes(op, x)


def _eigh(op: Builder, a: Value, lower: bool, sort_eigenvalues: bool, algorithm: object) -> list[Value]:
    return orthogonal.eigen(op, a if lower else shapes.swap_axes(op, a))[::-1]


def _svd(op: Builder, a: Value, full_matrices: bool, compute_uv: bool, algorithm: object) -> list[Value | NoPattern]:
    u, values, v = orthogonal.svd(op, a, full=full_matrices)
    return [values, u, shapes.swap_axes(op, v) if isinstance(v, Value) else v] if compute_uv else [values]


RULES.add(
    {
        "lu": _lu,
        "triangular_solve": _triangular_solve,
        "cholesky": elimination.cholesky_or_nan,
        "qr": lambda op, a, full_matrices, pivoting, use_magma: (
            [] if pivoting else orthogonal.qr(op, a, full=full_matrices)
        ),
        "eigh": _eigh,
        "svd": _svd,
        "lgamma": gamma.lgamma,
        "digamma": lambda op, x: op.Where(gamma.is_pole(op, x), float("nan"), gamma.digamma(op, x)),
        "igamma": lambda op, a, x: gamma.incomplete(op, a, x),
        "igammac": lambda op, a, x: gamma.incomplete(op, a, x, upper=True),
        "erf_inv": gaussian.erfinv,
        "bessel_i0e": lambda op, x: bessel.scaled_i(op, 0, x),
        "bessel_i1e": lambda op, x: bessel.scaled_i(op, 1, x),
    },
    in_float64,
)
