"""An ONNX file's structure, without its weights."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import onnx

from onnxport import dtypes
from onnxport.errors import UsageError
from onnxport.files.naming import INLINE_BYTES
from onnxport.origin import Origin
from onnxport.patterns.graph import Type, schemas
from onnxport.patterns.graph.inference import type_from_proto

T = TypeVar("T")

_READS_ONLY_SHAPES = frozenset({"Shape", "Size"})
_CHECKER_ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == attribute.GRAPH]


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from all_graphs(inner)


def reads(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and all that its subgraphs use."""
    inner = (name for graph in subgraphs(node) for child in graph.node for name in reads(child))
    return [name for name in (*node.input, *inner) if name]


class OnnxFile:
    def __init__(
        self, path: Path, outline: onnx.ModelProto, weights: Sequence[onnx.TensorProto], origins: Mapping[str, Origin]
    ) -> None:
        """`outline` lacks the `weights`, which have a name, a dtype and a shape, and no data."""
        self.path, self.model, self.origins = path, outline, origins
        graph = outline.graph
        stored = {tensor.name for tensor in (*graph.initializer, *weights)}
        self.inputs = {value.name: type_from_proto(value.type) for value in graph.input if value.name not in stored}
        self.output_types = {value.name: type_from_proto(value.type) for value in graph.output}
        self.outputs = [value.name for value in graph.output]
        self.opset = max(
            (entry.version for entry in outline.opset_import if entry.domain in ("", "ai.onnx")), default=0
        )
        self._data_files = {e.value for tensor in weights for e in tensor.external_data if e.key == "location"}
        self.weight_count = sum(math.prod(tensor.dims) for tensor in weights)
        self.has_layers = any(sum(n > 1 for n in tensor.dims) > 1 for tensor in (*graph.initializer, *weights))
        listed = {value.name for value in graph.input}
        graph.input.extend(
            onnx.helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in weights if w.name not in listed
        )
        self.nodes = [node for inner in all_graphs(graph) for node in inner.node]
        self.users: dict[str, list[tuple[onnx.NodeProto, int]]] = defaultdict(list)
        for node in self.nodes:
            for position, name in enumerate(node.input):
                self.users[name].append((node, position))
        self._sources = self._data_flow()

    @classmethod
    def read(cls, path: Path) -> OnnxFile:
        try:
            model = onnx.load(path, format="protobuf", load_external_data=False)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
        except Exception as error:
            raise UsageError(f"{path} is truncated or is no ONNX file. Export, copy or download it again") from error
        if not model.HasField("graph") or not model.opset_import:
            raise UsageError(f"{path} is empty, truncated or no ONNX file. Export, copy or download it again")
        weights = []
        for position, tensor in reversed(list(enumerate(model.graph.initializer))):
            is_large = tensor.data_type != tensor.STRING and math.prod(tensor.dims) * 8 > INLINE_BYTES
            if is_large or tensor.data_location == tensor.EXTERNAL:
                weights.append(onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims))
                weights[-1].external_data.extend(tensor.external_data)
                del model.graph.initializer[position]
        return cls(path, onnx.ModelProto.FromString(model.SerializeToString()), weights, {})  # a copy frees the weights

    @property
    def size(self) -> int:
        """In bytes, with the external data."""
        return sum(path.stat().st_size for path in (self.path, *(self.path.parent / name for name in self._data_files)))

    def invalidity(self) -> str:
        """What onnx's checker has against the file, if anything."""
        try:
            onnx.checker.check_model(self.model, full_check=True)
        except _CHECKER_ERRORS as error:
            return dtypes.spell(" ".join(str(error).split()))
        return ""

    def types(self) -> dict[str, Type]:
        """What is known of the main graph's values."""
        graph = self.model.graph
        with suppress(*_CHECKER_ERRORS):
            graph = onnx.shape_inference.infer_shapes(self.model).graph
        known = {value.name: type_from_proto(value.type) for value in (*graph.value_info, *graph.input)}
        return known | {tensor.name: Type(dtypes.DType(tensor.data_type), tensor.dims) for tensor in graph.initializer}

    def origin(self, node_name: str) -> Origin | None:
        return self.origins.get(node_name)

    def _data_flow(self) -> dict[str, list[str]]:
        """The values whose contents, and not only shapes, each value is computed from."""
        sources: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes:
            bodies = subgraphs(node)
            for name in node.output:
                sources[name] += [] if node.op_type in _READS_ONLY_SHAPES else filter(None, node.input)
                sources[name] += (value.name for body in bodies for value in body.output)
            if node.op_type == "Loop":
                for value, first, later in zip(bodies[0].input[1:], node.input[1:], bodies[0].output, strict=False):
                    sources[value.name] += [first, later.name]
            elif node.op_type == "Scan":
                for value, outer in zip(bodies[0].input, node.input, strict=False):
                    sources[value.name].append(outer)
        return sources

    def sources(self, name: str) -> list[str]:
        return self._sources.get(name, [])

    def upstream(self, names: Iterable[str]) -> set[str]:
        return reachable(names, self.sources)

    def failing_node(self, message: str) -> onnx.NodeProto | None:
        """The node that an error of onnx or onnxruntime names."""
        names = re.findall(r"(?:Name:\s?'|[Nn]ode \(|node name: |with name ')([^')]+)", message)
        return next((node for name in reversed(names) for node in self.nodes if node.name == name), None)

    def downstream(self, names: Iterable[str]) -> set[str]:
        """These values, and those of the main graph that need them."""
        found = set(names)
        for node in self.model.graph.node:
            if found.intersection(reads(node)) or any(
                found.intersection(n.output) for g in subgraphs(node) for n in g.node
            ):
                found.update(node.output)
        return found

    def serialized_without(self, names: Collection[str]) -> bytes:
        """The file with no outputs, and without the nodes that compute `names`."""
        model = onnx.load(self.path, format="protobuf", load_external_data=False)
        for position in reversed(range(len(model.graph.node))):
            if model.graph.node[position].output[0] in names:
                del model.graph.node[position]
        del model.graph.output[:]
        del model.graph.value_info[:]
        return model.SerializeToString()

    def random_ops(self, output: str) -> list[onnx.NodeProto]:
        drawn = [node for node in self.nodes if node.op_type in schemas.RANDOM]
        feeding = self.upstream([output]) if drawn else set()
        return [node for node in drawn if node.output[0] in feeding]


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        fresh = set(neighbours(pending.pop())) - seen
        seen |= fresh
        pending += fresh
    return seen
