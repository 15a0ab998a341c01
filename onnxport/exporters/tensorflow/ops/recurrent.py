"""Keras's recurrent layers, TensorFlow's fused cells, and ReverseSequence."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport.exporters.keras import recurrent_op
from onnxport.exporters.tensorflow.ops.table import RULES
from onnxport.patterns import cells, control, indexing, padding, recurrent, shapes
from onnxport.patterns.cells import Cell
from onnxport.patterns.graph import Builder, Value

RULES.add({recurrent_op.NAME: recurrent_op.rule})


def _parted(op: Builder, weight: Value, x: Value) -> tuple[Value, Value]:
    """A fused cell has one matrix, with the input's rows above the state's."""
    rows, inputs = op.dim(weight, 0), op.dim(x, -1)
    parts = indexing.narrow(op, weight, 0, 0, inputs), indexing.narrow(op, weight, 0, inputs, rows - inputs)
    return shapes.swap_axes(op, parts[0]), shapes.swap_axes(op, parts[1])


def _fused_lstm(
    op: Builder,
    gates: str,
    x: Value,
    weights: Sequence[Value],
    forget_bias: float,
    cell_clip: float,
    use_peephole: bool,
) -> Cell:
    matrix, *peepholes, bias = weights
    return Cell(
        "LSTM",
        gates,
        *_parted(op, matrix, x),
        bias,
        peepholes=peepholes if use_peephole else (),
        forget_bias=forget_bias,
        memory_limit=cell_clip if cell_clip > 0 else None,
    )


@RULES("LSTMBlockCell")
def lstm_cell(
    op: Builder,
    x: Value,
    memory: Value,
    h: Value,
    *weights: Value,
    forget_bias: float,
    cell_clip: float,
    use_peephole: bool,
) -> list[Value]:
    cell = _fused_lstm(op, "icfo", x, weights, forget_bias, cell_clip, use_peephole)
    return list(cells.lstm_step(op, cell, x, h, memory))


@RULES("BlockLSTM BlockLSTMV2")
def block_lstm(
    op: Builder,
    count: Value,
    x: Value,
    memory: Value,
    h: Value,
    *weights: Value,
    cell_clip: float,
    use_peephole: bool,
    forget_bias: float | None = None,
) -> list[Value]:
    """It returns every gate at every step, which ONNX's LSTM does not. V2 has no forget_bias, and other gates."""
    gates = "ifco" if forget_bias is None else "icfo"
    cell = _fused_lstm(op, gates, x, weights, forget_bias or 0, cell_clip, use_peephole)

    def step(i: Value, h: Value, memory: Value) -> list[Value]:
        result = cells.lstm_step(op, cell, indexing.select(op, x, 0, i), h, memory)
        return [result.output, result.memory, *result]

    steps = op.size(count)
    stacks = control.repeat(op, steps, step, [h, memory])[2:]
    return [padding.pad(op, stack, [(0, op.dim(x, 0) - steps), (0, 0), (0, 0)]) for stack in stacks]


@RULES("GRUBlockCell")
def gru_cell(op: Builder, x: Value, h: Value, gates: Value, candidate: Value, *biases: Value) -> list[Value]:
    weights = _parted(op, op.Concat(gates, candidate, axis=1), x)
    return list(cells.gru_step(op, Cell("GRU", "rzh", *weights, op.Concat(*biases, axis=0), reset_after=False), x, h))


@RULES("ReverseSequence")
def reverse_sequence(op: Builder, x: Value, lengths: Value, seq_dim: int, batch_dim: int) -> Value:
    return recurrent.reverse_each(op, x, lengths, seq_dim, batch_dim)
