"""Activation functions."""

from __future__ import annotations

import math

from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Value

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805
GELU_CUBIC = 0.044715


def relu6(op: Builder, x: Value) -> Value:
    return op.Clip(x, 0, 6)


def hard_sigmoid(op: Builder, x: Value) -> Value:
    return op.HardSigmoid(x, alpha=1 / 6, beta=0.5)


def silu(op: Builder, x: Value) -> Value:
    return x * op.Sigmoid(x)


def log_sigmoid(op: Builder, x: Value) -> Value:
    return -op.Softplus(-x)


def softplus(op: Builder, x: Value, beta: float = 1, linear_above: float = math.inf) -> Value:
    scaled = x * beta
    smooth = op.Softplus(scaled) / beta
    if linear_above >= 20 and x.dtype.bitwidth <= 32:  # the two pieces differ by less than float32 resolves
        return smooth
    return op.Where(op.Greater(scaled, linear_above), x, smooth)


def gelu(op: Builder, x: Value, *, tanh: bool = False) -> Value:
    if op.opset < 20:
        return gelu_by_formula(op, x, tanh=tanh)
    return op.Gelu(x, approximate="tanh" if tanh else None)


def gelu_by_formula(op: Builder, x: Value, *, tanh: bool) -> Value:
    curve = op.Tanh((x + op.Pow(x, 3.0) * GELU_CUBIC) * math.sqrt(2 / math.pi)) if tanh else op.Erf(x / math.sqrt(2))
    return x * (curve + 1) * 0.5


def softmax(op: Builder, x: Value, axis: int = -1, *, log: bool = False) -> Value:
    if x.rank == 0:
        return shapes.squeeze(op, softmax(op, shapes.unsqueeze(op, x, 0), log=log), [0])
    return op.emit("LogSoftmax" if log else "Softmax", x, axis=axis)[0]
