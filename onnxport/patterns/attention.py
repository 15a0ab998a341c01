"""Scaled dot-product attention on `[..., heads, length, depth]`."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.patterns import linear, reductions, shapes
from onnxport.patterns.graph import Builder, Value


def attention(
    op: Builder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    grouped: bool = False,
) -> Value:
    """`mask` is true where a query may look, or is added to the scores. A query that may look nowhere gives 0."""
    if grouped:
        key, value = (shapes.repeat_each(op, x, op.dim(query, -3) // op.dim(x, -3), -3) for x in (key, value))
    if causal:
        rows, columns = (shapes.arange(op, 0, op.dim(x, -2)) for x in (query, key))
        past = op.GreaterOrEqual(shapes.unsqueeze(op, rows, 1), columns)
    factor = 1 / op.Sqrt(op.tensor(op.dim(query, -1), dtypes.FLOAT64)) if scale is None else scale
    scores = linear.matmul(op, query * op.tensor(factor, query.dtype), key, transpose_b=True)
    bias = None if mask is None else _as_bias(op, mask, scores.dtype)
    if causal:
        bias = _as_bias(op, past, scores.dtype) if bias is None else bias + _as_bias(op, past, scores.dtype)
    if bias is None or mask is None:
        return op.MatMul(op.Softmax(scores if bias is None else scores + bias, axis=-1), value)
    # Worked out on the mask, which is small and which all layers share.
    sees = reductions.any_of(op, op.Not(op.Equal(bias, -np.inf)), [-1], keep=True)
    return op.MatMul(op.Softmax(scores + op.Where(sees, bias, 0), axis=-1), value) * op.cast(sees, value.dtype)


def _as_bias(op: Builder, mask: Value, dtype: dtypes.DType) -> Value:
    return op.Where(mask, op.constant(0, dtype), -np.inf) if mask.dtype == dtypes.BOOL else op.cast(mask, dtype)
