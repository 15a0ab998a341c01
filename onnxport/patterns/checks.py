"""Checks that stop a file at run time, where it would otherwise return a wrong value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from onnxport import dtypes
from onnxport.patterns.graph import Builder, Value


def require(op: Builder, condition: Value, message: str, results: Sequence[Value]) -> list[Value]:
    """`results`, if the scalar `condition` holds.

    ONNX has no assertion, so this reads past the end of a vector. The runtime's error names the node, and the
    node's name is `message`.
    """
    origin, op.origin = op.origin, replace(op.origin, scope=message)
    zero = op.Gather([0], op.cast(op.Not(condition), dtypes.INT64))
    op.origin = origin
    checked = [op.declare(op.Reshape(x, op.Shape(x) + zero, allowzero=1), x.known_dims) for x in results]
    for node in filter(None, (x.made_by("Reshape") for x in checked)):
        node.is_pinned = True
    return checked
