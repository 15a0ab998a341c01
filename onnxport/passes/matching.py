"""Finds a formula in the graph.

A formula is an operator with its operands, `("Mul", "x", ("Sigmoid", "x"))`. A string names a value, a number is a
constant scalar, and a list holds alternatives. Sums and products match in any order and grouping.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from onnxport import dtypes
from onnxport.patterns.graph import Value

Formula = Any
Names = dict[str, Value]

_RESOLUTION = {dtypes.FLOAT64: 1e-15, dtypes.FLOAT32: 3e-7, dtypes.FLOAT16: 1e-3, dtypes.BFLOAT16: 8e-3}


def match(formula: Formula, value: Value) -> Iterator[Names]:
    """Each way in which the formula computes `value`."""
    return _match(formula, value, {})


def _match(formula: Formula, value: Value, names: Names) -> Iterator[Names]:
    if isinstance(formula, str):
        if names.get(formula, value) is value:
            yield {**names, formula: value}
    elif isinstance(formula, list):
        for alternative in formula:
            yield from _match(alternative, value, names)
    elif isinstance(formula, tuple):
        op_type, *parts = formula
        if op_type == "=":  # ("=", name, formula) names an inner value
            for named in _match(parts[0], value, names):
                yield from _match(parts[1], value, named)
        elif op_type in ("Add", "Mul"):
            for terms in _terms(op_type, value, len(parts)):
                for order in itertools.permutations(terms):
                    yield from _match_all(parts, order, names)
        elif (node := value.made_by(op_type)) and len(node.operands) == len(parts):
            yield from _match_all(parts, node.operands, names)
    elif (
        value.is_float
        and value.scalar is not None
        and math.isclose(value.scalar, formula, rel_tol=_RESOLUTION[value.dtype])
    ):
        yield names


def _match_all(formulas: Sequence[Formula], values: Sequence[Value], names: Names) -> Iterator[Names]:
    if not formulas:
        yield names
        return
    for more in _match(formulas[0], values[0], names):
        yield from _match_all(formulas[1:], values[1:], more)


def _terms(op_type: str, value: Value, count: int) -> Iterator[list[Value]]:
    """Each way to read `value` as a sum or product of `count` terms."""
    if count == 1:
        yield [value]
    elif node := value.made_by(op_type):
        left, right = node.operands
        for taken in range(1, count):
            for a, b in itertools.product(_terms(op_type, left, taken), _terms(op_type, right, count - taken)):
                yield a + b
