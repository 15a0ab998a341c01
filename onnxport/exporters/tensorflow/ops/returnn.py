"""RETURNN's own LSTM kernel, which is its default."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, integer
from onnxport.patterns import recurrent, shapes
from onnxport.patterns.cells import Cell
from onnxport.patterns.graph import Builder, NoPattern, Value


@RULES("NativeLstm2")
def native_lstm(
    op: Builder, gates: Value, weight: Value, h: Value, memory: Value, mask: Value, start: Value, step: Value
) -> list[Value | None]:
    """`gates[time, batch, 4 * units]` is the input after its dense layer. Results 1 and 2 are for the gradient."""
    if integer(op, start) != 0 or abs(integer(op, step)) != 1:
        raise NoPattern("only start=0 with step=1 or step=-1 is implemented")
    x, input_weight, bias = _before_dense(op, gates, int(weight.dims[1]))
    cell = Cell("LSTM", "cifo", shapes.swap_axes(op, input_weight), shapes.swap_axes(op, weight), bias)
    state = [shapes.unsqueeze(op, part, 0) for part in (h, memory)]
    x, kept = shapes.swap_axes(op, x, 0, 1), shapes.swap_axes(op, _as_bool(op, mask))
    outputs, final = recurrent.masked(op, [cell], x, state, kept, reverse=integer(op, step) < 0, zero_skipped=True)
    outputs = shapes.swap_axes(op, shapes.squeeze(op, outputs, [2]), 0, 1)
    return [outputs, None, None, shapes.squeeze(op, final[1], [0])]


def _before_dense(op: Builder, gates: Value, width: int) -> tuple[Value, Value, Value | None]:
    """ONNX's LSTM applies the dense layer itself. Where there is none to be seen, it gets the identity."""
    add = gates.made_by("Add")
    product, bias = add.operands if add and add.operands[1].known_dims == (width,) else (gates, None)
    reshape = product.made_by("Reshape")
    matmul = (reshape.operands[0] if reshape else product).made_by("MatMul")
    if not matmul or matmul.operands[1].rank != 2 or matmul.operands[1].dims[1] != width:
        return gates, op.constant(np.eye(width), gates.dtype), None
    x, weight = matmul.operands
    return shapes.reshape(op, x, [*op.shape(gates)[:2], op.dim(weight, 0)]), weight, bias


def _as_bool(op: Builder, mask: Value) -> Value:
    """The kernel blends states by a float mask, which ONNX's LSTM can follow only for 0 and 1."""
    source = mask
    while source.dtype != dtypes.BOOL and (node := source.made_by("Cast", "Expand", "Reshape", "Transpose")):
        source = node.operands[0]
    if source.dtype != dtypes.BOOL and not (source.is_constant and np.isin(source.array, (0, 1)).all()):
        raise NoPattern("its mask may hold other values than 0 and 1")
    return op.cast(mask, dtypes.BOOL)
