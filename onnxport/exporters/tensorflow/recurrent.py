"""Keeps the recurrent layers of Keras and tf_keras whole in a trace under the flag, where they would become loops."""

from __future__ import annotations

import functools
import inspect
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple
from unittest import mock

import tensorflow as tf
from tensorflow.python.eager import record

from onnxport import flag
from onnxport.exporters.tensorflow.operations import RECURRENT_LAYER
from onnxport.patterns.cells import SIGMOID, TANH, Activation

_KINDS = {"LSTMCell": "LSTM", "GRUCell": "GRU", "SimpleRNNCell": "RNN"}
_MERGES: dict[str, Callable[[Any, Any], Any]] = {
    "sum": lambda a, b: a + b,
    "ave": lambda a, b: (a + b) / 2,
    "mul": lambda a, b: a * b,
}


class _Inexpressible(Exception):
    """ONNX's operators cannot express this call, so Keras traces it as a loop."""


class _Call(NamedTuple):
    x: Any
    """`[batch, time, inputs]`."""
    state: Any
    mask: Any
    may_train: bool


@contextmanager
def whole_layers() -> Iterator[None]:
    with ExitStack() as stack:
        for name, classes in (("keras", "RNN Bidirectional"), ("tf_keras", "RNN LSTM GRU Bidirectional")):
            if flag.is_on() and (library := sys.modules.get(name)):
                for cls in (getattr(library.layers, each) for each in classes.split()):
                    stack.enter_context(mock.patch.object(cls, "call", _Keras(library).replacement(cls)))
        yield


class _Keras:
    def __init__(self, library: Any) -> None:
        self.layers, offered = library.layers, library.activations
        self.is_legacy = library.__name__ == "tf_keras"
        self.activations = {
            offered.tanh: TANH,
            tf.tanh: TANH,
            offered.sigmoid: SIGMOID,
            tf.sigmoid: SIGMOID,
            offered.relu: Activation("Relu"),
            tf.nn.relu: Activation("Relu"),
            offered.linear: Activation("Affine", 1, 0),
            offered.hard_sigmoid: Activation("HardSigmoid", 0.2 if self.is_legacy else 1 / 6, 0.5),
            offered.softsign: Activation("Softsign"),
            offered.elu: Activation("Elu", 1),
        }

    def replacement(self, cls: type) -> Callable[..., Any]:
        original = cls.call  # type: ignore[attr-defined]
        run = self._both_ways if cls is self.layers.Bidirectional else self._one_way

        @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
        @functools.wraps(original)
        def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
            if flag.is_on() and not tf.executing_eagerly() and not record.could_possibly_record():
                with suppress(_Inexpressible):
                    return run(layer, _bound(inspect.signature(original).bind(layer, *args, **kwargs).arguments))
            return original(layer, *args, **kwargs)

        return call

    def _is_stock(self, thing: Any, names: Sequence[str], methods: Sequence[str]) -> bool:
        """Whether `thing` computes as one of these classes of Keras does."""
        return any(
            isinstance(thing, cls) and all(getattr(type(thing), m, None) is getattr(cls, m, None) for m in methods)
            for cls in (getattr(self.layers, name) for name in names)
        )

    def _cells(self, layer: Any) -> list[Any]:
        if not self._is_stock(layer, ["RNN", "LSTM", "GRU"], ["inner_loop"]):
            raise _Inexpressible
        is_stack = type(layer.cell) is self.layers.StackedRNNCells
        if is_stack and getattr(layer.cell, "reverse_state_order", False):
            raise _Inexpressible
        return list(layer.cell.cells) if is_stack else [layer.cell]

    def _settings(self, cell: Any, call: _Call) -> dict[str, Any]:
        methods = ["call", "_compute_carry_and_output", "_compute_carry_and_output_fused"]
        kind = next((kind for name, kind in _KINDS.items() if self._is_stock(cell, [name], methods)), None)
        if kind is None or not cell.built or (call.may_train and (cell.dropout or cell.recurrent_dropout)):
            raise _Inexpressible
        functions = [cell.activation, getattr(cell, "recurrent_activation", tf.sigmoid)]
        if not all(function in self.activations for function in functions):
            raise _Inexpressible
        return {
            "kind": kind,
            "units": cell.units,
            "dtype": cell.compute_dtype,
            "activations": [self.activations[function] for function in functions],
            "reset_after": getattr(cell, "reset_after", True),
            "has_bias": cell.use_bias,
        }

    def _one_way(self, layer: Any, call: _Call) -> Any:
        cells = self._cells(layer)
        settings = [self._settings(cell, call) for cell in cells]
        if layer.stateful and call.state is not None:
            raise _Inexpressible
        start = layer.states if layer.stateful else self._start(layer, call) if call.state is None else call.state
        start = list(start) if tf.nest.is_nested(start) else [start]
        call, remaining = _batch_major(layer, call), iter(tf.nest.flatten(start))
        outputs, final = call.x, list[Any]()
        for cell, setting in zip(cells, settings, strict=True):
            state = [next(remaining) for _ in range(1 + (setting["kind"] == "LSTM"))]
            outputs, state = _emit(layer, [cell], setting, call._replace(x=outputs, state=state))
            outputs, final = tf.squeeze(outputs, 2), final + state
        if layer.return_sequences:
            outputs = _swapped(layer, tf.reverse(outputs, [1]) if layer.go_backwards else outputs)
        else:
            outputs = _last_output(layer, state[0], call.mask)
        if layer.stateful:
            for variable, value in zip(tf.nest.flatten(layer.states), final, strict=True):
                variable.assign(tf.cast(value, variable.dtype))
        return self._results(layer, [outputs], tf.nest.pack_sequence_as(start, final))

    def _both_ways(self, layer: Any, call: _Call) -> Any:
        """One operator for both directions. Where they differ, each is caught by itself."""
        pair = forward, backward = layer.forward_layer, layer.backward_layer
        if not all(self._is_stock(each, ["RNN", "LSTM", "GRU", "SimpleRNN"], ["call"]) for each in pair):
            raise _Inexpressible
        cells = [cell for each in pair for cell in self._cells(each)]
        settings = [self._settings(cell, call) for cell in cells]
        alike = len(cells) == 2 and settings[0] == settings[1] and not forward.go_backwards and backward.go_backwards
        if not alike or layer.stateful or forward.zero_output_for_mask != backward.zero_output_for_mask:
            raise _Inexpressible
        start = tf.nest.flatten([self._start(each, call) for each in pair] if call.state is None else call.state)
        call = _batch_major(forward, call)
        outputs, final = _emit(forward, cells, settings[0], call._replace(state=start))
        if layer.return_sequences:
            outputs = _swapped(forward, outputs)
        else:
            lasts = zip(pair, final[:: len(final) // 2], strict=True)
            outputs = tf.stack([_last_output(each, state, call.mask) for each, state in lasts], -2)
        if layer.merge_mode == "concat":
            merged = [tf.reshape(outputs, [*tf.unstack(tf.shape(outputs))[:-2], 2 * cells[0].units])]
        else:
            merged = tf.unstack(outputs, axis=-2)
            merged = [_MERGES[layer.merge_mode](*merged)] if layer.merge_mode else merged
        return self._results(layer, merged, final)

    def _results(self, layer: Any, outputs: Sequence[Any], state: Sequence[Any]) -> Any:
        results = [*outputs, *(state if layer.return_state else ())]
        if not self.is_legacy:
            results = tf.nest.map_structure(lambda x: tf.cast(x, layer.compute_dtype), results)
        return results[0] if len(results) == 1 else results if self.is_legacy else tuple(results)

    def _start(self, layer: Any, call: _Call) -> Any:
        return layer.get_initial_state(call.x if self.is_legacy else tf.shape(call.x)[0])


def _bound(arguments: dict[str, Any]) -> _Call:
    _, x, *_ = arguments.values()
    state, mask = arguments.get("initial_state"), tf.nest.flatten(arguments.get("mask"))[0]
    if isinstance(x, list) and len(x) > 1:  # tf_keras may pass the state among the inputs
        x, *state = x
    is_plain = isinstance(x, tf.Tensor) and x.shape.rank == 3 and arguments.get("constants") is None
    if not is_plain or (mask is not None and len(mask.shape) != 2):
        raise _Inexpressible
    training = arguments.get("training")
    return _Call(x, state, None if mask is None else tf.cast(mask, tf.bool), tf.is_tensor(training) or bool(training))


def _swapped(layer: Any, x: Any) -> Any:
    """From the layer's order of time and batch to ours, or back."""
    if x is None or not getattr(layer, "time_major", False):
        return x
    return tf.transpose(x, [1, 0, *range(2, x.shape.rank)])


def _batch_major(layer: Any, call: _Call) -> _Call:
    return call._replace(x=_swapped(layer, call.x), mask=_swapped(layer, call.mask))


def _emit(layer: Any, cells: Sequence[Any], settings: dict[str, Any], call: _Call) -> tuple[Any, list[Any]]:
    """The outputs as `[batch, time, directions, units]`, and the last state of each direction in turn."""
    flag.is_exporting()  # this trace cannot run, so it must not serve as a plain one
    dtype, units = settings["dtype"], settings["units"]
    weights = [w for cell in cells for w in (cell.kernel, cell.recurrent_kernel, cell.bias) if w is not None]
    inputs = [tf.cast(tf.convert_to_tensor(x), dtype) for x in (call.x, *call.state, *weights)]
    settings = {**settings, "reverse": layer.go_backwards, "zero_skipped": layer.zero_output_for_mask}
    outputs, *final = tf.raw_ops.PyFuncStateless(
        input=inputs if call.mask is None else [*inputs, call.mask],
        token=RECURRENT_LAYER + json.dumps({**settings, "directions": len(cells)}),
        Tout=[dtype] * (1 + len(call.state)),
        name=settings["kind"],
    )
    outputs.set_shape([*call.x.shape[:2], len(cells), units])
    for part in final:
        part.set_shape([call.x.shape[0], units])
    return outputs, final


def _last_output(layer: Any, state: Any, mask: Any) -> Any:
    """The last state, unless the last step shows 0 for being skipped."""
    if mask is None:
        return state
    is_shown = mask[:, 0 if layer.go_backwards else -1] if layer.zero_output_for_mask else tf.reduce_any(mask, 1)
    return tf.where(tf.expand_dims(is_shown, 1), state, tf.zeros([], state.dtype))
