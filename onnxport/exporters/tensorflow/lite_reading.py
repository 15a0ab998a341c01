"""Has tf2onnx turn a TFLite graph into plain ONNX, and hands that to our builder."""

from __future__ import annotations

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import onnx

from onnxport import dtypes
from onnxport.errors import TraceError
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.replaying import Replay
from onnxport.exporters.tensorflow.ops import RULES
from onnxport.origin import describe
from onnxport.patterns import activations
from onnxport.patterns.graph import Type, Value
from onnxport.registry import USER_RULES, Rule

_OPSET = 18
"""The latest that tf2onnx writes. What it uses of it means the same in the later ones."""

_OUR_DOMAIN = "onnxport.tensorflow"
_BY_OUR_RULES = frozenset({"FloorDiv", "FloorMod"})
"""tf2onnx's forms of these are wrong for some pairs of signs."""


def lower(lowering: Lowering, content: bytes, inputs: Mapping[str, Value]) -> list[Value]:
    graph = _read(content)
    proto = graph.make_graph("")

    def type_of(name: str) -> Type:
        shape = graph.get_shape(name)
        dtype = dtypes.DType(graph.get_dtype(name) or dtypes.FLOAT32)
        return Type(dtype, None if shape is None else [None if n < 0 else n for n in shape])

    return Replay(lowering, _rule_for, type_of).graph(proto, [inputs[value.name] for value in proto.input])


def _read(content: bytes) -> Any:
    from tf2onnx import tfonnx
    from tf2onnx.tflite_handlers import tfl_math

    # It would quantise a dense layer's input across the batch, and so make each row's result depend on the others.
    in_float = mock.patch.object(tfl_math, "dynamic_quantize_inputs", lambda graph, node: None)
    with tempfile.TemporaryDirectory() as folder, _repeatable_and_quiet(), in_float:
        path = Path(folder, "model.tflite")
        path.write_bytes(content)
        try:
            return tfonnx.process_tf_graph(None, opset=_OPSET, tflite_path=str(path), custom_rewriter=[_keep_ours])
        except Exception as error:
            raise TraceError(
                f"tf2onnx cannot read this TFLite model: {describe(error)}\n"
                "Export the SavedModel or the Keras model that it was made from"
            ) from error


@contextmanager
def _repeatable_and_quiet() -> Iterator[None]:
    """tf2onnx numbers its names through the whole process, and sorts by them. It logs what our errors say."""
    from tf2onnx import utils

    logger = logging.getLogger("tf2onnx")
    level = logger.level
    try:
        logger.setLevel(logging.CRITICAL)
        with mock.patch.object(utils, "INTERNAL_NAME", 1), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _keep_ours(graph: Any, nodes: list[Any]) -> list[Any]:
    for node in nodes:
        if node.type in _BY_OUR_RULES and not node.skip_conversion:
            node.skip_conversion, node.domain = True, _OUR_DOMAIN
    return nodes


def _rule_for(node: onnx.NodeProto) -> Rule | None:
    """An op that tf2onnx does not know keeps its name, such as TFL_DENSIFY, and the user may have a rule for that."""
    if node.domain == _OUR_DOMAIN:
        return USER_RULES.get(node.op_type) or RULES[node.op_type]
    if node.op_type == "TFL_GELU":
        is_approximate = any(attribute.name == "approximate" and attribute.i for attribute in node.attribute)
        return lambda op, x: activations.gelu(op, x, tanh=is_approximate)
    return None if onnx.defs.has(node.op_type) or node.attribute else USER_RULES.get(node.op_type)
