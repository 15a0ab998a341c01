"""Keeps the recurrent layers of Keras and tf_keras whole in a trace under the flag, where they would become loops."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, Protocol
from unittest import mock

from onnxport import flag
from onnxport.exporters.keras.recurrent_op import CellSettings, Settings
from onnxport.patterns.cells import SIGMOID, TANH, Activation
from onnxport.signature import trees

_KINDS = {"LSTMCell": "LSTM", "GRUCell": "GRU", "SimpleRNNCell": "RNN"}
_CELL_METHODS = ("call", "_compute_carry_and_output", "_compute_carry_and_output_fused")
_ACTIVATIONS = {
    "tanh": TANH,
    "sigmoid": SIGMOID,
    "relu": Activation("Relu"),
    "linear": Activation("Affine", 1, 0),
    "hard_sigmoid": Activation("HardSigmoid", 1 / 6, 0.5),
    "softsign": Activation("Softsign"),
    "elu": Activation("Elu", 1),
}


class Backend(Protocol):
    def can_stand_in(self, x: Any) -> bool:
        """Whether `x` is a plain tensor of the trace, so that an op which never runs may take it."""

    def emit(self, settings: Settings, operands: Sequence[Any]) -> list[Any]:
        """Add the op of `recurrent_op` to the trace. Some operands are variables."""


class _Inexpressible(Exception):
    """ONNX's operators cannot express this call, so Keras traces it in its own way."""


class _Call(NamedTuple):
    x: Any
    state: Any
    mask: Any
    may_train: bool


@contextmanager
def whole_layers(backend: Backend) -> Iterator[None]:
    with ExitStack() as stack:
        for name, classes in (("keras", "RNN Bidirectional"), ("tf_keras", "RNN LSTM GRU Bidirectional")):
            if flag.is_on() and (library := sys.modules.get(name)):
                for cls in (getattr(library.layers, each) for each in classes.split()):
                    stack.enter_context(mock.patch.object(cls, "call", _Library(library, backend).replacement(cls)))
        yield


class _Library:
    def __init__(self, library: Any, backend: Backend) -> None:
        self.layers, self.backend, self.is_legacy = library.layers, backend, library.__name__ == "tf_keras"
        self.library = library

    def replacement(self, cls: Any) -> Callable[..., Any]:
        original, run = cls.call, self._both_ways if cls is self.layers.Bidirectional else self._one_way

        @functools.wraps(original)
        def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
            with suppress(_Inexpressible):
                return run(layer, self._bound(inspect.signature(original).bind(layer, *args, **kwargs).arguments))
            return original(layer, *args, **kwargs)

        return call

    def _bound(self, arguments: dict[str, Any]) -> _Call:
        _, x, *_ = arguments.values()
        state, mask = arguments.get("initial_state"), arguments.get("mask")
        if isinstance(x, list) and len(x) > 1:  # tf_keras may pass the state among the inputs
            x, *state = x
        if isinstance(mask, list | tuple):
            mask = mask[0]
        if not flag.is_on() or not self.backend.can_stand_in(x) or arguments.get("constants") is not None:
            raise _Inexpressible
        if len(x.shape) != 3 or (mask is not None and len(mask.shape) != 2):
            raise _Inexpressible
        training = arguments.get("training")
        return _Call(x, state, mask, hasattr(training, "shape") or bool(training))

    def _is_stock(self, thing: Any, names: Sequence[str], methods: Sequence[str]) -> bool:
        """Whether `thing` computes as one of these classes of Keras does."""
        return any(
            isinstance(thing, cls) and all(getattr(type(thing), m, None) is getattr(cls, m, None) for m in methods)
            for cls in (getattr(self.layers, name) for name in names)
        )

    def _cells(self, layer: Any) -> list[Any]:
        if not self._is_stock(layer, ["RNN", "LSTM", "GRU"], ["inner_loop"]) or layer.stateful:
            raise _Inexpressible
        if type(layer.cell) is not self.layers.StackedRNNCells:
            return [layer.cell]
        if getattr(layer.cell, "reverse_state_order", False):
            raise _Inexpressible
        return list(layer.cell.cells)

    def _cell_settings(self, cell: Any, call: _Call) -> CellSettings:
        kind = next((kind for name, kind in _KINDS.items() if self._is_stock(cell, [name], _CELL_METHODS)), None)
        if kind is None or not cell.built or (call.may_train and (cell.dropout or cell.recurrent_dropout)):
            raise _Inexpressible
        gate = SIGMOID if kind == "RNN" else _activation(cell.recurrent_activation)
        reset_after = bool(getattr(cell, "reset_after", True))
        return CellSettings(
            kind, cell.units, cell.compute_dtype, _activation(cell.activation), gate, reset_after, bool(cell.use_bias)
        )

    def _settings(self, layer: Any, cell: CellSettings) -> Settings:
        return Settings(
            cell,
            dtype=cell.dtype if self.is_legacy else layer.compute_dtype,
            time_major=bool(getattr(layer, "time_major", False)),
            reverse=bool(layer.go_backwards),
            zero_skipped=bool(layer.zero_output_for_mask),
            sequences=bool(layer.return_sequences),
        )

    def _start(self, layer: Any, call: _Call) -> Any:
        return layer.get_initial_state(call.x if self.is_legacy else self.library.ops.shape(call.x)[0])

    def _emit(self, settings: Settings, cells: Sequence[Any], call: _Call) -> list[Any]:
        flag.is_exporting()  # this trace cannot run, so it must not serve as a plain one
        weights = [w for cell in cells for w in (cell.kernel, cell.recurrent_kernel, cell.bias) if w is not None]
        return self.backend.emit(settings, [call.x, *call.state, *weights, *([] if call.mask is None else [call.mask])])

    def _one_way(self, layer: Any, call: _Call) -> Any:
        cells = self._cells(layer)
        stages = [self._settings(layer, self._cell_settings(cell, call)) for cell in cells]
        start = self._start(layer, call) if call.state is None else call.state
        start = list(start) if isinstance(start, list | tuple) else [start]
        remaining, outputs, final = (part for _, part in trees.leaves(start)), call.x, []
        for cell, settings in zip(cells, stages, strict=True):
            state = [next(remaining) for _ in range(settings.cell.state_count)]
            is_last = settings is stages[-1]
            settings = settings._replace(flip=settings.reverse) if is_last else settings._replace(sequences=True)
            outputs, *state = self._emit(settings, [cell], call._replace(x=outputs, state=state))
            final += state
        parts = iter(final)
        return self._results(layer, [outputs], trees.mapped(start, lambda _: next(parts)))

    def _both_ways(self, layer: Any, call: _Call) -> Any:
        """One operator for both directions. Where they differ, each is caught by itself."""
        pair = layer.forward_layer, layer.backward_layer
        if not all(self._is_stock(each, ["RNN", "LSTM", "GRU", "SimpleRNN"], ["call"]) for each in pair):
            raise _Inexpressible
        cells = [cell for each in pair for cell in self._cells(each)]
        if len(cells) != 2:
            raise _Inexpressible
        forward, backward = (self._settings(each, self._cell_settings(each.cell, call)) for each in pair)
        if forward.reverse or forward._replace(reverse=True) != backward:
            raise _Inexpressible
        start = [self._start(each, call) for each in pair] if call.state is None else call.state
        dtype = forward.dtype if self.is_legacy else layer.compute_dtype
        settings = forward._replace(directions=2, merge=layer.merge_mode, dtype=dtype)
        results = self._emit(settings, cells, call._replace(state=[part for _, part in trees.leaves(start)]))
        return self._results(layer, results[: settings.output_count], results[settings.output_count :])

    def _results(self, layer: Any, outputs: Sequence[Any], state: Sequence[Any]) -> Any:
        results = [*outputs, *(state if layer.return_state else ())]
        return results[0] if len(results) == 1 else results if self.is_legacy else tuple(results)


def _activation(function: Any) -> Activation:
    name, package = getattr(function, "__name__", ""), str(getattr(function, "__module__", "")).partition(".")[0]
    if name not in _ACTIVATIONS or package not in ("keras", "tf_keras", "tensorflow", "torch"):
        raise _Inexpressible
    is_steeper = (package, name) == ("tf_keras", "hard_sigmoid")
    return _ACTIVATIONS[name]._replace(alpha=0.2) if is_steeper else _ACTIVATIONS[name]
