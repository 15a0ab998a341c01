"""Recovers RotaryEmbedding from `x * cos + rotate_half(x) * sin`, at opset 23."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.passes.matching import match
from onnxport.passes.rewriting import Rule
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Node, Value

_ROTATED = ("=", "rotated", ("Concat", ("Neg", "second"), "first"))
_FORMULA = ("Add", ("Mul", "x", "cos"), ("Mul", _ROTATED, "sin"))


def _is_on_last_axis(node: Node) -> bool:
    return node.attrs.get("axis", 0) in (-1, node.operands[0].rank - 1)


def _span(part: Value, x: Value, depth: int) -> range | None:
    """The places on the last axis of `x` that `part` holds."""
    split = part.made_by("Split")
    if split and split.operands[0] is x and _is_on_last_axis(split) and isinstance(length := part.dims[-1], int):
        ends = [range(length), range(depth - length, depth)]
        return ends[split.results.index(part)] if len(split.results) == 2 else None
    node = part.made_by("Slice")
    if not node or node.operands[0] is not x or len(node.operands) != 4:
        return None
    start, stop, axis = (operand.scalar for operand in node.operands[1:])
    return range(depth)[start:stop] if None not in (start, stop) and axis in (-1, x.rank - 1) else None


def _treats_last_axis_alike(node: Node) -> bool:
    source, *rest = node.operands
    if node.op_type == "Slice":
        return len(rest) == 3 and rest[2].scalar in range(source.rank - 1)
    if node.op_type == "Gather":
        return not _is_on_last_axis(node)
    return node.op_type != "Mul" or rest[0].rank == 0


def _half(op: Builder, table: Value) -> Value | None:
    """Half of a value whose last axis holds the same numbers twice."""
    if table.is_constant:
        first, second = np.array_split(table.array, 2, axis=-1)
        return op.constant(first, label=table.label) if np.array_equal(first, second) else None
    node = table.made_by("Cast", "Concat", "Cos", "Gather", "Mul", "Sin", "Slice", "Unsqueeze")
    if not node:
        return None
    source, *rest = node.operands
    if node.op_type == "Concat":
        return source if len(rest) == 1 and rest[0] is source and _is_on_last_axis(node) else None
    if not source.rank or source.dims[-1] != table.dims[-1] or not _treats_last_axis_alike(node):
        return None
    half = _half(op, source)
    return half and op.emit(node.op_type, half, *rest, **node.attrs)[0]


def _rotary_embedding(op: Builder, node: Node) -> Value | None:
    result = node.results[0]
    if op.opset < 23 or result.dtype not in (dtypes.FLOAT32, dtypes.FLOAT16) or result.rank != 4:
        return None
    for names in match(_FORMULA, result):
        x, depth, join = names["x"], result.dims[-1], names["rotated"].made_by("Concat")
        if x.rank != 4 or not isinstance(depth, int) or depth % 2 or not join or not _is_on_last_axis(join):
            continue
        spans = [_span(names[name], x, depth) for name in ("first", "second")]
        if x.dims != result.dims or spans != [range(depth // 2), range(depth // 2, depth)]:
            continue
        tables = [names["cos"], names["sin"]]
        if not all(table.dims[-1:] == (depth,) and table.dims[-3:-2] in ((), (1,)) for table in tables):
            continue
        halves = [half for table in tables if (half := _half(op, table))]
        if len(halves) == 2:
            shape = [op.dim(x, 0), op.dim(x, 2), depth // 2]
            shared = (shapes.squeeze(op, shapes.with_rank(op, half, 4), [1]) for half in halves)
            return op.RotaryEmbedding(x, *(shapes.broadcast_to(op, table, shape) for table in shared))
    return None


RULES: list[Rule] = [(["Add"], _rotary_embedding)]
