"""Images, which TensorFlow keeps as `[batch, height, width, channels]`."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, with_channels_first
from onnxport.patterns import resize
from onnxport.patterns.graph import Builder, Value


def _grid(align_corners: bool, half_pixel_centers: bool) -> resize.Grid:
    return "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"


@RULES("ResizeNearestNeighbor")
def nearest(op: Builder, x: Value, size: Value, align_corners: bool, half_pixel_centers: bool) -> Value:
    grid = _grid(align_corners, half_pixel_centers)
    return with_channels_first(op, x, "NHWC", lambda x: resize.nearest(op, x, op.sizes(size), grid))


@RULES("ResizeBilinear")
def bilinear(op: Builder, x: Value, size: Value, align_corners: bool, half_pixel_centers: bool) -> Value:
    grid = _grid(align_corners, half_pixel_centers)
    return with_channels_first(
        op, op.cast(x, dtypes.FLOAT32), "NHWC", lambda x: resize.interpolate(op, x, op.sizes(size), grid)
    )
