"""Walks a TensorFlow graph, and rewrites each operation by its rule."""

from __future__ import annotations

import functools
import itertools
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import NameAttrList

from onnxport.exporters.lowering import OPAQUE, Lowering, Option, has_complex, invoke
from onnxport.exporters.tensorflow import dataflow, operations, tensors, watching
from onnxport.exporters.tensorflow.ops import COMPLEX_RULES, RULES
from onnxport.exporters.tensorflow.ops.variables import Resource
from onnxport.origin import Origin
from onnxport.patterns import complex
from onnxport.patterns.graph import NoPattern, Type, Value
from onnxport.patterns.lists import TensorList
from onnxport.registry import USER_RULES

_NO_EFFECT_ON_VALUES = frozenset(
    "use_cudnn_on_gpu parallel_iterations output_shapes grad_a grad_b grad_x grad_y validate_indices validate_shape "
    "seed seed2 message a_is_sparse b_is_sparse".split()
)
_NO_RESULTS_THAT_MATTER = frozenset("Assert NoOp PrintV2 DisableCopyOnRead".split())
_GIVE_A_FLOW = frozenset("TensorArrayV3 TensorArrayWriteV3 TensorArrayScatterV3 TensorArraySplitV3".split())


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
        if dataflow.is_used(graph):
            lower, construct = (functools.partial(f, outer=outer) for f in (self._operation, self._construct))
            return dataflow.Dataflow(self.op, graph, lower, construct).evaluate(graph.outputs, ChainMap(values))
        for operation in operations.in_order(graph):
            if operation.name not in values:
                operands = [values[tensor.op.name][tensor.value_index] for tensor in operation.inputs]
                values[operation.name] = self._operation(operation, operands, outer)
        return [values[tensor.op.name][tensor.value_index] for tensor in graph.outputs]

    def _operation(self, operation: Any, operands: list[Any], outer: Origin) -> list[Any]:
        if operation.type in _NO_RESULTS_THAT_MATTER:
            return []
        if operation.type == "Const":
            return [complex.constant(self.op, operations.constant(operation))]
        if operation.type == "Identity":
            return operands
        origin = operations.origin(operation, outer)
        if (callee := operations.callee(operation)) is not None:
            return self.walk(callee, origin, *operands)
        expected = _expected(operation)
        table = COMPLEX_RULES if has_complex(operands, expected) else RULES
        rule = USER_RULES.get(origin.op) or table.get(origin.op)

        def attempt() -> Any:
            if rule is None:
                raise NoPattern("")
            _check_objects(operation, operands)
            results = invoke(self.op, rule, list(_grouped(operation, operands)), self._options(operation, origin))
            return results if expected else []

        results = self.lowering.apply(origin, operands, expected, attempt, lambda: self._folded(operation, operands))
        if any(isinstance(x, Value) and x.numel is None for x in results):  # such as the places of a constant's zeros
            with suppress(NoPattern):
                results = self._folded(operation, operands)
        if rule is None and not expected:  # it may write to a variable that is read later
            for resource in (operand for operand in operands if isinstance(operand, Resource)):
                resource.spoil(f"{operation.type} has changed it, and that op has no pattern")
        return results

    def _folded(self, operation: Any, operands: Sequence[Any]) -> list[Any]:
        """The results from TensorFlow itself, if the op is a pure function of constants."""
        is_constant = all(isinstance(operand, Value) and operand.is_constant for operand in operands)
        if not is_constant or not operands or not operations.is_pure(operation):
            raise NoPattern("")
        with tf.init_scope():
            try:
                results = watching.execute_eagerly(operation, [tensors.to_tensor(x.array) for x in operands])
            except tf.errors.OpError:
                raise NoPattern("") from None
            return [complex.constant(self.op, tensors.to_array(result)) for result in results]

    def _construct(
        self, operation: Any, outputs: list[Any], build: Callable[[], list[Any]], outer: Origin
    ) -> list[Any]:
        """A branch or a loop of TensorFlow 1. What its results are, only its bodies tell."""
        origin = operations.origin(operation, outer)
        self.op.origin = origin
        try:
            return build()
        except NoPattern as refusal:
            return self.lowering.missing(origin, [], list(map(tensors.type_of, outputs)), str(refusal))

    def _body(self, graph: Any, origin: Origin) -> Callable[..., list[Any]]:
        """A loop's body is built several times, and its ops count once."""
        calls = itertools.count()

        def body(*operands: Any) -> list[Any]:
            counts = self.lowering.op_counts
            self.lowering.op_counts = Counter() if next(calls) else counts
            try:
                return self.walk(graph, origin, *operands)
            finally:
                self.lowering.op_counts = counts

        return body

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
            return self._body(operations.function_graph(operation, value.name, inputs), origin)
        return (
            value.decode()
            if isinstance(value, bytes)
            else tensors.dtype_of(value)
            if isinstance(value, tf.DType)
            else value
        )


def _check_objects(operation: Any, operands: Sequence[Any]) -> None:
    if any(isinstance(operand, Value) and operand.dtype == OPAQUE for operand in operands):
        raise NoPattern("its input comes from an op without a pattern")
    if operation.type in ("ZerosLike", "AddN") and any(isinstance(operand, TensorList) for operand in operands):
        raise NoPattern("the gradient of a loop over a TensorArray is not implemented")


def _expected(operation: Any) -> list[Type]:
    """TensorFlow 1 passes a float, the flow, from each change of a TensorArray to the next. Here it is the list."""
    types = list(map(tensors.type_of, operation.outputs))
    if operation.type in _GIVE_A_FLOW:
        types[-1] = Type(OPAQUE, None)
    return types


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
