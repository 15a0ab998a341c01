"""Recurrent layers and cells."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from onnxport.exporters.keras import recurrent_op
from onnxport.exporters.pytorch.ops.table import RULES
from onnxport.patterns import recurrent, shapes
from onnxport.patterns.cells import TANH, Activation, Cell
from onnxport.patterns.graph import Builder, NoPattern, Value

_MODES = {
    "lstm": ("LSTM", "ifco", TANH),
    "gru": ("GRU", "rzh", TANH),
    "rnn_tanh": ("RNN", "h", TANH),
    "rnn_relu": ("RNN", "h", Activation("Relu")),
}


def _cell(mode: str, weights: Sequence[Any], has_biases: bool) -> Cell:
    """`weights` holds two matrices, then any two biases, then any projection."""
    kind, gates, activation = _MODES[mode]
    input_bias, state_bias = weights[2:4] if has_biases else (None, None)
    projection = weights[-1] if len(weights) % 2 else None
    return Cell(kind, gates, weights[0], weights[1], input_bias, state_bias, activation, projection=projection)


@RULES("onnxport::recurrent")
def whole_layers(
    op: Builder,
    mode: str,
    x: Value,
    lengths: Value | None,
    state: Sequence[Value],
    weights: Sequence[Value],
    has_biases: bool,
    layers: int,
    bidirectional: bool,
) -> list[Value]:
    directions = 1 + bidirectional
    each = len(weights) // (layers * directions)
    cells = [_cell(mode, weights[i : i + each], has_biases) for i in range(0, len(weights), each)]
    by_layer = [cells[i : i + directions] for i in range(0, len(cells), directions)]
    outputs, final = recurrent.stacked(op, by_layer, x, state, lengths)
    return [outputs, *final]


def _layers(
    mode: str,
    op: Builder,
    x: Value,
    state: Value | Sequence[Value],
    weights: Sequence[Value],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Value]:
    """PyTorch's own operator, as a program that was exported earlier holds it."""
    if training and dropout and layers > 1:
        raise NoPattern("it is in training mode, and has dropout")
    x = shapes.swap_axes(op, x, 0, int(batch_first))
    outputs, *final = whole_layers(op, mode, x, None, _parts(state), weights, has_biases, layers, bidirectional)
    return [shapes.swap_axes(op, outputs, 0, int(batch_first)), *final]


def _one_step(mode: str, op: Builder, x: Value, state: Value | Sequence[Value], *weights: Any) -> list[Value]:
    start = [shapes.unsqueeze(op, part, 0) for part in _parts(state)]
    final = recurrent.run(op, [_cell(mode, weights, has_biases=True)], shapes.unsqueeze(op, x, 0), start).state
    return [shapes.squeeze(op, part, [0]) for part in final]


def _parts(state: Value | Sequence[Value]) -> Sequence[Value]:
    return [state] if isinstance(state, Value) else state


RULES.add({recurrent_op.NAME: recurrent_op.rule})
RULES.add({f"{mode}.input": functools.partial(_layers, mode) for mode in _MODES})
RULES.add({f"{mode}_cell": functools.partial(_one_step, mode) for mode in _MODES})
