"""Gaussian elimination on the last two axes: LU, Cholesky, solving and determinants.

Each takes one step a column, on the whole batch at once. Masks stand for the shrinking submatrix, so that shapes stay.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onnxport.patterns import control, indexing, reductions, shapes
from onnxport.patterns.graph import Builder, Size, Value

_MAX_UNROLLED = 4


def steps(op: Builder, count: Size, body: control.Body, state: Sequence[Value]) -> list[Value]:
    """Run `body(k, *state)` for each `k` below `count`. It must keep the shapes, and does not run on no elements."""
    if 0 in state[0].dims:
        return list(state)

    def keeping_shapes(k: Size, *before: Value) -> list[Value]:
        return [op.declare(new, old.dims) for new, old in zip(body(k, *before), before, strict=True)]

    if isinstance(count, int) and count <= _MAX_UNROLLED:
        for k in range(count):
            state = keeping_shapes(k, *state)
        return list(state)
    results = control.repeat(op, count, keeping_shapes, state)
    return [op.declare(new, old.dims) for new, old in zip(results, state, strict=True)]


def places(op: Builder, a: Value) -> tuple[Value, Value]:
    """The row numbers as a column, and the column numbers as a row."""
    rows, columns = op.shape(a)[-2:]
    return shapes.unsqueeze(op, shapes.arange(op, 0, rows), 1), shapes.arange(op, 0, columns)


def row(op: Builder, a: Value, k: Size) -> Value:
    return indexing.take(op, a, op.tensor([k]), -2)


def column(op: Builder, a: Value, k: Size) -> Value:
    return indexing.take(op, a, op.tensor([k]), -1)


def identity(op: Builder, a: Value, rows: Size, columns: Size) -> Value:
    """With the dtype and the batch of `a`."""
    return shapes.broadcast_to(
        op, op.cast(indexing.eye(op, rows, columns), a.dtype), [*op.shape(a)[:-2], rows, columns]
    )


def with_batch_of(op: Builder, b: Value, *others: Value) -> Value:
    batch = shapes.broadcast_shapes(op, [op.shape(x)[:-2] for x in (b, *others)])
    return shapes.broadcast_to(op, b, [*batch, *op.shape(b)[-2:]])


def reordered(op: Builder, a: Value, order: Value) -> Value:
    """Row `i` of the result is row `order[..., i, 0]` of `a`."""
    return indexing.take_along(op, a, shapes.broadcast_to(op, order, op.shape(a)), -2)


def _exchange(op: Builder, rows: Value, k: Size, other: Value) -> Value:
    return op.Where(op.Equal(rows, k), other, op.Where(op.Equal(rows, other), k, rows))


class LU(NamedTuple):
    packed: Value
    """U on and above the diagonal, and L below it."""
    pivots: Value
    """The row that step `k` exchanged with row `k`."""


def lu(op: Builder, a: Value) -> LU:
    """With LAPACK's choice of pivots: the first that is largest. A column of zeros is passed over."""
    *batch, height, width = op.shape(a)
    count = shapes.smaller(op, height, width)
    rows, columns = places(op, a)

    def step(k: Size, a: Value, pivots: Value) -> list[Value]:
        candidates = op.Where(op.Less(rows, k), -1, op.Abs(column(op, a, k)))
        best = op.ArgMax(candidates, axis=-2, keepdims=1)
        a = reordered(op, a, _exchange(op, rows, k, best))
        entries, is_below = column(op, a, k), op.Greater(rows, k)
        pivot = row(op, entries, k)
        factors = entries / op.Where(op.Equal(pivot, 0), 1, pivot)
        a = op.Where(op.And(is_below, op.Greater(columns, k)), a - factors * row(op, a, k), a)
        a = op.Where(op.And(is_below, op.Equal(columns, k)), factors, a)
        return [a, op.Where(op.Equal(shapes.arange(op, 0, count), k), shapes.squeeze(op, best, [-1]), pivots)]

    return LU(*steps(op, count, step, [a, shapes.fill(op, [*batch, count], 0)]))


def row_order(op: Builder, pivots: Value, height: Size) -> Value:
    """The exchanges as one order for `reordered`."""
    rows = shapes.unsqueeze(op, shapes.arange(op, 0, height), 1)
    pivots = shapes.unsqueeze(op, pivots, -1)

    def step(k: Size, order: Value) -> list[Value]:
        return [reordered(op, order, _exchange(op, rows, k, row(op, pivots, k)))]

    return steps(op, op.dim(pivots, -2), step, [with_batch_of(op, rows, pivots)])[0]


def solve_triangular(op: Builder, a: Value, b: Value, *, lower: bool, unit: bool = False) -> Value:
    """`x` with `a @ x == b`. Only one triangle of `a` is read, and with `unit` not its diagonal."""
    size, (rows, _) = op.dim(a, -1), places(op, a)

    def step(i: Size, x: Value) -> list[Value]:
        k = i if lower else size - 1 - i
        entries, found = column(op, a, k), row(op, x, k)
        if not unit:
            found = found / row(op, entries, k)
            x = op.Where(op.Equal(rows, k), found, x)
        return [op.Where(op.Greater(rows, k) if lower else op.Less(rows, k), x - entries * found, x)]

    return steps(op, size, step, [with_batch_of(op, b, a)])[0]


def solve_factored(op: Builder, factors: LU, b: Value, *, transposed: bool = False) -> Value:
    b, order = with_batch_of(op, b, factors.packed), row_order(op, factors.pivots, op.dim(b, -2))
    if not transposed:
        x = solve_triangular(op, factors.packed, reordered(op, b, order), lower=True, unit=True)
        return solve_triangular(op, factors.packed, x, lower=False)
    packed = shapes.swap_axes(op, factors.packed)
    x = solve_triangular(op, packed, solve_triangular(op, packed, b, lower=True), lower=False, unit=True)
    return op.ScatterElements(x, shapes.broadcast_to(op, order, op.shape(x)), x, axis=-2)


def solve(op: Builder, a: Value, b: Value) -> Value:
    """`x` with `a @ x == b`. Where `a` is singular and a framework would raise, it has infinities or NaN."""
    return solve_factored(op, lu(op, a), b)


def inverse(op: Builder, a: Value) -> Value:
    return solve(op, a, identity(op, a, *op.shape(a)[-2:]))


def _signed_diagonal(op: Builder, a: Value) -> Value:
    """Numbers whose product is the determinant."""
    packed, pivots = lu(op, a)
    diagonal = indexing.diagonal(op, packed)
    return op.Where(op.Equal(pivots, shapes.arange(op, 0, op.dim(a, -1))), diagonal, -diagonal)


def determinant(op: Builder, a: Value) -> Value:
    return reductions.product(op, _signed_diagonal(op, a), [-1])


def log_determinant(op: Builder, a: Value) -> list[Value]:
    """The sign, and the logarithm of the size."""
    diagonal = _signed_diagonal(op, a)
    return [reductions.product(op, op.Sign(diagonal), [-1]), reductions.total(op, op.Log(op.Abs(diagonal)), [-1])]


def cholesky(op: Builder, a: Value) -> Value:
    """The lower factor, from the lower triangle. If there is none, a diagonal element is 0 or NaN."""
    rows, columns = places(op, a)

    def step(k: Size, a: Value) -> list[Value]:
        entries = column(op, a, k)
        root = op.Sqrt(row(op, entries, k))
        entries = op.Where(op.Equal(rows, k), root, entries / root)
        a = op.Where(op.Greater(columns, k), a - entries * shapes.swap_axes(op, entries), a)
        return [op.Where(op.Equal(columns, k), entries, a)]

    return indexing.band(op, steps(op, op.dim(a, -1), step, [a])[0], None, 0)


def cholesky_or_nan(op: Builder, a: Value) -> Value:
    """A matrix without a factor gives NaN throughout its lower triangle."""
    factor = cholesky(op, a)
    exists = reductions.all_of(op, op.Greater(indexing.diagonal(op, factor), 0), [-1], keep=True)
    return indexing.band(op, op.Where(shapes.unsqueeze(op, exists, -1), factor, float("nan")), None, 0)


def solve_cholesky(op: Builder, factor: Value, b: Value) -> Value:
    """`x` with `factor @ factor.T @ x == b`."""
    return solve_triangular(op, shapes.swap_axes(op, factor), solve_triangular(op, factor, b, lower=True), lower=False)


def symmetric(op: Builder, a: Value) -> Value:
    """The symmetric matrix with the lower triangle of `a`."""
    return op.Where(op.Less(*places(op, a)), shapes.swap_axes(op, a), a)
