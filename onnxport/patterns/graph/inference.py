"""The dtype and shape of a node's outputs.

Shapes decide what is folded, so a length that is not certain is `None`. That rules out
inference that guesses, such as taking the first of two different symbols in a broadcast.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns.graph import schemas
from onnxport.patterns.graph.value import Dim, NoPattern, Type, Value

_MAX_DATA = 32
"""Constants up to this size are shown to ONNX's inference: they may be axes, pads or shapes."""


def infer(
    op_type: str, opset: int, operands: Sequence[Value | None], attrs: Mapping[str, Any], count: int
) -> list[Type]:
    if op_type in schemas.ELEMENTWISE:
        given = [value for value in operands if value is not None]
        return [Type(_elementwise_dtype(op_type, given, attrs), broadcast([value.known_dims for value in given]))]
    inputs = tuple(value and (value.tensor_type, _data(value)) for value in operands)
    return _ask_onnx(op_type, opset, inputs, _Attributes(attrs), count)


def broadcast(shapes: Sequence[Sequence[Dim | None] | None]) -> list[Dim | None] | None:
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    dims: list[Dim | None] = []
    for axis in range(-max(map(len, known)), 0):
        lengths = {shape[axis] for shape in known if len(shape) >= -axis} - {1}
        fixed = {length for length in lengths if isinstance(length, int)}
        if len(fixed) > 1:
            raise NoPattern(f"lengths {sorted(fixed)} do not broadcast")
        dims.append(fixed.pop() if fixed else 1 if not lengths else lengths.pop() if len(lengths) == 1 else None)
    return dims


def _elementwise_dtype(op_type: str, operands: Sequence[Value], attrs: Mapping[str, Any]) -> DType:
    if op_type == "Cast":
        return DType(attrs["to"])
    if op_type in schemas.COMPARISONS or op_type in ("IsInf", "IsNaN"):
        return dtypes.BOOL
    return operands[op_type == "Where"].dtype


def _data(value: Value) -> bytes | None:
    small = value.is_constant and value.rank < 2 and value.dtype != dtypes.STRING and value.array.size <= _MAX_DATA
    return value.array.tobytes() if small else None


class _Attributes:
    """Attributes as part of a cache key."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values, self.key = values, repr(values)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Attributes) and self.key == other.key


@lru_cache(maxsize=4096)
def _ask_onnx(op_type: str, opset: int, inputs: tuple[Any, ...], attrs: _Attributes, count: int) -> list[Type]:
    schema = schemas.schema(op_type, opset)
    names = [f"input {i}" if given else "" for i, given in enumerate(inputs)]
    node = onnx.NodeProto(op_type=op_type, input=names, output=[f"output {i}" for i in range(count)])
    node.attribute.extend(ir.serde.serialize_attribute(schema.attribute(*item)) for item in attrs.values.items())
    types, constants = {}, {}
    for name, given in zip(names, inputs, strict=True):
        if given:
            (dtype, dims), data = given
            types[name] = onnx.helper.make_tensor_type_proto(dtype, dims)
            if data is not None:
                constants[name] = onnx.numpy_helper.from_array(np.frombuffer(data, dtype.numpy()).reshape(dims))
    try:
        found = onnx.shape_inference.infer_node_outputs(
            schema.definition, node, types, constants, opset_imports=[onnx.helper.make_opsetid("", opset)]
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise NoPattern(f"ONNX's {op_type} rejects its inputs: {dtypes.spell(str(error))}") from None
    return [type_from_proto(found[name]) for name in node.output]


def type_from_proto(proto: onnx.TypeProto) -> Type:
    tensor = proto.tensor_type
    dims = [d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in tensor.shape.dim]
    return Type(DType(tensor.elem_type), dims if tensor.HasField("shape") else None)
