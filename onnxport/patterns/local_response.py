"""Local response normalisation."""

from __future__ import annotations

from onnxport.patterns import indexing, padding, reductions
from onnxport.patterns.graph import Builder, Value


def normalize(op: Builder, x: Value, axis: int, radius: int, bias: float, alpha: float, beta: float) -> Value:
    """onnxruntime's LRN keeps a running sum, which loses small channels after a large one."""
    padded = padding.pad(op, x * x, [(radius, radius), *[(0, 0)] * (x.rank - axis - 1)])
    squares = indexing.windows(op, padded, axis, 2 * radius + 1, 1)
    return x * op.Pow(reductions.total(op, squares, [axis + 1]) * alpha + bias, -beta)
