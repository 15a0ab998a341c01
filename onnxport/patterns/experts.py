"""The matrix product of a mixture of experts."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.patterns import indexing, linear, padding, shapes
from onnxport.patterns.graph import Builder, NoPattern, Value


def grouped_matmul(op: Builder, rows: Value, weights: Value, ends: Value) -> Value:
    """Each run of `rows` times its own matrix. Run `n` stops before `ends[n]`, and rows after the last give 0."""
    count = weights.dims[0]
    if rows.rank != 2 or weights.rank != 3 or not isinstance(count, int):
        raise NoPattern("only a matrix times a fixed number of matrices is implemented")
    bounds = shapes.split_evenly(op, op.cast(ends, dtypes.INT64), count, 0)
    products = []
    for n, (start, stop) in enumerate(zip([op.constant([0]), *bounds], bounds, strict=False)):
        matrix = shapes.squeeze(op, indexing.narrow(op, weights, 0, n, 1), [0])
        run = op.declare(op.Slice(rows, start, stop, [0]), [None, rows.dims[1]])
        products.append(linear.matmul(op, run, matrix))
    joined = shapes.concat(op, products, 0)
    return padding.pad(op, joined, [(0, op.dim(rows, 0) - op.dim(joined, 0)), (0, 0)])
