"""The op table, and MindSpore's calling conventions.

Keys are the names of primitives. A rule gets the inputs in order, with numbers and tuples as Python's own, and the
attributes that it names as keywords.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport.exporters.lowering import OpTable, known_now
from onnxport.patterns.graph import Builder, NoPattern, Size, Value

RULES = OpTable()


def to_result(op: Builder, x: Any) -> Value:
    """A dtype among the inputs is a code of MindSpore's, so rules take it from the result."""
    return op.tensor(x, op.expected[0].dtype)


def sizes(op: Builder, given: Any) -> list[Size]:
    """A shape, which may be a tuple, a tensor or one number."""
    if isinstance(given, Value):
        return op.sizes(given)
    return [op.size(size) for size in (given if isinstance(given, tuple) else [given])]


def integers(op: Builder, given: Any) -> list[int]:
    return known_now(sizes(op, given))


def integer(op: Builder, given: Any) -> int:
    return integers(op, given)[0]


def pairs(flat: Sequence[Size]) -> list[tuple[Size, Size]]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def require_channels_first(format: str | int) -> None:
    """A format is a name or a code. MindSpore's CPU kernels, and so the reference, have no other."""
    if format not in (0, "NCHW", "NCDHW"):
        raise NoPattern("formats with the channels last are not implemented")
