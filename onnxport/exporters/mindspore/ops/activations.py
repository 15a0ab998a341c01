"""Activation functions."""

from __future__ import annotations

from typing import Any

from onnxport import dtypes
from onnxport.exporters.mindspore.ops.table import RULES, integer
from onnxport.patterns import activations, shapes
from onnxport.patterns.graph import Builder, Value

_FAST_GELU_SLOPE = 1.702

RULES.rename(
    {
        "ReLU InplaceReLU": "Relu",
        "SeLU SeLUExt": "Selu",
        "HSwish": "HardSwish",
        "Mish MishExt": "Mish",
        **{name: name for name in ("Sigmoid", "Tanh", "Softplus", "Softsign")},
    }
)
RULES.add(
    {
        "ReLU6": activations.relu6,
        "HSigmoid": activations.hard_sigmoid,
        "SiLU": activations.silu,
        "GeLU": lambda op, x: activations.gelu(op, x, tanh=True),
        "FastGeLU": lambda op, x: x * op.Sigmoid(x * _FAST_GELU_SLOPE),
        "Elu EluExt": lambda op, x, alpha: op.Elu(x, alpha=float(alpha)),
        "CeLU": lambda op, x, alpha: op.Celu(x, alpha=float(alpha)),
        "LeakyReLUExt": lambda op, x, slope: op.LeakyRelu(x, alpha=float(slope)),
        "PReLU": lambda op, x, slope: op.PRelu(x, shapes.along(op, slope, 1, x.rank)),
        "SoftShrink": lambda op, x, limit: op.Shrink(x, lambd=float(limit), bias=float(limit)),
        "HShrink": lambda op, x, limit: op.Shrink(x, lambd=float(limit)),
        "LogSoftmax": lambda op, x, axis: activations.softmax(op, x, axis, log=True),
    }
)


@RULES("Softmax")
def softmax(op: Builder, x: Value, axes: Any) -> Value:
    """The kernel for float32 and the last axis gives 0, not NaN, for a row that a mask has filled with -inf."""
    axis = integer(op, axes)
    result = activations.softmax(op, x, axis)
    if x.dtype == dtypes.FLOAT32 and axis in (-1, x.rank - 1) and x.made_by("Add", "Where"):
        return op.Where(op.IsNaN(result), 0, result)
    return result
