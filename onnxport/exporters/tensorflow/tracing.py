"""Captures a model as a TensorFlow graph. Nothing is frozen, and Grappler does not run."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.python.autograph.core import ag_ctx
from tensorflow.python.autograph.impl import api as autograph
from tensorflow.python.eager import record
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.framework.errors_impl import OperatorNotAllowedInGraphError
from tensorflow.python.saved_model.function_deserialization import RestoredFunction

from onnxport import flag
from onnxport.errors import ExportError, TraceError
from onnxport.exporters.keras import recurrent
from onnxport.exporters.keras.recurrent_op import Settings
from onnxport.exporters.lowering import check_size
from onnxport.origin import describe

_CONVERTING = ContextVar("autograph", default=False)


def trace(flat: Callable[[Sequence[Any]], tuple[list[str], list[Any]]], specs: Sequence[Any]) -> tuple[list[str], Any]:
    """The output names and the concrete function."""
    names: list[str] = []

    def model(*inputs: Any) -> list[Any]:
        names[:], outputs = flat(inputs)
        return outputs

    try:
        with _own_traces(), _limited(), recurrent.whole_layers(_StandIn()):
            try:
                return names, tf.function(model, autograph=False).get_concrete_function(*specs)
            except OperatorNotAllowedInGraphError:  # AutoGraph is slow, so it waits until Python tests a tensor
                with _converting():
                    return names, tf.function(model, autograph=False).get_concrete_function(*specs)
    except ExportError:
        raise
    except Exception as error:
        has_dynamic = any(not spec.shape.is_fully_defined() for spec in specs)
        hint = (
            "A dynamic axis has the length None in x.shape: read it with tf.shape(x). Otherwise, g"
            if has_dynamic
            else "G"
        )
        raise TraceError(
            f"TensorFlow cannot trace the model: {describe(error)}\n"
            f"{hint}ive that code a branch that only uses tensor ops, under onnxport.is_exporting()"
        ) from error


def _limited() -> AbstractContextManager[object]:
    create, counter = tf.Graph._create_op_internal, itertools.count(1)

    def create_within_limit(*args: Any, **kwargs: Any) -> Any:
        check_size(next(counter))
        return create(*args, **kwargs)

    return mock.patch.object(tf.Graph, "_create_op_internal", create_within_limit)


@contextmanager
def _converting() -> Iterator[None]:
    """AutoGraph stops at Keras's own code, so it is applied anew to each layer that the user wrote."""
    with ExitStack() as stack:
        stack.callback(_CONVERTING.reset, _CONVERTING.set(True))
        for cls in _subclasses(sys.modules["keras"].Layer) if "keras" in sys.modules else ():
            if "call" in vars(cls) and not cls.__module__.startswith("keras."):
                stack.enter_context(mock.patch.object(cls, "call", converted(cls.call)))
        yield


def _subclasses(cls: Any) -> set[Any]:
    return {each for child in cls.__subclasses__() for each in (child, *_subclasses(child))}


class _StandIn:
    """TensorFlow has no op for a whole layer, so a PyFuncStateless that never runs takes its place."""

    def can_stand_in(self, x: Any) -> bool:
        needs_gradient = record.could_possibly_record()
        return tf.is_symbolic_tensor(x) and x.shape.rank is not None and not needs_gradient

    def emit(self, settings: Settings, operands: Sequence[Any]) -> list[Any]:
        shapes = settings.result_shapes(operands[0].shape)
        results = tf.raw_ops.PyFuncStateless(
            input=list(map(tf.convert_to_tensor, operands)),
            token=settings.token,
            Tout=[settings.dtype] * len(shapes),
            name=settings.cell.kind,
        )
        for result, shape in zip(results, shapes, strict=True):
            result.set_shape(shape)
        return list(results)


def converted(function: Any) -> Any:
    """In a trace, Python's `if` and `while` on tensors become graph ops, as they do under `tf.function`."""
    if not _CONVERTING.get():
        return function
    return autograph.tf_convert(function, ag_ctx.ControlStatusCtx(ag_ctx.Status.ENABLED), convert_by_default=True)


@contextmanager
def _own_traces() -> Iterator[None]:
    """Call a fresh copy of each `tf.function`, so that no trace passes between the flag's two states."""
    call, copies = Function.__call__, {}

    def call_copy(function: Any, *args: Any, **kwargs: Any) -> Any:
        if flag.is_on() and not isinstance(function, RestoredFunction):
            if function not in copies:
                copies[function] = function._clone(function.python_function)
            function = copies[function]
        return call(function, *args, **kwargs)

    with mock.patch.object(Function, "__call__", call_copy):
        yield
