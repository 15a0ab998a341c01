"""A Keras model on TensorFlow.

Eagerly, Keras keeps every layer's result and takes each time step in Python. So after one such call, the parts that
hold none of the user's code run as graphs, as they do in `predict`.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from unittest import mock

import tensorflow as tf

from onnxport.exporters.keras import signatures
from onnxport.exporters.tensorflow import state
from onnxport.exporters.tensorflow.model import Function, fit, tensor_spec
from onnxport.roundtrip.reference import Watcher
from onnxport.signature.call import Arguments, Call


class Keras(Function):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.function = model.call
        self._has_run = False
        self._loops: dict[Any, Any] = {}

    def _own_signature(self, has_example: bool) -> Arguments | None:
        return signatures.declared(self.target, has_example, self.notes)

    def invoke(self, arguments: Arguments) -> Any:
        return signatures.named(self.target, super().invoke(signatures.for_inference(self.target, arguments)))

    @cached_property
    def _is_stock(self) -> bool:
        """Asked only after a first call, which may add layers."""
        return signatures.is_stock(self.target)

    def _run_once(
        self, call: Call, inputs: Sequence[Any], watcher: Watcher | None, journal: state.Journal
    ) -> tuple[list[str], list[Any]]:
        has_run, self._has_run = self._has_run, True
        if watcher or not has_run:
            return super()._run_once(call, inputs, watcher, journal)
        specs = tuple(
            tensor_spec(spec.dtype, spec.dims or x.shape) for spec, x in zip(call.specs, inputs, strict=False)
        )
        if specs and fit(specs, inputs) and self._is_stock:
            names, function = self._plain_trace(call, inputs, specs)
            return names, function(*inputs)
        with self._loops_as_graphs():
            return super()._run_once(call, inputs, watcher, journal)

    @contextmanager
    def _loops_as_graphs(self) -> Iterator[None]:
        if "keras" not in sys.modules:
            yield
            return
        recurrent = sys.modules["keras"].layers.RNN
        loop = recurrent.inner_loop

        def loop_as_graph(layer: Any, sequences: Any, initial_state: Any, mask: Any, training: Any = False) -> Any:
            operands = sequences, initial_state, mask
            is_plain = isinstance(sequences, tf.Tensor) and sequences.shape.rank == 3 and all(sequences.shape)
            if training or layer.unroll or not (is_plain and tf.executing_eagerly() and signatures.is_stock(layer)):
                return loop(layer, *operands, training)
            specs = _open(sequences, 2), *tf.nest.map_structure(_open, (initial_state,)), _open(mask, 2)
            if (key := (id(layer), str(specs))) not in self._loops:
                function = tf.function(lambda *given: loop(layer, *given, False), autograph=False)
                self._loops[key] = layer, function.get_concrete_function(*specs)
            return self._loops[key][1](*operands)

        with mock.patch.object(recurrent, "inner_loop", loop_as_graph):
            yield


def _open(tensor: Any, axes: int = 1) -> Any:
    """The spec of a tensor with any lengths on its first `axes`."""
    if not isinstance(tensor, tf.Tensor):
        return tensor
    return tf.TensorSpec([None] * axes + list(tensor.shape[axes:]), tensor.dtype)
