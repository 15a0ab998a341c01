"""Builds an ONNX graph from another tool again with our builder, so that our passes can work on it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

import onnx
from onnx import numpy_helper

from onnxport.dtypes import DType
from onnxport.exporters.lowering import Lowering
from onnxport.origin import Origin, describe
from onnxport.patterns import control, shapes
from onnxport.patterns.graph import NoPattern, Type, Value, schemas
from onnxport.registry import Rule

Scope = MutableMapping[str, Value]


class Replay:
    def __init__(
        self, lowering: Lowering, rule_for: Callable[[onnx.NodeProto], Rule | None], type_of: Callable[[str], Type]
    ) -> None:
        """`rule_for` gives the rule of a node that is not to be read as ONNX. `type_of` is the tool's own belief."""
        self.lowering, self.op, self.rule_for, self.type_of = lowering, lowering.op, rule_for, type_of

    def graph(self, graph: onnx.GraphProto, inputs: Sequence[Value], outer: Scope | None = None) -> list[Value]:
        values = ChainMap(dict(zip((value.name for value in graph.input), inputs, strict=True)), outer or {})
        for tensor in graph.initializer:
            values[tensor.name] = self.op.constant(numpy_helper.to_array(tensor))
        for node in graph.node:
            values.update(zip(node.output, self._node(node, values), strict=True))
        return [values[value.name] for value in graph.output]

    def _node(self, node: onnx.NodeProto, values: Scope) -> Sequence[Value]:
        operands: list[Any] = [values[name] if name else None for name in node.input]
        if node.op_type == "Identity":
            return operands
        self.op.origin = origin = Origin(node.op_type, node.name.partition(";")[0].rpartition("/")[0])
        self.lowering.op_counts[node.op_type] += 1
        self.op.expected = believed = list(map(self.type_of, node.output))
        try:
            rule = self.rule_for(node)
            results = [rule(self.op, *operands)] if rule else self._standard(node, operands, values)
        except (NoPattern, TypeError, ValueError) as error:
            reason = str(error) if isinstance(error, NoPattern) else describe(error)
            return self.lowering.missing(origin, operands, believed, reason)
        for result, (_, dims) in zip(results, believed, strict=True):
            if result.known_dims is None and dims:
                self.op.declare(result, [None] * len(dims))
        return results

    def _standard(self, node: onnx.NodeProto, operands: list[Any], values: Scope) -> Sequence[Value]:
        op = self.op
        if node.domain or not onnx.defs.has(node.op_type):
            raise NoPattern("")
        attrs = _attributes(node, op.opset)
        if node.op_type == "Constant":
            return [op.constant(attrs["value"])]
        if node.op_type == "Reshape" and operands[1].numel is not None and operands[0].known_dims is not None:
            return [shapes.reshape(op, operands[0], op.sizes(operands[1]))]
        if node.op_type == "If":
            then, otherwise = attrs["then_branch"], attrs["else_branch"]
            return control.cond(
                op, operands[0], lambda: self.graph(then, [], values), lambda: self.graph(otherwise, [], values)
            )
        if node.op_type == "Loop":
            return self._loop(attrs["body"], values, *operands)
        if attrs.get("noop_with_empty_axes") and len(operands) > 1 and operands[1].numel is not None:
            if operands[1].numel == 0:
                return operands[:1]
            del attrs["noop_with_empty_axes"]
        return op.emit(node.op_type, *operands, outputs=len(node.output), **attrs)

    def _loop(self, body: onnx.GraphProto, values: Scope, count: Any, go_on: Any, *state: Value) -> list[Value]:
        """The condition travels as the first part of the state."""
        first = [self.op.constant(True) if go_on is None else go_on, *state]
        return control.loop(
            self.op, count, lambda go_on, *_: go_on, lambda *inputs: self.graph(body, inputs, values), first
        )[1:]


def _attributes(node: onnx.NodeProto, opset: int) -> dict[str, Any]:
    """As Python values, and without those that have their default, which is how patterns write them."""
    formal = schemas.schema(node.op_type, opset).definition.attributes
    attrs = {}
    for attribute in node.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        default = formal[attribute.name].default_value if attribute.name in formal else None
        if default is not None and default.type and onnx.helper.get_attribute_value(default) == value:
            continue
        if isinstance(value, onnx.TensorProto):
            value = numpy_helper.to_array(value)
        elif attribute.name == "to":
            value = DType(value)
        attrs[attribute.name] = value.decode() if isinstance(value, bytes) else value
    return attrs
