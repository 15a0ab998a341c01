"""The op tables. Keys are the names of primitives. A rule gets the operands, and the parameters that it names."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.lowering import OpTable
from onnxport.patterns.graph import Builder, Value

RULES = OpTable()
COMPLEX_RULES = OpTable()
"""Used in the place of `RULES` where an operand or a result is complex."""


def to_result(op: Builder, x: Any) -> Value:
    return op.tensor(x, op.expected[0].dtype)
