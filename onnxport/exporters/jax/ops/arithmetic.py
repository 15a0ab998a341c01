"""Elementwise primitives."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.exporters.jax.ops.table import RULES, to_result
from onnxport.patterns import arithmetic, bits, division, mantissa, special, total
from onnxport.patterns.graph import Builder, Value

_SAME_NAME = (
    "Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Sign Sin Sinh Sqrt Sub Tan Tanh"
)
RULES.rename(
    {name.lower(): name for name in _SAME_NAME.split()}
    | {"add_any": "Add", "min": "Min", "logistic": "Sigmoid"}
    | {"and": "BitwiseAnd", "or": "BitwiseOr", "xor": "BitwiseXor", "not": "BitwiseNot"}
    | {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}
)


def _maximum(op: Builder, a: Value, b: Value) -> Value:
    return arithmetic.clip(op, b, a, None) if a.is_constant and not b.is_constant else arithmetic.clip(op, a, b, None)


def _integer_power(op: Builder, x: Value, y: int) -> Value:
    return op.Reciprocal(_integer_power(op, x, -y)) if y < 0 else arithmetic.power(op, x, op.constant(y, x.dtype))


def _before(op: Builder, a: Value, b: Value) -> Value:
    """Less, in the order that sorts NaN last."""
    return op.Or(op.Less(a, b), op.And(op.IsNaN(b), op.Not(op.IsNaN(a))))


def _shift_right_logical(op: Builder, x: Value, count: Value) -> Value:
    unsigned = dtypes.of(np.zeros((), f"u{x.dtype.itemsize:.0f}"))
    return to_result(op, arithmetic.shift_right(op, op.cast(x, unsigned), op.cast(count, unsigned)))


def _select(op: Builder, which: Value, *cases: Value) -> Value:
    if which.dtype == dtypes.BOOL:
        return op.Where(which, cases[-1], cases[0])
    result = cases[0]
    for number, case in enumerate(cases[1:], 1):
        result = op.Where(op.GreaterOrEqual(which, number), case, result)
    return result


RULES.add(
    {
        "mul": lambda op, a, b: to_result(op, a) * to_result(op, b),
        "div": lambda op, a, b: a / b if a.is_float else total.divide(op, a, b),
        "rem": lambda op, a, b: division.trunc_mod(op, a, b) if a.is_float else a - total.divide(op, a, b) * b,
        "max": _maximum,
        "clamp": lambda op, low, x, high: arithmetic.clip(op, x, low, high),
        "pow": lambda op, x, y: arithmetic.power(op, x, to_result(op, y)),
        "integer_pow": _integer_power,
        "square": arithmetic.square,
        "rsqrt": lambda op, x: arithmetic.rsqrt(op, x, rounds_once=True),
        "cbrt": lambda op, x: op.Sign(x) * op.Pow(op.Abs(x), 1 / 3),
        "exp2": lambda op, x: op.Pow(op.constant(2, x.dtype), x),
        "expm1": arithmetic.expm1,
        "log1p": arithmetic.log1p,
        "erfc": special.erfc,
        "atan2": arithmetic.atan2,
        "nextafter": mantissa.next_after,
        "round": lambda op, x, rounding_method: op.Round(x) if "even" in rounding_method else total.round_away(op, x),
        "is_finite": arithmetic.is_finite,
        "ne": arithmetic.not_equal,
        "lt_to": _before,
        "le_to": lambda op, a, b: op.Not(_before(op, b, a)),
        "eq_to": lambda op, a, b: op.Or(op.Equal(a, b), op.And(op.IsNaN(a), op.IsNaN(b))),
        "shift_left": arithmetic.shift_left,
        "shift_right_arithmetic": arithmetic.shift_right,
        "shift_right_logical": _shift_right_logical,
        "population_count": bits.count_ones,
        "bitcast_convert_type": lambda op, x: bits.reinterpret(op, x, op.expected[0].dtype),
        "select_n": _select,
        "convert_element_type": lambda op, x: total.cast(op, x, op.expected[0].dtype),
    }
)
