"""The protobuf messages of MindIR, with only the fields that an export reads."""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_FIELDS = {
    "Model": "7 graph Graph, 8 functions Graph*, 12 primitives Primitive*",
    "Graph": "1 nodes Node*, 2 name string, 3 parameters Tensor*, 5 inputs Port*, 6 outputs Port*",
    "Port": "1 name string, 2 tensors Tensor*",
    "Node": "1 inputs string*, 2 outputs string*, 4 op_type string, 5 attributes Attribute*, 7 place string",
    "Primitive": "1 name string, 2 op_type string, 3 attributes Attribute*, 5 kind int32",
    "Attribute": "1 name string, 2 f float, 3 i int64, 4 d double, 5 s bytes, 8 floats float*, 9 doubles double*, "
    "10 ints int64*, 11 strings bytes*, 12 tensors Tensor*, 16 kind int32, 17 items Attribute*, 18 sequence Sequence",
    "Sequence": "1 has_dynamic_length bool",
    "Tensor": "1 dims int64*, 2 dtype int32, 7 name string, 9 data bytes, 12 external External, 16 compression int32",
    "External": "1 location string, 2 offset int64, 3 length int64",
}
"""Each field's number, our name for it, and its type. A star marks a repeated one."""


@cache
def _model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="mindir.proto", package="mindir")
    for message_name, fields in _FIELDS.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            kind = kind.removesuffix("*")
            if kind in _FIELDS:
                field.type, field.type_name = field.TYPE_MESSAGE, f".mindir.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("mindir.Model"))


def parse(data: bytes) -> Any:
    return _model_class().FromString(data)
