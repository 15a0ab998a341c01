"""Writing into parts of a tensor. Each pattern returns the updated copy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxport import dtypes
from onnxport.patterns import arithmetic, indexing, shapes
from onnxport.patterns.graph import Builder, Size, Value

Scatter = Callable[[Value, Value, str | None], Value]
"""Writes updates into a tensor at places that it knows, with one of ONNX's reductions."""


def _combine(op: Builder, scatter: Scatter, x: Value, updates: Value, reduce: str | None, include_self: bool) -> Value:
    """`reduce` is None (overwrite), add, mul, min, max or mean."""
    if reduce is None:
        return scatter(x, updates, None)
    dtype = x.dtype
    x, updates = (op.cast(v, dtypes.INT32) if dtype == dtypes.BOOL else arithmetic.widened(op, v) for v in (x, updates))
    if not include_self:
        neutral = {"mul": 1, "min": dtypes.highest(x.dtype), "max": dtypes.lowest(x.dtype)}.get(reduce, 0)
        x = scatter(x, shapes.fill_like(op, updates, neutral), None)
    result = scatter(x, updates, "add" if reduce == "mean" else reduce)
    if reduce == "mean":
        count = op.Max(scatter(shapes.fill_like(op, x, int(include_self)), shapes.fill_like(op, updates, 1), "add"), 1)
        result = result / count if x.is_float else result // count
    elif reduce in ("min", "max") and x.is_float:  # onnxruntime's comparison drops NaN
        has_nan = scatter(op.cast(op.IsNaN(x), x.dtype), op.cast(op.IsNaN(updates), x.dtype), "add")
        result = op.Where(op.Greater(has_nan, 0), float("nan"), result)
    return op.cast(result, dtype)


def put_nd(
    op: Builder, x: Value, rows: Value, updates: Value, reduce: str | None = None, *, include_self: bool = True
) -> Value:
    """The last axis of `rows` holds coordinates into `x`."""
    rows = op.cast(rows, dtypes.INT64)
    if reduce is None:
        return op.ScatterND(x, rows, updates)
    # onnxruntime's ScatterND spreads rows over threads, and so loses updates to a repeated row.
    depth = op.dim(rows, -1)
    assert isinstance(depth, int)
    shape = op.shape(x)
    flat: Value = op.constant(0)
    for axis, column in enumerate(shapes.unstack(op, rows, depth, -1)):
        flat = flat * shape[axis] + op.Where(op.Less(column, 0), column + shape[axis], column)
    table = shapes.reshape(op, x, [shapes.product(shape[:depth]), *shape[depth:]])
    count = shapes.product(op.shape(rows)[:-1])
    updates = shapes.reshape(op, updates, [count, *shape[depth:]])
    table = put_slices(op, table, shapes.reshape(op, flat, [count]), updates, 0, reduce, include_self=include_self)
    return shapes.reshape(op, table, shape)


def put_along(
    op: Builder,
    x: Value,
    indices: Value,
    updates: Value,
    axis: int,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Value:
    """The inverse of `take_along`. `updates` is a scalar, or at least as large as `indices`."""
    shape = op.shape(x)
    x, indices = shapes.with_rank(op, x, 1), shapes.with_rank(op, indices, 1)
    if updates.rank == 0:
        updates = shapes.broadcast_to(op, updates, op.shape(indices))
    updates = indexing.slice_axes(op, updates, {i: indexing.Span(0, n) for i, n in enumerate(op.shape(indices))})

    def scatter(target: Value, values: Value, reduction: str | None) -> Value:
        return op.ScatterElements(target, indices, values, axis=axis, reduction=reduction)

    return shapes.reshape(op, _combine(op, scatter, x, updates, reduce, include_self), shape)


def put_slices(
    op: Builder,
    x: Value,
    indices: Value,
    updates: Value,
    axis: int,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Value:
    """The inverse of `take` for a vector of indices."""
    updates = shapes.with_rank(op, updates, max(x.rank, 1))
    places = shapes.along(op, shapes.with_rank(op, indices, 1), axis, updates.rank)
    places = shapes.broadcast_to(op, places, op.shape(updates))
    return put_along(op, x, places, updates, axis, reduce, include_self=include_self)


def put_span(op: Builder, x: Value, span: indexing.Span, updates: Value, axis: int) -> Value:
    """`x[..., span, ...] = updates`."""
    everything = shapes.arange(op, 0, op.dim(x, axis))
    places = indexing.slice_axes(op, everything, {0: span})
    if places is everything:
        return shapes.broadcast_to(op, updates, op.shape(x))
    count = op.dim(places, 0)
    updates = shapes.broadcast_to(op, updates, shapes.replaced(op.shape(x), axis, count))
    if span.step != 1:
        return put_slices(op, x, places, updates, axis)
    head = indexing.slice_axis(op, x, axis, 0, 0 if span.start is None else span.start)
    tail = indexing.slice_axis(op, x, axis, op.dim(head, axis) + count, None)
    return op.declare(shapes.concat(op, [head, updates, tail], axis), x.dims)


def put_diagonal(op: Builder, x: Value, updates: Value, offset: int = 0) -> Value:
    """The inverse of `diagonal`."""
    places = indexing.diagonal_places(op, op.dim(x, -2), op.dim(x, -1), offset)
    return shapes.reshape(op, put_slices(op, shapes.flatten(op, x, -2), places, updates, -1), op.shape(x))


def put_masked(op: Builder, x: Value, mask: Value, source: Value) -> Value:
    """The first elements of `source` go, in order, where `mask` holds."""
    x, mask = shapes.broadcast_all(op, [x, mask])
    places = indexing.nonzero(op, shapes.flatten(op, mask))
    updates = indexing.narrow(op, shapes.flatten(op, source), 0, 0, op.dim(places, 0))
    return shapes.reshape(op, put_nd(op, shapes.flatten(op, x), places, updates), op.shape(x))


def put(op: Builder, x: Value, indices: Sequence[Value | None], updates: Value, reduce: str | None = None) -> Value:
    """`x[indices] = updates`, with NumPy's advanced indexing."""
    mask = indices[0]
    if len(indices) == 1 and mask and mask.dtype == dtypes.BOOL and updates.numel == 1 and reduce is None:
        return op.Where(shapes.unsqueeze(op, mask, range(mask.rank, x.rank)), shapes.reshape(op, updates, []), x)
    perm, rows, result_perm = indexing.coordinates(op, x, indices)
    moved = shapes.transpose(op, x, perm)
    shape = [*op.shape(rows)[:-1], *op.shape(moved)[int(rows.dims[-1]) :]]
    updates = shapes.squeeze(op, updates, range(updates.rank - len(shape)))
    updates = shapes.transpose(op, shapes.with_rank(op, updates, len(shape)), shapes.inverse(result_perm))
    return shapes.transpose(
        op, put_nd(op, moved, rows, shapes.broadcast_to(op, updates, shape), reduce), shapes.inverse(perm)
    )


def segment_reduce(op: Builder, data: Value, segments: Value, count: Size, reduce: str, empty: Any) -> Value:
    """Reduce the rows of `data` that share a segment id. Rows with a negative id are dropped."""
    row = op.shape(data)[segments.rank :]
    ids = shapes.flatten(op, op.cast(segments, dtypes.INT64))
    rows = shapes.reshape(op, data, [op.dim(ids, 0), *row])
    start = shapes.fill(op, [count + 1, *row], empty, data.dtype)
    reduced = put_slices(
        op, start, op.Where(op.Less(ids, 0), count, ids), rows, 0, reduce, include_self=reduce != "mean"
    )
    return indexing.narrow(op, reduced, 0, 0, count)
