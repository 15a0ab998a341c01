"""Linear algebra."""

from __future__ import annotations

from typing import Any

from onnxport import dtypes
from onnxport.exporters.precision import in_float64
from onnxport.exporters.pytorch.ops.table import COMPLEX_RULES, RULES
from onnxport.patterns import complex, elimination, indexing, matrices, orthogonal, reductions, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Value


def _flipped(op: Builder, a: Any, condition: bool = True) -> Any:
    return complex.each_part(lambda part: shapes.swap_axes(op, part), a) if condition else a


def _first_failure(op: Builder, failed: Value) -> Value:
    """LAPACK's `info`: the first step that failed, counted from 1, or 0."""
    count = op.dim(failed, -1)
    if count == 0:
        return shapes.fill(op, op.shape(failed)[:-1], 0)
    first = reductions.arg_extreme(op, op.cast(failed, dtypes.UINT8), -1)
    return op.Where(reductions.any_of(op, failed, [-1]), first + 1, 0)


def _lu_factor(op: Builder, a: Value, *, check_errors: bool = False) -> list[Value]:
    packed, pivots = elimination.lu(op, a)
    return [packed, pivots + 1, _first_failure(op, op.Equal(indexing.diagonal(op, packed), 0))]


def _factors(op: Builder, packed: Value, pivots: Value) -> elimination.LU:
    return elimination.LU(packed, op.cast(pivots, dtypes.INT64) - 1)


def _lu_unpack(op: Builder, packed: Value, pivots: Value, data: bool = True, order: bool = True) -> list[Value]:
    height, width = op.shape(packed)[-2:]
    inner, nothing = shapes.smaller(op, height, width), op.constant([])
    rows = elimination.row_order(op, _factors(op, packed, pivots).pivots, height)
    lower = indexing.band(op, indexing.narrow(op, packed, -1, 0, inner), None, -1)
    upper = indexing.band(op, indexing.narrow(op, packed, -2, 0, inner), 0, None)
    return [
        op.Equal(elimination.places(op, packed)[0], _flipped(op, rows)) if order else nothing,
        *([lower + elimination.identity(op, packed, height, inner), upper] if data else [nothing, nothing]),
    ]


def _lu(op: Builder, a: Value) -> list[Value]:
    packed, pivots, _ = _lu_factor(op, a)
    return _lu_unpack(op, packed, pivots)


def _lu_solve(op: Builder, packed: Value, pivots: Value, b: Value, *, left: bool, adjoint: bool) -> Value:
    factors = _factors(op, packed, pivots)
    x = elimination.solve_factored(op, factors, _flipped(op, b, not left), transposed=adjoint == left)
    return _flipped(op, x, not left)


def _is_vector(a: Any, b: Any) -> bool:
    return b.rank == 1 or b.dims == a.dims[:-1]


def _solve(op: Builder, a: Any, b: Any, *, left: bool) -> Any:
    if _is_vector(a, b):
        x = _solve_matrix(op, a, complex.each_part(lambda part: shapes.unsqueeze(op, part, -1), b), left)
        return complex.each_part(lambda part: shapes.squeeze(op, part, [-1]), x)
    return _solve_matrix(op, a, b, left)


def _solve_matrix(op: Builder, a: Any, b: Any, left: bool) -> Any:
    pattern: Any = matrices.complex_solve if isinstance(a, Complex) else elimination.solve
    return _flipped(op, pattern(op, _flipped(op, a, not left), _flipped(op, b, not left)), not left)


def _solve_triangular(op: Builder, a: Value, b: Value, *, upper: bool, left: bool, unitriangular: bool) -> Value:
    a, b = _flipped(op, a, not left), _flipped(op, b, not left)
    return _flipped(op, elimination.solve_triangular(op, a, b, lower=upper != left, unit=unitriangular), not left)


def _triangular_solve(op: Builder, b: Value, a: Value, upper: bool, transpose: bool, unit: bool) -> list[Value]:
    x = elimination.solve_triangular(op, _flipped(op, a, transpose), b, lower=upper == transpose, unit=unit)
    return [x, elimination.with_batch_of(op, a, b)]


def _cholesky(op: Builder, a: Value, upper: bool) -> Value:
    return _flipped(op, elimination.cholesky(op, _flipped(op, a, upper)), upper)


def _cholesky_or_failure(op: Builder, a: Value, *, upper: bool, check_errors: bool) -> list[Value]:
    """LAPACK stops at the first root that it cannot take, and leaves the rest of the matrix as it was."""
    a = _flipped(op, a, upper)
    factor, (rows, columns) = elimination.cholesky(op, a), elimination.places(op, a)
    info = _first_failure(op, op.Not(op.Greater(indexing.diagonal(op, factor), 0)))
    stop = shapes.unsqueeze(op, op.Where(op.Equal(info, 0), shapes.END, info - 1), [-2, -1])
    is_done = op.Less(columns, stop)
    taken = reductions.total(op, op.Where(is_done, factor * factor, 0), [-1], keep=True)
    rest = op.Where(op.And(op.Equal(rows, stop), op.Equal(columns, stop)), a - taken, a)
    return [_flipped(op, indexing.band(op, op.Where(is_done, factor, rest), None, 0), upper), info]


def _cholesky_solve(op: Builder, b: Value, factor: Value, upper: bool) -> Value:
    return elimination.solve_cholesky(op, _flipped(op, factor, upper), b)


def _log_determinant(op: Builder, a: Value) -> Value:
    sign, size = elimination.log_determinant(op, a)
    return op.Where(op.Less(sign, 0), float("nan"), size)


def _qr(op: Builder, a: Value, mode: str) -> list[Value]:
    q, r = orthogonal.qr(op, a, full=mode == "complete")
    return [op.constant([]) if mode == "r" else q, r]


def _householder_product(op: Builder, a: Value, scales: Value) -> Value:
    return orthogonal.reflect(op, orthogonal.Reflections(a, scales), elimination.identity(op, a, *op.shape(a)[-2:]))


def _ormqr(op: Builder, a: Value, scales: Value, b: Value, left: bool, transpose: bool) -> Value:
    reflections = orthogonal.Reflections(a, scales)
    product = orthogonal.reflect(op, reflections, _flipped(op, b, not left), transposed=transpose == left)
    return _flipped(op, product, not left)


def _eigen(op: Builder, a: Value, triangle: str, compute_v: bool = True) -> list[Value]:
    values, vectors = orthogonal.eigen(op, _flipped(op, a, triangle.upper() == "U"))
    return [values, vectors if compute_v else op.constant([])]


def _svd(op: Builder, a: Value, full: bool, compute_uv: bool = True, *, driver: str | None) -> list[Any]:
    u, values, v = orthogonal.svd(op, a, full=full)
    return [u, values, _flipped(op, v, isinstance(v, Value))] if compute_uv else [None, values]


def _singular_values(op: Builder, a: Value, *, driver: str | None = None) -> Value:
    return orthogonal.singular(op, a).values


def _rounding(op: Builder, a: Value) -> Value:
    """The share of the largest singular value that PyTorch takes for noise."""
    return op.tensor(shapes.larger(op, *op.shape(a)[-2:]), dtypes.FLOAT64) * float(a.dtype.eps)


def _significant(op: Builder, a: Value, values: Value, atol: Any, rtol: Any) -> Value:
    absolute = op.tensor(0.0 if atol is None else atol, values.dtype)
    relative = op.Where(op.Greater(absolute, 0), 0, _rounding(op, a)) if rtol is None else op.tensor(rtol, values.dtype)
    return orthogonal.significant(op, values, absolute, relative)


def _pseudo_inverse(op: Builder, a: Value, *, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Value:
    wide = op.cast(a, dtypes.FLOAT64)
    parts = orthogonal.singular(op, elimination.symmetric(op, wide) if hermitian else wide)
    return op.cast(orthogonal.pseudo_inverse(op, parts, _significant(op, a, parts.values, atol, rtol)), a.dtype)


def _rank(op: Builder, a: Value, *, atol: Any, rtol: Any, hermitian: bool) -> Value:
    wide = op.cast(a, dtypes.FLOAT64)
    values = op.Abs(orthogonal.eigenvalues(op, wide)) if hermitian else _singular_values(op, wide)
    return orthogonal.rank(op, _significant(op, a, values, atol, rtol))


RULES.add(
    {
        "linalg_inv inverse linalg_inv_ex": lambda op, a, *, check_errors=False: [
            elimination.inverse(op, a),
            _lu_factor(op, a)[2],
        ],
        "linalg_solve": _solve,
        "linalg_solve_ex": lambda op, a, b, *, left, check_errors: [_solve(op, a, b, left=left), _lu_factor(op, a)[2]],
        "_linalg_solve_ex": lambda op, a, b, *, left, check_errors: [_solve(op, a, b, left=left), *_lu_factor(op, a)],
        "linalg_solve_triangular": _solve_triangular,
        "triangular_solve": _triangular_solve,
        "linalg_lu_factor linalg_lu_factor_ex": _lu_factor,
        "_lu_with_info": lambda op, a, *, check_errors: _lu_factor(op, a),
        "linalg_lu": _lu,
        "lu_unpack": _lu_unpack,
        "linalg_lu_solve": _lu_solve,
        "linalg_det det _linalg_det": elimination.determinant,
        "linalg_slogdet slogdet _linalg_slogdet": elimination.log_determinant,
        "logdet": _log_determinant,
        "cholesky linalg_cholesky": _cholesky,
        "linalg_cholesky_ex": _cholesky_or_failure,
        "cholesky_solve": _cholesky_solve,
        "cholesky_inverse": lambda op, a, upper: _cholesky_solve(
            op, elimination.identity(op, a, *op.shape(a)[-2:]), a, upper
        ),
        "linalg_qr": _qr,
        "geqrf": orthogonal.householder,
        "linalg_householder_product": _householder_product,
        "ormqr": _ormqr,
        "linalg_eigvalsh linalg_eigh _linalg_eigh": _eigen,
        "linalg_svdvals": _singular_values,
        "linalg_svd _linalg_svd": _svd,
        "linalg_matrix_exp matrix_exp": matrices.exponential,
    },
    in_float64,
)
RULES.add(
    {
        "linalg_pinv.atol_rtol_float linalg_pinv.atol_rtol_tensor": _pseudo_inverse,
        "linalg_pinv.default linalg_pinv.rcond_tensor pinverse": lambda op, a, rcond, hermitian=False: _pseudo_inverse(
            op, a, rtol=rcond, hermitian=hermitian
        ),
        "linalg_matrix_rank.atol_rtol_float linalg_matrix_rank.atol_rtol_tensor": _rank,
        "linalg_matrix_rank.default linalg_matrix_rank.tol_tensor": lambda op, a, tol, hermitian: _rank(
            op, a, atol=tol, rtol=0.0, hermitian=hermitian
        ),
    }
)
COMPLEX_RULES.add(
    {
        "linalg_inv inverse linalg_inv_ex": lambda op, z: matrices.of_complex(op, elimination.inverse, z),
        "linalg_solve": _solve,
        "linalg_svdvals": lambda op, z, *, driver: matrices.complex_singular_values(op, z),
        "linalg_eigvalsh": lambda op, z, triangle: matrices.complex_eigenvalues(op, _flipped(op, z, triangle == "U")),
        "linalg_matrix_exp matrix_exp": lambda op, z: matrices.of_complex(op, matrices.exponential, z),
    },
    in_float64,
)
