"""Folds operations on large constants. The result is computed when it is written, and not kept."""

from __future__ import annotations

import onnx_ir as ir

from onnxport import dtypes
from onnxport.passes.rewriting import Rule
from onnxport.patterns.graph import Builder, Node, Value, folding

_MAX_STEPS = 16
"""A constant that takes more steps to compute is computed now, once."""

_REARRANGING = frozenset("Cast Reshape Squeeze Transpose Unsqueeze".split())


def _bytes(value: Value) -> int:
    return int((value.numel or 0) * value.dtype.itemsize)


def _fold(op: Builder, node: Node) -> Value | None:
    operands, result = [value for value in node.operands if value], node.results[0]
    if not all(value.is_constant for value in operands) or not folding.can_fold(node.op_type, node.attrs):
        return None
    if result.numel is None or dtypes.STRING in (result.dtype, operands[0].dtype):
        return None
    if result.numel > folding.SMALL:
        grows = _bytes(result) > sum(map(_bytes, operands))
        is_second_copy = node.op_type in _REARRANGING and len(operands[0].users) > 1  # a tied weight
        if grows or is_second_copy:
            return None
    elif all((value.numel or 0) <= folding.SMALL for value in operands):
        folded = op.build(node.op_type, node.operands, node.attrs)[0]
        return folded if folded.is_constant else None
    tensors, op_type, attrs, dtype = (
        [v.const_value if v else None for v in node.operands],
        node.op_type,
        node.attrs,
        result.dtype,
    )

    def compute() -> ir.Tensor:  # type: ignore[type-arg]
        return ir.Tensor(folding.fold(op_type, [None if t is None else t.numpy() for t in tensors], attrs, dtype))

    label = max(operands, key=_bytes).label
    steps = 1 + sum(value.meta.get("steps", 0) for value in operands)
    if steps > _MAX_STEPS or result.numel <= folding.SMALL:
        return op.constant(compute().numpy(), label=label)
    folded = op.value(result.tensor_type)
    folded.const_value = ir.LazyTensor(compute, dtype, ir.Shape(result.dims))
    folded.label, folded.meta["steps"] = label, steps
    return folded


def settled(op: Builder, value: Value) -> Value:
    """A value that a rule has just built from constants, as a constant if it can be one."""
    node = value.made_by(*folding.OP_TYPES)
    if node is None:
        return value
    for position, operand in enumerate(node.operands):
        node.replace_input_with(position, operand and settled(op, operand))
    return _fold(op, node) or value


RULES: list[Rule] = [(folding.OP_TYPES, _fold)]
