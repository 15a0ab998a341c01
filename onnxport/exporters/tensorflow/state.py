"""Puts back what running a model changes: its variables and the random generators."""

from __future__ import annotations

import random
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction
from tensorflow.python.framework import tensor_shape
from tensorflow.python.ops.resource_variable_ops import BaseResourceVariable

from onnxport.exporters.tensorflow import tensors


@contextmanager
def second_generation() -> Iterator[None]:
    """Eager mode and plain shapes, also in a program that has switched to TensorFlow 1's behaviour, as RETURNN does."""
    with context.eager_mode(), mock.patch.object(tensor_shape, "_TENSORSHAPE_V2_OVERRIDE", True):
        yield


@contextmanager
def without_grappler() -> Iterator[None]:
    """Optimising a graph takes longer than the few calls of a round trip, and copies the weights."""
    options = context.context().function_call_options
    config = tf.compat.v1.ConfigProto.FromString(options.config_proto_serialized)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    context.context().function_call_options = context.FunctionCallOptions(options.executor_type, config)
    try:
        yield
    finally:
        context.context().function_call_options = options


@contextmanager
def generators_restored() -> Iterator[None]:
    op_seeds = getattr(context.context(), "_rng", None)
    generators = [(generator, generator.getstate()) for generator in (random, op_seeds) if generator]
    numpy_state = np.random.get_state()
    try:
        if op_seeds:  # a kernel counts its draws by its seed, so the seeds that the user gets next must stay unused
            op_seeds.seed("onnxport")
        yield
    finally:
        np.random.set_state(numpy_state)
        for generator, state in generators:
            generator.setstate(state)


def differs(old: np.ndarray, new: np.ndarray) -> bool:
    if old.dtype == object:
        return not np.array_equal(old, new)
    return new.shape != old.shape or (new.ctypes.data != old.ctypes.data and new.tobytes() != old.tobytes())


class Journal:
    """Notes each variable's value when a model first touches it, wherever the model keeps the variable."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._before: dict[int, tuple[Any, np.ndarray]] = {}
        self.created: dict[int, Any] = {}
        """The variables that the model built during the run. They keep their values."""

    def note(self, variables: Iterable[Any]) -> None:
        is_ours = threading.get_ident() == self._thread  # what another thread does to its own model must stay
        for variable in variables if is_ours and tf.executing_eagerly() else ():
            handle = getattr(variable, "_handle", None)
            if isinstance(handle, tf.__internal__.EagerTensor) and id(handle) not in self._before:
                with suppress(tf.errors.OpError):  # not initialised yet
                    value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=variable.dtype)
                    self._before[id(handle)] = variable, tensors.to_array(value)

    @contextmanager
    def restoring(self, changed: set[str]) -> Iterator[None]:
        """An eager op reaches a variable through its handle, and a traced function through its captures."""
        get_handle, call = BaseResourceVariable.handle.fget, ConcreteFunction._call_flat

        def noted_handle(variable: Any) -> Any:
            self.note([variable])
            return get_handle(variable)

        def noted_call(function: Any, *args: Any, **kwargs: Any) -> Any:
            self.note(function.variables)
            return call(function, *args, **kwargs)

        def noted_creation(create: Any, **kwargs: Any) -> Any:
            variable = create(**kwargs)
            self.created[id(getattr(variable, "_handle", variable))] = variable
            return variable

        try:
            with (
                mock.patch.object(BaseResourceVariable, "handle", property(noted_handle)),
                mock.patch.object(ConcreteFunction, "_call_flat", noted_call),
                tf.variable_creator_scope(noted_creation),
            ):
                yield
        finally:
            for key, (variable, old) in self._before.items():
                new = tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)
                if key not in self.created and differs(old, tensors.to_array(new)):
                    changed.add(variable.name.removesuffix(":0"))
                    variable.assign(old)
