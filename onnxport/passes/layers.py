"""Folds batch norm, bias and padding into the convolution or dense layer beside them."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.passes.rewriting import Rule, only_maker
from onnxport.passes.weights import settled
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Node, Value


def _per_channel(op: Builder, constant: Value, y: Value, axis: int) -> Value | None:
    """`constant` as a vector, if it varies only along one axis of `y`."""
    channels = y.dims[axis]
    if not constant.is_constant or constant.rank > y.rank or not isinstance(channels, int):
        return None
    dims = (1,) * (y.rank - constant.rank) + constant.dims
    if constant.numel != dims[axis] or dims[axis] not in (1, channels) or not np.isfinite(constant.array).all():
        return None
    return op.constant(np.broadcast_to(constant.array.reshape(-1), channels), label=constant.label)


def _dense_parts(y: Value) -> tuple[Node, Value | None] | None:
    """The layer that computes `y`, and its bias."""
    if layer := only_maker(y, "Conv", "ConvTranspose", "Gemm", "MatMul"):
        return layer, layer.operands[2] if len(layer.operands) > 2 else None
    add = only_maker(y, "Add")
    layer = add and only_maker(add.operands[0], "MatMul")
    return (layer, add.operands[1]) if add and layer else None


def _scaled_weight(op: Builder, layer: Node, scale: Value) -> Value:
    weight = layer.operands[1]
    if layer.op_type == "ConvTranspose":  # [groups * in, out, *size]
        groups = layer.attrs.get("group", 1)
        rows = shapes.repeat_each(op, shapes.reshape(op, scale, [groups, -1]), op.dim(weight, 0) // groups, 0)
        return weight * shapes.unsqueeze(op, rows, range(2, weight.rank))
    axis = 0 if layer.op_type == "Conv" or layer.attrs.get("transB") else -1
    return weight * shapes.along(op, scale, axis, weight.rank)


def _into_layer(op: Builder, node: Node) -> Value | None:
    """A constant factor or term on each channel of a layer's result."""
    for y, constant in (node.operands, node.operands[::-1])[: 1 if node.op_type == "Sub" else 2]:
        layer, bias = _dense_parts(y) or (None, None)
        if layer is None or not y.is_float or layer.attrs.keys() & {"alpha", "beta"}:
            continue
        x, weight = layer.operands[:2]
        is_conv = layer.op_type.startswith("Conv")
        vector = _per_channel(op, constant, y, 1 if is_conv else -1)
        if not vector or not weight.is_constant or not (is_conv or weight.rank == 2):
            continue
        if bias and not (bias.is_constant and bias.dims == vector.dims):
            continue
        if node.op_type == "Mul":
            if len(weight.users) > 1 and constant.numel == 1:  # not worth a second copy of the weight
                continue
            weight, bias = settled(op, _scaled_weight(op, layer, vector)), bias and settled(op, bias * vector)
        else:
            term = -vector if node.op_type == "Sub" else vector
            bias = settled(op, term if bias is None else bias + term)
        op.origin = layer.origin
        if layer.op_type != "MatMul":
            return op.emit(layer.op_type, x, weight, bias, **layer.attrs)[0]
        if bias and x.rank == 2:
            return op.Gemm(x, weight, bias)
        return op.MatMul(x, weight) if bias is None else op.MatMul(x, weight) + bias
    return None


def _as_layer(op: Builder, node: Node) -> Value | None:
    """A batch norm before its convolution, as in DenseNet. Runtimes fuse it with the ReLU if it is a Conv."""
    product = only_maker(node.operands[0], "Mul")
    y, users = node.results[0], node.results[0].users
    if not product or y.rank != 4 or y.dtype != dtypes.FLOAT32 or [user.op_type for user in users] != ["Relu"]:
        return None
    x, scale, bias = product.operands[0], *(_per_channel(op, each.operands[1], y, 1) for each in (product, node))
    if not scale or not bias or x.dims != y.dims or not any(n.op_type == "Conv" for n in users[0].results[0].users):
        return None
    return op.Conv(x, op.constant(scale.array.reshape(-1, 1, 1, 1), label=scale.label), bias, group=y.dims[1])


def _pad_into_layer(op: Builder, node: Node) -> Value | None:
    """A max pool pads with minus infinity, which is as good as 0 after a ReLU."""
    pad = node.operands[0].made_by("Pad")
    if not pad or pad.attrs or len(pad.operands) != 2 or not pad.operands[1].is_constant or "auto_pad" in node.attrs:
        return None
    amounts = pad.operands[1].array.reshape(2, -1)
    if amounts[:, :2].any() or (amounts < 0).any():
        return None
    pads = amounts[:, 2:].reshape(-1) + node.attrs.get("pads", 0)
    if node.op_type == "MaxPool":
        is_plain = len(node.results) == 1 and not node.attrs.keys() & {"dilations", "ceil_mode"}
        if not is_plain or not pad.operands[0].made_by("Relu") or (pads >= node.attrs["kernel_shape"] * 2).any():
            return None
    return op.emit(node.op_type, pad.operands[0], *node.operands[1:], **{**node.attrs, "pads": pads.tolist()})[0]


def _global_pool(op: Builder, node: Node) -> Value | None:
    x, *axes = node.operands
    space = list(range(2, x.rank))
    if x.rank < 4 or x.dtype != dtypes.FLOAT32 or not axes or shapes.axes_of(x, axes[0].array.tolist()) != space:
        return None
    pooled = op.GlobalAveragePool(x)
    return pooled if node.attrs.get("keepdims", 1) else shapes.squeeze(op, pooled, space)


RULES: list[Rule] = [
    (["Add", "Mul", "Sub"], _into_layer),
    (["Add"], _as_layer),
    (["Conv", "MaxPool"], _pad_into_layer),
    (["ReduceMean"], _global_pool),
]
