"""Variables. A read gives the weight, or what the graph last assigned."""

from __future__ import annotations

from typing import Any
from weakref import WeakSet

import tensorflow as tf

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.exporters.tensorflow import tensors
from onnxport.exporters.tensorflow.ops.indexing import strided_update
from onnxport.exporters.tensorflow.ops.table import COMPLEX_RULES, RULES, to_result
from onnxport.patterns import complex, indexing, scatter, shapes
from onnxport.patterns.graph import Builder, NoPattern, Value
from onnxport.registry import Rule

WITH_GENERATOR: WeakSet[Builder] = WeakSet()
"""The exports whose model has moved a random generator on, so that its seeds differ from call to call."""


class Resource:
    """A variable or a table that the traced function captured."""

    def __init__(self, handle: Any, label: str, graph: Any) -> None:
        self.handle, self._label, self.graph = handle, label, graph
        self._value: Any = None
        self._problem = ""
        self.entries: tuple[Any, Any] | None = None
        """The keys and values that the graph has filled a table with."""

    def check(self) -> None:
        if self._problem:
            name = f"variable {self._label!r}" if self._label else "a variable or table"
            raise NoPattern(f"{name} cannot be read: {self._problem}")

    def read(self, op: Builder, dtype: DType) -> Any:
        self.check()
        if self._value is None:
            with tf.init_scope():
                weight = tf.raw_ops.ReadVariableOp(resource=self.handle, dtype=tensors.to_dtype(dtype))
            self._value = complex.constant(op, tensors.to_array(weight), self._label)
        return self._value

    def assign(self, op: Builder, value: Value) -> None:
        if value.dtype in dtypes.INTEGERS and value.known_dims == (2,):  # the state of Keras's SeedGenerator
            WITH_GENERATOR.add(op)
        if op.graph is self.graph:
            self._value, self._problem = value, ""
        else:
            self.spoil("it is assigned inside a branch or a loop")

    def spoil(self, problem: str) -> None:
        self._problem = problem


RULES.add(
    {
        "ReadVariableOp": lambda op, variable, dtype: variable.read(op, dtype),
        "AssignVariableOp": lambda op, variable, x: variable.assign(op, x),
        "ResourceGather": lambda op, variable, ids, dtype, batch_dims: indexing.take(
            op, variable.read(op, dtype), ids, batch_dims, batch_dims
        ),
        "ResourceGatherNd": lambda op, variable, rows, dtype: indexing.take_nd(op, variable.read(op, dtype), rows),
        "VarIsInitializedOp": lambda op, variable: True,
        "VariableShape": lambda op, variable: to_result(op, tf.raw_ops.VariableShape(input=variable.handle).numpy()),
    }
)
COMPLEX_RULES.add({"ReadVariableOp": RULES["ReadVariableOp"]})


def _in_place(update: Rule) -> Rule:
    """The op has no result that could be marked as missing, so a failure goes to the variable's next read."""

    def rule(op: Builder, variable: Resource, *operands: Value, **attrs: Any) -> None:
        try:
            if attrs.get("bad_indices_policy") == "IGNORE":
                raise NoPattern("ignoring indices that are out of range is not implemented")
            masks = {name: bits for name, bits in attrs.items() if name.endswith("_mask")}
            variable.assign(op, update(op, variable.read(op, operands[-1].dtype), *operands, **masks))
        except NoPattern as refusal:
            variable.spoil(str(refusal))

    return rule


def _by_rows(by_coordinates: Rule) -> Rule:
    def update(op: Builder, x: Value, ids: Value, new: Value) -> Value:
        new = shapes.broadcast_to(op, new, [*op.shape(ids), *op.shape(x)[1:]])
        return by_coordinates(op, x, shapes.unsqueeze(op, ids, -1), new)

    return update


_UPDATES: dict[str, Rule] = {
    "AssignAddVariableOp": lambda op, x, change: x + change,
    "AssignSubVariableOp": lambda op, x, change: x - change,
    "ResourceStridedSliceAssign": strided_update,
    "ResourceScatterMul": _by_rows(lambda op, x, rows, new: scatter.put_nd(op, x, rows, new, "mul")),
}
for _how in ("Update", "Add", "Sub", "Min", "Max"):
    _UPDATES[f"ResourceScatterNd{_how}"] = RULES[f"TensorScatter{_how}"]
    _UPDATES[f"ResourceScatter{_how}"] = _by_rows(RULES[f"TensorScatter{_how}"])
RULES.add(_UPDATES, _in_place)
