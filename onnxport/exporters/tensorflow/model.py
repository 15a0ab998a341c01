"""A Keras model, a TensorFlow function, or a SavedModel's signature."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from onnxport import dtypes, flag
from onnxport.errors import UsageError
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Model, Results, Trace, flat_outputs
from onnxport.exporters.tensorflow import signatures, state, tensors, tracing, watching
from onnxport.exporters.tensorflow.graph import lower_function
from onnxport.roundtrip.reference import Watcher
from onnxport.signature import call as calls
from onnxport.signature import trees
from onnxport.signature.axes import Axes
from onnxport.signature.call import Arguments, Call

Concrete = tf.types.experimental.ConcreteFunction
DEFAULT_SIGNATURE = "serving_default"


def wrap(model: Any) -> Model:
    if getattr(model, "signatures", None) is not None and not isinstance(model, Concrete):
        return restored(model, None, None)
    if not callable(model):
        raise UsageError(f"a {type(model).__name__} is no model: pass a Keras model, a function or a SavedModel")
    is_wrapped = isinstance(type(model).__call__, tf.types.experimental.PolymorphicFunction)
    return Function(model.__call__ if is_wrapped else model, owner=model)


def restored(loaded: Any, signature: str | None, number: int | None) -> Function:
    """One function of a SavedModel: a signature, or a trace of `__call__`."""
    traces = getattr(loaded.__call__, "concrete_functions", []) if callable(loaded) else []
    if number is not None:
        if signature is not None:
            raise UsageError("--concrete_function and --signature_def each choose the function. Pass one of them")
        if number not in range(len(traces)):
            raise UsageError(
                f"--concrete_function counts from 0, and the SavedModel has {len(traces)} traces of __call__. "
                f"Pass a number below that, or --signature_def: {', '.join(loaded.signatures) or 'it has none'}"
            )
        return Restored(traces[number], owner=loaded)
    if traces and not loaded.signatures and signature is None:
        return Restored(traces[0] if len(traces) == 1 else loaded.__call__, owner=loaded)
    return Restored(loaded.signatures[signature_key(list(loaded.signatures), signature)], owner=loaded)


def signature_key(offered: Collection[str], wanted: str | None) -> str:
    key = wanted if wanted is not None else next(iter(offered)) if len(offered) == 1 else DEFAULT_SIGNATURE
    if not offered:
        raise UsageError("the model has no signature. Save it with one, or load it and pass one of its functions")
    if key not in offered:
        raise UsageError(
            f"the model has no signature {key!r}. Choose with --signature_def (signature_def=) from: "
            + ", ".join(sorted(offered))
        )
    return key


class Function(Model):
    framework = "tensorflow"

    def __init__(self, target: Any, owner: Any = None) -> None:
        super().__init__(getattr(target, "python_function", target))
        self.target, self.owner = target, owner
        """A function holds its variables weakly, and `owner` keeps them alive."""
        self._adopted: Arguments | None = None
        self._plain_traces: dict[Any, tuple[list[str], Any]] = {}
        """Traces that the flag had no effect on, by their input shapes."""

    def to_array(self, leaf: Any) -> np.ndarray | None:
        return tensors.to_array(leaf) if isinstance(leaf, tf.Tensor | tf.Variable) else None

    def declared(self, given: Arguments | None) -> Arguments | None:
        return self._adopted or self._own_signature(has_example=given is not None)

    def _own_signature(self, has_example: bool) -> Arguments | None:
        if isinstance(self.target, Concrete) and self.target.structured_input_signature:
            return signatures.of_concrete(self.target)
        if (specs := getattr(self.target, "input_signature", None)) is not None:
            return signatures.of_function(Arguments(tuple(specs), {}), self.function)
        return None

    def adopt_signature(self, inputs: Any) -> bool:
        specs = [leaf for _, leaf in trees.leaves(inputs) if isinstance(leaf, tf.TensorSpec)]
        if not specs:
            return False
        own = self._own_signature(has_example=True)
        if own is None:
            self._adopted = signatures.of_function(calls.arguments(inputs, self.function), self.function)
        else:
            self._adopted = signatures.in_place_of(own, inputs)
        return True

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        level = tf.get_logger().level
        try:
            tf.get_logger().setLevel("ERROR")  # each probe of a new size would warn of retracing
            with state.second_generation(), state.generators_restored(), state.without_grappler():
                yield
        finally:
            tf.get_logger().setLevel(level)

    def invoke(self, arguments: Arguments) -> Any:
        return tracing.converted(self.target)(*arguments.args, **arguments.kwargs)

    def flat(self, call: Call, inputs: Sequence[Any]) -> tuple[list[str], list[Any]]:
        return flat_outputs(self.invoke(call.fill(inputs)), _as_tensor)

    def run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> Results:
        inputs = list(map(tensors.to_tensor, arrays))
        for _ in range(2):  # a call that builds the model shows nothing about its state, so it is repeated
            journal = state.Journal()
            with journal.restoring(self.changed_state):
                for _ in range(times):
                    names, outputs = self._run_once(call, inputs, watcher, journal)
                results = Results(names, list(map(tensors.to_array, outputs)))
            if watcher or not journal.created:
                break
        return results

    def _run_once(
        self, call: Call, inputs: Sequence[Any], watcher: Watcher | None, journal: state.Journal
    ) -> tuple[list[str], list[Any]]:
        if not watcher:
            return self.flat(call, inputs)
        names, function = self._plain_trace(call, inputs)
        journal.note(function.variables)
        return names, watching.run(function, inputs, watcher)

    def _plain_trace(self, call: Call, inputs: Sequence[Any], specs: tuple[Any, ...] = ()) -> tuple[list[str], Any]:
        """Without `specs`, a new trace is for the inputs' shapes."""
        known = next((trace for own, trace in self._plain_traces.items() if fit(own, inputs)), None)
        return known or self._trace(call, specs or tuple(tf.TensorSpec(x.shape, x.dtype) for x in inputs))

    def _trace(self, call: Call, specs: tuple[Any, ...]) -> tuple[list[str], Any]:
        names, function = tracing.trace(lambda inputs: self.flat(call, inputs), specs)
        if not flag.was_seen():
            self._plain_traces[specs] = names, function
        return names, function

    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        inputs = [lowering.input(dtypes.of(array), dims) for array, dims in zip(arrays, axes.shapes, strict=True)]
        names, function = self._trace(call, tuple(tensor_spec(x.dtype, x.dims) for x in inputs))
        return Trace(lower_function(lowering, function, inputs), names, axes)


def tensor_spec(dtype: dtypes.DType, dims: Sequence[Any]) -> Any:
    return tf.TensorSpec([dim if isinstance(dim, int) else None for dim in dims], tensors.to_dtype(dtype))


def fit(specs: Sequence[Any], inputs: Sequence[Any]) -> bool:
    return all(spec.is_compatible_with(x) for spec, x in zip(specs, inputs, strict=True))


def _as_tensor(leaf: Any) -> Any:
    is_tensor = isinstance(leaf, tf.Tensor | tf.Variable | np.ndarray | np.generic | int | float) or hasattr(
        leaf, "__tf_tensor__"
    )
    return tf.convert_to_tensor(leaf) if is_tensor else None


class Restored(Function):
    def invoke(self, arguments: Arguments) -> Any:
        return _in_order(super().invoke(arguments))


def _in_order(result: Any) -> Any:
    """The order of a loaded dict differs from one process to the next."""
    if isinstance(result, Mapping):
        return {key: _in_order(result[key]) for key in signatures.in_order(result)}
    return list(map(_in_order, result)) if type(result) in (list, tuple) else result
