"""Linear algebra. Eigenvectors and singular vectors are left out, since no formula gives them Eigen's signs."""

from __future__ import annotations

from onnxport.exporters.precision import in_float64
from onnxport.exporters.tensorflow.ops.table import COMPLEX_RULES, RULES
from onnxport.patterns import complex_functions, elimination, linear, matrices, orthogonal, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Value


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
        "SelfAdjointEigV2": lambda op, a, compute_v: orthogonal.eigenvalues(op, a),
        "Svd": lambda op, a, compute_uv, full_matrices: orthogonal.singular(op, a).values,
    },
    in_float64,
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
