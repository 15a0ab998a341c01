"""Windows in their general form: over any axes, and over an input that is spread out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns import convolution, indexing, padding, pooling, scatter, shapes, slices
from onnxport.patterns.graph import Builder, Value
from onnxport.patterns.windows import Window

Reduce = Literal["sum", "max", "min"]
REDUCES: tuple[Reduce, ...] = ("sum", "max", "min")


def identity(reduce: Reduce, dtype: DType) -> Any:
    return {"sum": 0, "max": dtypes.lowest(dtype), "min": dtypes.highest(dtype)}[reduce]


def conv_spread(op: Builder, x: Value, weight: Value, window: Window, spacing: Sequence[int], groups: int) -> Value:
    """A convolution of `x` with its elements `spacing` apart. At stride 1, that is a transposed convolution."""
    if all(step == 1 for step in spacing):
        return convolution.conv(op, x, weight, None, window, groups)
    if x.dtype != dtypes.FLOAT32 or any(stride != 1 for stride in window.strides):
        spread = slices.spread(op, x, [0, 0, *(step - 1 for step in spacing)], 0)
        return convolution.conv(op, spread, weight, None, window, groups)
    weight = indexing.flip(op, weight, range(2, weight.rank))
    weight = shapes.flatten(op, shapes.swap_axes(op, shapes.unflatten(op, weight, 0, [groups, -1]), 1, 2), 0, 1)
    cuts = [
        (reach - 1 - before, reach - 1 - after)
        for reach, (before, after) in zip(window.reach, window.pads, strict=True)
    ]
    return convolution.conv_transpose(op, x, weight, None, replace(window, strides=spacing, pads=cuts), groups)


def _as_image(op: Builder, x: Value, window: Window) -> tuple[Value, Window, list[int], int]:
    """`x` as `[batch, channels, *space]`, the window on its space, the permutation, and the number of added axes."""
    rows = list(zip(window.size, window.strides, window.dilations, window.pads, strict=True))
    still = [axis for axis, (size, stride, _, pads) in enumerate(rows) if (size, stride, pads) == (1, 1, (0, 0))]
    outer = [*still[:1], *still[1:][-1:]][: max(x.rank - 1, 0)]
    space = [axis for axis in range(x.rank) if axis not in outer]
    image = shapes.unsqueeze(op, shapes.transpose(op, x, outer + space), range(2 - len(outer)))
    size, strides, dilations, pads = ([rows[axis][i] for axis in space] for i in range(4))
    return image, Window(size, strides, dilations, pads), outer + space, 2 - len(outer)  # type: ignore[arg-type]


def reduce_window(op: Builder, x: Value, window: Window, reduce: Reduce) -> Value:
    """`window` has an entry for every axis."""
    if reduce == "min":
        return (
            -reduce_window(op, -x, window, "max")
            if x.is_float
            else op.BitwiseNot(reduce_window(op, op.BitwiseNot(x), window, "max"))
        )
    image, window, perm, added = _as_image(op, x, window)
    if image.rank > 5 or image.dtype not in dtypes.FLOATS or any(d != 1 for d in window.dilations):
        taps = window.taps(op, image, identity(reduce, x.dtype))
        pooled = taps[0]
        for tap in taps[1:]:
            pooled = pooled + tap if reduce == "sum" else op.Max(pooled, tap)
    elif reduce == "max":
        pooled = pooling.max_pool(op, image, window)
    else:
        if not window.has_constant_pads:
            image, window = padding.pad(op, image, window.pads), window.unpadded()
        pooled = pooling.avg_pool(op, image, window, count_pads=True) * shapes.product(window.size)
    return shapes.transpose(op, shapes.squeeze(op, pooled, range(added)), shapes.inverse(perm))


def to_maxima(op: Builder, source: Value, x: Value, window: Window) -> Value:
    """The gradient of a max pool: each element of `source` is added at the first maximum of its window of `x`."""
    image, window, perm, added = _as_image(op, x, window)
    source = shapes.unsqueeze(op, shapes.transpose(op, source, perm), range(added))
    places = shapes.flatten(op, pooling.max_pool_indices(op, image, window), 2)
    zeros = shapes.fill_like(op, shapes.flatten(op, image, 2), 0)
    sums = scatter.put_along(op, zeros, places, shapes.flatten(op, source, 2), 2, "add")
    return shapes.transpose(op, shapes.reshape(op, sums, op.shape(image)[added:]), shapes.inverse(perm))
