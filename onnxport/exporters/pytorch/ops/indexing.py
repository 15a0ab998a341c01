"""Reading and writing parts of a tensor."""

from __future__ import annotations

from typing import Any

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, to_result
from onnxport.patterns import cumulative, indexing, padding, scatter, shapes
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.patterns.indexing import Span

_REDUCTIONS = {
    None: None,
    "sum": "add",
    "add": "add",
    "prod": "mul",
    "multiply": "mul",
    "mean": "mean",
    "amax": "max",
    "amin": "min",
}


def _index_select(op: Builder, x: Value, dim: int, index: Value) -> Value:
    return indexing.take(op, x, shapes.with_rank(op, index, 1), dim) if x.rank else x


def _ending_in(x: Value, first: int, second: int) -> list[int]:
    pair = [first % x.rank, second % x.rank]
    return [*(axis for axis in range(x.rank) if axis not in pair), *pair]


def _diagonal(op: Builder, x: Value, offset: int, first: int, second: int) -> Value:
    return indexing.diagonal(op, shapes.transpose(op, x, _ending_in(x, first, second)), offset)


def _diagonal_scatter(op: Builder, x: Value, source: Value, offset: int, first: int, second: int) -> Value:
    perm = _ending_in(x, first, second)
    written = scatter.put_diagonal(op, shapes.transpose(op, x, perm), to_result(op, source), offset)
    return shapes.transpose(op, written, shapes.inverse(perm))


def _select_scatter(op: Builder, x: Value, source: Value, dim: int, index: Size) -> Value:
    source = shapes.unsqueeze(op, to_result(op, source), dim)
    if isinstance(index, int):
        return scatter.put_span(op, x, Span(index, index + 1 or None), source, dim)
    return scatter.put_slices(op, x, index, source, dim)


def _put(op: Builder, x: Value, index: Value, source: Value, accumulate: bool) -> Value:
    flat, index, source = (shapes.flatten(op, v) for v in (x, index, source))
    return shapes.reshape(op, _scatter(op, flat, 0, index, source, "add" if accumulate else None), op.shape(x))


def _nonzero_static(op: Builder, x: Value, *, size: Size, fill_value: int) -> Value:
    padded = padding.pad(op, indexing.nonzero(op, x), [(0, size), (0, 0)], value=fill_value)
    return indexing.narrow(op, padded, 0, 0, size)


def _unfold(op: Builder, x: Value, dim: int, size: Size, step: Size) -> Value:
    if x.rank == 0:
        return shapes.broadcast_to(op, x, [size])
    return shapes.move_axis(op, indexing.windows(op, x, dim, size, step), dim % x.rank + 1, -1)


def _scatter(
    op: Builder, x: Value, dim: int, index: Value, source: Any, reduce: str | None = None, *, include_self: bool = True
) -> Value:
    if index.numel == 0:
        return x
    return scatter.put_along(op, x, index, to_result(op, source), dim, _REDUCTIONS[reduce], include_self=include_self)


def _index_reduce(
    op: Builder,
    x: Value,
    dim: int,
    index: Value,
    source: Value,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Value:
    return scatter.put_slices(op, x, index, source, dim, _REDUCTIONS[reduce], include_self=include_self)


RULES.add(
    {
        "slice.Tensor slice_copy": indexing.slice_axis,
        "select.int select_copy": indexing.select,
        "index.Tensor _unsafe_index": indexing.index,
        "index_select": _index_select,
        "embedding": lambda op, weight, ids, *gradient_options: indexing.take(op, weight, ids),
        "gather": lambda op, x, dim, index, *, sparse_grad: indexing.take_along(op, x, index, dim),
        "take": lambda op, x, index: indexing.take(op, shapes.flatten(op, x), index),
        "nonzero": indexing.nonzero,
        "masked_select": lambda op, *pair: op.Compress(
            *(shapes.flatten(op, x) for x in shapes.broadcast_all(op, pair)), axis=0
        ),
        "tril": lambda op, x, offset: indexing.band(op, x, None, offset),
        "triu": lambda op, x, offset: indexing.band(op, x, -offset, None),
        "diagonal.default diagonal_copy": _diagonal,
        "diagonal_scatter": _diagonal_scatter,
        "put": _put,
        "masked_scatter": scatter.put_masked,
        "nonzero_static": _nonzero_static,
        "unfold unfold_copy": _unfold,
        "repeat_interleave.Tensor": lambda op, n, *, output_size: to_result(
            op, cumulative.repeat_by_counts(op, op.cast(n, dtypes.INT64))
        ),
        "slice_scatter": lambda op, x, source, dim, start, stop, step: scatter.put_span(
            op, x, Span(start, stop, step), to_result(op, source), dim
        ),
        "select_scatter": _select_scatter,
        "scatter scatter_reduce": _scatter,
        "scatter_add": lambda op, x, dim, index, source: _scatter(op, x, dim, index, source, "add"),
        "index_copy index_reduce": _index_reduce,
        "index_add": lambda op, x, dim, index, source, *, alpha: _index_reduce(
            op, x, dim, index, source * to_result(op, alpha), "add"
        ),
        "index_put _unsafe_index_put": lambda op, x, at, values, add: scatter.put(
            op, x, at, to_result(op, values), "add" if add else None
        ),
    }
)


@RULES("one_hot")
def one_hot(op: Builder, ids: Value, classes: Size) -> Value:
    classes = op.ReduceMax(ids, keepdims=0) + 1 if classes == -1 else classes
    return indexing.one_hot(op, ids, classes, op.constant(1), op.constant(0))


@RULES("repeat_interleave.self_int")
def repeat_interleave(op: Builder, x: Value, count: Size, dim: int | None, *, output_size: Size | None) -> Value:
    return shapes.repeat_each(op, shapes.flatten(op, x) if dim is None or not x.rank else x, count, dim or 0)
