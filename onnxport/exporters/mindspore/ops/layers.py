"""Dense layers, normalisation and the LSTM."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.mindspore.ops.table import RULES, require_channels_first
from onnxport.patterns import linear, local_response, normalization, recurrent, shapes
from onnxport.patterns.cells import Cell
from onnxport.patterns.graph import Builder, NoPattern, Value

RULES.add(
    {
        "Dense": linear.dense,
        "MatMulExt BatchMatMulExt": linear.matmul,
        "MatMul BatchMatMul": lambda op, a, b, swap_a, swap_b: linear.matmul(
            op, a, b, transpose_a=swap_a, transpose_b=swap_b
        ),
        "GroupNorm": normalization.group_norm,
        "LayerNormExt": lambda op, x, shape, *rest: normalization.layer_norm(op, x, len(shape), *rest),
    }
)


@RULES("BiasAdd")
def bias_add(op: Builder, x: Value, bias: Value, format: int) -> Value:
    return normalization.affine(op, x, None, bias, -1 if format == 1 else 1)


@RULES("BatchNorm")
def batch_norm(
    op: Builder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    is_training: bool,
    epsilon: float,
    momentum: float,
    format: int,
) -> Value:
    require_channels_first(format)
    if is_training:
        raise NoPattern("it is in training mode. Call set_train(False) before saving the model")
    return normalization.batch_norm(op, x, mean, variance, scale, bias, epsilon)


@RULES("LayerNorm")
def layer_norm(
    op: Builder, x: Value, scale: Value, bias: Value, first_axis: int, first_weight_axis: int, epsilon: float
) -> Value:
    count = x.rank - first_axis % x.rank
    if count == scale.rank:
        return normalization.layer_norm(op, x, count, scale, bias, epsilon)
    return normalization.layer_norm(op, x, count, None, None, epsilon) * scale + bias


@RULES("LRN")
def local_response_norm(
    op: Builder, x: Value, depth_radius: int, bias: float, alpha: float, beta: float, norm_region: str
) -> Value:
    return local_response.normalize(op, x, 1, depth_radius, bias, alpha, beta)


@RULES("LSTM")
def lstm(
    op: Builder,
    x: Value,
    output: Value,
    memory: Value,
    weights: Value,
    input_size: int,
    hidden_size: int,
    has_bias: bool,
    dropout: float,
    **layout: Any,
) -> list[Value]:
    """`nn.LSTM` calls it for each layer and direction. The weights are one vector, with the sum of the two biases."""
    if layout["num_layers"] > 1 or layout["bidirectional"] or layout.get("proj_size"):
        raise NoPattern("more than one layer or direction, or a projection, is not implemented")
    rows = 4 * hidden_size
    lengths = [rows * input_size, rows * hidden_size, *[rows] * has_bias]
    parts = shapes.split(op, shapes.flatten(op, weights), lengths, 0)
    matrices = [shapes.reshape(op, part, [rows, -1]) for part in parts[:2]]
    cell = Cell("LSTM", "ifco", matrices[0], matrices[1], parts[2] if has_bias else None)
    outputs, state = recurrent.stacked(op, [[cell]], x, [output, memory])
    return [outputs, *state]
