"""Activation functions."""

from __future__ import annotations

from onnxport.exporters.mindspore.ops.table import RULES, integer
from onnxport.patterns import activations, shapes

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
        "Softmax": lambda op, x, axes: activations.softmax(op, x, integer(op, axes)),
        "LogSoftmax": lambda op, x, axis: activations.softmax(op, x, axis, log=True),
    }
)
