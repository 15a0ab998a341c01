"""Branches and loops. Their bodies arrive as functions from values to a list of values."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from onnxport.exporters.tensorflow.ops.table import COMPLEX_RULES, RULES
from onnxport.patterns import carrying, shapes
from onnxport.patterns.carrying import Body
from onnxport.patterns.graph import Builder, Value
from onnxport.patterns.lists import TensorList

_MAX_ROUNDS_NOW = 16


def _is_constant(item: Any) -> bool:
    if isinstance(item, TensorList):
        parts = [item.length, item.rows, item.extents, *(part for write in item.writes for part in write)]
        return not item.watch and all(part.is_constant for part in parts if isinstance(part, Value))
    return isinstance(item, Value) and item.is_constant


def _truth(op: Builder, x: Value) -> Value:
    """A tensor with axes is true unless it is empty."""
    return op.Greater(op.tensor(shapes.product(op.shape(x))), 0) if x.known_dims else x


def if_(op: Builder, test: Value, operands: Sequence[Any], then_branch: Body, else_branch: Body) -> list[Any]:
    return carrying.cond(op, _truth(op, test), lambda: then_branch(*operands), lambda: else_branch(*operands))


def case(op: Builder, index: Value, operands: Sequence[Any], branches: Sequence[Body]) -> list[Any]:
    return carrying.switch(op, index, [functools.partial(branch, *operands) for branch in branches])


def while_(op: Builder, state: Sequence[Any], cond: Body, body: Body) -> list[Any]:
    """A short loop over constants is run now. TensorFlow's own functions compute axes in such loops."""
    for _ in range(_MAX_ROUNDS_NOW):
        if not all(map(_is_constant, state)) or (goes_on := _truth(op, cond(*state)[0]).scalar) is None:
            break
        if not goes_on:
            return list(state)
        state = body(*state)
    return carrying.while_loop(op, lambda *now: _truth(op, cond(*now)[0]), body, state)


for table in (RULES, COMPLEX_RULES):
    table.add({"If StatelessIf": if_, "Case StatelessCase": case, "While StatelessWhile": while_})
