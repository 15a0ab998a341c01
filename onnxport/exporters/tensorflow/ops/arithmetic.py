"""Elementwise arithmetic, comparison, logic and activations."""

from __future__ import annotations

import functools

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES
from onnxport.patterns import activations, arithmetic, bits, division, mantissa, shapes, special
from onnxport.patterns.graph import Builder, Value

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseOr BitwiseXor Ceil Cos Cosh Elu Erf Exp Floor Greater "
    "IsInf Less Log Mul Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Tan Tanh"
)
RULES.rename(
    {name: name for name in _SAME_NAME.split()}
    | {
        "RealDiv": "Div",
        "Inv": "Reciprocal",
        "Maximum": "Max",
        "Minimum": "Min",
        "Rint": "Round",
        "GreaterEqual": "GreaterOrEqual",
        "LessEqual": "LessOrEqual",
        "LogicalAnd": "And",
        "LogicalOr": "Or",
        "LogicalNot": "Not",
        "Invert": "BitwiseNot",
        "IsNan": "IsNaN",
        "SelectV2": "Where",
    }
)


_LANES = 64


@RULES("Cast")
def cast(op: Builder, x: Value) -> Value:
    """A float outside the range of an integer has no defined result.

    For 8 and 16 bits, TensorFlow's vector code saturates, and its code for the remaining elements wraps, as
    onnxruntime does. Where none remain, as in most images, the file saturates too.
    """
    dtype = op.expected[0].dtype
    fixed = shapes.product(dim for dim in x.known_dims or () if isinstance(dim, int))
    if x.is_float and dtype in dtypes.INTEGERS and dtype.bitwidth <= 16 and fixed % _LANES == 0:
        x = op.Clip(op.cast(x, dtypes.INT32), dtype.min, dtype.max)
    return op.cast(x, dtype)


def _shift_count(op: Builder, count: Value) -> Value:
    return op.Clip(count, 0, count.dtype.bitwidth - 1)


RULES.add(
    {
        "Add AddV2": lambda op, a, b: op.StringConcat(a, b) if a.dtype == dtypes.STRING else a + b,
        "FloorDiv": division.floor_div,
        "FloorMod": division.floor_mod,
        "TruncateDiv": division.trunc_div,
        "Mod TruncateMod": division.trunc_mod,
        "Div": lambda op, a, b: a / b if a.is_float else division.trunc_div(op, a, b),
        "DivNoNan": division.divide_or_zero,
        "MulNoNan": lambda op, x, y: arithmetic.times_unless_zero(op, y, x),
        "Xdivy": lambda op, x, y: op.Where(op.Equal(x, 0), 0, x / y),
        "Xlogy": lambda op, x, y: arithmetic.times_unless_zero(op, x, op.Log(y)),
        "Xlog1py": lambda op, x, y: arithmetic.times_unless_zero(op, x, arithmetic.log1p(op, y)),
        "AddN AccumulateNV2": lambda op, terms, shape=None: functools.reduce(op.Add, terms),
        "Pow": arithmetic.power,
        "Square": arithmetic.square,
        "SquaredDifference": lambda op, a, b: arithmetic.square(op, a - b),
        "Rsqrt": lambda op, x: arithmetic.rsqrt(op, x, rounds_once=True),
        "Log1p": arithmetic.log1p,
        "Expm1": arithmetic.expm1,
        "Erfc": special.erfc,
        "Atan2": arithmetic.atan2,
        "IsFinite": arithmetic.is_finite,
        "NotEqual": lambda op, a, b, incompatible_shape_error: arithmetic.not_equal(op, a, b),
        "Equal": lambda op, a, b, incompatible_shape_error: op.Equal(a, b),
        "ApproximateEqual": lambda op, a, b, tolerance: op.Less(op.Abs(a - b), tolerance),
        "ClipByValue": lambda op, x, low, high: op.Max(op.Min(x, high), low),
        "LeftShift": lambda op, x, count: arithmetic.shift_left(op, x, _shift_count(op, count)),
        "RightShift": lambda op, x, count: arithmetic.shift_right(op, x, _shift_count(op, count)),
        "Select": lambda op, test, a, b: op.Where(shapes.unsqueeze(op, test, range(test.rank, a.rank)), a, b),
        "Bitcast": lambda op, x: bits.reinterpret(op, x, op.expected[0].dtype),
        "BitwiseAnd": bits.bitwise_and,
        "PopulationCount": bits.count_ones,
        "NextAfter": mantissa.next_after,
        "Relu6": activations.relu6,
        "LeakyRelu": lambda op, x, alpha: op.LeakyRelu(x, alpha=alpha),
        "Softmax": activations.softmax,
        "LogSoftmax": lambda op, x: activations.softmax(op, x, log=True),
    }
)
