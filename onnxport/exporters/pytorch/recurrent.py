"""Keeps recurrent layers whole in a trace, also over packed sequences.

PyTorch finds the shape of an LSTM's result by running its steps, which fixes the length of time, and it cannot trace
packing at all. While a model is traced, its layers call an operator of ours, and packing is written in tensor ops.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from onnxport.exporters.keras import recurrent as keras_layers
from onnxport.exporters.keras import recurrent_op

_LIBRARY = torch.library.Library("onnxport", "FRAGMENT")
_LIBRARY.define(
    "recurrent(str mode, Tensor x, Tensor? lengths, Tensor[] state, Tensor[] weights, bool has_biases, int layers, "
    "bool bidirectional) -> Tensor[]"
)
_LIBRARY.define("keras_recurrent(Tensor[] operands, str token) -> Tensor[]")


def _result_shapes(mode: str, x: Tensor, lengths: Any, state: Sequence[Tensor], *rest: Any) -> list[Tensor]:
    time, batch, _ = x.shape
    outputs = x.new_empty(time, batch, state[0].shape[2] * (2 if rest[-1] else 1))
    return [outputs, *(part.new_empty(part.shape[0], batch, part.shape[2]) for part in state)]


def _keras_result_shapes(operands: Sequence[Tensor], token: str) -> list[Tensor]:
    settings, x = recurrent_op.Settings.of(token), operands[0]
    return [x.new_empty(shape, dtype=getattr(torch, settings.dtype)) for shape in settings.result_shapes(x.shape)]


torch.library.register_fake("onnxport::recurrent", _result_shapes, lib=_LIBRARY)
torch.library.register_fake(recurrent_op.NAME, _keras_result_shapes, lib=_LIBRARY)


class _KerasStandIn:
    def can_stand_in(self, x: Any) -> bool:
        return isinstance(x, Tensor) and not x.is_meta

    def emit(self, settings: recurrent_op.Settings, operands: Sequence[Any]) -> list[Any]:
        tensors = [x if isinstance(x, Tensor) else x.value for x in operands]
        return list(torch.ops.onnxport.keras_recurrent(tensors, settings.token))


@contextmanager
def whole_layers() -> Iterator[None]:
    packing = _Packing()
    replacements: dict[str, Any] = {"_pack_padded_sequence": packing.pack, "_pad_packed_sequence": packing.pad}
    for mode in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        replacements[mode] = functools.partial(_layers, mode, packing)
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(mock.patch.object(torch._VF, name, replacement))
        for layer in (torch.nn.RNNBase, torch.nn.LSTM):
            stack.enter_context(
                mock.patch.object(layer, "check_forward_args", _unless_packed(layer.check_forward_args))
            )
        stack.enter_context(keras_layers.whole_layers(_KerasStandIn()))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", r"The tensor attributes? .*\._flat_weights\[")
        yield


def _unless_packed(check: Callable[..., None]) -> Callable[..., None]:
    """The check reads the size of a packed batch from a tensor. The reference run still makes it."""
    return lambda layer, x, state, batch_sizes: check(layer, x, state, None) if batch_sizes is None else None


def _layers(mode: str, packing: _Packing, x: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    is_packed = isinstance(arguments[3], bool) and not isinstance(arguments[2], bool)
    if is_packed:
        batch_sizes, state, weights, has_biases, layers, dropout, training, bidirectional = arguments
        lengths = packing.lengths(batch_sizes)
        x = packing.padded(x, batch_sizes)
    else:
        state, weights, has_biases, layers, dropout, training, bidirectional, batch_first = arguments
        lengths, x = None, x.transpose(0, 1) if batch_first else x
    if training and dropout and layers > 1:
        raise RuntimeError("a recurrent layer is in training mode, and has dropout")
    state = [state] if isinstance(state, Tensor) else list(state)
    outputs, *final = torch.ops.onnxport.recurrent(mode, x, lengths, state, weights, has_biases, layers, bidirectional)
    if is_packed:
        return packing.packed(outputs, lengths), *final
    return outputs.transpose(0, 1) if batch_first else outputs, *final


class _Packing:
    """Remembers what each packed tensor was made from, so that the file need not pack and unpack it."""

    def __init__(self) -> None:
        self._sources: dict[int, tuple[Tensor, int, Tensor, Tensor]] = {}

    def _remember(self, made: Tensor, source: Tensor, lengths: Tensor) -> Tensor:
        self._sources[id(made)] = made, made._version, source, lengths
        return made

    def _source(self, made: Tensor, lengths: Tensor | None = None) -> Tensor | None:
        if id(made) not in self._sources:
            return None
        _, version, source, its_lengths = self._sources[id(made)]
        return source if version == made._version and (lengths is None or lengths is its_lengths) else None

    def lengths(self, batch_sizes: Tensor) -> Tensor:
        if (lengths := self._source(batch_sizes)) is None:
            lengths = _live(batch_sizes[0].item(), batch_sizes).sum(1)
            self._remember(batch_sizes, lengths, lengths)
        return lengths

    def packed(self, x: Tensor, lengths: Tensor) -> Tensor:
        return self._remember(x[_live(x.shape[0], lengths.to(x.device))], x, lengths)

    def padded(self, data: Tensor, batch_sizes: Tensor) -> Tensor:
        """`[time, batch, ...]`, with any value past a sequence's end."""
        lengths = self.lengths(batch_sizes)
        if (source := self._source(data, lengths)) is not None:
            return source
        rows = (batch_sizes.cumsum(0) - batch_sizes).unsqueeze(1) + torch.arange(lengths.shape[0])
        return data[rows * _live(batch_sizes.shape[0], lengths)]

    def pack(self, x: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
        x, lengths = (x.transpose(0, 1) if batch_first else x).clone(), lengths.clone()
        torch._check(lengths.shape[0] == x.shape[1])
        counts = _live(x.shape[0], lengths).sum(1)
        batch_sizes = counts[counts > 0]
        torch._check(batch_sizes.shape[0] >= 1)
        torch._check(batch_sizes.shape[0] <= x.shape[0])
        return self.packed(x, lengths), self._remember(batch_sizes, lengths, lengths)

    def pad(
        self, data: Tensor, batch_sizes: Tensor, batch_first: bool, value: float, time: int
    ) -> tuple[Tensor, Tensor]:
        x, lengths = self.padded(data, batch_sizes), self.lengths(batch_sizes)
        x = x.index_select(0, torch.arange(time, device=x.device).clamp(max=x.shape[0] - 1))
        live = _live(time, lengths.to(x.device))[(..., *[None] * (x.dim() - 2))]
        x = torch.where(live, x, x.new_full((), value))
        return x.transpose(0, 1) if batch_first else x, lengths.clone()


def _live(time: int, lengths: Tensor) -> Tensor:
    """`[time, batch]`: whether a sequence has that step."""
    return torch.arange(time, device=lengths.device).unsqueeze(1) < lengths
