"""Writes a model one weight at a time, straight from the framework's memory.

Protobuf would hold two copies of all weights. Its wire format is simple enough to frame them by hand:
a nested message is a tag, a length and the content.
"""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
import onnx_ir as ir

from onnxport.files.naming import Draft

MAX_INLINE_BYTES = 2**31 - 2**20
"""Protobuf's limit. Larger models keep their weights in a second file."""

_ALIGNMENT = 2**16
"""Lets runtimes map external weights into memory, on Windows too."""

_BLOCK_BYTES, _ROWS = 2**18, 80
"""A transposed weight is gathered in blocks that stay in the processor's cache, and only there turned. Strides that
are a power of two would all fall on the same cache lines."""


def data_path(path: Path) -> Path:
    return path.with_name(path.name + ".data")


def _frame(field: int, length: int) -> bytes:
    encoded = [field << 3 | 2]
    while length > 0x7F:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*encoded, length])


def header(name: str, tensor: ir.TensorProtocol) -> onnx.TensorProto:
    return onnx.TensorProto(name=name, data_type=tensor.dtype, dims=tensor.shape.numpy())


def write(draft: Draft, path: Path, external: bool = False) -> None:
    """The weights go to a second file if they must, or with `external`."""
    model = onnx.ModelProto()
    model.CopyFrom(draft.outline)
    size = model.ByteSize() + sum(tensor.nbytes + 256 for tensor in draft.weights.values())
    if size > MAX_INLINE_BYTES or (external and draft.weights):
        _write_external(draft, model, path)
        return
    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    prefixes = []
    for name, tensor in draft.weights.items():
        start = header(name, tensor).SerializeToString() + _frame(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, tensor.nbytes)
        prefixes.append(_frame(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, len(start) + tensor.nbytes) + start)
    length = len(graph) + sum(map(len, prefixes)) + sum(tensor.nbytes for tensor in draft.weights.values())
    with path.open("wb") as file:
        file.write(model.SerializeToString() + _frame(onnx.ModelProto.GRAPH_FIELD_NUMBER, length) + graph)
        for prefix, tensor in zip(prefixes, draft.weights.values(), strict=True):
            file.write(prefix)
            _write_array(file, tensor.numpy())


def _write_external(draft: Draft, model: onnx.ModelProto, path: Path) -> None:
    with data_path(path).open("wb") as file:
        for name, tensor in draft.weights.items():
            if tensor.nbytes >= 16 * _ALIGNMENT:
                file.write(bytes(-file.tell() % _ALIGNMENT))
            entry = header(name, tensor)
            entry.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {
                "location": data_path(path).name,
                "offset": file.tell(),
                "length": tensor.nbytes,
            }.items():
                entry.external_data.add(key=key, value=str(value))
            model.graph.initializer.append(entry)
            _write_array(file, tensor.numpy())
    path.write_bytes(model.SerializeToString())


def _write_array(file: BinaryIO, array: np.ndarray) -> None:
    if array.flags.c_contiguous:
        file.write(array.reshape(-1).view(np.uint8).data)
        return
    rows = _ROWS * max(1, _BLOCK_BYTES // (_ROWS * array[0].nbytes))
    for start in range(0, len(array), rows):
        block = array[start : start + rows].copy(order="K")
        file.write(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
