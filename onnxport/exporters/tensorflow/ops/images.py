"""Images, which TensorFlow keeps as `[batch, height, width, channels]`."""

from __future__ import annotations

from typing import cast

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, to_result, with_channels_first
from onnxport.patterns import arithmetic, colors, filters, pixel_grids, resize, sampling, shapes
from onnxport.patterns.graph import Builder, Value
from onnxport.registry import Rule

_KERNELS = {
    "box": filters.BOX,
    "triangle": filters.TRIANGLE,
    "gaussian": filters.GAUSSIAN,
    "keyscubic": filters.cubic(-0.5),
    "mitchellcubic": filters.cubic(-1 / 3, 1 / 3),
    **{f"lanczos{radius}": filters.lanczos(radius) for radius in (1, 3, 5)},
}


@RULES("ResizeNearestNeighbor")
def nearest(op: Builder, x: Value, size: Value, align_corners: bool, half_pixel_centers: bool) -> Value:
    grid = pixel_grids.grid_of(align_corners, half_pixel_centers)
    return with_channels_first(op, x, "NHWC", lambda x: resize.nearest(op, x, op.sizes(size), grid))


@RULES("ResizeBilinear")
def bilinear(op: Builder, x: Value, size: Value, align_corners: bool, half_pixel_centers: bool) -> Value:
    grid = pixel_grids.grid_of(align_corners, half_pixel_centers)
    return with_channels_first(
        op, op.cast(x, dtypes.FLOAT32), "NHWC", lambda x: resize.interpolate(op, x, op.sizes(size), grid)
    )


@RULES("ResizeBicubic")
def bicubic(op: Builder, x: Value, size: Value, align_corners: bool, half_pixel_centers: bool) -> Value:
    lengths = dict(enumerate(op.sizes(size), 1))
    return pixel_grids.cubic_by_table(op, op.cast(x, dtypes.FLOAT32), lengths, align_corners, half_pixel_centers)


@RULES("ResizeArea")
def area(op: Builder, x: Value, size: Value, align_corners: bool) -> Value:
    x, steps = op.cast(x, dtypes.FLOAT32), []
    for axis, want in reversed(list(enumerate(op.sizes(size), 1))):
        have = op.dim(x, axis)
        step = resize.spacing(op, have, want, "asymmetric", None, x.dtype)
        if align_corners:
            tied = resize.spacing(op, have, want, "align_corners", None, x.dtype)
            step = op.Where(op.Greater(shapes.smaller(op, have, want), 1), tied, step)
        x = filters.apply_in_order(op, x, axis, filters.integrating(op, have, want, step))
        steps.append(step)
    return x * op.Reciprocal(steps[0] * steps[1])


@RULES("ScaleAndTranslate")
def scale_and_translate(
    op: Builder, x: Value, size: Value, scales: Value, shifts: Value, kernel_type: str, antialias: bool
) -> Value:
    """An output place whose centre is outside the input is 0."""
    x = op.cast(x, dtypes.FLOAT32)
    for axis, want in enumerate(op.sizes(size), 1):
        have, step = op.dim(x, axis), op.Reciprocal(op.Gather(scales, axis - 1))
        centres = (shapes.arange(op, 0, want, dtype=x.dtype) + 0.5) * step - step * op.Gather(shifts, axis - 1)
        stretch = op.Max(step, 1) if antialias else op.constant(1.0)
        places, weights = filters.smoothing(op, have, centres, _KERNELS[kernel_type.lower()], stretch)
        is_outside = op.Or(op.Less(centres, 0), op.Greater(centres, op.tensor(have, x.dtype)))
        x = filters.apply(op, x, axis, filters.Taps(places, op.Where(shapes.unsqueeze(op, is_outside, 1), 0, weights)))
    return x


@RULES("CropAndResize")
def crop_and_resize(
    op: Builder, x: Value, boxes: Value, which: Value, size: Value, method: str, extrapolation_value: float
) -> Value:
    return sampling.crop_and_resize(
        op, to_result(op, x), boxes, which, op.sizes(size), extrapolation_value, nearest=method == "nearest"
    )


@RULES("ImageProjectiveTransformV2 ImageProjectiveTransformV3")
def project(
    op: Builder,
    x: Value,
    matrices: Value,
    size: Value,
    fill: Value | None = None,
    *,
    interpolation: str,
    fill_mode: str,
) -> Value:
    is_nearest, border = interpolation == "NEAREST", cast(sampling.Border, fill_mode.lower())
    dtype = x.dtype if is_nearest else dtypes.FLOAT32
    fill = op.cast(to_result(op, 0 if fill is None else fill), dtype)
    return to_result(
        op, sampling.project(op, op.cast(x, dtype), matrices, op.sizes(size), border, fill, nearest=is_nearest)
    )


def _adjusting(pattern: Rule) -> Rule:
    return lambda op, x, amount: to_result(op, pattern(op, arithmetic.widened(op, x), amount))


RULES.add({"RGBToHSV": colors.rgb_to_hsv, "HSVToRGB": colors.hsv_to_rgb})
RULES.add(
    {
        "AdjustHue": colors.adjust_hue,
        "AdjustSaturation": colors.adjust_saturation,
        "AdjustContrastv2": colors.adjust_contrast,
    },
    _adjusting,
)
