"""Resizing by the kernels that take `align_corners` and `half_pixel_centers`, as TensorFlow's and MindSpore's do."""

from __future__ import annotations

from collections.abc import Mapping

from onnxport.patterns import filters, resize
from onnxport.patterns.graph import Builder, Size, Value

_CUBIC_TABLE = 1024
"""Cubic weights are looked up, for so many places between two pixels."""


def grid_of(align_corners: bool, half_pixel: bool) -> resize.Grid:
    return "align_corners" if align_corners else "half_pixel" if half_pixel else "asymmetric"


def cubic_by_table(op: Builder, x: Value, lengths: Mapping[int, Size], align_corners: bool, half_pixel: bool) -> Value:
    """`lengths` is by axis."""
    grid, slope = grid_of(align_corners, half_pixel), -0.5 if half_pixel else -0.75
    for axis, want in lengths.items():
        have = op.dim(x, axis)
        centres = op.Round(resize.centres(op, have, want, grid, None, x.dtype) * _CUBIC_TABLE) / _CUBIC_TABLE
        x = filters.apply(op, x, axis, filters.interpolating(op, have, centres, slope, renormalize=half_pixel))
    return x
