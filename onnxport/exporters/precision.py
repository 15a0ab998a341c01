"""Runs rules in float64, for the long formulas whose roundings would add up."""

from __future__ import annotations

import functools
from typing import Any

from onnxport import dtypes
from onnxport.patterns import complex
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, NoPattern, Value
from onnxport.registry import Rule


def _widened(op: Builder, x: Any) -> Any:
    if isinstance(x, Complex):
        return complex.of(op, x, dtypes.COMPLEX128)
    return op.cast(x, dtypes.FLOAT64) if isinstance(x, Value) and x.is_float else x


def _narrowed(op: Builder, x: Any, dtype: dtypes.DType) -> Any:
    if x is None or isinstance(x, NoPattern):
        return x
    return complex.of(op, x, dtype) if isinstance(x, Complex) else op.cast(x, dtype)


def in_float64(rule: Rule) -> Rule:
    """Float operands are widened, and each result is cast to the dtype that the framework gives it."""

    @functools.wraps(rule)
    def wrapper(op: Builder, *operands: Any, **options: Any) -> list[Any]:
        expected = op.expected
        built = rule(op, *(_widened(op, x) for x in operands), **options)
        results = built if isinstance(built, list | tuple) else [built]
        return [_narrowed(op, x, wanted.dtype) for x, wanted in zip(results, expected, strict=False)]

    return wrapper
