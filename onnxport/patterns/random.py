"""Random numbers. They have the framework's distribution, and not its sequence."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Size, Value


def _draw(op: Builder, op_type: str, shape: Sequence[Size], dtype: DType) -> Value:
    drawn = dtypes.FLOAT64 if dtype == dtypes.FLOAT64 else dtypes.FLOAT32
    return op.cast(op.emit(op_type, shapes.fill(op, shape, 0, drawn), dtype=drawn)[0], dtype)


def uniform(op: Builder, shape: Sequence[Size], dtype: DType) -> Value:
    return _draw(op, "RandomUniformLike", shape, dtype)


def normal(op: Builder, shape: Sequence[Size], dtype: DType) -> Value:
    return _draw(op, "RandomNormalLike", shape, dtype)


def integers(op: Builder, shape: Sequence[Size], low: Value, high: Value) -> Value:
    """From `low` up to, but without, `high`."""
    offset = uniform(op, shape, dtypes.FLOAT64) * op.cast(high - low, dtypes.FLOAT64)
    return low + op.cast(offset, low.dtype)


def dropout(op: Builder, x: Value, rate: float) -> Value:
    kept = op.GreaterOrEqual(uniform(op, op.shape(x), dtypes.FLOAT32), rate)
    return op.Where(kept, x / (1 - rate), 0)
