"""Arithmetic on bool, which ONNX spells as logic."""

from collections.abc import Callable
from functools import reduce

from onnxport.patterns.graph import Value

FORMULAS: dict[str, Callable[..., Value]] = {
    "Abs": lambda op, x: x,
    "Add": lambda op, a, b: op.Or(a, b),
    "BitwiseAnd": lambda op, a, b: op.And(a, b),
    "BitwiseNot": lambda op, x: op.Not(x),
    "BitwiseOr": lambda op, a, b: op.Or(a, b),
    "BitwiseXor": lambda op, a, b: op.Xor(a, b),
    "IsInf": lambda op, x, **_: op.Xor(x, x),
    "IsNaN": lambda op, x: op.Xor(x, x),
    "Max": lambda op, *xs: reduce(op.Or, xs),
    "Min": lambda op, *xs: reduce(op.And, xs),
    "Mul": lambda op, a, b: op.And(a, b),
    "Sign": lambda op, x: x,
}
