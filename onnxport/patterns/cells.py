"""Recurrent cells: their weights, and one step of each in plain operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onnxport.patterns import linear, shapes
from onnxport.patterns.graph import Builder, Value


class Activation(NamedTuple):
    """One of the functions that ONNX's recurrent operators offer."""

    name: str
    alpha: float | None = None
    beta: float | None = None

    def __call__(self, op: Builder, x: Value) -> Value:
        if self.name == "Affine":
            return x * self.alpha + self.beta
        return op.emit(self.name, x, alpha=self.alpha, beta=self.beta)[0]


SIGMOID, TANH = Activation("Sigmoid"), Activation("Tanh")


@dataclass(frozen=True)
class Cell:
    kind: str
    """LSTM, GRU or RNN."""
    gates: str
    """The order of the gates in the weights, in ONNX's letters: `iofc` for LSTM, `zrh` for GRU and `h` for RNN."""
    input_weight: Value
    """`[gates * units, inputs]`."""
    state_weight: Value
    input_bias: Value | None = None
    state_bias: Value | None = None
    activation: Activation = TANH
    gate_activation: Activation = SIGMOID
    reset_after: bool = True
    """Whether a GRU's reset gate applies after the product with the state's weight."""
    projection: Value | None = None
    """`[outputs, units]`, applied to an LSTM's output."""
    peepholes: Sequence[Value] = ()
    """What an LSTM's input, forget and output gates take from its memory."""
    forget_bias: float = 0
    memory_limit: float | None = None

    @property
    def units(self) -> int:
        return int(self.input_weight.dims[0]) // len(self.gates)

    def by_gate(self, op: Builder, x: Value, axis: int = -1) -> dict[str, Value]:
        return dict(zip(self.gates, shapes.split_evenly(op, x, len(self.gates), axis), strict=True))


class LstmStep(NamedTuple):
    input_gate: Value
    memory: Value
    forget_gate: Value
    output_gate: Value
    candidate: Value
    shown_memory: Value
    output: Value


class GruStep(NamedTuple):
    reset_gate: Value
    update_gate: Value
    candidate: Value
    output: Value


def lstm_step(op: Builder, cell: Cell, x: Value, h: Value, memory: Value) -> LstmStep:
    sums = cell.by_gate(op, _weighted_sum(op, cell, x, h))
    peepholes = dict(zip("ifo", cell.peepholes, strict=False))

    def gate(name: str, seen: Value) -> Value:
        total = sums[name] + seen * peepholes[name] if peepholes else sums[name]
        return cell.gate_activation(op, total + cell.forget_bias if name == "f" and cell.forget_bias else total)

    input_gate, forget_gate, candidate = gate("i", memory), gate("f", memory), cell.activation(op, sums["c"])
    memory = forget_gate * memory + input_gate * candidate
    if cell.memory_limit is not None:
        memory = op.Clip(memory, -cell.memory_limit, cell.memory_limit)
    output_gate, shown = gate("o", memory), cell.activation(op, memory)
    output = output_gate * shown
    if cell.projection:
        output = linear.dense(op, output, cell.projection, None)
    return LstmStep(input_gate, memory, forget_gate, output_gate, candidate, shown, output)


def gru_step(op: Builder, cell: Cell, x: Value, h: Value) -> GruStep:
    def from_state(state: Value) -> dict[str, Value]:
        return cell.by_gate(op, linear.dense(op, state, cell.state_weight, cell.state_bias))

    new, old = cell.by_gate(op, linear.dense(op, x, cell.input_weight, cell.input_bias)), from_state(h)
    reset, update = (cell.gate_activation(op, new[name] + old[name]) for name in "rz")
    candidate = cell.activation(op, new["h"] + (reset * old["h"] if cell.reset_after else from_state(reset * h)["h"]))
    return GruStep(reset, update, candidate, update * h + (1 - update) * candidate)


def step(op: Builder, cell: Cell, x: Value, state: Sequence[Value]) -> list[Value]:
    """The next state. Its first part is the output."""
    if cell.kind == "LSTM":
        result = lstm_step(op, cell, x, *state)
        return [result.output, result.memory]
    if cell.kind == "GRU":
        return [gru_step(op, cell, x, *state).output]
    return [cell.activation(op, _weighted_sum(op, cell, x, *state))]


def _weighted_sum(op: Builder, cell: Cell, x: Value, h: Value) -> Value:
    from_input = linear.dense(op, x, cell.input_weight, cell.input_bias)
    return from_input + linear.dense(op, h, cell.state_weight, cell.state_bias)
