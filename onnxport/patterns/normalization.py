"""Normalisation layers."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.patterns import arithmetic, reductions, shapes
from onnxport.patterns.graph import Builder, Size, Value


def affine(op: Builder, x: Value, scale: Value | None, bias: Value | None, axis: int) -> Value:
    """`x * scale + bias`, with a vector of each along `axis`."""
    if scale is not None:
        x = x * shapes.along(op, op.cast(scale, x.dtype), axis, x.rank)
    return x if bias is None else x + shapes.along(op, op.cast(bias, x.dtype), axis, x.rank)


def batch_norm(
    op: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None,
    bias: Value | None,
    epsilon: float,
    axis: int = 1,
) -> Value:
    """With stored statistics. It is one multiply and one add, which `passes` folds into the layer before."""
    factor = arithmetic.rsqrt(op, arithmetic.widened(op, variance) + epsilon)
    if scale is not None:
        factor = factor * op.cast(scale, factor.dtype)
    shift = -op.cast(mean, factor.dtype) * factor
    return affine(op, x, factor, shift if bias is None else shift + op.cast(bias, factor.dtype), axis)


def standardize(op: Builder, x: Value, axes: list[int], epsilon: float) -> Value:
    wide = arithmetic.widened(op, x)
    centred = wide - reductions.mean(op, wide, axes, keep=True)
    return op.cast(centred / op.Sqrt(reductions.mean(op, centred * centred, axes, keep=True) + epsilon), x.dtype)


def layer_norm(op: Builder, x: Value, count: int, scale: Value | None, bias: Value | None, epsilon: float) -> Value:
    """Over the last `count` axes."""
    scale, bias = scale and op.cast(scale, x.dtype), bias and op.cast(bias, x.dtype)
    if x.dtype == dtypes.FLOAT64:  # the operator's statistics and epsilon are float32
        x = standardize(op, x, list(range(-count, 0)), epsilon)
        x = x if scale is None else x * scale
        return x if bias is None else x + bias
    scale = scale or shapes.fill(op, op.shape(x)[-count:], 1, x.dtype)
    return op.LayerNormalization(x, scale, bias, axis=-count, epsilon=epsilon)


def rms_norm(op: Builder, x: Value, count: int, scale: Value | None, epsilon: float) -> Value:
    if op.opset >= 23 and x.dtype == dtypes.FLOAT32:
        scale = op.cast(scale, x.dtype) if scale else shapes.fill(op, op.shape(x)[-count:], 1, x.dtype)
        return op.RMSNormalization(x, scale, axis=-count, epsilon=epsilon)
    wide = arithmetic.widened(op, x)
    unit = wide / op.Sqrt(reductions.mean(op, wide * wide, range(-count, 0), keep=True) + epsilon)
    return op.cast(unit if scale is None else unit * op.cast(scale, unit.dtype), x.dtype)


def group_norm(op: Builder, x: Value, groups: Size, scale: Value | None, bias: Value | None, epsilon: float) -> Value:
    """Over the space axes and each group of channels of `[batch, channels, *space]`."""
    batch, channels, *space = shape = op.shape(x)
    grouped = shapes.reshape(op, x, [batch, groups, channels // groups * shapes.product(space)])
    if x.dtype == dtypes.FLOAT64 or isinstance(groups, Value):
        grouped = standardize(op, grouped, [2], epsilon)
    else:
        grouped = op.InstanceNormalization(grouped, [1] * groups, [0] * groups, epsilon=epsilon)
    return affine(op, shapes.reshape(op, grouped, shape), scale, bias, 1)
