"""The op table, and TensorFlow's calling conventions.

Keys are op types. A rule gets the op's inputs in order, and the attributes that it names as keywords.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxport import dtypes
from onnxport.exporters.lowering import OpTable, known_now
from onnxport.patterns import carrying, shapes
from onnxport.patterns.graph import Builder, NoPattern, Size, Value

RULES = OpTable()
COMPLEX_RULES = OpTable()
"""Used in the place of `RULES` where an operand or a result is complex."""


def to_result(op: Builder, x: Any) -> Value:
    return op.tensor(x, op.expected[0].dtype)


def zero(dtype: dtypes.DType) -> Any:
    return "" if dtype == dtypes.STRING else 0


def integers(op: Builder, x: Value) -> list[int]:
    return known_now(op.sizes(x))


def integer(op: Builder, x: Value) -> int:
    return integers(op, x)[0]


def on_axis(op: Builder, axis: Value, rank: int, function: Callable[[int], Value]) -> Value:
    """`function(axis)`. An axis that is only known at run time gets a branch for each value."""
    if isinstance(known := op.size(axis), int):
        return function(known)
    branches = [lambda i=i: [function(i)] for i in range(rank)]
    return carrying.switch(op, op.Mod(known, rank), branches)[0]


def pairs(op: Builder, x: Value) -> list[tuple[Size, Size]]:
    sizes = op.sizes(x)
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def channel_axis(data_format: str) -> int:
    if "VECT" in data_format:
        raise NoPattern(f"data_format={data_format!r} is not implemented")
    return 1 if data_format.startswith("NC") else -1


def with_channels_first(op: Builder, x: Value, data_format: str, function: Callable[[Value], Value]) -> Value:
    """The transposes of neighbouring ops cancel in `passes.layout`."""
    axis = channel_axis(data_format)
    return shapes.move_axis(op, function(shapes.move_axis(op, x, axis, 1)), 1, axis)
