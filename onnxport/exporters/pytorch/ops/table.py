"""The op table, and PyTorch's type promotion.

Keys are ATen names, with or without the overload, or `namespace::name`. A rule gets the op's arguments in the
order of its schema, defaults filled in, and keyword-only ones by name.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.exporters.lowering import OpTable
from onnxport.exporters.pytorch import tensors
from onnxport.patterns.graph import Builder, Value
from onnxport.registry import Rule

RULES = OpTable()
COMPLEX_RULES = OpTable()
"""Used in the place of `RULES` where an operand or a result is complex."""
DECOMPOSITIONS = OpTable()
"""Functions of PyTorch's tensors, which are traced in the place of PyTorch's own decomposition."""


def result_dtype(op: Builder) -> DType:
    return op.expected[0].dtype


def to_result(op: Builder, x: Any) -> Value:
    return to_dtype(op, x, result_dtype(op))


def to_dtype(op: Builder, x: Any, dtype: DType) -> Value:
    """A tensor or a Python number in `dtype`, converted as PyTorch converts."""
    return op.cast(x if isinstance(x, Value) else op.constant(np.asarray(x)), dtype)


def common_dtype(*operands: Any) -> DType:
    """What PyTorch computes in. Tensors with axes decide before those without, and those before Python numbers."""

    def stand_in(x: Any) -> Any:
        if not isinstance(x, Value):
            return x
        if x.meta.get("is_python_number"):
            return np.ones((), x.dtype.numpy()).item()
        return torch.empty([0] * min(x.rank, 1), dtype=getattr(torch, dtypes.word(x.dtype)))

    return tensors.dtype_of(torch.result_type(*map(stand_in, operands)))


def _fits_half(operands: Sequence[Any]) -> bool:
    """PyTorch keeps a Python number in float32 beside a 16-bit tensor."""
    return all(isinstance(x, Value) or x is None or x == 0 or 1e-3 < abs(x) < 6e4 for x in operands)


def promoted(rule: Rule) -> Rule:
    """Give a rule its operands in the dtype of the result."""

    @functools.wraps(rule)
    def wrapper(op: Builder, *operands: Any, **options: Any) -> Value:
        dtype = result_dtype(op)
        inner = dtypes.FLOAT32 if dtype in dtypes.HALVES and not _fits_half(operands) else dtype
        return op.cast(rule(op, *(x if x is None else to_dtype(op, x, inner) for x in operands), **options), dtype)

    return wrapper


def compared(rule: Rule) -> Rule:
    """Give a rule its two operands in their common dtype."""

    def wrapper(op: Builder, a: Any, b: Any) -> Value:
        dtype = common_dtype(a, b)
        result: Value = rule(op, to_dtype(op, a, dtype), to_dtype(op, b, dtype))
        return result

    return wrapper


def per_axis(values: Sequence[Any] | int, count: int) -> list[Any]:
    """One number may stand for every space axis."""
    values = [values] if isinstance(values, int) else list(values)
    return values * count if len(values) == 1 else values


def all_if_empty(dim: Sequence[int] | int | None) -> Sequence[int] | None:
    return [dim] if isinstance(dim, int) else dim or None
