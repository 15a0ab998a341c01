"""Colours, with the three channels on the last axis."""

from __future__ import annotations

from onnxport.patterns import reductions, shapes
from onnxport.patterns.graph import Builder, Value


def _channels(op: Builder, image: Value) -> list[Value]:
    return shapes.split(op, image, [1, 1, 1], -1)


def _hue_and_range(op: Builder, rgb: Value) -> tuple[Value, Value, Value]:
    """The hue from 0 to 1, the brightest channel and the darkest."""
    red, green, blue = _channels(op, rgb)
    top, bottom = op.Max(red, green, blue), op.Min(red, green, blue)
    spread = top - bottom
    others = op.Where(op.Equal(green, top), (blue - red) / spread + 2, (red - green) / spread + 4)
    hue = op.Where(op.Greater(spread, 0), op.Where(op.Equal(red, top), (green - blue) / spread, others) / 6, 0)
    return op.Where(op.Less(hue, 0), hue + 1, hue), top, bottom


def _shade(op: Builder, hue: Value, top: Value, bottom: Value) -> Value:
    """The inverse of `_hue_and_range`."""
    pure = op.Clip(op.Abs(hue * 6 - [3.0, 2.0, 4.0]) * [1.0, -1.0, -1.0] + [-1.0, 2.0, 2.0], 0, 1)
    return top * pure + bottom * (1 - pure)


def _saturation(op: Builder, top: Value, bottom: Value) -> Value:
    return op.Where(op.Greater(top, 0), (top - bottom) / top, 0)


def rgb_to_hsv(op: Builder, rgb: Value) -> Value:
    hue, top, bottom = _hue_and_range(op, rgb)
    return shapes.concat(op, [hue, _saturation(op, top, bottom), top], -1)


def hsv_to_rgb(op: Builder, hsv: Value) -> Value:
    hue, saturation, top = _channels(op, hsv)
    return _shade(op, hue, top, (1 - saturation) * top)


def adjust_hue(op: Builder, rgb: Value, turn: Value) -> Value:
    hue, top, bottom = _hue_and_range(op, rgb)
    return _shade(op, hue + turn - op.Floor(hue + turn), top, bottom)


def adjust_saturation(op: Builder, rgb: Value, factor: Value) -> Value:
    hue, top, bottom = _hue_and_range(op, rgb)
    return _shade(op, hue, top, (1 - op.Clip(_saturation(op, top, bottom) * factor, 0, 1)) * top)


def adjust_contrast(op: Builder, image: Value, factor: Value) -> Value:
    mean = reductions.mean(op, image, [-3, -2], keep=True)
    return (image - mean) * factor + mean
