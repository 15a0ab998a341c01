"""float64 ops that onnxruntime lacks, written with those that it has, to full precision."""

from __future__ import annotations

import math
from collections.abc import Callable

from onnxport import dtypes
from onnxport.patterns import activations, arithmetic, convolution, special
from onnxport.patterns.graph import Builder, Value


def _atan(op: Builder, x: Value) -> Value:
    """One Newton step from float32's answer. It triples the digits, as tan has no second derivative at 0."""
    x = op.Clip(x, -1e300, 1e300)
    guess = op.cast(op.Atan(op.cast(x, dtypes.FLOAT32)), x.dtype)
    sin, cos = op.Sin(guess), op.Cos(guess)
    return guess + (x * cos - sin) / (cos + x * sin)


def _sinh(op: Builder, x: Value) -> Value:
    return (arithmetic.expm1(op, x) - arithmetic.expm1(op, -x)) * 0.5


def _asinh(op: Builder, x: Value) -> Value:
    size = op.Abs(x)
    near = arithmetic.log1p(op, size + size * size / (1 + op.Sqrt(1 + size * size)))
    return op.Sign(x) * op.Where(op.Greater(size, 1e9), op.Log(size) + math.log(2), near)


def _elu(op: Builder, x: Value, alpha: float = 1.0) -> Value:
    return op.Where(op.Greater(x, 0), x, arithmetic.expm1(op, x) * alpha)


def _selu(op: Builder, x: Value, alpha: float = activations.SELU_ALPHA, gamma: float = activations.SELU_SCALE) -> Value:
    return _elu(op, x, alpha) * gamma


FORMULAS: dict[str, Callable[..., Value]] = {
    "Acos": lambda op, x: _atan(op, op.Sqrt((1 - x) / (1 + x))) * 2,
    "Acosh": lambda op, x: _asinh(op, op.Sqrt(x - 1) * op.Sqrt(x + 1)),
    "Asin": lambda op, x: _atan(op, x / op.Sqrt((1 - x) * (1 + x))),
    "Asinh": _asinh,
    "Atan": _atan,
    "Atanh": lambda op, x: (arithmetic.log1p(op, x) - arithmetic.log1p(op, -x)) * 0.5,
    "Celu": lambda op, x, alpha=1.0: _elu(op, x / alpha) * alpha,
    "Conv": convolution.as_matmul,
    "ConvTranspose": convolution.transpose_as_conv,
    "Cosh": lambda op, x: (op.Exp(x) + op.Exp(-x)) * 0.5,
    "Elu": _elu,
    "Erf": special.erf_by_polynomial,
    "Gelu": lambda op, x, approximate="none": activations.gelu_by_formula(op, x, tanh=approximate == "tanh"),
    "GlobalAveragePool": lambda op, x: op.ReduceMean(x, list(range(2, x.rank))),
    "HardSigmoid": lambda op, x, alpha=0.2, beta=0.5: op.Clip(x * alpha + beta, 0, 1),
    "HardSwish": lambda op, x: x * op.Clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda op, x, alpha=0.01: op.PRelu(x, alpha),
    "Mish": lambda op, x: x * op.Tanh(op.Softplus(x)),
    "PRelu": lambda op, x, slope: op.Where(op.Less(x, 0), x * slope, x),
    "Selu": _selu,
    "Sinh": _sinh,
    "Softplus": lambda op, x: op.Max(x, 0) + arithmetic.log1p(op, op.Exp(-op.Abs(x))),
    "Softsign": lambda op, x: x / (op.Abs(x) + 1),
    "Tan": lambda op, x: op.Sin(x) / op.Cos(x),
}
