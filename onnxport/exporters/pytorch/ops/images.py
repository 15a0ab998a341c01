"""Resizing and sampling images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES
from onnxport.patterns import arithmetic, filters, resize, sampling, shapes
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.registry import Rule

_SMALL_IMAGE = 128
"""Up to this height plus width of the result, PyTorch finds the nearest pixels with another kernel."""


def _resized_to(
    op: Builder, x: Value, lengths: Sequence[Size] | None, scales: Sequence[Any]
) -> tuple[Sequence[Size], list[resize.Step]]:
    """The `.vec` overloads pass the scales as one list, and the others one by one."""
    factors = (
        list(scales[0] or [None] * (x.rank - 2))
        if len(scales) == 1 and not isinstance(scales[0], float)
        else list(scales)
    )
    if lengths is None:
        lengths = [
            have * int(f)
            if float(f).is_integer()
            else op.size(op.cast(op.tensor(have, dtypes.FLOAT64) * f, dtypes.INT64))
            for have, f in zip(op.shape(x)[2:], factors, strict=True)
        ]
    return lengths, [1 / f if f else None for f in factors]


def _snapped(
    op: Builder, x: Value, lengths: Sequence[Size], steps: list[resize.Step], factor: int = 1, applies: Any = True
) -> list[resize.Step]:
    """PyTorch ignores a scale that is a little above `factor`, where the result is exactly so many times as long."""

    def snapped(have: Size, want: Size, step: resize.Step) -> resize.Step:
        if not isinstance(step, float) or not factor < 1 / step < factor + 1:
            return step
        chosen = op.Where(op.And(op.Equal(have * factor, want), applies), 1 / factor, op.constant(step, dtypes.FLOAT64))
        return chosen.scalar or chosen

    return list(map(snapped, op.shape(x)[2:], lengths, steps))


def _nearest(grid: resize.Grid) -> Rule:
    def rule(op: Builder, x: Value, size: Sequence[Size] | None, *scales: Any) -> Value:
        lengths, steps = _resized_to(op, x, size, scales)
        if grid == "asymmetric" and x.rank == 4:
            is_small = op.LessOrEqual(lengths[0] + lengths[1], _SMALL_IMAGE)
            for factor in (1, 2):
                steps = _snapped(op, x, lengths, steps, factor, is_small)
        return resize.nearest(op, x, lengths, grid, steps)

    return rule


def _separable(op: Builder, x: Value, lengths: Sequence[Size], steps: list[resize.Step], taps: Rule) -> Value:
    """The last axis comes first, which matters for bytes, as they are rounded in between."""
    is_bytes, steps = x.dtype == dtypes.UINT8, _snapped(op, x, lengths, steps)
    dtype = dtypes.FLOAT64 if is_bytes else filters.working_dtype(x)
    for axis, (want, step) in reversed(list(enumerate(zip(lengths, steps, strict=True), 2))):
        chosen = taps(op.dim(x, axis), want, step, dtype)
        x = (filters.apply_to_bytes if is_bytes else filters.apply)(op, x, axis, chosen)
    return x


def _interpolation(cubic: float | None) -> Rule:
    def rule(op: Builder, x: Value, size: Sequence[Size] | None, align_corners: bool, *scales: Any) -> Value:
        lengths, steps = _resized_to(op, x, size, scales)
        grid: resize.Grid = "align_corners" if align_corners else "half_pixel"

        def taps(have: Size, want: Size, step: resize.Step, dtype: dtypes.DType) -> filters.Taps:
            return filters.interpolating(op, have, resize.centres(op, have, want, grid, step, dtype), cubic)

        if not x.is_float:
            return _separable(op, x, lengths, steps, taps)
        if cubic is None:
            steps = _snapped(op, x, lengths, steps)
        return resize.interpolate(op, x, lengths, grid, steps, cubic=cubic)

    return rule


def _antialiased(kernel: filters.Kernel) -> Rule:
    def rule(op: Builder, x: Value, size: Sequence[Size] | None, align_corners: bool, *scales: Any) -> Value:
        def taps(have: Size, want: Size, step: resize.Step, dtype: dtypes.DType) -> filters.Taps:
            step = resize.spacing(op, have, want, "align_corners" if align_corners else "half_pixel", step, dtype)
            if align_corners:
                step = op.Where(op.Equal(want, 1), op.cast(op.Equal(have, 1), dtype), step)
            centres = (shapes.arange(op, 0, want, dtype=dtype) + 0.5) * step
            return filters.smoothing(op, have, centres, kernel, op.Max(step, 1))

        return _separable(op, x, *_resized_to(op, x, size, scales), taps)

    return rule


RULES.add(
    {
        "upsample_nearest1d upsample_nearest2d upsample_nearest3d": _nearest("asymmetric"),
        "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d": _nearest("half_pixel"),
        "upsample_linear1d upsample_bilinear2d upsample_trilinear3d": _interpolation(None),
        "upsample_bicubic2d": _interpolation(-0.75),
        "_upsample_bilinear2d_aa": _antialiased(filters.TRIANGLE),
        "_upsample_bicubic2d_aa": _antialiased(filters.cubic(-0.5)),
        "_upsample_lanczos2d_aa": _antialiased(filters.lanczos(3)),
    }
)


@RULES("grid_sampler grid_sampler_2d grid_sampler_3d")
def grid_sample(op: Builder, x: Value, grid: Value, mode: int, padding: int, align_corners: bool) -> Value:
    border = ("zeros", "border", "reflection")[padding]
    return sampling.grid_sample(op, x, grid, ("linear", "nearest", "cubic")[mode], border, align_corners)


@RULES("affine_grid_generator onnxport::affine_grid")
def affine_grid(op: Builder, matrices: Value, size: Sequence[Size], align_corners: bool) -> Value:
    return op.cast(sampling.affine_grid(op, arithmetic.widened(op, matrices), size[2:], align_corners), matrices.dtype)
