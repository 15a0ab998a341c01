"""A TFLite model. The interpreter is the reference, and tf2onnx reads the graph."""

from __future__ import annotations

import struct
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.tools import flatbuffer_utils

from onnxport import dtypes
from onnxport.errors import UsageError
from onnxport.exporters import formats, frameworks
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Model, Results, Trace
from onnxport.exporters.selection import Selection, bare
from onnxport.exporters.tensorflow import lite_reading, signatures, tensors
from onnxport.exporters.tensorflow.model import signature_key
from onnxport.origin import Origin
from onnxport.roundtrip.reference import INPUT, Watcher
from onnxport.signature.axes import Axes
from onnxport.signature.call import Arguments, Call

_QUANTISED = (
    "The model is quantised, and the interpreter rounds inside it in its own way. Where that alone sets the two "
    "apart, state how far they may be with --atol (atol=)."
)


def load(path: Path, trust_code: bool, selection: Selection) -> Model:
    selection.refuse_all_but("signature_def")
    frameworks.require("tf2onnx", "tflite", "a .tflite file")
    try:
        model = flatbuffer_utils.read_model(str(path))
    except (struct.error, TypeError, ValueError, IndexError) as error:
        raise formats.damaged(path) from error
    inputs, outputs = _interface(model, selection.signature_def)
    graph = model.subgraphs[0]
    inputs = _chosen(graph, list(selection.input_tensors), inputs)
    outputs = _chosen(graph, selection.output_tensors, outputs)
    if selection.input_tensors or selection.output_tensors:
        _cut(graph, list(inputs.values()), list(outputs.values()))
    graph.inputs, graph.outputs, model.signatureDefs = list(inputs.values()), list(outputs.values()), None
    lite = Lite(bytes(flatbuffer_utils.convert_object_to_bytearray(model)), list(inputs), list(outputs))
    if any(tensor.quantization and tensor.quantization.scale is not None for tensor in graph.tensors):
        lite.notes.append(_QUANTISED)
    return lite


def _interface(model: Any, wanted: str | None) -> tuple[dict[str, int], dict[str, int]]:
    """The number of each input and output, by name. The graph of the chosen signature becomes the first."""
    offered = {signature.signatureKey.decode(): signature for signature in model.signatureDefs or ()}
    if wanted is None and len(offered) < 2:
        graph = model.subgraphs[0]
        inputs, outputs = ({graph.tensors[i].name.decode(): i for i in ends} for ends in (graph.inputs, graph.outputs))
        return inputs, outputs
    signature = offered[signature_key(offered, wanted)]
    graphs, first = model.subgraphs, signature.subgraphIndex
    graphs[0], graphs[first] = graphs[first], graphs[0]
    inputs, outputs = ({e.name.decode(): e.tensorIndex for e in ends} for ends in (signature.inputs, signature.outputs))
    return inputs, {name: outputs[name] for name in signatures.in_order(outputs)}


def _chosen(graph: Any, names: Sequence[str], own: Mapping[str, int]) -> dict[str, int]:
    known = {bare(tensor.name.decode()): i for i, tensor in enumerate(graph.tensors)}
    known |= {bare(name): i for name, i in own.items()}
    if unknown := [name for name in names if bare(name) not in known]:
        raise UsageError(f"the model has no tensor {unknown[0]!r}. Without that option it uses {', '.join(own)}")
    return {name: known[bare(name)] for name in names or own}


def _cut(graph: Any, inputs: list[int], outputs: list[int]) -> None:
    needed, kept = set(outputs) - set(inputs), []
    for operator in reversed(graph.operators):
        if needed.intersection(operator.outputs):
            kept.append(operator)
            needed |= set(operator.inputs) - set(inputs)
    graph.operators = kept[::-1]
    if unfed := [graph.tensors[i].name.decode() for i in graph.inputs if i in needed]:
        raise UsageError(f"the outputs also need {', '.join(unfed)}. Add that to --inputs (input_tensors=)")


class Lite(Model):
    framework = "tensorflow"

    def __init__(self, content: bytes, inputs: list[str], outputs: list[str]) -> None:
        super().__init__(None)
        self.content, self.inputs, self.outputs = content, inputs, outputs
        self._details = self._interpreter(keeps_all=False).get_input_details()

    def _interpreter(self, keeps_all: bool) -> Any:
        """Without delegates, which may compute in a lower precision."""
        with warnings.catch_warnings(action="ignore"):
            return tf.lite.Interpreter(
                model_content=self.content,
                experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                experimental_preserve_all_tensors=keeps_all,
            )

    def to_array(self, leaf: Any) -> np.ndarray | None:
        return tensors.to_array(leaf) if isinstance(leaf, tf.Tensor) else None

    def declared(self, given: Arguments | None) -> Arguments:
        shapes = [[None if n < 0 else n for n in detail["shape_signature"].tolist()] for detail in self._details]
        specs = tuple(tf.TensorSpec(shape, x["dtype"]) for shape, x in zip(shapes, self._details, strict=True))
        return signatures.declare(Arguments(specs, {}), self.inputs)

    def run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> Results:
        interpreter = self._interpreter(keeps_all=watcher is not None)
        feeds = {x["index"]: array for x, array in zip(self._details, call.fill(arrays).args, strict=True)}
        for index, array in feeds.items():
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for _ in range(times):
            for index, array in feeds.items():
                interpreter.set_tensor(index, np.asarray(array, order="C"))
            interpreter.invoke()
        replaced = _watch(interpreter, feeds, watcher) if watcher else {}
        indices = [detail["index"] for detail in interpreter.get_output_details()]
        return Results(self.outputs, [np.asarray(replaced.get(i, interpreter.get_tensor(i))) for i in indices])

    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        inputs = [lowering.input(dtypes.of(array), dims) for array, dims in zip(arrays, axes.shapes, strict=True)]
        names = [detail["name"] for detail in self._details]
        outputs = lite_reading.lower(lowering, self.content, dict(zip(names, call.fill(inputs).args, strict=True)))
        return Trace(list(outputs), self.outputs, axes)


def _watch(interpreter: Any, feeds: Mapping[int, np.ndarray], watcher: Watcher) -> dict[int, np.ndarray]:
    """The interpreter has run to its end, so a replacement takes effect only where it is an output."""
    numbers, replaced = {index: number for number, index in enumerate(feeds)}, {}
    names = {detail["index"]: detail["name"] for detail in interpreter.get_tensor_details()}
    for array in feeds.values():
        watcher(INPUT, [], array)
    for operator in interpreter._get_ops_details():
        sources = [numbers[index] for index in operator["inputs"] if index in numbers]
        op = "MATMUL" if operator["op_name"] == "FULLY_CONNECTED" else operator["op_name"]
        for index in operator["outputs"]:
            origin = Origin(op, names[index].partition(";")[0].rpartition("/")[0])
            numbers[index] = len(numbers)
            if (replacement := watcher(origin, sources, interpreter.get_tensor(index))) is not None:
                replaced[index] = replacement
    return replaced
