"""Reductions over segments of an axis, and the loss that aligns sequences."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, to_result
from onnxport.patterns import arithmetic, cumulative, indexing, losses, padding, scatter, shapes, sorting
from onnxport.patterns.graph import Builder, Size, Value


@RULES("embedding_bag _embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    op: Builder,
    weight: Value,
    ids: Value,
    offsets: Value,
    scale_gradient: bool,
    mode: int,
    sparse_gradient: bool,
    factors: Value | None,
    include_last_offset: bool,
    padding_id: int | None = -1,
) -> Value:
    count = op.dim(offsets, 0) - int(include_last_offset)
    bags = cumulative.segment_ids(op, op.cast(offsets, dtypes.INT64), op.dim(ids, 0)) - 1
    if padding_id is not None and padding_id >= 0:
        bags = op.Where(op.Equal(ids, padding_id), -1, bags)
    rows = arithmetic.widened(op, indexing.take(op, weight, ids))
    if factors:
        rows = rows * shapes.unsqueeze(op, op.cast(factors, rows.dtype), 1)
    table = shapes.fill(op, [count + 1, op.dim(weight, 1)], 0, rows.dtype)
    places = op.Where(op.Less(bags, 0), count, bags)
    table = scatter.put_slices(op, table, places, rows, 0, ("add", "mean", "max")[mode], include_self=mode == 0)
    return to_result(op, indexing.narrow(op, table, 0, 0, count))


@RULES("segment_reduce")
def segment_reduce(
    op: Builder,
    data: Value,
    reduce: str,
    *,
    lengths: Value | None,
    offsets: Value | None,
    axis: int,
    unsafe: bool,
    initial: float | None,
) -> Value:
    axis %= data.rank
    if offsets is None:
        assert lengths is not None
        offsets = padding.pad(op, cumulative.cumsum(op, lengths, axis), [(1, 0)])
    offsets = op.cast(offsets, dtypes.INT64)
    count, trailing = op.dim(offsets, axis) - 1, range(axis + 1, data.rank)
    places = shapes.broadcast_to(op, shapes.arange(op, 0, op.dim(data, axis)), op.shape(data)[: axis + 1])
    ids = sorting.search_sorted(op, offsets, places, right=True)  # the first and the last are outside all segments
    ids = shapes.broadcast_to(op, shapes.unsqueeze(op, ids, trailing), op.shape(data))
    neutral = {"max": dtypes.lowest(data.dtype), "min": dtypes.highest(data.dtype), "prod": 1}.get(reduce, 0)
    shape = shapes.replaced(op.shape(data), axis, count + 2)
    table = shapes.fill(op, shape, neutral if initial is None else initial, data.dtype)
    table = scatter.put_along(
        op, table, ids, data, axis, {"sum": "add", "mean": "add", "prod": "mul"}.get(reduce, reduce)
    )
    table = indexing.narrow(op, table, axis, 1, count)
    if reduce != "mean":
        return table
    sizes = indexing.slice_axis(op, offsets, axis, 1, None) - indexing.slice_axis(op, offsets, axis, 0, -1)
    return table / to_result(op, shapes.unsqueeze(op, sizes if initial is None else op.Max(sizes, 1), trailing))


@RULES("onnxport::ctc_loss")
def ctc_loss(op: Builder, log_probs: Value, labels: Value, frames: Value, counts: Value, blank: Size) -> Value:
    if labels.rank == 1:  # the rows follow each other
        counts = op.cast(counts, dtypes.INT64)
        starts = shapes.unsqueeze(op, cumulative.cumsum(op, counts, 0, exclusive=True), 1)
        places = starts + shapes.arange(op, 0, op.ReduceMax(counts, keepdims=0))
        labels = indexing.take(op, labels, op.Min(places, op.dim(labels, 0) - 1))
    return losses.ctc(op, log_probs, labels, frames, counts, blank)
