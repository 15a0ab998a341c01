"""Reading and writing parts of a tensor."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.mindspore.ops.table import RULES, integer, sizes
from onnxport.patterns import indexing, scatter, shapes, strided
from onnxport.patterns.graph import Builder, Value

_REDUCTIONS = (None, "add")
"""By MindSpore's code."""


@RULES("StridedSlice")
def strided_slice(op: Builder, x: Value, begin: Any, end: Any, strides: Any, *masks: int) -> Value:
    rows = list(zip(sizes(op, begin), sizes(op, end), sizes(op, strides), strict=True))
    return indexing.subscript(op, x, strided.subscripts(x.rank, rows, *masks))


RULES.add(
    {
        "Slice": lambda op, x, begin, size: strided.block(op, x, sizes(op, begin), sizes(op, size)),
        "SliceExt SliceExtView": indexing.slice_axis,
        "SelectExtView": indexing.select,
        "Gather": lambda op, x, ids, axis, batch_axes: indexing.take(op, x, ids, integer(op, axis), batch_axes),
        "GatherD": lambda op, x, axis, ids: indexing.take_along(op, x, ids, integer(op, axis)),
        "GatherNd": lambda op, x, rows: indexing.take_nd(op, x, rows),
        "IndexSelect": lambda op, x, axis, ids: indexing.take(op, x, ids, axis),
        "OneHot": lambda op, ids, depth, on, off, axis: indexing.one_hot(op, ids, op.size(depth), on, off, axis),
        "Tril TrilExt": lambda op, x, diagonal: indexing.band(op, x, None, diagonal),
        "Triu": lambda op, x, diagonal: indexing.band(op, x, -diagonal, None),
        "NonZero": indexing.nonzero,
        "TensorScatterUpdate": lambda op, x, rows, updates: scatter.put_nd(op, x, rows, updates),
        "TensorScatterAdd": lambda op, x, rows, updates: scatter.put_nd(op, x, rows, updates, "add"),
        "TensorScatterElements": lambda op, x, ids, updates, axis, reduce: scatter.put_along(
            op, x, ids, updates, axis, _REDUCTIONS[reduce]
        ),
        "ScatterNd": lambda op, rows, updates, shape: scatter.put_nd(
            op, shapes.fill(op, sizes(op, shape), 0, updates.dtype), rows, updates, "add"
        ),
    }
)
