"""A model that is a TensorFlow 1 graph. A session is the reference, and the trace is the same graph as a function."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from onnxport.errors import UsageError
from onnxport.exporters.model import Results
from onnxport.exporters.selection import Selection, bare
from onnxport.exporters.tensorflow import cutting, signatures
from onnxport.exporters.tensorflow.cutting import Nodes, tensor_name
from onnxport.exporters.tensorflow.model import Function
from onnxport.exporters.tensorflow.sessions import Session, Stored
from onnxport.roundtrip.reference import Watcher
from onnxport.signature.call import Arguments, Call


class Graph(Function):
    def __init__(
        self,
        stored: Stored,
        selection: Selection,
        named_inputs: Mapping[str, str] | None = None,
        named_outputs: Mapping[str, str] | None = None,
    ) -> None:
        """A SavedModel's signature has names of its own for the tensors that are its inputs and outputs."""
        super().__init__(self._call)
        self.nodes = Nodes(stored.graph_def)
        self.outputs = _tensors(selection.output_tensors, named_outputs or {})
        if not self.outputs:
            self.outputs = {name: name for name in self.nodes.outputs()}
            self.notes.append("No outputs were named, so the tensors that nothing reads were taken.")
        self.inputs = _tensors(list(selection.input_tensors), named_inputs or {})
        self.nodes.require([*self.inputs.values(), *self.outputs.values()])
        needed = self.nodes.upstream(self.outputs.values(), self.inputs.values())
        unfed = [tensor_name(node.name) for node in needed if node.op in cutting.PLACEHOLDERS]
        if unfed and selection.input_tensors:
            raise UsageError(f"the outputs also need {', '.join(unfed)}. Add that to --inputs (input_tensors=)")
        self.inputs |= {name: name for name in unfed}
        self.shapes = {tensor: selection.input_tensors.get(name) for name, tensor in self.inputs.items()}
        if len(self.shapes) < len(self.inputs):
            raise UsageError(f"two of the inputs {', '.join(self.inputs)} are the same tensor. Name each one once")
        self.session = Session(stored, self.nodes, self.shapes, list(self.outputs.values()))

    def _own_signature(self, has_example: bool) -> Arguments:
        specs = []
        for name, shape in self.shapes.items():
            tensor = self.session.graph.get_tensor_by_name(name)
            specs.append(tf.TensorSpec(tensor.shape if shape is None else shape, tensor.dtype.base_dtype))
        return signatures.declare(Arguments(tuple(specs), {}), list(self.inputs))

    def run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> Results:
        if watcher:
            return super().run(call, arrays, watcher, times)
        with self.session.restoring(self.changed_state):
            for _ in range(times):
                results = self.session.run(call.fill(arrays).args)
        return Results(list(self.outputs), results)

    @functools.cached_property
    def _resources(self) -> dict[str, Any]:
        """An eager twin of each variable and table in the session, by the name of its tensor."""
        with tf.init_scope():
            twins = {name: tf.Variable(value, name=name) for name, value in self.session.weights().items()}
            for name in self.session.tables:
                keys, values = map(tf.constant, self.session.table(name))
                default = tf.zeros([], values.dtype)  # each lookup brings its own
                twins[name] = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)
        return twins

    def _call(self, *inputs: Any) -> dict[str, Any]:
        """`tf.function` would add control edges, which TensorFlow 1's loops cannot take."""
        resources = self._resources

        def imported(*tensors: Any) -> list[Any]:
            given = dict(zip(self.shapes, tensors, strict=True))
            for name, twin in resources.items():
                given.setdefault(tensor_name(name), _stand_in(twin, self.nodes.by_name[name].op))
            return _import(self.nodes, given, list(self.outputs.values()), self.session.keeps_shapes)

        function = tf.compat.v1.wrap_function(imported, [tf.TensorSpec(x.shape, x.dtype) for x in inputs])
        return dict(zip(self.outputs, function(*inputs), strict=True))


def _tensors(chosen: Sequence[str], named: Mapping[str, str]) -> dict[str, str]:
    """The graph's tensor for each name."""
    return {name: tensor_name(named.get(bare(name), name)) for name in chosen or signatures.in_order(named)}


def _stand_in(twin: Any, op_type: str) -> Any:
    graph = tf.compat.v1.get_default_graph()
    if op_type in cutting.TABLES:
        return graph.capture(twin.resource_handle)
    graph.watch_variable(twin)
    return graph.capture(twin.handle) if op_type == "VarHandleOp" else twin.read_value()


def _import(nodes: Nodes, given: dict[str, Any], outputs: list[str], keeps_shapes: bool) -> list[Any]:
    body = nodes.body(outputs, given, keeps_shapes)
    used = {tensor_name(name) for node in body.node for name in node.input}
    computed = [name for name in outputs if name not in given]
    results = tf.graph_util.import_graph_def(body, {name: given[name] for name in given.keys() & used}, computed, "")
    found = given | dict(zip(computed, results or (), strict=True))
    return [tf.identity(found[name]) for name in outputs]
