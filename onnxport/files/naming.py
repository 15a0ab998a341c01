"""Turns the builder's graph into a named model. The same graph always gets the same names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import onnx
import onnx_ir as ir

from onnxport import __version__, dtypes
from onnxport.origin import Origin
from onnxport.patterns.graph import Builder, Node, Value
from onnxport.patterns.graph.value import is_anonymous

INLINE_BYTES = 1024
"""Constants up to this size may be shapes or axes, which checkers and runtimes must see."""


@dataclass
class Draft:
    """A model that is ready to be written."""

    outline: onnx.ModelProto
    """Everything but the weights."""
    weights: dict[str, ir.TensorProtocol]
    origins: dict[str, Origin]
    """By node name."""


class Names:
    """Hands out each name once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(taken, 0)

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._counts:
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted]}"
        self._counts[name] = 0
        return name


def draft(op: Builder, input_names: Sequence[str], output_names: Sequence[str]) -> Draft:
    graphs = [op.graph, *op.graph.subgraphs()]
    for graph in graphs:
        _drop_output_identities(graph)
    names, node_names = Names([*input_names, *output_names]), Names()
    given = dict(zip([*op.graph.inputs, *op.graph.outputs], [*input_names, *output_names], strict=True))
    origins: dict[str, Origin] = {}
    constants: dict[Value, None] = {}
    for node in cast(Iterable[Node], op.graph.all_nodes()):
        node.name = node_names.claim(f"{node.origin.scope}/{node.op_type}".lstrip("/"))
        origins[node.name] = node.origin
        constants.update((value, None) for value in node.operands if value and value.is_constant)
        for result in node.results:
            result.name = given.get(result) or names.claim(node.op_type.lower())
            result.type = result.type if result.is_graph_output() else None
    for graph in graphs:
        for value in graph.inputs:
            value.name = given.get(value) or names.claim("state")
    _set_shapes(graphs)
    weights = {}
    for constant in constants:
        constant.name = names.claim(constant.label or "const")
        tensor = cast(ir.TensorProtocol, constant.const_value)
        if constant.dtype != dtypes.STRING and tensor.nbytes > INLINE_BYTES:
            weights[constant.name] = tensor
        else:
            op.graph.register_initializer(constant)
    ir_version = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", op.opset)])
    model = ir.Model(op.graph, ir_version=ir_version, producer_name="onnxport", producer_version=__version__)
    outline = ir.to_proto(model)
    del outline.graph.value_info[:]
    return Draft(outline, weights, origins)


def _drop_output_identities(graph: ir.Graph) -> None:
    """An Identity stays only where the output is an input, a constant, a value from outside or a repeat."""
    for position, output in enumerate(list(graph.outputs)):
        identity = cast(Node, output.producer())
        source = identity.operands[0]
        maker = source.producer()
        if maker is not None and maker.graph is graph and not source.is_graph_output():
            source.op.declare(source, cast(Value, output).known_dims)
            graph.outputs[position] = source
            identity.replace_input_with(0, None)
            graph.remove(identity)


def _set_shapes(graphs: Sequence[ir.Graph]) -> None:
    """Shapes are written for inputs and outputs. An output's unnamed axes are named after it."""
    main = graphs[0]
    axis_names = Names(d for value in main.inputs for d in cast(Value, value).dims if isinstance(d, str))
    spelled: dict[str, str] = {}
    for graph in graphs:
        for value in cast(list[Value], [*graph.inputs, *graph.outputs]):
            if value.known_dims is None:
                continue
            for axis, dim in enumerate(value.dims):
                if graph is main and isinstance(dim, str) and is_anonymous(dim) and dim not in spelled:
                    spelled[dim] = axis_names.claim(re.sub(r"\W", "_", f"{value.name}_{axis}"))
            value.shape = ir.Shape([spelled.get(str(d)) if is_anonymous(d) else d for d in value.dims])
