"""Runs a traced function one operation at a time, and shows each result to a watcher."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute

from onnxport.exporters.tensorflow import dataflow, operations, tensors
from onnxport.origin import Origin
from onnxport.roundtrip.reference import INPUT, Watcher

Numbered = tuple[Any, int | None]
"""A tensor, and the number that the watcher knows it by."""

_UNWATCHED = frozenset({"ReadVariableOp", "Identity", "IdentityN", "StopGradient"})
_READ_ONLY_SHAPES = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})


def run(function: Any, inputs: Sequence[Any], watcher: Watcher) -> list[Any]:
    numbers = itertools.count()

    def walk(graph: Any, outer: Origin, arguments: Sequence[Numbered]) -> list[Numbered]:
        values = {tensor.op.name: [value] for tensor, value in zip(graph.inputs, arguments, strict=True)}
        listed = graph.get_operations()
        reads = Counter(t.op.name for t in itertools.chain(graph.outputs, *(operation.inputs for operation in listed)))
        for operation in listed:
            if operation.name in values or operation.type == "NoOp":
                continue
            operands = [values[tensor.op.name][tensor.value_index] for tensor in operation.inputs]
            for tensor in operation.inputs:
                reads[tensor.op.name] -= 1
                if not reads[tensor.op.name]:
                    values[tensor.op.name] = []
            values[operation.name] = step(operation, operands, operations.origin(operation, outer))
        return [values[tensor.op.name][tensor.value_index] for tensor in graph.outputs]

    def step(operation: Any, operands: Sequence[Numbered], origin: Origin) -> list[Numbered]:
        if operation.type == "Const":
            return [(tf.constant(operations.constant(operation), operation.outputs[0].dtype), None)]
        if (callee := operations.callee(operation)) is not None and not _runs_only_whole(callee):
            return walk(callee, origin, operands)
        results = execute_eagerly(operation, [tensor for tensor, _ in operands])
        if operation.type in _UNWATCHED:
            return [(result, number) for result, (_, number) in zip(results, operands, strict=True)]
        sources = [number for _, number in operands if number is not None and operation.type not in _READ_ONLY_SHAPES]
        return [watched(result, origin, sources) for result in results]

    def watched(tensor: Any, origin: Origin, sources: Sequence[int]) -> Numbered:
        if tensor.dtype in (tf.resource, tf.variant):
            return tensor, max(sources, default=None)
        replacement = watcher(origin, sources, tensors.to_array(tensor))
        return tensor if replacement is None else tf.constant(replacement), next(numbers)

    arguments = [*(watched(x, INPUT, []) for x in inputs), *((tensor, None) for tensor in function.captured_inputs)]
    return [tensor for tensor, _ in walk(function.graph, Origin(), arguments)]


def _runs_only_whole(graph: Any) -> bool:
    """TensorFlow 1's control flow needs a graph, and on a CPU only XLA convolves with the channels first."""
    return dataflow.is_used(graph) or any(
        op.type.startswith("Conv") and op.get_attr("data_format").startswith(b"NC") for op in graph.get_operations()
    )


def execute_eagerly(operation: Any, inputs: Sequence[Any]) -> list[Any]:
    attrs: list[Any] = []
    for attribute in operations.definition(operation.type).attr:
        attrs += [attribute.name, _eager_form(operation.get_attr(attribute.name))]
    name = operation.type.encode()
    return list(execute.execute(name, len(operation.outputs), list(inputs), tuple(attrs), context.context()) or ())


def _eager_form(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_eager_form, value))
    if isinstance(value, tf.DType):
        return value.as_datatype_enum
    kind = type(value).__name__
    if kind == "TensorShapeProto":
        return None if value.unknown_rank else [dim.size for dim in value.dim]
    return value.name if kind == "NameAttrList" else value
