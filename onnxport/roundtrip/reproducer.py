"""A small folder that shows a fault without the framework: the cut-out graph, its inputs and the expected values."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from onnxport import dtypes
from onnxport.files import staging
from onnxport.roundtrip.onnx_file import OnnxFile, reachable, reads
from onnxport.roundtrip.report import Fault

FORMAT_VERSION = 1


class Cut(NamedTuple):
    """Values of the file, by name: those to start from, and those to reach, as the model computes them."""

    inputs: dict[str, np.ndarray]
    expected: dict[str, np.ndarray]


def write(folder: Path, file: OnnxFile, cut: Cut, fault: Fault) -> None:
    known, expected = cut
    fault.reproducer = str(folder)
    model = onnx.load(file.path, format="protobuf")
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    needed = reachable(expected, lambda name: reads(makers[name]) if name in makers and name not in known else ())
    inputs = {name: array for name, array in known.items() if name in needed}
    part = onnx.helper.make_graph(
        [node for node in graph.node if any(name in needed and name not in known for name in node.output)],
        "reproducer",
        [onnx.helper.make_tensor_value_info(name, dtypes.of(array), array.shape) for name, array in inputs.items()],
        [
            onnx.helper.make_tensor_value_info(name, dtypes.of(array), [None] * array.ndim)
            for name, array in expected.items()
        ],
        [tensor for tensor in graph.initializer if tensor.name in needed],
    )
    small = onnx.helper.make_model(
        part, ir_version=model.ir_version, opset_imports=model.opset_import, functions=model.functions
    )
    files = {"model.onnx": small.SerializeToString()}
    for kind, arrays in (("input", inputs), ("output", expected)):
        for number, (name, array) in enumerate(arrays.items()):
            files[f"test_data_set_0/{kind}_{number}.pb"] = onnx.numpy_helper.from_array(
                np.asarray(array), name
            ).SerializeToString()
    files["fault.json"] = json.dumps({"format_version": FORMAT_VERSION, **dataclasses.asdict(fault)}, indent=2).encode()
    with staging.writing(folder):
        (folder / "test_data_set_0").mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
