"""Ops that onnxruntime gets wrong for strings."""

from __future__ import annotations

from typing import Any

from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Value


def is_last_axis(x: Value, axis: int = 0) -> bool:
    return axis in (-1, x.rank - 1)


def gather(op: Builder, x: Value, indices: Any, axis: int = 0) -> Value:
    """Along the last axis. Along any other, onnxruntime copies only the first string of each slice."""
    axis, others = axis % x.rank, x.rank - 1
    taken = op.Gather(shapes.move_axis(op, x, axis, -1), indices, axis=-1)
    return shapes.transpose(op, taken, [*range(axis), *range(others, taken.rank), *range(axis, others)])
