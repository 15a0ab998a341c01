"""Distances between the rows of matrices."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.patterns import indexing, linear, reductions, shapes
from onnxport.patterns.graph import Builder, Value, sizes

_FEW_ROWS = 25


def between(op: Builder, a: Value, b: Value, order: float) -> Value:
    """From each row of `a` to each row of `b`."""
    if order == 2 and not all(sizes.at_most([x.dims[-2]], _FEW_ROWS) for x in (a, b)):
        return op.cast(_euclidean(op, op.cast(a, dtypes.FLOAT64), op.cast(b, dtypes.FLOAT64)), a.dtype)
    return reductions.norm(op, shapes.unsqueeze(op, a, -2) - shapes.unsqueeze(op, b, -3), order, [-1])


def _euclidean(op: Builder, a: Value, b: Value) -> Value:
    """One product in the place of all the differences. It cancels digits, so it is done in float64."""
    rows, columns = (reductions.total(op, x * x, [-1], keep=True) for x in (a, b))
    squares = rows + shapes.swap_axes(op, columns) - linear.matmul(op, a, b, transpose_b=True) * 2
    return op.Sqrt(op.Max(squares, 0))


def within(op: Builder, x: Value, order: float) -> Value:
    """From each row to every later one, as one vector."""
    rows = shapes.arange(op, 0, op.dim(x, 0))
    pairs = indexing.nonzero(op, op.Less(shapes.unsqueeze(op, rows, 1), rows))
    first, second = (indexing.take(op, x, column) for column in shapes.unstack(op, pairs, 2, 1))
    return reductions.norm(op, first - second, order, [-1])
