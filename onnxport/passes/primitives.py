"""Brings graphs that are made of primitives, as JAX's are, into the forms that `recognition` knows."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport.passes.layout import keeps_order
from onnxport.passes.rewriting import Rule, only_maker
from onnxport.patterns import reductions, shapes
from onnxport.patterns.graph import Builder, Dim, Node, Value, schemas

_MAX_STEPS = 8


def _mean(op: Builder, node: Node) -> Value | None:
    total, count = node.operands[0].made_by("ReduceSum"), node.operands[1]
    if not total or not count.is_float or len(total.operands) < 2 or count.rank > node.operands[0].rank:
        return None
    x, axes = total.operands
    is_mean = count.scalar and count.scalar == reductions.count(op, x, axes.array.tolist())
    return op.ReduceMean(x, axes, **total.attrs) if is_mean else None


def _kept(op: Builder, value: Value, dims: Sequence[Dim], steps: int = _MAX_STEPS) -> Value | None:
    """`value` in the shape `dims`, if it is computed elementwise from reductions that can keep their axes."""
    if value.rank == 0 and value.is_constant:
        return value
    if (reduction := value.made_by(*schemas.REDUCTIONS)) and not reduction.attrs.get("keepdims", 1):
        kept = op.emit(reduction.op_type, *reduction.operands, keepdims=1)[0]
        return kept if kept.dims == dims else None
    node = value.made_by(*schemas.ELEMENTWISE)
    if not node or not steps or not all(node.operands):
        return None
    operands = [_kept(op, operand, dims, steps - 1) for operand in node.operands]
    return op.emit(node.op_type, *operands, **node.attrs)[0] if all(operands) else None


def _statistic(op: Builder, node: Node) -> Value | None:
    return None if node.operands[0].is_constant else _kept(op, node.operands[0], node.results[0].dims)


def _before_reshape(op: Builder, value: Value, dims: Sequence[Dim], steps: int = _MAX_STEPS) -> Value | None:
    """`value` in the shape `dims`, if it had that shape before a reshape that the ops since did not need."""
    if value.dims == dims:
        return value
    node = only_maker(value, "Reshape", "Squeeze", "Transpose", "Unsqueeze", "Softmax", "Mul", "Div")
    if not node or not steps or value.dims[-1:] != dims[-1:]:
        return None
    if node.op_type == "Transpose" and not keeps_order(node.operands[0].dims, node.attrs["perm"]):
        return None
    if node.op_type == "Softmax" and node.attrs["axis"] not in (-1, value.rank - 1):
        return None
    if node.op_type in ("Mul", "Div") and node.operands[1].rank:
        return None
    source = _before_reshape(op, node.operands[0], dims, steps - 1)
    if source and node.op_type == "Softmax":
        return op.Softmax(source, axis=-1)
    return op.emit(node.op_type, source, node.operands[1])[0] if source and node.op_type in ("Mul", "Div") else source


def _needless_expand(op: Builder, node: Node) -> Value | None:
    """An elementwise op broadcasts by itself, if another operand has the whole shape."""
    dims = node.results[0].dims
    sources = [v and (expand.operands[0] if (expand := v.made_by("Expand")) else v) for v in node.operands]
    if sources == list(node.operands) or not any(source and source.known_dims == dims for source in sources):
        return None
    return op.emit(node.op_type, *sources, **node.attrs)[0]


def _rescaled(op: Builder, node: Node) -> Value | None:
    """An average pool that was made a sum, and is now divided again."""
    x, count = node.operands
    moved = only_maker(x, "Transpose")
    scaling = only_maker(moved.operands[0] if moved else x, "Mul")
    if not scaling or not scaling.operands[0].made_by("AveragePool") or count.rank or not count.scalar:
        return None
    pooled, factor = scaling.operands
    if factor.scalar != count.scalar:
        return None
    return shapes.transpose(op, pooled, moved.attrs["perm"]) if moved else pooled


RULES: list[Rule] = [
    (["Div"], _mean),
    (["Div"], _rescaled),
    (["Reshape", "Unsqueeze"], _statistic),
    (schemas.ELEMENTWISE - schemas.UNARY - {"Clip", "PRelu"}, _needless_expand),
]

RESHAPES: list[Rule] = [
    (["Reshape", "Squeeze"], lambda op, node: _before_reshape(op, node.operands[0], node.results[0].dims))
]
"""For after softmax is recognised."""
