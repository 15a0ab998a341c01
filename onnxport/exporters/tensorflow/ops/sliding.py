"""Ops that slide a window: convolution, pooling and patches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, channel_axis, integers, with_channels_first
from onnxport.patterns import convolution, indexing, pooling, shapes
from onnxport.patterns import padding as paddings
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.patterns.windows import Window
from onnxport.registry import Rule

Ints = Sequence[int]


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


@RULES("Conv")
def conv_nd(op: Builder, x: Value, kernel: Value, batch_dims: int, groups: int, **attrs: Any) -> Value:
    batch = op.shape(x)[:batch_dims]
    attrs["data_format"] = "NCHW" if attrs["data_format"] == "CHANNELS_FIRST" else "NHWC"
    result = conv(op, shapes.flatten(op, x, 0, batch_dims - 1), kernel, **attrs)
    return shapes.unflatten(op, result, 0, batch)


@RULES("DepthwiseConv2dNativeBackpropInput")
def depthwise_conv_transpose(op: Builder, shape: Value, kernel: Value, x: Value, **attrs: Any) -> Value:
    return conv_transpose(op, shape, shapes.unsqueeze(op, shapes.flatten(op, kernel, 2), 2), x, **attrs)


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


def _pool_every_axis(op: Builder, x: Value, window: Window, padding: str, pattern: Rule) -> Value:
    """One axis at a time, since onnxruntime pools over three at most."""
    for axis, (size, stride) in enumerate(zip(window.size, window.strides, strict=True)):
        if (size, stride) != (1, 1):
            moved, line = shapes.move_axis(op, x, axis, -1), Window.of([size], [stride])
            *others, length = op.shape(moved)
            rows = shapes.reshape(op, moved, [shapes.product(others), 1, length])
            pooled = pattern(op, rows, line.same(op, [length]) if padding == "SAME" else line)
            x = shapes.move_axis(op, shapes.reshape(op, pooled, [*others, op.dim(pooled, 2)]), -1, axis)
    return x


def _pool(pattern: Rule) -> Rule:
    def rule(op: Builder, x: Value, ksize: Ints, **attrs: Any) -> Value:
        if any(
            values[axis] != 1
            for values in (ksize, attrs["strides"])
            for axis in (0, channel_axis(attrs["data_format"]))
        ):
            if attrs["padding"] == "EXPLICIT":
                raise NoPattern("pooling over the batch or the channels with explicit padding is not implemented")
            return _pool_every_axis(op, x, Window.of(ksize, attrs["strides"]), attrs["padding"], pattern)
        return _slide(op, x, _space(ksize, attrs["data_format"]), attrs, lambda x, window: pattern(op, x, window))

    return rule


RULES.add({"MaxPool MaxPool3D": pooling.max_pool, "AvgPool AvgPool3D": pooling.avg_pool}, _pool)


@RULES("MaxPoolV2")
def max_pool_v2(op: Builder, x: Value, ksize: Value, strides: Value, **attrs: Any) -> Any:
    return RULES["MaxPool"](op, x, integers(op, ksize), strides=integers(op, strides), **attrs)


@RULES("MaxPoolWithArgmax")
def max_pool_with_places(
    op: Builder, x: Value, ksize: Ints, strides: Ints, padding: str, include_batch_in_index: bool
) -> list[Value]:
    attrs = {"data_format": "NHWC", "strides": strides, "padding": padding}
    pixels = _slide(op, x, ksize[1:3], attrs, lambda x, window: pooling.max_pool_indices(op, x, window))
    batch, height, width, channels = op.shape(x)
    if include_batch_in_index:
        pixels = pixels + shapes.along(op, shapes.arange(op, 0, batch) * (height * width), 0, 4)
    places = pixels * channels + shapes.arange(op, 0, channels)
    return [RULES["MaxPool"](op, x, ksize, **attrs), op.cast(places, op.expected[1].dtype)]


def _taps(op: Builder, x: Value, size: Ints, strides: Ints, rates: Ints, padding: str, fill: Any = None) -> list[Value]:
    """What each place of the window sees, with the channels last."""
    window = _window(op, op.shape(x)[1:-1], size, data_format="NHWC", strides=strides, padding=padding, dilations=rates)
    return [shapes.channels_last(op, tap) for tap in window.taps(op, shapes.channels_first(op, x), fill)]


@RULES("ExtractImagePatches ExtractVolumePatches")
def patches(op: Builder, x: Value, ksizes: Ints, strides: Ints, padding: str, rates: Ints = ()) -> Value:
    """Two or three gathers, however large the patch is."""
    lengths = op.shape(x)[1:-1]
    window = _window(op, lengths, ksizes[1:-1], data_format="NHWC", strides=strides, padding=padding, dilations=rates)
    x = paddings.pad(op, x, [*window.pads, (0, 0)])
    for axis in reversed(range(len(lengths))):
        starts = shapes.arange(op, 0, op.dim(x, axis + 1) - window.reach[axis] + 1, window.strides[axis])
        offsets = shapes.arange(op, 0, window.reach[axis], window.dilations[axis])
        x = indexing.take(op, x, shapes.unsqueeze(op, starts, 1) + offsets, axis + 1)
    last = x.rank - 1
    return shapes.flatten(
        op, shapes.transpose(op, x, [0, *range(1, last, 2), *range(2, last, 2), last]), len(lengths) + 1
    )


@RULES("Dilation2D")
def dilation(op: Builder, x: Value, kernel: Value, strides: Ints, rates: Ints, padding: str) -> Value:
    size = convolution.kernel_size(shapes.with_rank(op, shapes.move_axis(op, kernel, 2, 0), 4))
    taps = _taps(op, x, size, strides, rates, padding, dtypes.lowest(x.dtype))
    inside = _taps(op, shapes.fill_like(op, x, True, dtypes.BOOL), size, strides, rates, padding)
    heights = shapes.unstack(op, shapes.flatten(op, kernel, 0, 1), len(taps), 0)
    best = op.constant(x.dtype.min, x.dtype)
    for tap, counts, height in zip(taps, inside, heights, strict=True):
        best = op.Where(op.And(counts, op.Greater(tap + height, best)), tap + height, best)
    return best
