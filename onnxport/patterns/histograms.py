"""Counting values into bins."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport import dtypes
from onnxport.patterns import arithmetic, indexing, reductions, scatter, shapes, sorting
from onnxport.patterns.graph import Builder, Size, Value


def bin_totals(op: Builder, ids: Value, weights: Value, count: Size) -> Value:
    """The sum of the weights, or of one scalar weight, in each bin. A negative id is in no bin."""
    return scatter.segment_reduce(op, shapes.broadcast_to(op, weights, op.shape(ids)), ids, count, "add", 0)


def value_range(op: Builder, vector: Value, margin: float) -> tuple[Value, Value]:
    """The least and the greatest value, moved apart by `margin` if they are equal. It is 0 to 1 for no values."""
    low, high = (reductions.extreme(op, vector, smallest=smallest) for smallest in (True, False))
    is_empty, extra = op.Equal(op.dim(vector, 0), 0), op.cast(op.Equal(low, high), vector.dtype) * margin
    return op.Where(is_empty, 0, low - extra), op.Where(is_empty, 1, high + extra)


def even_edges(op: Builder, low: Value, high: Value, bins: Size) -> Value:
    """Each edge is measured from the nearer end and rounded once, so both ends are exact."""
    dtype, low, high = low.dtype, arithmetic.widened(op, low), arithmetic.widened(op, high)
    step = (high - low) / op.tensor(bins, low.dtype)
    low, high, step, last = (op.tensor(v, dtypes.FLOAT64) for v in (low, high, step, bins))
    places = shapes.arange(op, 0, bins + 1, 1, dtypes.FLOAT64)
    return op.cast(op.Where(op.Less(places * 2, last), low + step * places, high - step * (last - places)), dtype)


def _unless_outside(op: Builder, ids: Value, x: Value, low: Value, high: Value, bins: Size) -> Value:
    """The last bin includes its upper edge."""
    return op.Where(op.And(op.GreaterOrEqual(x, low), op.LessOrEqual(x, high)), op.Min(ids, bins - 1), -1)


def even_bins(op: Builder, x: Value, low: Value, high: Value, bins: Size) -> Value:
    """Each value's bin, among bins of one width. It is -1 outside the range."""
    x, low, high = (arithmetic.widened(op, v) for v in (x, low, high))
    ids = op.cast((x - low) * op.tensor(bins, x.dtype) / (high - low), dtypes.INT64)
    return _unless_outside(op, ids, x, low, high, bins)


def histogram(
    op: Builder, columns: Sequence[Value], edges: Sequence[Value], weights: Value, *, density: bool = False
) -> Value:
    """Of points that have one coordinate in each of `columns`, with one vector of edges for each."""
    cells, volume, shape = op.constant(0), op.constant(1, weights.dtype), [op.dim(e, 0) - 1 for e in edges]
    for column, along, bins in zip(columns, edges, shape, strict=True):
        ids = sorting.search_sorted(op, along, column, right=True) - 1
        ids = _unless_outside(op, ids, column, op.Gather(along, 0), op.Gather(along, -1), bins)
        cells = op.Where(op.Less(op.Min(cells, ids), 0), -1, cells * bins + ids)
        widths = indexing.slice_axis(op, along, 0, 1, None) - indexing.slice_axis(op, along, 0, 0, -1)
        volume = shapes.unsqueeze(op, volume, -1) * widths
    totals = shapes.reshape(op, bin_totals(op, cells, weights, shapes.product(shape)), shape)
    return totals / reductions.total(op, totals) / volume if density else totals
