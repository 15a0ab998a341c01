"""Rows of differing lengths, held as flat values with the row of each, or with the splits between rows."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.patterns import cumulative, division, histograms, indexing, padding, reductions, scatter, shapes
from onnxport.patterns.graph import Builder, Size, Value


def largest(op: Builder, x: Value, least: int = 0) -> Size:
    """Of some integers, and `least` if there are none."""
    return op.size(reductions.extreme(op, padding.pad(op, shapes.flatten(op, x), [(0, 1)], value=least)))


def count(op: Builder, ids: Value) -> Size:
    """How many segments it takes to hold the ids."""
    return largest(op, ids, -1) + 1


def lengths(op: Builder, ids: Value, rows: Size) -> Value:
    return histograms.bin_totals(op, ids, op.constant(1), rows)


def splits_of(op: Builder, counts: Value) -> Value:
    return cumulative.cumsum(op, padding.pad(op, counts, [(1, 0)]), 0)


def lengths_of(op: Builder, splits: Value) -> Value:
    splits = op.cast(splits, dtypes.INT64)
    return indexing.slice_axis(op, splits, 0, 1, None) - indexing.slice_axis(op, splits, 0, 0, -1)


def steps(op: Builder, ids: Value, counts: Value) -> Value:
    """The place of each value within its row. `ids` are sorted, and `counts` are the rows' lengths."""
    return shapes.arange(op, 0, op.dim(ids, 0)) - op.Gather(cumulative.cumsum(op, counts, 0, exclusive=True), ids)


def spread(op: Builder, counts: Value) -> tuple[Value, Value]:
    """The row and the place in it, of each value of rows with these lengths."""
    ids = cumulative.repeat_by_counts(op, counts)
    return ids, steps(op, ids, counts)


def reduce(op: Builder, data: Value, ids: Value, rows: Size, how: str) -> Value:
    """By add, mul, min, max, mean or root: the sum over the root of the count. Empty rows give 0, or 1 for mul."""
    if how in ("add", "mul"):
        return scatter.segment_reduce(op, data, ids, rows, how, int(how == "mul"))
    counts = shapes.along(op, lengths(op, ids, rows), 0, data.rank)
    if how in ("min", "max"):
        start = dtypes.highest(data.dtype) if how == "min" else dtypes.lowest(data.dtype)
        return op.Where(op.Equal(counts, 0), 0, scatter.segment_reduce(op, data, ids, rows, how, start))
    total, divisor = reduce(op, data, ids, rows, "add"), op.cast(op.Max(counts, 1), data.dtype)
    if not data.is_float:
        return division.trunc_div(op, total, divisor)
    return total / (op.Sqrt(divisor) if how == "root" else divisor)


def gather_rows(op: Builder, splits: Value, ids: Value) -> tuple[Value, Value]:
    """The lengths of the rows `ids`, and the places of their values."""
    counts = op.Gather(lengths_of(op, splits), ids)
    owners, places = spread(op, counts)
    return counts, op.Gather(op.Gather(op.cast(splits, dtypes.INT64), ids), owners) + places
