"""Walks a TensorFlow graph, and rewrites each operation by its rule."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import NameAttrList

from onnxport.exporters.lowering import Lowering, Option, has_complex, invoke
from onnxport.exporters.tensorflow import operations, tensors
from onnxport.exporters.tensorflow.ops import COMPLEX_RULES, RULES
from onnxport.exporters.tensorflow.ops.variables import Resource
from onnxport.origin import Origin
from onnxport.patterns import complex
from onnxport.patterns.graph import NoPattern
from onnxport.registry import USER_RULES

_NO_EFFECT_ON_VALUES = frozenset(
    "use_cudnn_on_gpu parallel_iterations output_shapes grad_a grad_b grad_x grad_y validate_indices validate_shape "
    "seed seed2 message a_is_sparse b_is_sparse".split()
)
_NO_RESULTS_THAT_MATTER = frozenset("Assert NoOp PrintV2 DisableCopyOnRead".split())


def lower_function(lowering: Lowering, function: Any, inputs: Sequence[Any]) -> list[Any]:
    labels = {id(variable.handle): variable.name.removesuffix(":0") for variable in function.variables}
    captured = [
        Resource(tensor, labels.get(id(tensor), ""), lowering.op.graph)
        if tensor.dtype == tf.resource
        else complex.constant(lowering.op, tensors.to_array(tensor))
        for tensor in function.captured_inputs
    ]
    return _Walker(lowering).walk(function.graph, Origin(), *inputs, *captured)


class _Walker:
    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.op = lowering, lowering.op

    def walk(self, graph: Any, outer: Origin, *inputs: Any) -> list[Any]:
        values = {tensor.op.name: [value] for tensor, value in zip(graph.inputs, inputs, strict=True)}
        for operation in graph.get_operations():
            if operation.name not in values and operation.type not in _NO_RESULTS_THAT_MATTER:
                operands = [values[tensor.op.name][tensor.value_index] for tensor in operation.inputs]
                values[operation.name] = self._operation(operation, operands, outer)
        return [values[tensor.op.name][tensor.value_index] for tensor in graph.outputs]

    def _operation(self, operation: Any, operands: list[Any], outer: Origin) -> list[Any]:
        if operation.type == "Const":
            return [complex.constant(self.op, operations.constant(operation))]
        if operation.type == "Identity":
            return operands
        origin = operations.origin(operation, outer)
        if (callee := operations.callee(operation)) is not None:
            return self.walk(callee, origin, *operands)
        expected = list(map(tensors.type_of, operation.outputs))
        table = COMPLEX_RULES if has_complex(operands, expected) else RULES
        rule = USER_RULES.get(operation.type) or table.get(operation.type)

        def attempt() -> Any:
            if rule is None:
                raise NoPattern("")
            results = invoke(self.op, rule, list(_grouped(operation, operands)), self._options(operation, origin))
            return results if expected else []

        results = self.lowering.apply(origin, operands, expected, attempt)
        if rule is None and not expected:  # it may write to a variable that is read later
            for resource in (operand for operand in operands if isinstance(operand, Resource)):
                resource.spoil(f"{operation.type} has changed it, and that op has no pattern")
        return results

    def _options(self, operation: Any, origin: Origin) -> Iterator[Option]:
        for name, default, is_implied in _attributes(operation.type):
            yield Option(
                name, value := self._plain(operation.get_attr(name), operation, origin), is_implied or value == default
            )

    def _plain(self, value: Any, operation: Any, origin: Origin) -> Any:
        if isinstance(value, list):
            return [self._plain(item, operation, origin) for item in value]
        if isinstance(value, NameAttrList):
            inputs = operation.inputs[operation.type in ("If", "StatelessIf", "Case", "StatelessCase") :]
            return lambda *operands: self.walk(
                operations.function_graph(operation, value.name, inputs), origin, *operands
            )
        return (
            value.decode()
            if isinstance(value, bytes)
            else tensors.dtype_of(value)
            if isinstance(value, tf.DType)
            else value
        )


@functools.cache
def _attributes(op_type: str) -> list[tuple[str, Any, bool]]:
    """Each attribute's name and default, and whether the operands and results imply it."""
    definition = operations.definition(op_type)
    counts = {argument.number_attr for argument in (*definition.input_arg, *definition.output_arg)}
    rows = []
    for attribute in definition.attr:
        default = None
        if field := attribute.default_value.WhichOneof("value"):
            default = getattr(attribute.default_value, field)
            default = (
                [*default.i, *default.f, *default.b, *(s.decode() for s in default.s)] if field == "list" else default
            )
        is_implied = "type" in attribute.type or attribute.name in counts or attribute.name in _NO_EFFECT_ON_VALUES
        rows.append((attribute.name, default.decode() if isinstance(default, bytes) else default, is_implied))
    return rows


def _grouped(operation: Any, operands: Sequence[Any]) -> Iterator[Any]:
    """One item for each input of the op's definition: a value, or a list of them."""
    remaining = iter(operands)
    for argument in operations.definition(operation.type).input_arg:
        if argument.number_attr or argument.type_list_attr:
            count = operation.get_attr(argument.number_attr or argument.type_list_attr)
            yield [next(remaining) for _ in (range(count) if argument.number_attr else count)]
        else:
            yield next(remaining)
