"""Reading and writing parts of a tensor."""

from __future__ import annotations

from onnxport.exporters.tensorflow.ops.table import RULES, integer
from onnxport.patterns import indexing, scatter, shapes
from onnxport.patterns.graph import Builder, Size, Value, sizes
from onnxport.patterns.indexing import Span
from onnxport.registry import Rule


def subscripts(
    op: Builder,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> list[Span | Size | None]:
    """StridedSlice's five bit masks, as the subscripts that they were made from."""
    rows = list(zip(op.sizes(begin), op.sizes(end), op.sizes(strides), strict=True))
    items: list[Span | Size | None] = []
    for i, (start, stop, step) in enumerate(rows):
        if ellipsis_mask >> i & 1:
            items += [Span()] * (x.rank - len(rows) + 1 + (new_axis_mask & ~ellipsis_mask).bit_count())
        elif new_axis_mask >> i & 1:
            items.append(None)
        elif shrink_axis_mask >> i & 1:
            items.append(start)
        else:
            items.append(Span(None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop, step))
    return items


@RULES("StridedSlice")
def strided_slice(op: Builder, x: Value, begin: Value, end: Value, strides: Value, **attrs: int) -> Value:
    masks = {name: bits for name, bits in attrs.items() if name.endswith("_mask")}
    return indexing.subscript(op, x, subscripts(op, x, begin, end, strides, **masks))


@RULES("Slice")
def slice_(op: Builder, x: Value, begin: Value, size: Value) -> Value:
    """A size of -1 means up to the end."""

    def stop(start: Size, length: Size) -> Size | None:
        if isinstance(length, int) or sizes.is_natural(length):
            return None if length == -1 else start + length
        return op.Where(op.Equal(length, -1), shapes.END, start + length)

    rows = enumerate(zip(op.sizes(begin), op.sizes(size), strict=True))
    return indexing.slice_axes(op, x, {axis: Span(start, stop(start, length)) for axis, (start, length) in rows})


@RULES("GatherV2")
def gather(op: Builder, x: Value, indices: Value, axis: Value, batch_dims: int) -> Value:
    return indexing.take(op, x, indices, integer(op, axis), batch_dims % indices.rank if batch_dims < 0 else batch_dims)


@RULES("MatrixBandPart")
def band_part(op: Builder, x: Value, below: Value, above: Value) -> Value:
    """A negative count keeps all."""
    counts = [op.size(count) for count in (below, above)]
    kept = [(None if n < 0 else n) if isinstance(n, int) else op.Where(op.Less(n, 0), 2**62, n) for n in counts]
    return indexing.band(op, x, *kept)


def _scatter(reduce: str | None) -> Rule:
    return lambda op, x, rows, updates: scatter.put_nd(op, x, rows, updates, reduce)


def _unsorted_segments(reduce: str) -> Rule:
    def rule(op: Builder, data: Value, segments: Value, count: Value) -> Value:
        empty = {"add": 0, "mul": 1, "max": data.dtype.min, "min": data.dtype.max}[reduce]
        return scatter.segment_reduce(op, data, segments, op.size(count), reduce, empty)

    return rule


RULES.add(
    {
        "Gather": lambda op, x, indices: indexing.take(op, x, indices),
        "GatherNd": lambda op, x, rows: indexing.take_nd(op, x, rows),
        "OneHot": lambda op, ids, depth, on, off, axis: indexing.one_hot(op, ids, op.size(depth), on, off, axis),
        "Where": indexing.nonzero,
        "ScatterNd": lambda op, rows, updates, shape: scatter.put_nd(
            op, shapes.fill(op, op.sizes(shape), 0, updates.dtype), rows, updates, "add"
        ),
        "TensorScatterUpdate": _scatter(None),
        "TensorScatterAdd": _scatter("add"),
        "TensorScatterMax": _scatter("max"),
        "TensorScatterMin": _scatter("min"),
        "TensorScatterSub": lambda op, x, rows, updates: scatter.put_nd(op, x, rows, -updates, "add"),
        "UnsortedSegmentSum": _unsorted_segments("add"),
        "UnsortedSegmentProd": _unsorted_segments("mul"),
        "UnsortedSegmentMax": _unsorted_segments("max"),
        "UnsortedSegmentMin": _unsorted_segments("min"),
    }
)
