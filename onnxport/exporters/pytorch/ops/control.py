"""Higher-order ops. Their bodies arrive as functions from values to a list of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport.exporters.pytorch.ops.table import RULES
from onnxport.patterns import control
from onnxport.patterns.control import Body
from onnxport.patterns.graph import Builder, NoPattern, Value


def _tensors(op: Builder, values: Sequence[Any]) -> list[Value]:
    return [op.tensor(value) for value in values]


@RULES("higher_order::cond")
def cond(op: Builder, test: Any, if_true: Body, if_false: Body, operands: Sequence[Any]) -> list[Value]:
    return control.cond(
        op, op.tensor(test), lambda: _tensors(op, if_true(*operands)), lambda: _tensors(op, if_false(*operands))
    )


@RULES("higher_order::while_loop")
def while_loop(op: Builder, test: Body, body: Body, state: Sequence[Any], fixed: Sequence[Any]) -> list[Value]:
    return control.while_loop(
        op,
        lambda *now: op.tensor(test(*now, *fixed)[0]),
        lambda *now: _tensors(op, body(*now, *fixed)),
        _tensors(op, state),
    )


@RULES("higher_order::wrap_with_set_grad_enabled")
def with_grad_mode(op: Builder, enabled: bool, body: Body, *operands: Any) -> Sequence[Value]:
    return body(*operands)


@RULES("higher_order::wrap_with_autocast")
def with_autocast(
    op: Builder, device: str, dtype: Any, enabled: bool, cache: Any, body: Body, *operands: Any
) -> Sequence[Value]:
    if enabled:
        raise NoPattern("autocast is not implemented: cast the model and its inputs to the dtype that you want")
    return body(*operands)
