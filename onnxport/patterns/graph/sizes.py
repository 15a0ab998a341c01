"""Lengths of axes as scalars, and back. This is what folds shape arithmetic away."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from onnxport import dtypes
from onnxport.patterns.graph.value import Dim, NoPattern, Size, Value

if TYPE_CHECKING:
    from onnxport.patterns.graph.builder import Builder


def at_most(dims: Sequence[Any] | None, limit: int) -> bool:
    """Whether a shape is known now and has at most `limit` elements."""
    return dims is not None and all(isinstance(d, int) for d in dims) and math.prod(dims) <= limit


def length(op: Builder, x: Value, axis: int) -> Size:
    dim = x.dims[axis]
    if isinstance(dim, int):
        return dim
    if dim not in op.lengths or op.lengths[dim].is_removed:
        source = next((value for value in op.graph.inputs if dim in (getattr(value, "known_dims", None) or ())), x)
        assert isinstance(source, Value)
        axis = source.dims.index(dim)
        scalar = op.Squeeze(op.Shape(source, start=axis, end=axis + 1), [0])
        scalar.symbol = dim
        op.lengths[dim] = scalar
    return op.lengths[dim]


def is_natural(size: Size) -> bool:
    """Whether a size cannot be negative: a length, or a sum, product or quotient of such."""
    pending = [size]
    for _ in range(64):
        if not pending:
            return True
        size = pending.pop()
        number = size if isinstance(size, int) else size.scalar
        if number is not None:
            if number < 0:
                return False
        elif isinstance(size, Value) and size.symbol is None:
            node = size.made_by("Add", "Mul", "Div", "Min", "Max")
            if node is None or size.dtype != dtypes.INT64:
                return False
            pending += node.operands
    return False


def symbol(op: Builder, size: Size) -> Dim | None:
    """What to call an axis of length `size`. None if `size` may be -1, which shapes use for "the rest"."""
    if isinstance(size, int):
        return size
    if size.is_constant:
        return int(size.scalar)
    if size.symbol is None and is_natural(size):
        size.symbol = op.new_symbol()
    if size.symbol is not None:
        op.lengths.setdefault(size.symbol, size)
    return size.symbol


def vector(op: Builder, items: Sequence[Size]) -> Value:
    """Sizes as one int64 vector."""
    parts: list[Any] = []
    for item in map(op.size, items):
        if isinstance(item, Value):
            parts.append(op.Unsqueeze(item, [0]))
        elif parts and isinstance(parts[-1], list):
            parts[-1].append(item)
        else:
            parts.append([item])
    return op.Concat(*(op.tensor(part, dtypes.INT64) for part in parts or [[]]), axis=0)


_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}
_MAX_DEPTH = 24


def elements(op: Builder, x: Value, depth: int = 0) -> list[Size]:
    """Trace each element of `x` back to a number or a length, through the ops that shapes are built with."""
    if x.is_constant:
        return [int(n) for n in x.array.reshape(-1)]
    if x.numel is None:
        raise NoPattern("the number of axes, pads or sizes is only known at run time")
    if x.dtype == dtypes.INT64 and x.rank == 0:
        return [x]
    node = x.made_by("Cast", "Concat", "Reshape", "Shape", "Squeeze", "Unsqueeze", *_ARITHMETIC)
    if node and depth < _MAX_DEPTH and x.dtype in (dtypes.INT32, dtypes.INT64):
        first = node.operands[0]
        if node.op_type == "Shape":
            if first.known_dims is not None:
                return [
                    op.dim(first, axis) for axis in range(first.rank)[node.attrs.get("start") : node.attrs.get("end")]
                ]
        elif node.op_type == "Concat":
            if x.rank == 1 or (node.attrs["axis"] == 0 and x.rank == 2):
                return [item for part in node.operands for item in elements(op, part, depth + 1)]
        elif node.op_type in _ARITHMETIC:
            if x.rank < 2 and all(part.is_constant or part.numel == x.numel for part in node.operands):
                a, b = (elements(op, part, depth + 8) for part in node.operands)
                pairs = zip(a * (x.numel // max(len(a), 1)), b * (x.numel // max(len(b), 1)), strict=True)
                return [_ARITHMETIC[node.op_type](*pair) for pair in pairs]
        elif first.dtype in (dtypes.INT32, dtypes.INT64) and first.numel is not None:
            return elements(op, first, depth + 1)
    wide = op.cast(x, dtypes.INT64)
    flat = wide if x.rank < 2 else op.Reshape(wide, [-1])
    return [op.Gather(flat, i) for i in range(x.numel)] if x.rank else [wide]


def factors(shape: Sequence[Size]) -> tuple[int, Counter[Value]]:
    """The product of a shape as a number and the run-time sizes that multiply it."""
    number, unknown, pending = 1, Counter[Value](), list(shape)
    while pending:
        size = pending.pop()
        if isinstance(size, int) or size.is_constant:
            number *= size if isinstance(size, int) else size.scalar
        elif node := size.made_by("Mul"):
            pending += node.operands
        else:
            unknown[size] += 1
    return number, unknown
