"""The op that stands for a recurrent layer of Keras in a trace, on any backend, and its rule.

Its operands are the input, each direction's state, each direction's weights, and any mask. Its results are the
outputs, then each direction's state.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from onnxport import dtypes
from onnxport.patterns import indexing, recurrent, reductions, shapes
from onnxport.patterns.cells import Activation, Cell
from onnxport.patterns.graph import Builder, Value

NAME = "onnxport::keras_recurrent"

_GATES = {"LSTM": "ifco", "GRU": "zrh", "RNN": "h"}


class CellSettings(NamedTuple):
    kind: str
    units: int
    dtype: str
    activation: Activation
    gate_activation: Activation
    reset_after: bool
    has_bias: bool

    @property
    def state_count(self) -> int:
        return 2 if self.kind == "LSTM" else 1


class Settings(NamedTuple):
    cell: CellSettings
    dtype: str
    """Of the results."""
    time_major: bool
    reverse: bool
    zero_skipped: bool
    sequences: bool
    """Whether the outputs are those of every step, or the last."""
    flip: bool = False
    """Whether the outputs are in the order in which a reverse run made them."""
    directions: int = 1
    merge: str | None = None

    @property
    def output_count(self) -> int:
        return 1 if self.merge else self.directions

    @property
    def token(self) -> str:
        return NAME + json.dumps(self)

    @classmethod
    def of(cls, token: str) -> Settings:
        (kind, units, dtype, main, gate, *options), *rest = json.loads(token.removeprefix(NAME))
        return cls(CellSettings(kind, units, dtype, Activation(*main), Activation(*gate), *options), *rest)

    def result_shapes(self, shape: Sequence[Any]) -> list[list[Any]]:
        batch, units = shape[int(self.time_major)], self.cell.units
        outputs = [*(shape[:2] if self.sequences else [batch]), 2 * units if self.merge == "concat" else units]
        return [outputs] * self.output_count + [[batch, units]] * (self.directions * self.cell.state_count)


def rule(op: Builder, operands: Sequence[Value], token: str) -> list[Value]:
    settings, remaining = Settings.of(token), iter(operands)
    count, time_axis = settings.directions, int(not settings.time_major)
    inner, outer = dtypes.named(settings.cell.dtype), dtypes.named(settings.dtype)
    assert inner is not None and outer is not None
    floats = (op.cast(operand, inner) for operand in remaining)
    x = shapes.move_axis(op, next(floats), time_axis, 1)
    starts = [[next(floats) for _ in range(settings.cell.state_count)] for _ in range(count)]
    cells = [_cell(op, settings.cell, floats) for _ in range(count)]
    if mask := next(remaining, None):
        mask = shapes.move_axis(op, op.cast(mask, dtypes.BOOL), time_axis, 1)
    state = [shapes.stack(op, parts) for parts in zip(*starts, strict=True)]
    outputs, final = recurrent.masked(
        op, cells, x, state, mask, reverse=settings.reverse, zero_skipped=settings.zero_skipped
    )
    if settings.sequences:
        outputs = shapes.move_axis(op, indexing.flip(op, outputs, [1] if settings.flip else []), 1, time_axis)
    else:
        outputs = _last_outputs(op, settings, final[0], mask)
    states = [indexing.select(op, part, 0, direction) for direction in range(count) for part in final]
    return [op.cast(result, outer) for result in (*_merged(op, settings, outputs), *states)]


def _cell(op: Builder, settings: CellSettings, weights: Iterator[Value]) -> Cell:
    kernel, recurrent_kernel = (shapes.swap_axes(op, next(weights)) for _ in range(2))
    bias, state_bias = next(weights) if settings.has_bias else None, None
    if bias and bias.rank == 2:
        bias, state_bias = (indexing.select(op, bias, 0, row) for row in range(2))
    functions = settings.activation, settings.gate_activation
    gates = _GATES[settings.kind]
    return Cell(settings.kind, gates, kernel, recurrent_kernel, bias, state_bias, *functions, settings.reset_after)


def _last_outputs(op: Builder, settings: Settings, state: Value, mask: Value | None) -> Value:
    """`[batch, directions, units]`: the last state, unless the last step shows 0 for being skipped."""
    outputs = shapes.swap_axes(op, state, 0, 1)
    if mask is None:
        return outputs
    ends = [0] if settings.reverse else [-1, 0][: settings.directions]
    is_shown = op.Gather(mask, ends, axis=1) if settings.zero_skipped else reductions.any_of(op, mask, [1], keep=True)
    return op.Where(shapes.unsqueeze(op, is_shown, 2), outputs, 0)


def _merged(op: Builder, settings: Settings, outputs: Value) -> list[Value]:
    if settings.directions == 1:
        return [shapes.squeeze(op, outputs, [-2])]
    if settings.merge == "concat":
        return [shapes.flatten(op, outputs, -2)]
    forward, backward = shapes.unstack(op, outputs, 2, -2)
    if settings.merge is None:
        return [forward, backward]
    merged = forward * backward if settings.merge == "mul" else forward + backward
    return [merged / 2 if settings.merge == "ave" else merged]
