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
    scale: float | Value | None = None,
    grouped: bool = False,
) -> Value:
    """`mask` is true where a query may look, or is added to the scores. A query that may look nowhere gives 0."""
    dtype = query.dtype
    if dtype == dtypes.BFLOAT16 or (dtype == dtypes.FLOAT16 and mask is not None and mask.is_float):
        # Frameworks keep the scores in float32, where a mask of the lowest number does not overflow.
        query, key, value = (op.cast(x, dtypes.FLOAT32) for x in (query, key, value))
    is_operator = _fits_operator(op, query, key, value, scale)
    bias = None if mask is None else _as_bias(op, mask, query.dtype)
    if causal and not (is_operator and mask is None and query.dims[-2] == key.dims[-2]):
        rows, columns = (shapes.arange(op, 0, op.dim(x, -2)) for x in (query, key))
        past = _as_bias(op, op.GreaterOrEqual(shapes.unsqueeze(op, rows, 1), columns), query.dtype)
        bias, causal = past if bias is None else bias + past, False
    sees = None
    if mask is not None and bias is not None:  # worked out on the mask, which is small and which all layers share
        sees = reductions.any_of(op, op.Not(op.Equal(bias, -np.inf)), [-1], keep=True)
        bias = op.Where(sees, bias, 0)
        if is_operator and mask.is_float:  # onnxruntime's kernel reads the lowest number as minus infinity
            lowest = np.finfo(np.float32).min
            bias = op.Where(op.Equal(bias, lowest), np.nextafter(lowest, np.float32(0)), bias)
    if is_operator:
        result = _operator(op, query, key, value, bias, causal, scale)
    else:
        result = _formula(op, query, key, value, bias, scale, grouped)
    return op.cast(result if sees is None else result * op.cast(sees, result.dtype), dtype)


def as_operator(op: Builder, query: Value, key: Value, value: Value, bias: Value | None, scale: float) -> Value | None:
    """The plain formula as ONNX's Attention, if that gives the same. A bias that hides a whole row would not."""
    is_safe = bias is None or (bias.is_constant and bool((np.abs(bias.array) < 1e30).any(-1).all()))
    return (
        _operator(op, query, key, value, bias, False, scale)
        if is_safe and _fits_operator(op, query, key, value, scale)
        else None
    )


def _as_bias(op: Builder, mask: Value, dtype: dtypes.DType) -> Value:
    return op.Where(mask, op.constant(0, dtype), -np.inf) if mask.dtype == dtypes.BOOL else op.cast(mask, dtype)


def _formula(
    op: Builder, query: Value, key: Value, value: Value, bias: Value | None, scale: float | Value | None, grouped: bool
) -> Value:
    if grouped:
        key, value = (shapes.repeat_each(op, x, op.dim(query, -3) // op.dim(x, -3), -3) for x in (key, value))
    factor = 1 / op.Sqrt(op.tensor(op.dim(query, -1), dtypes.FLOAT64)) if scale is None else scale
    scores = linear.matmul(op, query * op.tensor(factor, query.dtype), key, transpose_b=True)
    return op.MatMul(op.Softmax(scores if bias is None else scores + bias, axis=-1), value)


def _fits_operator(op: Builder, query: Value, key: Value, value: Value, scale: float | Value | None) -> bool:
    """ONNX's Attention does not broadcast the batch, and takes the square root of its scale."""
    operands = (query, key, value)
    if op.opset < 23 or query.dtype not in (dtypes.FLOAT32, dtypes.FLOAT16) or any(x.rank != 4 for x in operands):
        return False
    heads, key_heads = query.dims[1], key.dims[1]
    return (
        not any(0 in x.dims for x in operands)
        and query.dims[0] == key.dims[0] == value.dims[0]
        and isinstance(heads, int)
        and isinstance(key_heads, int)
        and heads % key_heads == 0
        and value.dims[1] == key_heads
        and (scale is None or (not isinstance(scale, Value) and scale > 0))
    )


def _operator(
    op: Builder, query: Value, key: Value, value: Value, bias: Value | None, causal: bool, scale: float | Value | None
) -> Value:
    shared_key, shared_value = _before_repeat(key), _before_repeat(value)
    if shared_key.dims[1] == shared_value.dims[1]:
        key, value = shared_key, shared_value
    if bias is not None:  # the operator would pad a short mask, and not broadcast it
        bias = shapes.with_rank(op, bias, 4)
        bias = shapes.broadcast_to(op, bias, [*op.shape(bias)[:2], op.dim(query, 2), op.dim(key, 2)])
    result = op.Attention(query, key, value, bias, is_causal=int(causal) or None, scale=scale)
    return op.declare(result, [*query.dims[:3], value.dims[3]])


def _before_repeat(x: Value) -> Value:
    """The source of keys or values in which each head was repeated for a group of queries. Otherwise `x`."""
    merge = x.made_by("Reshape")
    repeat = merge and merge.operands[0].made_by("Expand")
    widen = repeat and repeat.operands[0].made_by("Unsqueeze")
    if not repeat or not widen:
        return x
    source = widen.operands[0]
    if source.rank != 4 or widen.results[0].dims != (*source.dims[:2], 1, *source.dims[2:]):
        return x
    batch, heads, _, length, depth = repeat.results[0].dims[-5:]
    is_repeat = (batch, heads, length, depth) == source.dims == (x.dims[0], heads, *x.dims[2:])
    return source if is_repeat and repeat.results[0].rank == 5 and isinstance(heads, int) else x
