"""Reads a TensorFlow operation: its attributes, its functions and its place in the model."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops import control_flow_util_v2

from onnxport.exporters.keras import recurrent_op
from onnxport.origin import Origin

CALLS = ("PartitionedCall", "StatefulPartitionedCall")


@functools.cache
def definition(op_type: str) -> Any:
    return op_def_registry.get(op_type)


def function_graph(operation: Any, name: str, inputs: Any) -> Any:
    """The graph of a function that `operation` calls with `inputs`."""
    graph = operation.graph
    while graph is not None:
        function = graph._get_function(name)
        if (cached := getattr(function, "cached_graph", None)) is not None:
            return cached
        graph = getattr(graph, "outer_graph", None)
    return control_flow_util_v2.get_func_graph(operation, [x.shape for x in inputs], name)


def callee(operation: Any) -> Any:
    """The graph that a call operation runs, or None for any other operation."""
    if operation.type in CALLS:
        return function_graph(operation, operation.get_attr("f").name, operation.inputs)
    return None if definition(operation.type) else function_graph(operation, operation.type, operation.inputs)


def in_order(graph: Any) -> list[Any]:
    """Each operation after its inputs. They are listed so, except that a gradient adds inputs to an earlier loop."""
    ordered: dict[Any, None] = {}
    pending = graph.get_operations()[::-1]
    while pending:
        later = [x.op for x in pending[-1].inputs if x.op not in ordered]
        if later:
            pending += later
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def name(operation: Any) -> str:
    """What the operation's rule is registered as."""
    is_layer = operation.type == "PyFuncStateless" and operation.get_attr("token").startswith(
        recurrent_op.NAME.encode()
    )
    return recurrent_op.NAME if is_layer else operation.type


def is_pure(operation: Any) -> bool:
    """Whether its results are tensors that only depend on its inputs."""
    found = definition(operation.type)
    runs_code = "PyFunc" in operation.type or any("func" in attribute.type for attribute in found.attr)
    reads_files = operation.type in ("ReadFile", "MatchingFiles")
    has_objects = any(x.dtype in (tf.resource, tf.variant) for x in operation.outputs)
    return bool(operation.outputs) and not (found.is_stateful or runs_code or reads_files or has_objects)


def origin(operation: Any, outer: Origin) -> Origin:
    """`outer` is the origin of the call or the loop that holds the operation."""
    own = operation.name.rpartition("/")[0]
    scope = own if own.startswith(outer.scope) else "/".join(filter(None, [outer.scope, own]))

    def frames() -> Iterator[tuple[str, int | None]]:
        yield from outer.frames()
        if trace := operation.traceback:
            yield from ((frame.filename, frame.lineno) for frame in trace.get_user_frames())

    return Origin(name(operation), scope, frames)


def constant(operation: Any) -> Any:
    return tf.make_ndarray(operation.get_attr("value"))
