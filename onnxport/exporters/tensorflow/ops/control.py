"""Branches and loops. Their bodies arrive as functions from values to a list of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport.exporters.tensorflow.ops.table import RULES
from onnxport.patterns import control
from onnxport.patterns.control import Body
from onnxport.patterns.graph import Builder, Value


@RULES("If StatelessIf")
def if_(op: Builder, test: Value, operands: Sequence[Any], then_branch: Body, else_branch: Body) -> list[Value]:
    return control.cond(op, test, lambda: then_branch(*operands), lambda: else_branch(*operands))


@RULES("While StatelessWhile")
def while_(op: Builder, state: Sequence[Any], cond: Body, body: Body) -> list[Any]:
    """TensorFlow threads variables through the loop. Only tensors are carried here."""
    carried = [i for i, item in enumerate(state) if isinstance(item, Value)]

    def whole(values: Sequence[Value]) -> list[Any]:
        changed = dict(zip(carried, values, strict=True))
        return [changed.get(i, item) for i, item in enumerate(state)]

    def step(*values: Value) -> list[Value]:
        after = body(*whole(values))
        return [after[i] for i in carried]

    return whole(control.while_loop(op, lambda *values: cond(*whole(values))[0], step, [state[i] for i in carried]))
