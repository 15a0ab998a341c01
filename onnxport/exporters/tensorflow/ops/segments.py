"""Reducing by segment, counting into bins, and finding distinct values."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, integers, to_result
from onnxport.patterns import cumulative, distinct, histograms, indexing, scatter, segments, shapes
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.registry import Rule


def _counted(how: str) -> Rule:
    def rule(op: Builder, data: Value, ids: Value, count: Value) -> Value:
        empty = {"add": 0, "mul": 1, "max": data.dtype.min, "min": data.dtype.max}[how]
        return scatter.segment_reduce(op, data, ids, op.size(count), how, empty)

    return rule


def _sorted(how: str) -> Rule:
    return lambda op, data, ids: segments.reduce(op, data, ids, segments.count(op, ids), how)


def _gathered(how: str) -> Rule:
    def rule(
        op: Builder, data: Value, rows: Value, ids: Value, count: Value | None = None, sparse_gradient: bool = False
    ) -> Value:
        total = segments.count(op, ids) if count is None else op.size(count)
        return segments.reduce(op, indexing.take(op, data, rows), ids, total, how)

    return rule


for _name, _how in {"Sum": "add", "Prod": "mul", "Max": "max", "Min": "min"}.items():
    RULES.add({f"UnsortedSegment{_name} Segment{_name}V2": _counted(_how), f"Segment{_name}": _sorted(_how)})
RULES.add({"SegmentMean": _sorted("mean")})
for _name, _how in {"Sum": "add", "Mean": "mean", "SqrtN": "root"}.items():
    RULES.add({f"SparseSegment{_name} SparseSegment{_name}WithNumSegments": _gathered(_how)})


def _bins(op: Builder, ids: Value, rows: Value | int, shape: list[Size], weights: Value, binary_output: bool) -> Value:
    """Ids past the last bin are dropped. No weights mean a weight of 1."""
    ids, size = shapes.flatten(op, op.cast(ids, dtypes.INT64)), shape[-1]
    cells = op.Where(op.Less(ids, size), rows * size + ids, -1)
    is_plain = binary_output or 0 in weights.dims
    weights = op.constant(1, weights.dtype) if is_plain else shapes.flatten(op, weights)
    totals = shapes.reshape(op, histograms.bin_totals(op, cells, weights, shapes.product(shape)), shape)
    return op.Min(totals, 1) if binary_output else totals


@RULES("Bincount")
def bincount(op: Builder, ids: Value, size: Value, weights: Value, binary_output: bool = False) -> Value:
    return _bins(op, ids, 0, [op.size(size)], weights, binary_output)


@RULES("DenseBincount")
def dense_bincount(op: Builder, ids: Value, size: Value, weights: Value, binary_output: bool) -> Value:
    if ids.rank < 2:
        return bincount(op, ids, size, weights, binary_output)
    rows = shapes.repeat_each(op, shapes.arange(op, 0, op.dim(ids, 0)), op.dim(ids, 1), 0)
    return _bins(op, ids, rows, [op.dim(ids, 0), op.size(size)], weights, binary_output)


@RULES("RaggedBincount")
def ragged_bincount(op: Builder, splits: Value, ids: Value, size: Value, weights: Value, binary_output: bool) -> Value:
    rows = cumulative.repeat_by_counts(op, segments.lengths_of(op, splits))
    return _bins(op, ids, rows, [op.dim(splits, 0) - 1, op.size(size)], weights, binary_output)


@RULES("SparseBincount")
def sparse_bincount(
    op: Builder, indices: Value, ids: Value, shape: Value, size: Value, weights: Value, binary_output: bool
) -> Value:
    if shape.numel == 1:
        return bincount(op, ids, size, weights, binary_output)
    rows = indexing.select(op, indices, 1, 0)
    return _bins(op, ids, rows, [op.sizes(shape)[0], op.size(size)], weights, binary_output)


@RULES("HistogramFixedWidth")
def histogram(op: Builder, x: Value, limits: Value, bins: Value) -> Value:
    """Values outside the range count in the bins at its ends."""
    low, high = shapes.unstack(op, limits, 2, 0)
    count = op.cast(bins, dtypes.FLOAT64)
    step = op.cast(high, count.dtype) / count - op.cast(low, count.dtype) / count
    ids = op.Min((op.cast(op.Max(x, low), count.dtype) - op.cast(low, count.dtype)) / step, count - 1)
    return histograms.bin_totals(op, op.cast(ids, dtypes.INT64), to_result(op, 1), op.size(bins))


@RULES("Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2")
def unique(op: Builder, x: Value, axes: Value | None = None) -> list[Value]:
    """In the order of first appearance."""
    axis = 0 if axes is None or axes.numel == 0 else integers(op, axes)[0]
    if x.rank > 1:
        groups = distinct.unique_slices(op, x, axis).inverse
    else:
        groups = distinct.unique(op, x).inverse if x.is_float else x
    _, firsts, inverse, counts = op.emit("Unique", groups, sorted=0, outputs=4)
    numbers = [op.cast(value, op.expected[1].dtype) for value in (op.declare(inverse, [op.dim(x, axis)]), counts)]
    return [indexing.take(op, x, firsts, axis), *numbers][: len(op.expected)]


@RULES("ListDiff")
def list_diff(op: Builder, x: Value, y: Value) -> list[Value]:
    if x.is_constant and y.is_constant:  # TensorFlow finds the free axes of a product so
        places = op.constant([i for i, item in enumerate(x.array) if item not in y.array])
    else:
        both = shapes.concat(op, [y, x], 0)
        groups = distinct.unique(op, both).inverse if x.is_float else op.emit("Unique", both, outputs=3)[2]
        in_y, in_x = shapes.split(op, op.declare(groups, both.dims), [op.dim(y, 0), op.dim(x, 0)], 0)
        is_new = op.Equal(op.Gather(segments.lengths(op, in_y, op.dim(both, 0)), in_x), 0)
        places = shapes.flatten(op, indexing.nonzero(op, is_new))
    return [op.Gather(x, places), op.cast(places, op.expected[1].dtype)]
