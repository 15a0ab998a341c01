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
_MAX_STEPS_IN_LOOPS = 20_000
"""Stepping is slow, so past this many operations the remaining rounds of a loop run whole."""


def run(function: Any, inputs: Sequence[Any], watcher: Watcher) -> list[Any]:
    stepper = _Stepper(watcher)
    arguments = [*(stepper.watched(x, INPUT, []) for x in inputs), *((x, None) for x in function.captured_inputs)]
    return [tensor for tensor, _ in stepper.walk(function.graph, Origin(), arguments)]


class _Stepper:
    def __init__(self, watcher: Watcher) -> None:
        self.watcher, self.numbers, self.steps_left = watcher, itertools.count(), _MAX_STEPS_IN_LOOPS
        self.graphs: dict[tuple[Any, str], Any] = {}

    def walk(self, graph: Any, outer: Origin, arguments: Sequence[Numbered]) -> list[Numbered]:
        values = {tensor.op.name: [value] for tensor, value in zip(graph.inputs, arguments, strict=True)}
        listed, reads = [], Counter(tensor.op.name for tensor in graph.outputs)
        for operation in reversed(operations.in_order(graph)):
            if operation.name not in values and (reads[operation.name] or _has_effect(operation)):
                listed.append(operation)
                reads.update(tensor.op.name for tensor in operation.inputs)
        for operation in reversed(listed):
            operands = [values[tensor.op.name][tensor.value_index] for tensor in operation.inputs]
            for tensor in operation.inputs:
                reads[tensor.op.name] -= 1
                if not reads[tensor.op.name]:
                    values[tensor.op.name] = []
            values[operation.name] = self._step(operation, operands, operations.origin(operation, outer))
        return [values[tensor.op.name][tensor.value_index] for tensor in graph.outputs]

    def _step(self, operation: Any, operands: Sequence[Numbered], origin: Origin) -> list[Numbered]:
        if operation.type == "Const":
            return [(tf.constant(operations.constant(operation), operation.outputs[0].dtype), None)]
        if (callee := operations.callee(operation)) is not None and not _runs_only_whole(callee):
            return self.walk(callee, origin, operands)
        results = self._results(operation, [tensor for tensor, _ in operands], origin)
        if operation.type in _UNWATCHED:
            return [(result, number) for result, (_, number) in zip(results, operands, strict=True)]
        sources = [number for _, number in operands if number is not None and operation.type not in _READ_ONLY_SHAPES]
        return [self.watched(result, origin, sources) for result in results]

    def _results(self, operation: Any, inputs: list[Any], origin: Origin) -> list[Any]:
        """Rounding grows from round to round of a loop, so the watcher must reach the operations in bodies."""
        if operation.type in ("If", "StatelessIf") and inputs[0].shape.rank == 0:
            return self._body(operation, "then_branch" if inputs[0] else "else_branch", inputs[1:], origin)
        while operation.type in ("While", "StatelessWhile") and self.steps_left > 0:
            if not tf.reduce_all(self._body(operation, "cond", inputs, origin)[0]):
                return inputs
            inputs = self._body(operation, "body", inputs, origin)
        return execute_eagerly(operation, inputs)

    def _body(self, operation: Any, attribute: str, inputs: Sequence[Any], origin: Origin) -> list[Any]:
        """A file's bodies cannot be looked into, so these tensors get no sources: none is blamed for lacking a twin."""
        if (operation, attribute) not in self.graphs:
            name, given = operation.get_attr(attribute).name, operation.inputs[len(operation.inputs) - len(inputs) :]
            self.graphs[operation, attribute] = operations.function_graph(operation, name, given)
        graph = self.graphs[operation, attribute]
        self.steps_left -= len(graph.get_operations())
        return [tensor for tensor, _ in self.walk(graph, origin, [(x, None) for x in inputs])]

    def watched(self, tensor: Any, origin: Origin, sources: Sequence[int]) -> Numbered:
        if tensor.dtype in (tf.resource, tf.variant):
            return tensor, max(sources, default=None)
        replacement = self.watcher(origin, sources, tensors.to_array(tensor))
        return tensor if replacement is None else tf.constant(replacement), next(self.numbers)


def _has_effect(operation: Any) -> bool:
    definition = operations.definition(operation.type)
    return not definition or definition.is_stateful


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
