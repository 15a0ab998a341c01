"""Reads MindIR into plain Python: graphs of nodes, with their constants, weights and types."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from onnxport import dtypes
from onnxport.errors import UsageError
from onnxport.exporters.formats import damaged
from onnxport.exporters.lowering import OPAQUE
from onnxport.exporters.mindspore import messages
from onnxport.origin import Origin
from onnxport.patterns.graph import Type
from onnxport.signature.axes import Axis
from onnxport.signature.call import Spec

ORDER = object()
"""What MindIR passes from one side effect to the next, to keep them in order."""

NO_TENSOR = Type(OPAQUE, None)
_UNKNOWN_RANK = [-2]
_SECOND_FLOAT64 = 17
_TAKES_ALL_AS_INPUTS = 2
"""A primitive of this kind gets its options as inputs, and its attributes are the compiler's notes."""


class _Kind(IntEnum):
    """What an attribute holds. Numbers and dtypes have ONNX's codes."""

    FLOAT = 1
    STRING = 8
    BOOL = 9
    DOUBLE = 11
    TENSOR = 17
    TENSORS = 19
    TUPLE = 20
    LIST = 21
    STATE_ORDER = 23
    OUTPUT_ORDER = 24
    NONE = 25
    SCALAR = 39


class Unread(NamedTuple):
    """A constant of a kind that no rule takes."""

    kind: int


class Number(NamedTuple):
    """The type of a Python number."""

    dtype: dtypes.DType
    dims: tuple[()] = ()


@dataclass(eq=False)
class Primitive:
    name: str
    attributes: dict[str, Any]
    has_options: bool


class Node(NamedTuple):
    name: str
    callee: Primitive | str
    """A primitive, or the name of a graph or of a value that holds one."""
    inputs: list[str]
    type: Any
    """A `Type`, a `Number`, or a list of either for a tuple."""
    origin: Origin


class Graph(NamedTuple):
    inputs: dict[str, Type]
    nodes: list[Node]
    output: str


@dataclass
class Program:
    main: Graph
    constants: dict[str, Any] = field(default_factory=dict)
    """Literals, weights and graphs. All graphs share these names."""
    labels: dict[str, str] = field(default_factory=dict)
    """What the model calls each weight."""

    def specs(self) -> list[Spec]:
        """The inputs. Unknown first axes count as one batch."""
        specs = []
        for name, (dtype, dims) in self.main.inputs.items():
            name = own_name(name)
            if dtype == OPAQUE:
                raise UsageError(f"the input {name!r} is no tensor. Export the model with only tensors as inputs")
            axes = [
                Axis(f"{name}_{i}" if i else "batch") if dim is None else int(dim) for i, dim in enumerate(dims or ())
            ]
            specs.append(Spec(name, dtype, None if dims is None else axes))
        return specs


def own_name(name: str) -> str:
    """Without the name of the graph in front."""
    return name.partition(":")[2] or name


def load(path: Path) -> Program:
    try:
        model = messages.parse(path.read_bytes())
        return _program(model, lambda tensor: _stored(tensor, path.parent))
    except (DecodeError, IndexError, ValueError) as error:
        raise damaged(path) from error


def read(data: bytes, weights: Mapping[str, np.ndarray]) -> Program:
    """A graph that was serialised without its weights."""
    return _program(messages.parse(data), lambda tensor: weights[own_name(tensor.name)])


def _program(model: Any, weight: Callable[[Any], np.ndarray]) -> Program:
    primitives = {
        p.name: Primitive(p.op_type, {a.name: _value(a) for a in p.attributes}, p.kind != _TAKES_ALL_AS_INPUTS)
        for p in model.primitives
    }
    program = Program(_graph(model.graph, primitives))
    for graph in (model.graph, *model.functions):
        program.constants[graph.name] = program.main if graph is model.graph else _graph(graph, primitives)
        for node in graph.nodes:
            if node.op_type == "Constant":
                program.constants[node.outputs[0]] = _value(node.attributes[0])
        for tensor in graph.parameters:
            program.constants[tensor.name], program.labels[tensor.name] = weight(tensor), own_name(tensor.name)
    return program


def _graph(graph: Any, primitives: Mapping[str, Primitive]) -> Graph:
    nodes = []
    for node in graph.nodes:
        if node.op_type != "Constant":
            name = node.op_type.removeprefix("REF::")
            callee = primitives.get(name, name)
            type_ = next((_type(a) for a in node.attributes if a.name == "shape"), NO_TENSOR)
            origin = Origin(callee.name if isinstance(callee, Primitive) else "call", _scope(node.place))
            nodes.append(Node(node.outputs[0], callee, list(node.inputs), type_, origin))
    inputs = {port.name: _tensor_type(port.tensors[0]) if port.tensors else NO_TENSOR for port in graph.inputs}
    return Graph(inputs, nodes, graph.outputs[0].name)


def _scope(place: str) -> str:
    """`Default/body-SequentialCell/0-Conv2d/BiasAdd-op0` lies in `body.0`."""
    cells = [part.rpartition("-")[0] for part in place.split("/")[1:-1]]
    return ".".join(cell for cell in cells if cell and cell != WRAPPED)


WRAPPED = "onnxport_model"
"""The attribute under which the tracer's own cell holds the model."""


def _dtype(tensor: Any) -> dtypes.DType:
    if tensor.dtype > _SECOND_FLOAT64:
        raise UsageError("the MindIR holds packed 4-bit numbers, which onnxport does not read")
    return dtypes.FLOAT64 if tensor.dtype == _SECOND_FLOAT64 else dtypes.DType(tensor.dtype)


def _tensor_type(tensor: Any) -> Type:
    dims = list(tensor.dims)
    return Type(_dtype(tensor), None if dims == _UNKNOWN_RANK else [None if dim < 0 else dim for dim in dims])


def _type(attribute: Any) -> Any:
    if attribute.kind in (_Kind.TUPLE, _Kind.LIST) and not attribute.sequence.has_dynamic_length:
        return [_type(item) for item in attribute.items]
    if attribute.kind == _Kind.SCALAR:
        return Number(_dtype(attribute.tensors[0]))
    return _tensor_type(attribute.tensors[0]) if attribute.kind == _Kind.TENSORS else NO_TENSOR


def _array(tensor: Any, data: Any) -> np.ndarray:
    return np.frombuffer(data, _dtype(tensor).numpy()).reshape(tuple(tensor.dims))


def _stored(tensor: Any, folder: Path) -> np.ndarray:
    """The weights of a model above 1 GB lie in files beside it."""
    if tensor.compression:
        raise UsageError(f"the weight {own_name(tensor.name)} is compressed. Export the model without compression")
    if not tensor.HasField("external"):
        return _array(tensor, tensor.data)
    place = tensor.external
    file = (folder / place.location).resolve()
    if not file.is_relative_to(folder.resolve()) or not file.is_file():
        raise UsageError(f"the weights belong in {place.location}, which is no file in the model's folder")
    return _array(tensor, np.memmap(file, mode="r")[place.offset : place.offset + place.length])


def _value(attribute: Any) -> Any:
    """An item of a tuple holds its number in a repeated field."""
    match attribute.kind:
        case _Kind.TUPLE | _Kind.LIST:
            return tuple(map(_value, attribute.items))
        case _Kind.TENSOR | _Kind.TENSORS:
            tensor = attribute.tensors[0]
            return _array(tensor, tensor.data) if tensor.HasField("data") else _dtype(tensor)
        case _Kind.STATE_ORDER | _Kind.OUTPUT_ORDER:
            return ORDER
        case _Kind.NONE:
            return None
        case _Kind.STRING:
            return next(iter(attribute.strings), attribute.s).decode(errors="replace")
        case _Kind.FLOAT:
            return next(iter(attribute.floats), attribute.f)
        case _Kind.DOUBLE:
            return next(iter(attribute.doubles), attribute.d)
        case _Kind.BOOL:
            return bool(next(iter(attribute.ints), attribute.i))
        case kind if kind in dtypes.INTEGERS:
            return next(iter(attribute.ints), attribute.i)
    return Unread(attribute.kind)
