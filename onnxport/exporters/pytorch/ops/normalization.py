"""Normalisation layers. The `native` forms also return the statistics that a gradient needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES
from onnxport.patterns import arithmetic, normalization, reductions, shapes
from onnxport.patterns.graph import Builder, Size, Value

RULES.add(
    {
        "layer_norm": lambda op, x, shape, w, b, eps, *_: normalization.layer_norm(op, x, len(shape), w, b, eps),
        "group_norm": lambda op, x, groups, w, b, eps, *_: normalization.group_norm(op, x, groups, w, b, eps),
    }
)


@RULES("rms_norm")
def rms_norm(op: Builder, x: Value, shape: Sequence[Size], weight: Value | None, eps: float | None) -> Value:
    default = np.finfo(np.float64 if x.dtype == dtypes.FLOAT64 else np.float32).eps
    return normalization.rms_norm(op, x, len(shape), weight, float(default) if eps is None else eps)


@RULES("batch_norm")
def batch_norm(
    op: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    use_batch: bool,
    momentum: float,
    eps: float,
    *_: Any,
) -> Value:
    if use_batch:
        return normalization.affine(op, normalization.standardize(op, x, [0, *range(2, x.rank)], eps), weight, bias, 1)
    return normalization.batch_norm(op, x, mean, variance, weight, bias, eps)


@RULES("instance_norm")
def instance_norm(
    op: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    use_input: bool,
    momentum: float,
    eps: float,
    *_: Any,
) -> Value:
    if use_input:
        return normalization.group_norm(op, x, op.dim(x, 1), weight, bias, eps)
    return normalization.batch_norm(op, x, mean, variance, weight, bias, eps)


def _statistics(op: Builder, x: Value, axes: Sequence[int], eps: float, *, keep: bool) -> list[Value]:
    """The mean, and one over the standard deviation."""
    x, dtype = arithmetic.widened(op, x), op.expected[1].dtype
    inverse = arithmetic.rsqrt(op, reductions.variance(op, x, axes, keep) + eps)
    return [op.cast(reductions.mean(op, x, axes, keep), dtype), op.cast(inverse, dtype)]


@RULES("native_layer_norm")
def native_layer_norm(
    op: Builder, x: Value, shape: Sequence[Size], weight: Value | None, bias: Value | None, eps: float
) -> list[Value]:
    normalized = normalization.layer_norm(op, x, len(shape), weight, bias, eps)
    return [normalized, *_statistics(op, x, range(-len(shape), 0), eps, keep=True)]


@RULES("native_group_norm")
def native_group_norm(
    op: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    batch: Size,
    channels: Size,
    space: Size,
    groups: int,
    eps: float,
) -> list[Value]:
    grouped = shapes.reshape(op, x, [batch, groups, channels // groups * space])
    return [normalization.group_norm(op, x, groups, weight, bias, eps), *_statistics(op, grouped, [2], eps, keep=False)]


@RULES("_native_batch_norm_legit_no_training _batch_norm_no_update")
def stored_batch_norm(
    op: Builder, x: Value, weight: Value | None, bias: Value | None, mean: Value, variance: Value, _: float, eps: float
) -> list[Value]:
    unused = [shapes.fill(op, [0], 0, wanted.dtype) for wanted in op.expected[1:] if wanted.dims == [0]]
    return [normalization.batch_norm(op, x, mean, variance, weight, bias, eps), *unused]
