"""A Keras model, a TensorFlow function, or a SavedModel's signature."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from onnxport import dtypes, flag
from onnxport.errors import UsageError
from onnxport.exporters import frameworks
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Model, Results, Trace, flat_outputs
from onnxport.exporters.tensorflow import signatures, tensors, tracing, watching
from onnxport.exporters.tensorflow.graph import lower_function
from onnxport.roundtrip.reference import Watcher
from onnxport.signature.axes import Axes
from onnxport.signature.call import Arguments, Call

Concrete = tf.types.experimental.ConcreteFunction


def wrap(model: Any) -> Model:
    if any(cls.__name__ == "Layer" and "keras" in cls.__module__ for cls in type(model).__mro__):
        return Keras(model)
    if (offered := getattr(model, "signatures", None)) is not None and not isinstance(model, Concrete):
        return Function(_signature(model, offered), owner=model)
    if not callable(model):
        raise UsageError(f"a {type(model).__name__} is no model: pass a Keras model, a function or a SavedModel")
    is_wrapped = isinstance(type(model).__call__, tf.types.experimental.PolymorphicFunction)
    return Function(model.__call__ if is_wrapped else model, owner=model)


def _signature(model: Any, offered: Any) -> Any:
    if "serving_default" in offered or len(offered) == 1:
        return offered["serving_default"] if "serving_default" in offered else next(iter(offered.values()))
    if callable(model) and not offered:
        traces = getattr(model.__call__, "concrete_functions", [])
        return traces[0] if len(traces) == 1 else model.__call__
    raise UsageError(
        f"the SavedModel has no serving_default signature (it has: {', '.join(offered) or 'none'}). "
        "Pass the one to export: tf.saved_model.load(path).signatures[name]"
    )


class Function(Model):
    framework = "tensorflow"

    def __init__(self, target: Any, owner: Any) -> None:
        super().__init__(getattr(target, "python_function", target))
        self.target, self.owner = target, owner
        self.variables: dict[int, Any] = {}
        for thing in (owner, target, *frameworks.reach(self.function)):
            self._notice([thing, *getattr(thing, "variables", ())] if _may_hold_variables(thing) else [thing])
        self._plain_traces: dict[Any, tuple[list[str], Any]] = {}
        """Traces that the flag had no effect on, by their input shapes."""

    def _notice(self, things: Sequence[Any]) -> None:
        for thing in things:
            variable = getattr(thing, "_value", thing)  # Keras wraps TensorFlow's variables
            if isinstance(variable, tf.Variable):
                self.variables[id(variable)] = variable

    def to_array(self, leaf: Any) -> np.ndarray | None:
        return tensors.to_array(leaf) if isinstance(leaf, tf.Tensor | tf.Variable) else None

    def declared(self, given: Arguments | None) -> Arguments | None:
        if isinstance(self.target, Concrete) and self.target.structured_input_signature:
            args, kwargs = self.target.structured_input_signature
            return signatures.of_function(Arguments(tuple(args), dict(kwargs)), None)
        if (specs := getattr(self.target, "input_signature", None)) is not None:
            return signatures.of_function(Arguments(tuple(specs), {}), self.function)
        return None

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        seeds = getattr(context.context(), "_rng", None)
        generators = [(generator, generator.getstate()) for generator in (random, seeds) if generator]
        numpy_state = np.random.get_state()
        level = tf.get_logger().level
        try:
            tf.get_logger().setLevel("ERROR")  # each probe of a new size would warn of retracing
            yield
        finally:
            tf.get_logger().setLevel(level)
            np.random.set_state(numpy_state)
            for generator, state in generators:
                generator.setstate(state)

    def invoke(self, arguments: Arguments) -> Any:
        return tracing.converted(self.target)(*arguments.args, **arguments.kwargs)

    def flat(self, call: Call, inputs: Sequence[Any]) -> tuple[list[str], list[Any]]:
        return flat_outputs(self.invoke(call.fill(inputs)), _as_tensor)

    @contextmanager
    def _variables_restored(self) -> Iterator[None]:
        before = [(variable, tensors.to_array(variable)) for variable in self.variables.values()]
        try:
            yield
        finally:
            for variable, old in before:
                new = tensors.to_array(variable)
                if new.ctypes.data != old.ctypes.data and (new.shape != old.shape or new.tobytes() != old.tobytes()):
                    self.changed_state.add(variable.name.removesuffix(":0"))
                    variable.assign(old)

    def run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> Results:
        inputs = list(map(tensors.to_tensor, arrays))
        with self._variables_restored():
            for _ in range(times):
                if watcher:
                    names, function = self._plain_trace(call, inputs)
                    outputs = watching.run(function, inputs, watcher)
                else:
                    names, outputs = self.flat(call, inputs)
            return Results(names, list(map(tensors.to_array, outputs)))

    def _plain_trace(self, call: Call, inputs: Sequence[Any]) -> tuple[list[str], Any]:
        for specs, trace in self._plain_traces.items():
            if all(spec.is_compatible_with(x) for spec, x in zip(specs, inputs, strict=True)):
                return trace
        return self._trace(call, tuple(tf.TensorSpec(x.shape, x.dtype) for x in inputs))

    def _trace(self, call: Call, specs: tuple[Any, ...]) -> tuple[list[str], Any]:
        names, function = tracing.trace(lambda inputs: self.flat(call, inputs), specs)
        self._notice(function.variables)
        if not flag.was_seen():
            self._plain_traces[specs] = names, function
        return names, function

    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        inputs = [lowering.input(dtypes.of(array), dims) for array, dims in zip(arrays, axes.shapes, strict=True)]
        specs = tuple(
            tf.TensorSpec([d if isinstance(d, int) else None for d in x.dims], tensors.to_dtype(x.dtype))
            for x in inputs
        )
        names, function = self._trace(call, specs)
        return Trace(lower_function(lowering, function, inputs), names, axes)


def _may_hold_variables(thing: Any) -> bool:
    return (
        isinstance(thing, tf.Module | Concrete)
        or type(thing).__name__ == "_UserObject"
        or hasattr(type(thing), "variables")
    )


def _as_tensor(leaf: Any) -> Any:
    is_tensor = isinstance(leaf, tf.Tensor | tf.Variable | np.ndarray | np.generic | int | float) or hasattr(
        leaf, "__tf_tensor__"
    )
    return tf.convert_to_tensor(leaf) if is_tensor else None


class Keras(Function):
    def __init__(self, model: Any) -> None:
        super().__init__(model, owner=model)
        self.function = model.call

    def declared(self, given: Arguments | None) -> Arguments | None:
        return signatures.of_keras(self.target, given is not None, self.notes)

    def invoke(self, arguments: Arguments) -> Any:
        """A layer that is called without `training` infers, except for those that default to training."""
        mode = (
            {"training": False}
            if getattr(self.target, "_call_has_training_arg", True) and len(arguments.args) < 2
            else {}
        )
        result = super().invoke(Arguments(arguments.args, {**mode, **arguments.kwargs}))
        names = getattr(self.target, "output_names", None)
        outputs = result if isinstance(result, list | tuple) else [result]
        is_named = names and len(set(names)) == len(outputs) and all(map(tf.is_tensor, outputs))
        return dict(zip(names, outputs, strict=True)) if names and is_named else result
