"""Dense layers, convolution, pooling and normalisation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from onnxport.exporters.tensorflow.ops.table import RULES, channel_axis, integers, with_channels_first
from onnxport.patterns import convolution, linear, normalization, pooling, reductions, shapes
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.patterns.windows import Window
from onnxport.registry import Rule

Ints = Sequence[int]

RULES.add(
    {
        "MatMul": linear.matmul,
        "BatchMatMul BatchMatMulV2": lambda op, a, b, adj_x, adj_y: linear.matmul(
            op, a, b, transpose_a=adj_x, transpose_b=adj_y
        ),
        "BatchMatMulV3": lambda op, a, b, adj_x, adj_y, Tout: linear.matmul(
            op, op.cast(a, Tout), op.cast(b, Tout), transpose_a=adj_x, transpose_b=adj_y
        ),
        "Einsum": lambda op, operands, equation: linear.einsum(op, equation, operands),
        "BiasAdd BiasAddV1": lambda op, x, bias, data_format="NHWC": normalization.affine(
            op, x, None, bias, channel_axis(data_format)
        ),
    }
)


def _space(values: Sequence[Any], data_format: str) -> list[Any]:
    """The items for the space axes, from a list with one for every axis."""
    return list(values[2:] if channel_axis(data_format) == 1 else values[1:-1])


def _window(
    op: Builder,
    lengths: Sequence[Size],
    size: Ints,
    *,
    data_format: str,
    strides: Ints,
    padding: str,
    dilations: Ints = (),
    explicit_paddings: Ints = (),
) -> Window:
    pads = _space(list(zip(explicit_paddings[::2], explicit_paddings[1::2], strict=True)), data_format)
    window = Window.of(size, _space(strides, data_format), _space(dilations, data_format), pads)
    return window.same(op, lengths) if padding == "SAME" else window


def _geometry(attrs: dict[str, Any]) -> dict[str, Any]:
    return {
        name: attrs[name]
        for name in ("data_format", "strides", "padding", "dilations", "explicit_paddings")
        if name in attrs
    }


def _slide(op: Builder, x: Value, size: Ints, attrs: dict[str, Any], apply: Callable[[Value, Window], Value]) -> Value:
    """Apply a convolution or a pool. TensorFlow writes 1-D ones as 2-D with a height of 1, which is undone here."""
    data_format = attrs["data_format"]
    window = _window(op, _space(op.shape(x), data_format), size, **_geometry(attrs))
    height = 2 if channel_axis(data_format) == 1 else 1
    if x.rank == 4 and x.made_by("Unsqueeze") and x.dims[height] == size[0] == 1 and window.pads[0] == (0, 0):
        line = Window(window.size[1:], window.strides[1:], window.dilations[1:], window.pads[1:])
        result = with_channels_first(op, shapes.squeeze(op, x, [height]), data_format, lambda x: apply(x, line))
        return shapes.unsqueeze(op, result, height)
    return with_channels_first(op, x, data_format, lambda x: apply(x, window))


def _filters(op: Builder, kernel: Value) -> Value:
    """`[*size, in, out]` as `[out, in, *size]`."""
    return shapes.transpose(op, kernel, [-1, -2, *range(kernel.rank - 2)])


def _groups(channels: Size, filters: Value) -> int:
    per_group = filters.dims[1]
    if isinstance(channels, int) and isinstance(per_group, int):
        return channels // per_group
    raise NoPattern("the number of channels is only known at run time")


@RULES("Conv2D Conv3D")
def conv(op: Builder, x: Value, kernel: Value, **attrs: Any) -> Value:
    filters = _filters(op, kernel)

    def apply(x: Value, window: Window) -> Value:
        weight = shapes.squeeze(op, filters, range(2, 2 + filters.rank - x.rank))
        return convolution.conv(op, x, weight, None, window, _groups(op.dim(x, 1), weight))

    return _slide(op, x, convolution.kernel_size(filters), attrs, apply)


@RULES("DepthwiseConv2dNative")
def depthwise_conv(op: Builder, x: Value, kernel: Value, **attrs: Any) -> Value:
    return conv(op, x, shapes.unsqueeze(op, shapes.flatten(op, kernel, 2), 2), **attrs)


@RULES("Conv2DBackpropInput Conv3DBackpropInputV2")
def conv_transpose(op: Builder, shape: Value, kernel: Value, x: Value, **attrs: Any) -> Value:
    data_format, filters, sizes = attrs["data_format"], _filters(op, kernel), op.sizes(shape)
    lengths = sizes if len(sizes) < x.rank else _space(sizes, data_format)
    groups = 1 if len(sizes) < x.rank else _groups(sizes[channel_axis(data_format)], filters)
    window = _window(op, lengths, convolution.kernel_size(filters), **_geometry(attrs))

    def apply(x: Value) -> Value:
        cut = replace(window, pads=convolution.pads_for_output(op, x, window, lengths))
        return convolution.conv_transpose(op, x, filters, None, cut, groups)

    return with_channels_first(op, x, data_format, apply)


def _pool(pattern: Rule) -> Rule:
    def rule(op: Builder, x: Value, ksize: Ints, **attrs: Any) -> Value:
        if any(
            values[axis] != 1
            for values in (ksize, attrs["strides"])
            for axis in (0, channel_axis(attrs["data_format"]))
        ):
            raise NoPattern("pooling over the batch or the channels is not implemented")
        return _slide(op, x, _space(ksize, attrs["data_format"]), attrs, lambda x, window: pattern(op, x, window))

    return rule


RULES.add({"MaxPool MaxPool3D": pooling.max_pool, "AvgPool AvgPool3D": pooling.avg_pool}, _pool)


@RULES("MaxPoolV2")
def max_pool_v2(op: Builder, x: Value, ksize: Value, strides: Value, **attrs: Any) -> Any:
    return RULES["MaxPool"](op, x, integers(op, ksize), strides=integers(op, strides), **attrs)


@RULES("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(
    op: Builder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    epsilon: float,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
) -> Value:
    axis = channel_axis(data_format) % x.rank
    if is_training:
        others = [i for i in range(x.rank) if i != axis]
        mean, variance = reductions.mean(op, x, others), reductions.variance(op, x, others)
    return normalization.batch_norm(op, x, mean, variance, scale, bias, epsilon, axis)
