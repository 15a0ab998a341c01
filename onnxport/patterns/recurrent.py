"""Recurrent layers as ONNX's LSTM, GRU and RNN, or as a Loop where those cannot express the cell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from onnxport import dtypes
from onnxport.patterns import cells, control, cumulative, indexing, reductions, shapes
from onnxport.patterns.cells import Cell
from onnxport.patterns.graph import Builder, Value
from onnxport.patterns.indexing import Span

_GATES = {"LSTM": "iofc", "GRU": "zrh", "RNN": "h"}


class Run(NamedTuple):
    outputs: Value
    state: list[Value]


def run(
    op: Builder,
    directions: Sequence[Cell],
    x: Value,
    state: Sequence[Value],
    lengths: Value | None = None,
    *,
    reverse: bool = False,
) -> Run:
    """One layer over `x[time, batch, inputs]`. A second cell runs in reverse.

    Each part of the state is `[directions, batch, units]`. The outputs are `[time, directions, batch, units]`, in the
    order of `x`, and 0 from a sequence's length on.
    """
    cell = directions[0]
    is_plain = not (cell.projection or cell.peepholes or cell.forget_bias or cell.memory_limit)
    if is_plain and x.dtype != dtypes.FLOAT64:  # onnxruntime lists float64 kernels, which only raise an error
        return _by_operator(op, directions, x, state, lengths, reverse)
    runs = [
        _by_loop(op, cell, x, [indexing.select(op, part, 0, i) for part in state], lengths, reverse or i == 1)
        for i, cell in enumerate(directions)
    ]
    final = [shapes.stack(op, parts) for parts in zip(*(each.state for each in runs), strict=True)]
    return Run(shapes.stack(op, [each.outputs for each in runs], 1), final)


def _by_operator(
    op: Builder, directions: Sequence[Cell], x: Value, state: Sequence[Value], lengths: Value | None, reverse: bool
) -> Run:
    cell = directions[0]
    weights = [shapes.stack(op, parts) for parts in zip(*(_weights(op, each) for each in directions), strict=True)]
    starts = [None if _is_zero(part) else part for part in state]
    time, batch, _ = op.shape(x)
    outputs, *final = op.emit(
        cell.kind,
        _not_empty(op, x, [0, 1]),
        *weights[:2],
        weights[2] if len(weights) > 2 else None,
        lengths and _not_empty(op, op.declare(op.cast(lengths, dtypes.INT32), [batch]), [0]),
        *(start and _not_empty(op, start, [1]) for start in starts),
        outputs=1 + len(state),
        hidden_size=cell.units,
        direction="bidirectional" if len(directions) == 2 else "reverse" if reverse else None,
        linear_before_reset=1 if cell.kind == "GRU" and cell.reset_after else None,
        **_activations(directions),
    )
    outputs = indexing.slice_axes(op, outputs, {0: Span(0, time), 2: Span(0, batch)})
    final = [indexing.narrow(op, part, 1, 0, batch) for part in final]
    if lengths:  # onnxruntime gives an empty sequence the state 0
        is_empty = shapes.unsqueeze(op, op.Equal(lengths, 0), 1)
        final = [op.Where(is_empty, start, end) if start else end for start, end in zip(starts, final, strict=True)]
    shape = [len(directions), x.dims[1], cell.units]
    return Run(op.declare(outputs, [x.dims[0], *shape]), [op.declare(part, shape) for part in final])


def _not_empty(op: Builder, x: Value, axes: Sequence[int]) -> Value:
    """Give an axis of length 0 one element: an empty input makes onnxruntime's LSTM and GRU abort the process."""
    wanted = [shapes.larger(op, size, 1) if axis in axes else size for axis, size in enumerate(op.shape(x))]
    missing = [0 if new is old else new - old for new, old in zip(wanted, op.shape(x), strict=True)]
    return op.declare(op.Pad(x, [0] * x.rank + missing), wanted) if any(missing) else x


def _weights(op: Builder, cell: Cell) -> list[Value]:
    """W, R and, if there is one, B."""
    blocks = np.arange(len(cell.gates) * cell.units).reshape(len(cell.gates), cell.units)
    rows = blocks[[cell.gates.index(gate) for gate in _GATES[cell.kind]]].reshape(-1)

    def ordered(x: Value | None) -> Value:
        if x is None:
            return op.constant(np.zeros(rows.size), cell.input_weight.dtype)
        return x if cell.gates == _GATES[cell.kind] else op.Gather(x, rows)

    weights = [ordered(cell.input_weight), ordered(cell.state_weight)]
    if cell.input_bias or cell.state_bias:
        weights.append(op.Concat(ordered(cell.input_bias), ordered(cell.state_bias), axis=0))
    return weights


def _activations(directions: Sequence[Cell]) -> dict[str, Any]:
    """The attributes that name the functions, unless they are the usual ones."""
    if all((cell.activation, cell.gate_activation) == (cells.TANH, cells.SIGMOID) for cell in directions):
        return {}
    used = []
    for cell in directions:
        gate, main = cell.gate_activation, cell.activation
        used += {"LSTM": [gate, main, main], "GRU": [gate, main], "RNN": [main]}[cell.kind]
    return {
        "activations": [function.name for function in used],
        "activation_alpha": [function.alpha for function in used if function.alpha is not None] or None,
        "activation_beta": [function.beta for function in used if function.beta is not None] or None,
    }


def _is_zero(x: Value) -> bool:
    while node := x.made_by("Cast", "Expand", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"):
        x = node.operands[0]
    if joined := x.made_by("Concat"):
        return all(map(_is_zero, joined.operands))
    return x.is_constant and not x.array.any()


def _by_loop(op: Builder, cell: Cell, x: Value, state: Sequence[Value], lengths: Value | None, reverse: bool) -> Run:
    count = op.dim(x, 0)

    def step(i: Value, *before: Value) -> list[Value]:
        time = count - 1 - i if reverse else i
        after = cells.step(op, cell, indexing.select(op, x, 0, time), before)
        if lengths is None:
            return [*after, after[0]]
        is_live = shapes.unsqueeze(op, op.Less(time, op.cast(lengths, dtypes.INT64)), 1)
        kept = [op.Where(is_live, new, old) for new, old in zip(after, before, strict=True)]
        return [*kept, op.Where(is_live, after[0], 0)]

    *final, outputs = control.repeat(op, count, step, state)
    return Run(indexing.flip(op, outputs, [0]) if reverse else outputs, final)


def stacked(
    op: Builder, layers: Sequence[Sequence[Cell]], x: Value, state: Sequence[Value], lengths: Value | None = None
) -> Run:
    """Layers that feed each other. The outputs are `[time, batch, directions * units]`, and the states are joined."""
    finals = []
    for number, directions in enumerate(layers):
        count = len(directions)
        start = [indexing.narrow(op, part, 0, number * count, count) for part in state]
        outputs, final = run(op, directions, x, start, lengths)
        x = (
            shapes.squeeze(op, outputs, [1])
            if count == 1
            else shapes.flatten(op, shapes.swap_axes(op, outputs, 1, 2), 2)
        )
        finals.append(final)
    return Run(x, [shapes.concat(op, parts, 0) for parts in zip(*finals, strict=True)])


def masked(
    op: Builder,
    directions: Sequence[Cell],
    x: Value,
    state: Sequence[Value],
    mask: Value | None,
    *,
    reverse: bool = False,
    zero_skipped: bool = False,
) -> Run:
    """One layer over `x[batch, time, inputs]` that skips the steps where `mask[batch, time]` is false.

    The outputs are `[batch, time, directions, units]`. A skipped step repeats the output before it, or gives 0.
    ONNX only knows lengths, so each sequence's steps move to the front and its outputs move back.
    """
    if mask is None:
        outputs, final = run(op, directions, shapes.swap_axes(op, x, 0, 1), state, reverse=reverse)
        return Run(shapes.move_axis(op, outputs, 2, 0), final)
    batch, time, width = op.shape(x)
    count = len(directions)
    mask = shapes.broadcast_to(op, mask, [batch, time])
    kept = op.cast(mask, dtypes.INT64)
    through, lengths = cumulative.cumsum(op, kept, 1), reductions.total(op, kept, [1])
    sequences, steps = shapes.unsqueeze(op, shapes.arange(op, 0, batch), 1), shapes.arange(op, 0, time)

    places = op.Where(mask, through - 1, shapes.unsqueeze(op, lengths, 1) + steps - through)
    sources = op.ScatterElements(places, places, sequences * time + steps, axis=1)
    packed = op.Gather(shapes.reshape(op, x, [batch * time, width]), shapes.swap_axes(op, sources))
    outputs, final = run(op, directions, op.declare(packed, [time, batch, width]), state, lengths, reverse=reverse)

    def rows(direction: int) -> Value:
        """The last place holds 0 whenever a step was skipped."""
        if zero_skipped:
            shown = places
        elif reverse or direction:
            shown = through - kept
        else:
            shown = op.Where(op.Greater(through, 0), through - 1, time - 1)
        return (shown * count + direction) * batch + sequences

    units = op.dim(outputs, 3)
    table = shapes.reshape(op, outputs, [time * count * batch, units])
    outputs = op.Gather(table, shapes.stack(op, [rows(direction) for direction in range(count)], 2))
    return Run(op.declare(outputs, [batch, time, count, units]), final)


def reverse_each(op: Builder, x: Value, lengths: Value, time_axis: int, batch_axis: int) -> Value:
    """Reverse the first `lengths[i]` steps of each sequence. onnxruntime's ReverseSequence zeroes an empty one."""
    steps = shapes.arange(op, 0, op.dim(x, time_axis))
    ends = shapes.unsqueeze(op, op.cast(lengths, dtypes.INT64), 1)
    sources = op.Where(op.Less(steps, ends), ends - 1 - steps, steps)
    front = shapes.axes_of(x, batch_axis) + shapes.axes_of(x, time_axis)
    perm = [*front, *(axis for axis in range(x.rank) if axis not in front)]
    moved = indexing.take(op, shapes.transpose(op, x, perm), sources, 1, 1)
    return op.declare(shapes.transpose(op, moved, shapes.inverse(perm)), x.dims)
