"""A stored TensorFlow 1 graph in a session, with its weights restored and its tables filled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from onnxport.errors import UsageError
from onnxport.exporters.formats import damaged
from onnxport.exporters.selection import Shape
from onnxport.exporters.sources import untrusted
from onnxport.exporters.tensorflow import cutting, libraries, state
from onnxport.exporters.tensorflow.cutting import Nodes, node_name

TOUCHES_THE_MACHINE = frozenset("WriteFile ReadFile MatchingFiles PyFunc PyFuncStateless EagerPyFunc".split())
_SAVES = frozenset("Save SaveV2 SaveSlices MergeV2Checkpoints".split())
_WRITES = ("Assign", "Scatter", "ResourceScatter", "Apply", "ResourceApply", "CountUpTo")


@dataclass
class Stored:
    """A graph, and how to bring it to life."""

    graph_def: Any
    source: object
    """What messages call it."""
    checkpoint: Path | None = None
    saver: Any = None
    """A SaverDef, which knows each variable's name in the checkpoint."""
    initialisers: Sequence[str] = ()
    assets: Mapping[str, Any] = field(default_factory=dict)
    """The path to feed to each tensor that names a file."""
    is_trusted: bool = False


class Session:
    """Holds only what the outputs need, so that the training part of a graph may use any op."""

    def __init__(self, stored: Stored, nodes: Nodes, inputs: Mapping[str, Shape | None], outputs: list[str]) -> None:
        self.stored, self.inputs, self.outputs = stored, list(inputs), outputs
        needed = nodes.upstream(outputs, self.inputs)
        self.variables = [node.name for node in needed if node.op in cutting.VARIABLES]
        self.tables = [node.name for node in needed if node.op in cutting.TABLES]
        self._writes = any(node.op.startswith(_WRITES) or "Call" in node.op for node in needed)
        initialisers = list(stored.initialisers) or [
            node.name
            for node in nodes.graph_def.node
            if node.op in cutting.TABLE_INITIALISERS and node_name(node.input[0]) in self.tables
        ]
        restorer = [stored.saver.restore_op_name] if stored.saver and stored.checkpoint and self.variables else []
        self._check_trust([*needed, *nodes.upstream([*initialisers, *restorer])])
        imported = nodes.upstream([*inputs, *outputs, *initialisers, *restorer, *stored.assets])
        libraries.require_ops(libraries.ops_in(imported, nodes.graph_def.library), stored.source)
        self.keeps_shapes = not any(_loosens(nodes.by_name[node_name(name)], inputs[name]) for name in inputs)
        """Whether the shapes that the graph notes for its tensors still hold."""
        self.graph = _imported(nodes.graph_of(imported, self.keeps_shapes), inputs, stored.source)
        for name in [*inputs, *outputs]:
            _require_tensor(self.graph, name)
        self._session = tf.compat.v1.Session(graph=self.graph)
        with self.graph.as_default():
            self._reads = {name: _read(self.graph.get_operation_by_name(name)) for name in self.variables}
        self._restore(restorer)
        for name in initialisers:
            self._session.run(name, dict(stored.assets))

    def _check_trust(self, nodes: Sequence[Any]) -> None:
        found = libraries.ops_in(nodes, self.stored.graph_def.library) & TOUCHES_THE_MACHINE
        found |= {node.op for node in nodes} & _SAVES
        if found and not self.stored.is_trusted:
            raise untrusted(self.stored.source, f"the op {min(found)}, which reaches outside the model")

    def _restore(self, restorer: list[str]) -> None:
        checkpoint = self.stored.checkpoint
        if not self.variables:
            return
        if checkpoint is None:
            raise UsageError(
                f"{self.stored.source} is not frozen, and has no values for its variables, such as "
                f"{self.variables[0]!r}. Name their checkpoint with --checkpoint (checkpoint=)"
            )
        try:
            if restorer:
                with suppress(tf.errors.NotFoundError):  # the checkpoint may lack what only training needs
                    self._session.run(restorer, {self.stored.saver.filename_tensor_name: str(checkpoint)})
                    self.weights()
                    return
            reader = tf.train.load_checkpoint(str(checkpoint))
            if lacking := [name for name in self.variables if not reader.has_tensor(name)]:
                raise UsageError(f"{checkpoint} has no variable {lacking[0]!r}. Pass the checkpoint of this graph")
            self._assign({name: reader.get_tensor(name) for name in self.variables})
        except tf.errors.FailedPreconditionError as error:
            raise UsageError(f"{checkpoint} does not hold all the variables that the outputs need") from error
        except (tf.errors.DataLossError, tf.errors.OutOfRangeError, tf.errors.NotFoundError, IndexError) as error:
            raise damaged(f"the checkpoint {checkpoint}") from error

    def _assign(self, values: Mapping[str, np.ndarray]) -> None:
        with self.graph.as_default():
            for name, value in values.items():
                variable, read = self.graph.get_tensor_by_name(f"{name}:0"), self._reads[name]
                if not read.shape.is_compatible_with(np.shape(value)):
                    raise UsageError(
                        f"variable {name!r} has the shape {list(read.shape)} in the graph, and "
                        f"{list(np.shape(value))} in {self.stored.checkpoint}. Pass the checkpoint of this graph"
                    )
                fed = tf.compat.v1.placeholder(read.dtype.base_dtype)
                if variable.dtype == tf.resource:
                    self._session.run(tf.raw_ops.AssignVariableOp(resource=variable, value=fed), {fed: value})
                else:
                    self._session.run(tf.raw_ops.Assign(ref=variable, value=fed).op, {fed: value})

    def weights(self) -> dict[str, np.ndarray]:
        return {name: np.array(value) for name, value in self._session.run(self._reads).items()}

    def table(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Its keys and values."""
        table = self.graph.get_operation_by_name(name)
        with self.graph.as_default():
            contents = tf.raw_ops.LookupTableExportV2(
                table_handle=table.outputs[0], Tkeys=table.get_attr("key_dtype"), Tvalues=table.get_attr("value_dtype")
            )
        return self._session.run(tuple(contents))

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = self._session.run(self.outputs, dict(zip(self.inputs, arrays, strict=True)))
        return [np.array(result, object if isinstance(result, bytes) else None) for result in results]

    @contextmanager
    def restoring(self, changed: set[str]) -> Iterator[None]:
        before = self.weights() if self._writes else {}
        try:
            yield
        finally:
            after = self.weights() if before else {}
            written = {name: old for name, old in before.items() if state.differs(old, after[name])}
            changed.update(written)
            self._assign(written)


def _require_tensor(graph: Any, name: str) -> None:
    offered = [tensor.name for tensor in graph.get_operation_by_name(node_name(name)).outputs]
    if name not in offered:
        raise UsageError(f"the graph has no tensor {name!r}. That node gives {', '.join(offered) or 'no tensor'}")


def _read(variable: Any) -> Any:
    if variable.type == "VarHandleOp":
        return tf.raw_ops.ReadVariableOp(resource=variable.outputs[0], dtype=variable.get_attr("dtype"))
    return variable.outputs[0]


def _loosens(node: Any, shape: Shape | None) -> bool:
    if shape is None or not node.op.startswith("Placeholder") or "shape" not in node.attr:
        return False
    return not tf.TensorShape(shape).is_subtype_of(tf.TensorShape(node.attr["shape"].shape))


def _imported(graph_def: Any, inputs: Mapping[str, Shape | None], source: object) -> Any:
    shapes = {node_name(name): shape for name, shape in inputs.items() if shape is not None}
    for node in graph_def.node:
        if node.name in shapes and node.op.startswith("Placeholder"):
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(shapes[node.name]).as_proto())
    graph = tf.Graph()
    try:
        with graph.as_default():
            tf.graph_util.import_graph_def(graph_def, name="")
    except ValueError as error:
        hint = " Check the shapes in --inputs" if shapes else ""
        raise UsageError(f"TensorFlow rejects the graph in {source}: {str(error).splitlines()[0]}.{hint}") from error
    return graph
