"""Convolution, pooling and resizing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from onnxport.exporters.mindspore.ops.table import RULES, pairs, require_channels_first, sizes, to_result
from onnxport.patterns import convolution, pixel_grids, pooling, resize, sampling, shapes
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.patterns.windows import Window
from onnxport.registry import Rule

Ints = Sequence[int]

_PAD_MODES = ("pad", "same", "valid")
"""By MindSpore's code."""


def _window(
    op: Builder,
    lengths: Sequence[Size],
    size: Ints,
    strides: Ints,
    pad_mode: str | int,
    pad_list: Ints = (),
    dilations: Ints = (),
) -> Window:
    """Lists may start with items for the batch and the channels."""
    count = len(lengths)
    mode = _PAD_MODES[pad_mode] if isinstance(pad_mode, int) else pad_mode.lower()
    pads = pairs(pad_list) if mode in ("pad", "calculated") else ()
    window = Window.of(size[-count:], strides[-count:], dilations[-count:], pads)
    return window.same(op, lengths) if mode == "same" else window


def _conv_window(op: Builder, lengths: Sequence[Size], attrs: dict[str, Any]) -> Window:
    """The other attributes repeat these, or the weight's shape."""
    require_channels_first(attrs["format"])
    pad = attrs["pad"]
    pads = [pad] * 2 * len(lengths) if isinstance(pad, int) else pad
    return _window(op, lengths, attrs["kernel_size"], attrs["stride"], attrs["pad_mode"], pads, attrs["dilation"])


@RULES("Conv2D Conv3D")
def conv(op: Builder, x: Value, weight: Value, group: int, **attrs: Any) -> Value:
    return convolution.conv(op, x, weight, None, _conv_window(op, op.shape(x)[2:], attrs), group)


@RULES("Conv2DTranspose Conv2DBackpropInput")
def conv_transpose(op: Builder, x: Value, weight: Value, shape: Any, group: int, **attrs: Any) -> Value:
    lengths = sizes(op, shape)[2:]
    window = _conv_window(op, lengths, attrs)
    cut = replace(window, pads=convolution.pads_for_output(op, x, window, lengths))
    return convolution.conv_transpose(op, x, weight, None, cut, group)


@RULES("Conv3DTranspose")
def conv3d_transpose(op: Builder, x: Value, weight: Value, input_size: Ints, **attrs: Any) -> Value:
    if min(input_size[2:]) < 0:
        raise NoPattern("dynamic space axes are not implemented")
    return conv_transpose(op, x, weight, input_size, **attrs)


def _pool(pattern: Rule) -> Rule:
    def rule(op: Builder, x: Value, kernel_size: Ints, strides: Ints, pad_mode: Any, format: Any) -> Value:
        require_channels_first(format)
        return pattern(op, x, _window(op, op.shape(x)[2:], kernel_size, strides, pad_mode))

    return rule


RULES.add({"MaxPool": pooling.max_pool, "AvgPool": pooling.avg_pool}, _pool)


@RULES("MaxPool3D")
def max_pool_3d(
    op: Builder, x: Value, kernel_size: Ints, strides: Ints, pad_mode: str, pad_list: Ints, ceil_mode: int, format: str
) -> Value:
    window = _window(op, op.shape(x)[2:], kernel_size, strides, pad_mode, pad_list)
    return pooling.max_pool(op, x, window, ceil=ceil_mode == 1)


@RULES("AvgPool3D")
def avg_pool_3d(op: Builder, x: Value, pad_mode: str, count_include_pad: bool, **attrs: Any) -> Value:
    window = _window(op, op.shape(x)[2:], attrs["kernel_size"], attrs["strides"], pad_mode, attrs["pad_list"])
    divisor = attrs["divisor_override"] or None
    return pooling.avg_pool(op, x, window, count_pads=count_include_pad, ceil=attrs["ceil_mode"], divisor=divisor)


@RULES("MaxPool3DWithArgmax MaxPoolWithArgmaxV2")
def max_pool_with_places(
    op: Builder, x: Value, strides: Ints, pads: Ints, ceil_mode: bool, **attrs: Any
) -> list[Value]:
    both_sides = [amount for amount in pads[2 - x.rank :] for _ in range(2)]
    size = attrs.get("ksize") or attrs["kernel_size"]
    window = _window(op, op.shape(x)[2:], size, strides, "pad", both_sides, attrs["dilation"])
    places = pooling.max_pool_indices(op, x, window, ceil=ceil_mode)
    return [pooling.max_pool(op, x, window, ceil=ceil_mode), op.cast(places, op.expected[1].dtype)]


def _adaptive_lengths(op: Builder, x: Value, output_size: Ints) -> list[Size]:
    """A length of -1 keeps the axis."""
    if x.rank != len(output_size) + 2:
        raise NoPattern("an input without a batch axis is not implemented")
    return [op.dim(x, axis) if size == -1 else size for axis, size in enumerate(output_size, 2)]


@RULES("AdaptiveAvgPool2D AdaptiveAvgPool3D AdaptiveAvgPool2DExt")
def adaptive_avg_pool(op: Builder, x: Value, output_size: Ints) -> Value:
    return pooling.adaptive_pool(op, x, _adaptive_lengths(op, x, output_size))


@RULES("AdaptiveMaxPool2D")
def adaptive_max_pool(op: Builder, x: Value, output_size: Ints) -> list[Value]:
    lengths = _adaptive_lengths(op, x, output_size)
    return [pooling.adaptive_pool(op, x, lengths, maximum=True), pooling.adaptive_max_indices(op, x, lengths)]


@RULES("ResizeNearestNeighbor ResizeNearestNeighborV2")
def nearest(op: Builder, x: Value, size: Any, align_corners: bool, half_pixel: bool) -> Value:
    return resize.nearest(op, x, sizes(op, size), pixel_grids.grid_of(align_corners, half_pixel))


@RULES("ResizeBilinearV2")
def bilinear(op: Builder, x: Value, size: Any, align_corners: bool, half_pixel: bool) -> Value:
    return resize.interpolate(op, to_result(op, x), sizes(op, size), pixel_grids.grid_of(align_corners, half_pixel))


@RULES("ResizeBicubic")
def bicubic(op: Builder, x: Value, size: Any, align_corners: bool, half_pixel: bool) -> Value:
    return pixel_grids.cubic_by_table(op, x, dict(enumerate(sizes(op, size), 2)), align_corners, half_pixel)


@RULES("ResizeLinear1D")
def linear(op: Builder, x: Value, size: Any, grid: int) -> Value:
    grids: dict[int, resize.Grid] = {1: "align_corners", 2: "half_pixel"}
    return resize.interpolate(op, x, sizes(op, size), grids[grid])


@RULES("GridSampler2D GridSampler3D")
def grid_sample(op: Builder, x: Value, grid: Value, mode: int, padding: int, align_corners: bool) -> Value:
    border = ("zeros", "border", "reflection")[padding]
    return sampling.grid_sample(op, x, grid, ("linear", "nearest")[mode], border, align_corners)


@RULES("Im2Col")
def columns(
    op: Builder, x: Value, ksizes: Ints, strides: Ints, dilations: Ints, pads: Ints, padding_mode: str
) -> Value:
    """`[batch, channels, places in the window, windows]`. A list of one item is for both axes."""
    both_sides = [amount for amount in (*pads, *pads)[:2] for _ in range(2)] if len(pads) < 4 else pads
    size, strides, dilations = ((*items, *items) for items in (ksizes, strides, dilations))
    window = _window(op, op.shape(x)[2:], size, strides, padding_mode, both_sides, dilations)
    return shapes.flatten(op, shapes.stack(op, window.taps(op, x), 2), 3)
