"""Variables. A read gives the weight, or what the graph last assigned."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from onnxport.dtypes import DType
from onnxport.exporters.tensorflow import tensors
from onnxport.exporters.tensorflow.ops.table import RULES, to_result
from onnxport.patterns import indexing
from onnxport.patterns.graph import Builder, NoPattern, Value


class Resource:
    """A variable or a table that the traced function captured."""

    def __init__(self, handle: Any, label: str, graph: Any) -> None:
        self.handle, self._label, self._graph = handle, label, graph
        self._value: Value | None = None
        self._problem = ""

    def read(self, op: Builder, dtype: DType) -> Value:
        if self._problem:
            raise NoPattern(f"variable {self._label!r} cannot be read: {self._problem}")
        if self._value is None:
            with tf.init_scope():
                weight = tf.raw_ops.ReadVariableOp(resource=self.handle, dtype=tensors.to_dtype(dtype))
            self._value = op.constant(tensors.to_array(weight), label=self._label)
        return self._value

    def assign(self, op: Builder, value: Value) -> None:
        if op.graph is self._graph:
            self._value, self._problem = value, ""
        else:
            self.spoil("it is assigned inside a branch or a loop")

    def spoil(self, problem: str) -> None:
        self._problem = problem


RULES.add(
    {
        "ReadVariableOp": lambda op, variable, dtype: variable.read(op, dtype),
        "AssignVariableOp": lambda op, variable, x: variable.assign(op, x),
        "AssignAddVariableOp": lambda op, variable, x: variable.assign(op, variable.read(op, x.dtype) + x),
        "AssignSubVariableOp": lambda op, variable, x: variable.assign(op, variable.read(op, x.dtype) - x),
        "ResourceGather": lambda op, variable, ids, dtype, batch_dims: indexing.take(
            op, variable.read(op, dtype), ids, batch_dims, batch_dims
        ),
        "ResourceGatherNd": lambda op, variable, rows, dtype: indexing.take_nd(op, variable.read(op, dtype), rows),
        "VarIsInitializedOp": lambda op, variable: True,
        "VariableShape": lambda op, variable: to_result(op, tf.raw_ops.VariableShape(input=variable.handle).numpy()),
    }
)
