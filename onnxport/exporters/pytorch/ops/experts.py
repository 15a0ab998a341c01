"""Mixtures of experts."""

from __future__ import annotations

from onnxport.exporters.pytorch.ops.table import RULES
from onnxport.patterns import experts
from onnxport.patterns.graph import Builder, NoPattern, Value


@RULES("_grouped_mm transformers::grouped_mm_fallback")
def grouped_mm(op: Builder, rows: Value, weights: Value, ends: Value | None) -> Value:
    if ends is None:
        raise NoPattern("a grouped product without offsets is not implemented")
    return experts.grouped_matmul(op, rows, weights, ends)
