"""Python's numbers and tuples in a graph, which are mostly the lengths of axes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from onnxport import dtypes
from onnxport.exporters.mindspore.ops.table import RULES, to_result
from onnxport.patterns import indexing, shapes
from onnxport.patterns.graph import Builder, NoPattern, Value

ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "ScalarAdd": operator.add,
    "ScalarSub": operator.sub,
    "ScalarMul": operator.mul,
    "ScalarDiv": operator.truediv,
    "ScalarFloorDiv": operator.floordiv,
    "ScalarMod": operator.mod,
    "ScalarPow": operator.pow,
    "ScalarUsub": operator.neg,
    "ScalarEq": operator.eq,
    "ScalarGt": operator.gt,
    "ScalarGe": operator.ge,
    "ScalarLt": operator.lt,
    "ScalarLe": operator.le,
    "ScalarBool": bool,
    "BoolNot": operator.not_,
    "is_": operator.is_,
    "is_not": operator.is_not,
    "tuple_equal": operator.eq,
    "list_equal": operator.eq,
    "InSequence": lambda item, items: item in items,
    "make_range": lambda *span: tuple(range(*span)),
    "sequence_len": len,
    "SequenceMax": max,
    "SequenceMin": min,
    "SequenceSlice": lambda items, *span: items[slice(*span)],
}
"""What each computes when its inputs are known. Those on scalars otherwise share the rules of the tensor ops."""


def _equal(op: Builder, a: Any, b: Any) -> Any:
    if a is b or not (isinstance(a, Value) or isinstance(b, Value)):
        return a == b
    for length, other in ((a, b), (b, a)):
        if isinstance(length, Value) and length.symbol and isinstance(other, int) and other < 0:
            return False
    return RULES["Equal"](op, a, b)


def _joined(op: Builder, op_type: str, tests: list[Any], deciding: bool) -> Any:
    """All or any of the tests. One that is known to be `deciding` settles it."""
    if any(test is deciding for test in tests):
        return deciding
    unknown = [test for test in tests if isinstance(test, Value)]
    return functools.reduce(getattr(op, op_type), unknown) if unknown else not deciding


@RULES("tuple_equal list_equal")
def tuple_equal(op: Builder, a: tuple[Any, ...], b: tuple[Any, ...]) -> Any:
    return len(a) == len(b) and _joined(op, "And", [_equal(op, *pair) for pair in zip(a, b, strict=True)], False)


@RULES("is_")
def is_same(op: Builder, a: Value, b: Any) -> Any:
    if isinstance(b, Value):
        raise NoPattern("the identity of two tensors is not implemented")
    return a.dtype == dtypes.BOOL and isinstance(b, bool) and op.Equal(a, b)


@RULES("make_range")
def make_range(op: Builder, *span: Any) -> Value:
    """A tensor stands in for this tuple of unknown length."""
    return shapes.arange(op, 0, *span) if len(span) == 1 else shapes.arange(op, *span)


@RULES("TupleGetItem ListGetItem")
def item_at(op: Builder, items: Any, position: Any) -> Value:
    joined = items if isinstance(items, Value) else shapes.stack(op, [op.tensor(item) for item in items])
    return indexing.select(op, joined, 0, op.size(position))


RULES.add(
    {
        "ScalarEq": _equal,
        "InSequence": lambda op, item, items: _joined(op, "Or", [_equal(op, item, other) for other in items], True),
        "SequenceMax": lambda op, items: functools.reduce(op.Max, items),
        "SequenceMin": lambda op, items: functools.reduce(op.Min, items),
        "SequenceSlice": lambda op, items, *span: items[slice(*span)],
        "Shape": lambda op, x: tuple(op.shape(x)),
        "TensorShape DynamicShape": lambda op, x: to_result(op, op.shape(x)),
        "sequence_len": lambda op, x: op.dim(x, 0) if isinstance(x, Value) else len(x),
        "Rank": lambda op, x: x.rank,
        "Size": lambda op, x: shapes.product(op.shape(x)),
        "ScalarToTensor TupleToTensor ListToTensor ScalarCast": lambda op, x, dtype=None: to_result(op, x),
        "ScalarBool": to_result,
        "TensorToScalar": lambda op, x: shapes.reshape(op, to_result(op, x), []),
        "TensorToTuple TensorToList": lambda op, x: tuple(op.sizes(x)),
    }
)
