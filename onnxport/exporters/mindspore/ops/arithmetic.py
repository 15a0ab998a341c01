"""Elementwise arithmetic, comparison and logic. Operands may be numbers, or of different dtypes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.exporters.mindspore.ops.table import RULES, to_result
from onnxport.patterns import arithmetic, division, special
from onnxport.patterns.graph import Builder, NoPattern, Value
from onnxport.registry import Rule


def _in_result_dtype(rule: Rule) -> Rule:
    return lambda op, *operands: rule(op, *(None if x is None else to_result(op, x) for x in operands))


def _in_common_dtype(rule: Rule) -> Rule:
    """A float wins over any integer, and a tensor over a number of its kind."""

    def promoted(op: Builder, *operands: Any) -> Any:
        given = [x.dtype for x in operands if isinstance(x, Value)]
        floats = [dtype for dtype in given if dtype in dtypes.FLOATS]
        if not floats and any(isinstance(x, float) for x in operands):
            floats = [dtypes.FLOAT32]
        whole = [np.asarray(x).dtype for x in operands if not floats and not isinstance(x, Value)]
        common = dtypes.DType.from_numpy(np.result_type(*(dtype.numpy() for dtype in floats or given), *whole))
        return rule(op, *(op.tensor(x, common) for x in operands))

    return promoted


def _on_truth(rule: Rule) -> Rule:
    return lambda op, *operands: rule(op, *(op.tensor(x, dtypes.BOOL) for x in operands))


def _divide(op: Builder, a: Value, b: Value) -> Value:
    return a / b if a.is_float else division.trunc_div(op, a, b)


def _without_negative_zero(op: Builder, divisor: Value) -> Value:
    """Only the dividend gives its sign to the infinity of a division by zero."""
    if not divisor.is_float or (divisor.is_constant and divisor.array.all()):
        return divisor
    return op.Where(op.Equal(divisor, 0), 0, divisor)


_SAME_NAME = "Abs Asin Asinh Atan Atanh Acosh Ceil Cos Cosh Erf Exp Floor Log Neg Reciprocal Sign Sin Sinh Sqrt Tan"
RULES.rename(
    {name: name for name in _SAME_NAME.split()}
    | {
        "ACos AcosExt": "Acos",
        "AsinExt": "Asin",
        "AtanExt": "Atan",
        "Inv": "Reciprocal",
        "ScalarUsub": "Neg",
        "Add ScalarAdd": "Add",
        "Sub ScalarSub": "Sub",
        "Mul Muls ScalarMul InplaceMul InplaceMuls": "Mul",
        "Maximum": "Max",
        "Minimum": "Min",
        "BitwiseAnd BitwiseAndTensor BitwiseAndScalar": "BitwiseAnd",
        "BitwiseOr BitwiseOrTensor BitwiseOrScalar": "BitwiseOr",
        "BitwiseXor BitwiseXorTensor BitwiseXorScalar": "BitwiseXor",
        "Invert": "BitwiseNot",
    },
    _in_result_dtype,
)
RULES.add(
    {
        "RealDiv ScalarDiv": _divide,
        "Div Divs InplaceDiv InplaceDivs": lambda op, a, b: _divide(op, a, _without_negative_zero(op, b)),
        "FloorDiv FloorDivScalar ScalarFloorDiv InplaceFloorDivide InplaceFloorDivides": lambda op, a, b: (
            division.floor_div(op, a, _without_negative_zero(op, b))
        ),
        "FloorMod RemainderTensorTensor RemainderTensorScalar RemainderScalarTensor ScalarMod": division.floor_mod,
        "TruncateDiv": division.trunc_div,
        "Mod TruncateMod": division.trunc_mod,
        "DivNoNan": division.divide_or_zero,
        "Trunc": division.trunc,
        "AddExt AddScalar InplaceAddExt InplaceAddsExt": lambda op, a, b, alpha: a + b * alpha,
        "SubExt SubScalar InplaceSubExt InplaceSubScalar": lambda op, a, b, alpha: a - b * alpha,
        "Pow PowTensorScalar PowScalarTensor ScalarPow": arithmetic.power,
        "Square": arithmetic.square,
        "SquaredDifference": lambda op, a, b: arithmetic.square(op, a - b),
        "Rsqrt": arithmetic.rsqrt,
        "Log1p": arithmetic.log1p,
        "Expm1": arithmetic.expm1,
        "Erfc": special.erfc,
        "Atan2 Atan2Ext": arithmetic.atan2,
        "ClampScalar ClampTensor": arithmetic.clip,
    },
    _in_result_dtype,
)
RULES.rename(
    {
        "Equal EqScalar": "Equal",
        "Greater GreaterScalar ScalarGt": "Greater",
        "GreaterEqual GreaterEqualScalar ScalarGe": "GreaterOrEqual",
        "Less LessScalar ScalarLt": "Less",
        "LessEqual LessEqualScalar ScalarLe": "LessOrEqual",
    },
    _in_common_dtype,
)
RULES.add({"NotEqual NeScalar": arithmetic.not_equal}, _in_common_dtype)
RULES.rename({"LogicalAnd": "And", "LogicalOr": "Or", "LogicalXor": "Xor", "LogicalNot BoolNot": "Not"}, _on_truth)
RULES.rename({"IsNan": "IsNaN", "IsInf": "IsInf"})
RULES.add(
    {
        "IsFinite": arithmetic.is_finite,
        "Cast": lambda op, x, dtype=None: to_result(op, x),
        "Lerp LerpScalar": lambda op, start, end, weight: start + (end - start) * to_result(op, weight),
        "DivMod DivMods": lambda op, a, b, rounding: RULES[("Div", "TruncateDiv", "FloorDiv")[rounding or 0]](op, a, b),
        "AddN": lambda op, terms: functools.reduce(op.Add, terms),
        "Select SelectV2": lambda op, test, a, b: op.Where(test, to_result(op, a), to_result(op, b)),
        "MaskedFill": lambda op, x, mask, value: op.Where(mask, to_result(op, value), x),
    }
)


@RULES("Round Rint")
def round_(op: Builder, x: Value, decimals: int = 0) -> Value:
    if decimals:
        raise NoPattern(f"decimals={decimals} is not implemented")
    return op.Round(x) if x.is_float else x
