"""Higher-order ops. Their bodies arrive as functions from values to a list of values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport.exporters.pytorch.ops.table import COMPLEX_RULES, RULES
from onnxport.patterns import carrying, control, indexing, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.control import Body
from onnxport.patterns.graph import Builder, NoPattern, Value


def _tensors(op: Builder, values: Sequence[Any]) -> list[Any]:
    return [value if isinstance(value, Complex) else op.tensor(value) for value in values if value is not None]


def cond(op: Builder, test: Any, if_true: Body, if_false: Body, operands: Sequence[Any]) -> list[Any]:
    return carrying.cond(
        op, op.tensor(test), lambda: _tensors(op, if_true(*operands)), lambda: _tensors(op, if_false(*operands))
    )


def while_loop(op: Builder, test: Body, body: Body, state: Sequence[Any], fixed: Sequence[Any]) -> list[Any]:
    return carrying.while_loop(
        op,
        lambda *now: op.tensor(test(*now, *fixed)[0]),
        lambda *now: _tensors(op, body(*now, *fixed)),
        _tensors(op, state),
    )


for table in (RULES, COMPLEX_RULES):
    table.add({"higher_order::cond": cond, "higher_order::while_loop": while_loop})


@RULES("higher_order::scan")
def scan(op: Builder, body: Body, state: Sequence[Value], inputs: Sequence[Value], fixed: Sequence[Any]) -> list[Value]:
    return control.scan(op, lambda *now: _tensors(op, body(*now, *fixed)), state, inputs)


@RULES("higher_order::map_impl")
def map_rows(op: Builder, body: Body, inputs: Sequence[Value], fixed: Sequence[Any]) -> list[Value]:
    return scan(op, body, [], inputs, fixed)


@RULES("higher_order::associative_scan")
def associative_scan(op: Builder, combine: Body, inputs: Sequence[Value], fixed: Sequence[Any]) -> list[Value]:
    """From left to right, starting with the first row."""

    def step(*operands: Value) -> list[Value]:
        return 2 * _tensors(op, combine(*operands, *fixed))

    firsts = [indexing.select(op, x, 0, 0) for x in inputs]
    rests = control.scan(op, step, firsts, [indexing.slice_axis(op, x, 0, 1, None) for x in inputs])[len(inputs) :]
    return [shapes.concat(op, [op.Unsqueeze(first, [0]), rest], 0) for first, rest in zip(firsts, rests, strict=True)]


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
