"""Activations, softmax and dropout."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, promoted, to_result
from onnxport.patterns import activations, random, shapes
from onnxport.patterns.graph import Builder, NoPattern, Value

RULES.rename({"relu": "Relu", "sigmoid": "Sigmoid", "hardswish": "HardSwish", "mish": "Mish", "selu": "Selu"}, promoted)
RULES.add(
    {
        "relu6": activations.relu6,
        "hardsigmoid": activations.hard_sigmoid,
        "silu": activations.silu,
        "log_sigmoid log_sigmoid_forward": activations.log_sigmoid,
        "softplus": activations.softplus,
        "gelu": lambda op, x, *, approximate: activations.gelu(op, x, tanh=approximate == "tanh"),
        "leaky_relu": lambda op, x, slope: op.LeakyRelu(x, alpha=slope),
        "elu": lambda op, x, alpha, scale: op.Elu(x, alpha=alpha) * scale,
        "celu": lambda op, x, alpha: op.Elu(x / alpha) * alpha,
        "prelu": lambda op, x, slope: op.PRelu(
            x, shapes.along(op, slope, 1, x.rank) if slope.numel != 1 else shapes.reshape(op, slope, [])
        ),
        "softmax.int _softmax": lambda op, x, dim, _: activations.softmax(op, to_result(op, x), dim),
        "log_softmax.int _log_softmax": lambda op, x, dim, _: activations.softmax(op, to_result(op, x), dim, log=True),
    }
)


@RULES("native_dropout")
def dropout_and_mask(op: Builder, x: Value, rate: float, train: bool | None) -> list[Value]:
    factors = dropout(op, shapes.fill_like(op, x, 1), rate, train is not False)
    return [x if train is False else x * factors, op.cast(factors, dtypes.BOOL)]


@RULES("dropout")
def dropout(op: Builder, x: Value, rate: float, train: bool) -> Value:
    return random.dropout(op, x, rate) if train and rate else x


@RULES("feature_dropout alpha_dropout feature_alpha_dropout")
def other_dropout(op: Builder, x: Value, rate: float, train: bool) -> Value:
    if train and rate:
        raise NoPattern("train=True is not implemented")
    return x
