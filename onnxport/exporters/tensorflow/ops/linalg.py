"""Linear algebra."""

from __future__ import annotations

import functools
from typing import Any

from onnxport.exporters.precision import in_float64
from onnxport.exporters.tensorflow.ops.table import COMPLEX_RULES, RULES
from onnxport.patterns import complex_functions, elimination, linear, matrices, orthogonal, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, NoPattern, Value
from onnxport.registry import Rule


def _adjoint(op: Builder, a: Value, adjoint: bool) -> Value:
    return shapes.swap_axes(op, a) if adjoint else a


def _complex_adjoint(op: Builder, a: Complex, adjoint: bool) -> Complex:
    return complex_functions.adjoint(op, a) if adjoint else a


def _lu(op: Builder, a: Value) -> list[Value]:
    packed, pivots = elimination.lu(op, a)
    return [packed, shapes.squeeze(op, elimination.row_order(op, pivots, op.dim(a, -1)), [-1])]


def _least_squares(op: Builder, a: Value, b: Value, penalty: Value, fast: bool) -> Value:
    """Without `fast`, the penalty is ignored and the rank is found."""
    rounding = op.tensor(shapes.smaller(op, *op.shape(a)[-2:]), a.dtype) * float(op.expected[0].dtype.eps)
    parts = orthogonal.singular(op, a)
    zero = op.constant(0, a.dtype)
    kept = orthogonal.significant(op, parts.values, zero, zero if fast else rounding)
    if fast:
        parts = parts._replace(values=op.Sqrt(parts.values * parts.values + penalty))
    return linear.matmul(op, orthogonal.pseudo_inverse(op, parts, kept), b)


def _svd(op: Builder, a: Value, compute_uv: bool, full_matrices: bool) -> list[Value | NoPattern]:
    u, values, v = orthogonal.svd(op, a, full=full_matrices)
    return [values, u, v] if compute_uv else [values]


def _unless_constant(rule: Rule) -> Rule:
    """Constants are left to TensorFlow, which gives its own roundings and signs."""
    wide = in_float64(rule)

    @functools.wraps(rule)
    def wrapper(op: Builder, *operands: Value, **attrs: Any) -> Any:
        if all(x.is_constant for x in operands):
            raise NoPattern("TensorFlow fails on these constants")
        return wide(op, *operands, **attrs)

    return wrapper


RULES.add(
    {
        "MatrixInverse": lambda op, a, adjoint: elimination.inverse(op, _adjoint(op, a, adjoint)),
        "MatrixSolve": lambda op, a, b, adjoint: elimination.solve(op, _adjoint(op, a, adjoint), b),
        "MatrixTriangularSolve": lambda op, a, b, lower, adjoint: elimination.solve_triangular(
            op, _adjoint(op, a, adjoint), b, lower=lower != adjoint
        ),
        "MatrixSolveLs": _least_squares,
        "MatrixDeterminant": elimination.determinant,
        "LogMatrixDeterminant": elimination.log_determinant,
        "Cholesky": elimination.cholesky_or_nan,
        "Lu": _lu,
        "Qr": lambda op, a, full_matrices: orthogonal.qr(op, a, full=full_matrices),
        "SelfAdjointEigV2": lambda op, a, compute_v: orthogonal.eigen(op, a)[: 1 + compute_v],
        "Svd": _svd,
    },
    _unless_constant,
)
COMPLEX_RULES.add(
    {
        "MatrixInverse": lambda op, a, adjoint: matrices.of_complex(
            op, elimination.inverse, _complex_adjoint(op, a, adjoint)
        ),
        "MatrixSolve": lambda op, a, b, adjoint: matrices.complex_solve(op, _complex_adjoint(op, a, adjoint), b),
    },
    in_float64,
)
