"""Reading images at computed places. They are `[batch, height, width, channels]` unless it says otherwise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from onnxport import dtypes
from onnxport.patterns import division, indexing, shapes
from onnxport.patterns.graph import Builder, NoPattern, Size, Value

Border = Literal["constant", "nearest", "reflect", "wrap"]


def _within(op: Builder, places: Value, length: Size) -> Value:
    return op.And(op.GreaterOrEqual(places, 0), op.LessOrEqual(places, op.tensor(length - 1, places.dtype)))


def _filled(op: Builder, values: Value, images: Value, y: Value, x: Value, fill: Value) -> Value:
    inside = op.And(_within(op, y, op.dim(images, 1)), _within(op, x, op.dim(images, 2)))
    return op.Where(shapes.unsqueeze(op, inside, -1), values, fill)


def _pixels(op: Builder, images: Value, which: Value, y: Value, x: Value, fill: Value | None) -> Value:
    """`y` and `x` are whole floats. Outside is `fill`, or without one any pixel."""
    _, height, width, _ = op.shape(images)
    row, column = (
        op.cast(op.Where(_within(op, places, length), places, 0), dtypes.INT64)
        for places, length in ((y, height), (x, width))
    )
    values = indexing.take(op, shapes.flatten(op, images, 0, 2), (which * height + row) * width + column)
    return values if fill is None else _filled(op, values, images, y, x, fill)


Blend = Callable[[Builder, Value, Callable[[Value], Value]], Value]
"""From places on one axis and a way to read whole places, the values. The order of its arithmetic is TensorFlow's,
since a result that is cut to an integer shows the last bit."""


def _nearest(op: Builder, places: Value, read: Callable[[Value], Value]) -> Value:
    whole = division.trunc(op, places)
    return read(whole + division.trunc(op, 2 * (places - whole)))  # halves go away from 0


def _by_difference(op: Builder, places: Value, read: Callable[[Value], Value]) -> Value:
    low = read(op.Floor(places))
    return low + (read(op.Ceil(places)) - low) * shapes.unsqueeze(op, places - op.Floor(places), -1)


def _by_weights(op: Builder, places: Value, read: Callable[[Value], Value]) -> Value:
    low, high = op.Floor(places), op.Floor(places) + 1
    return shapes.unsqueeze(op, high - places, -1) * read(low) + shapes.unsqueeze(op, places - low, -1) * read(high)


def _sample(op: Builder, images: Value, which: Value, y: Value, x: Value, blend: Blend, fill: Value | None) -> Value:
    """`which` has the image for each result, and `y` and `x` broadcast to `[results, height, width]`."""
    which = shapes.unsqueeze(op, op.cast(which, dtypes.INT64), [1, 2])
    return blend(op, y, lambda row: blend(op, x, lambda column: _pixels(op, images, which, row, column, fill)))


def crop_and_resize(
    op: Builder, images: Value, boxes: Value, which: Value, size: Sequence[Size], fill: float, *, nearest: bool
) -> Value:
    """`boxes` has top, left, bottom and right, from 0 to 1 between the centres of the corner pixels."""
    top, left, bottom, right = shapes.split(op, boxes, [1] * 4, 1)

    def places(start: Value, stop: Value, have: Size, want: Size) -> Value:
        extent, gaps = op.tensor(have - 1, boxes.dtype), op.tensor(want - 1, boxes.dtype)
        spread = start * extent + shapes.arange(op, 0, want, dtype=boxes.dtype) * ((stop - start) * extent / gaps)
        return op.Where(op.Equal(gaps, 0), (start + stop) * 0.5 * extent, spread)

    y = shapes.unsqueeze(op, places(top, bottom, op.dim(images, 1), size[0]), 2)
    x = shapes.unsqueeze(op, places(left, right, op.dim(images, 2), size[1]), 1)
    values = _sample(op, images, which, y, x, _nearest if nearest else _by_difference, None)
    return _filled(op, values, images, y, x, op.constant(fill, images.dtype))


def _brought_inside(op: Builder, places: Value, length: Size, border: Border) -> Value:
    if border == "constant":
        return places
    size = op.tensor(length, places.dtype)
    if border == "reflect":
        folded = op.Abs(places) - 2 * size * op.Floor(op.Abs(places) / (2 * size))
        back = op.Where(op.Less(places, 0), op.Greater(folded, size), op.GreaterOrEqual(folded, size))
        ahead = op.cast(op.Less(places, 0), places.dtype)
        places = op.Where(back, 2 * size - folded - (1 - ahead), folded - ahead)
    elif border == "wrap":  # TensorFlow counts the turns with one pixel less than it moves by
        turns = op.Floor(op.Abs(places) / op.Max(size - 1, 1))
        beyond = op.Where(op.Greater(places, size - 1), places - size * turns, places)
        places = op.Where(op.Less(places, 0), places + size * (turns + 1), beyond)
    return op.Min(op.Max(places, 0), size - 1)


def project(
    op: Builder, images: Value, transforms: Value, size: Sequence[Size], border: Border, fill: Value, *, nearest: bool
) -> Value:
    """Each row of `transforms` is a 3 by 3 matrix without its last 1, which takes an output place to the input."""
    rows = shapes.unsqueeze(op, shapes.arange(op, 0, size[0], dtype=transforms.dtype), 1)
    columns = shapes.arange(op, 0, size[1], dtype=transforms.dtype)
    t = shapes.split(op, shapes.unsqueeze(op, transforms, 1), [1] * 8, 2)
    depth = t[6] * columns + t[7] * rows + 1
    x = _brought_inside(op, (t[0] * columns + t[1] * rows + t[2]) / depth, op.dim(images, 2), border)
    y = _brought_inside(op, (t[3] * columns + t[4] * rows + t[5]) / depth, op.dim(images, 1), border)
    values = _sample(
        op, images, shapes.arange(op, 0, op.dim(images, 0)), y, x, _nearest if nearest else _by_weights, fill
    )
    return op.Where(shapes.unsqueeze(op, op.Equal(depth, 0), -1), fill, values)


def grid_sample(op: Builder, x: Value, grid: Value, mode: str, border: str, align_corners: bool) -> Value:
    """ONNX's GridSample, with the names of opset 20. Here the channels come first."""
    if op.opset < 20:
        if x.rank == 5:
            raise NoPattern("sampling a volume needs opset 20")
        mode = mode if mode == "nearest" else f"bi{mode}"
    if (mode, border) == ("nearest", "reflection"):  # onnxruntime would round before it reflects
        inside = 1 - op.Abs(grid + 1 - 4 * op.Floor((grid + 1) / 4) - 2)
        grid, border = op.Where(op.Greater(op.Abs(grid), 1), inside, grid), "border"
    return op.GridSample(x, grid, mode=mode, padding_mode=border, align_corners=int(align_corners))


def affine_grid(op: Builder, matrices: Value, lengths: Sequence[Size], align_corners: bool) -> Value:
    """`[batch, *lengths, axes]`: the places from -1 to 1, last axis first, each moved by its matrix."""
    coordinates = []
    for axis, length in enumerate(lengths):
        size = op.tensor(length, matrices.dtype)
        offsets = 2 * shapes.arange(op, 0, length, dtype=matrices.dtype) + 1 - size
        places = offsets / (op.Max(size - 1, 1) if align_corners else size)
        coordinates.append(shapes.broadcast_to(op, shapes.along(op, places, axis, len(lengths)), lengths))
    points = shapes.stack(op, [*reversed(coordinates), shapes.fill(op, lengths, 1, matrices.dtype)], -1)
    moved = op.MatMul(shapes.flatten(op, points, 0, -2), shapes.swap_axes(op, matrices))
    return shapes.unflatten(op, moved, 1, lengths)
