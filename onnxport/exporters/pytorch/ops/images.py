"""Resizing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES
from onnxport.patterns import resize
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.registry import Rule


def _resized_to(
    op: Builder, x: Value, lengths: Sequence[Size] | None, scales: Sequence[Any]
) -> tuple[Sequence[Size], resize.Steps]:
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


def _nearest(grid: resize.Grid) -> Rule:
    def rule(op: Builder, x: Value, size: Sequence[Size] | None, *scales: Any) -> Value:
        lengths, steps = _resized_to(op, x, size, scales)
        return resize.nearest(op, x, lengths, grid, steps)

    return rule


def _interpolation(cubic: float | None) -> Rule:
    def rule(op: Builder, x: Value, size: Sequence[Size] | None, align_corners: bool, *scales: Any) -> Value:
        if not x.is_float:
            raise NoPattern("only floats can be interpolated")
        lengths, steps = _resized_to(op, x, size, scales)
        return resize.interpolate(
            op, x, lengths, "align_corners" if align_corners else "half_pixel", steps, cubic=cubic
        )

    return rule


RULES.add(
    {
        "upsample_nearest1d upsample_nearest2d upsample_nearest3d": _nearest("asymmetric"),
        "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d": _nearest("half_pixel"),
        "upsample_linear1d upsample_bilinear2d upsample_trilinear3d": _interpolation(None),
        "upsample_bicubic2d": _interpolation(-0.75),
    }
)
