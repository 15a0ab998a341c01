"""Making tensors, and passing them on unchanged."""

from __future__ import annotations

from onnxport.exporters.tensorflow.ops.table import RULES, to_result, zero
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Value
from onnxport.patterns.lists import TensorList


@RULES("Shape")
def shape_of(op: Builder, x: Value | TensorList) -> Value:
    """A list stands for the vector of variants that holds the rows of a ragged tensor."""
    if isinstance(x, TensorList):
        return to_result(op, [x.length])
    return to_result(op, op.Shape(x) if x.known_dims is None else op.shape(x))


RULES.add(
    {
        "StopGradient PreventGradient Snapshot DeepCopy PlaceholderWithDefault": lambda op, x, shape=None: x,
        "CheckNumerics CheckNumericsV2 EnsureShape": lambda op, x, shape=None: x,
        "IdentityN XlaOptimizationBarrier": lambda op, values: values,
        "Fill": lambda op, shape, value: shapes.fill(op, op.sizes(shape), value),
        "ZerosLike": lambda op, x: shapes.fill_like(op, x, zero(x.dtype)),
        "Empty": lambda op, shape, dtype, init: shapes.fill(op, op.sizes(shape), zero(dtype), dtype),
        "GuaranteeConst XlaSharding": lambda op, x, sharding="": x,
        "Print": lambda op, x, shown, first_n, summarize: x,
        "OnesLike": lambda op, x: shapes.fill_like(op, x, 1),
        "Range": lambda op, start, stop, step: shapes.arange(op, start, stop, step, start.dtype),
        "Size": lambda op, x: to_result(op, op.Size(x) if x.known_dims is None else shapes.product(op.shape(x))),
        "Rank": lambda op, x: to_result(op, op.Size(op.Shape(x)) if x.known_dims is None else x.rank),
        "ShapeN": lambda op, values: [shape_of(op, x) for x in values],
    }
)
