"""Making tensors, and passing them on unchanged."""

from __future__ import annotations

from onnxport.exporters.tensorflow.ops.table import RULES, to_result, zero
from onnxport.patterns import shapes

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
        "Shape": lambda op, x: to_result(op, op.Shape(x) if x.known_dims is None else op.shape(x)),
        "Size": lambda op, x: to_result(op, op.Size(x) if x.known_dims is None else shapes.product(op.shape(x))),
        "Rank": lambda op, x: to_result(op, op.Size(op.Shape(x)) if x.known_dims is None else x.rank),
        "ShapeN": lambda op, values: [RULES["Shape"](op, x) for x in values],
    }
)
