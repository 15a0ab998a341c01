"""Elementwise arithmetic, comparison and logic."""

from __future__ import annotations

import math
from typing import Any

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, compared, promoted, to_dtype, to_result
from onnxport.patterns import arithmetic, division, mantissa, special
from onnxport.patterns.graph import Builder, Value

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Reciprocal Sin Sinh Sqrt Tan Tanh"
)
RULES.rename(
    {name.lower(): name for name in _SAME_NAME.split()}
    | {
        "mul": "Mul",
        "div.Tensor div.Scalar true_divide": "Div",
        "maximum max.other": "Max",
        "minimum min.other": "Min",
        "round.default": "Round",
        "bitwise_and __and__": "BitwiseAnd",
        "bitwise_or __or__": "BitwiseOr",
        "bitwise_xor __xor__": "BitwiseXor",
        "bitwise_not": "BitwiseNot",
        "logical_and": "And",
        "logical_or": "Or",
        "logical_xor": "Xor",
        "logical_not": "Not",
    },
    promoted,
)
RULES.rename({"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}, compared)
RULES.add({"ne": arithmetic.not_equal}, compared)
RULES.rename({"isnan": "IsNaN", "isinf": "IsInf"})
RULES.add({"isfinite": arithmetic.is_finite})


def _divide(op: Builder, a: Value, b: Value, *, rounding_mode: str | None) -> Value:
    if rounding_mode == "floor":
        return division.floor_div(op, a, b, by_remainder=True)
    return division.trunc_div(op, a, b) if rounding_mode else a / b


RULES.add(
    {
        "add.Tensor": lambda op, a, b, *, alpha: a + b * to_dtype(op, alpha, b.dtype),
        "add.Scalar": lambda op, a, b, alpha: a + b * alpha,
        "sub.Tensor": lambda op, a, b, *, alpha: a - b * to_dtype(op, alpha, b.dtype),
        "sub.Scalar": lambda op, a, b, alpha: a - b * alpha,
        "rsub.Tensor": lambda op, a, b, *, alpha: b - a * to_dtype(op, alpha, a.dtype),
        "rsub.Scalar": lambda op, a, b, alpha: b - a * alpha,
        "div.Tensor_mode div.Scalar_mode": _divide,
        "floor_divide": lambda op, a, b: _divide(op, a, b, rounding_mode="floor"),
        "prims::add": lambda op, a, b: a + b,
        "prims::sub": lambda op, a, b: a - b,
        "prims::div": lambda op, a, b: a / b if a.is_float else division.trunc_div(op, a, b),
        "gcd": division.gcd,
        "nextafter": mantissa.next_after,
        "angle": lambda op, x: op.Where(op.IsNaN(x), x, op.cast(op.Less(x, 0), x.dtype) * math.pi),
        "remainder": division.floor_mod,
        "fmod": division.trunc_mod,
        "trunc": division.trunc,
        "pow": arithmetic.power,
        "square": arithmetic.square,
        "rsqrt": arithmetic.rsqrt,
        "exp2": lambda op, x: op.Pow(op.constant(2, x.dtype), x),
        "expm1": arithmetic.expm1,
        "log1p": arithmetic.log1p,
        "log2": lambda op, x: arithmetic.log_base(op, x, 2),
        "log10": lambda op, x: arithmetic.log_base(op, x, 10),
        "logaddexp": arithmetic.log_add_exp,
        "erfc": special.erfc,
        "atan2": arithmetic.atan2,
        "hypot": arithmetic.hypot,
        "copysign": arithmetic.copy_sign,
        "sign sgn": lambda op, x: op.Where(op.IsNaN(x), 0, op.Sign(x)) if x.is_float else op.Sign(x),
        "fmax": lambda op, a, b: op.Where(op.Or(op.IsNaN(b), op.Greater(a, b)), a, b),
        "fmin": lambda op, a, b: op.Where(op.Or(op.IsNaN(b), op.Less(a, b)), a, b),
        "clamp hardtanh": arithmetic.clip,
        "clamp_min": lambda op, x, low: arithmetic.clip(op, x, low, None),
        "clamp_max": lambda op, x, high: arithmetic.clip(op, x, None, high),
        "bitwise_left_shift __lshift__": arithmetic.shift_left,
        "bitwise_right_shift __rshift__": arithmetic.shift_right,
    },
    promoted,
)
RULES.add({"signbit": arithmetic.sign_bit, "frexp": mantissa.frexp})


@RULES("where.self where.ScalarSelf where.ScalarOther where.Scalar prims::where")
def where(op: Builder, condition: Value, a: Any, b: Any) -> Value:
    return op.Where(op.cast(condition, dtypes.BOOL), to_result(op, a), to_result(op, b))


@RULES("masked_fill")
def masked_fill(op: Builder, x: Value, mask: Value, value: Any) -> Value:
    return where(op, mask, value, x)
