"""The element at some rank along an axis, and its place. The axis is kept, with length 1."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.patterns import arithmetic, cumulative, indexing, reductions, shapes, sorting
from onnxport.patterns.graph import Builder, Size, Value


def _at_ranks(op: Builder, x: Value, ranks: Value, axis: int) -> tuple[Value, Value]:
    values, places = sorting.sort(op, x, axis)
    return indexing.take_along(op, values, ranks, axis), indexing.take_along(op, places, ranks, axis)


def kth_smallest(op: Builder, x: Value, k: Size, axis: int) -> tuple[Value, Value]:
    """`k` counts from 1."""
    values, places = sorting.top_k(op, x, k, axis, largest=False)
    return op.Gather(values, [-1], axis=axis), op.Gather(places, [-1], axis=axis)


def median(op: Builder, x: Value, axis: int, *, skip_nan: bool = False) -> tuple[Value, Value]:
    """The lower of two middles. Without `skip_nan`, the first NaN wins."""
    length = op.dim(x, axis)
    if not x.is_float:
        return kth_smallest(op, x, (length + 1) // 2, axis)
    numbers = reductions.total(op, op.cast(op.Not(op.IsNaN(x)), dtypes.INT64), [axis], keep=True)
    if skip_nan:
        return _at_ranks(op, x, (op.Where(op.Equal(numbers, 0), length, numbers) - 1) / 2, axis)
    return _at_ranks(op, x, op.Where(op.Less(numbers, length), numbers, (length - 1) // 2), axis)


def mode(op: Builder, x: Value, axis: int) -> tuple[Value, Value]:
    """The smallest of the most frequent elements, and its last place."""
    ordered = sorting.sort(op, x, axis)[0]
    ranks = shapes.arange(op, 0, op.dim(x, axis))
    is_first = arithmetic.not_equal(op, ordered, indexing.take(op, ordered, op.Max(ranks - 1, 0), axis))
    repeats = shapes.along(op, ranks, axis, x.rank) - cumulative.last_place(op, is_first, axis)
    return _at_ranks(op, x, reductions.arg_extreme(op, repeats, axis, keep=True), axis)
