"""Resizing the space axes of `[batch, channels, *space]`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from onnxport import dtypes
from onnxport.patterns import filters, indexing, shapes
from onnxport.patterns.graph import Builder, Size, Value

Grid = Literal["half_pixel", "align_corners", "asymmetric"]
"""Where output place `i` lies in the input: `(i + 0.5) * step - 0.5`, or `i * step` with or without the ends tied."""

Step = float | Value | None
"""The input distance between output places, if it is not the ratio of the lengths."""

Steps = Sequence[Step] | None


def spacing(op: Builder, have: Size, want: Size, grid: Grid, step: Step, dtype: dtypes.DType) -> Value:
    if grid == "align_corners":
        return op.tensor(have - 1, dtype) / op.tensor(shapes.larger(op, want - 1, 1), dtype)
    return op.tensor(have, dtype) / op.tensor(want, dtype) if step is None else op.tensor(step, dtype)


def _whole_factors(op: Builder, x: Value, lengths: Sequence[Size], steps: Steps) -> list[float] | None:
    """The factors of an enlargement by whole numbers."""
    factors = []
    for have, want, step in zip(op.shape(x)[2:], lengths, steps or [None] * len(lengths), strict=True):
        is_fixed = isinstance(have, int) and isinstance(want, int) and have
        if isinstance(step, Value) or (step is None and not is_fixed):
            return None
        factors.append(1 / step if step else want / have)
    return factors if all(isinstance(f, float) and f.is_integer() and f for f in factors) else None  # type: ignore[return-value]


def nearest(op: Builder, x: Value, lengths: Sequence[Size], grid: Grid, steps: Steps = None) -> Value:
    """Frameworks pick the source pixel in float32. ONNX's Resize rounds that differently, so it only doubles."""
    factors = _whole_factors(op, x, lengths, steps)
    if (
        factors
        and grid != "align_corners"
        and x.dtype == dtypes.FLOAT32
        and all(f in (1, 2, 4, 8, 16, 32) for f in factors)
    ):
        resized = op.Resize(
            x,
            None,
            [1.0, 1.0, *factors],
            mode="nearest",
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        )
        return op.declare(resized, [*x.dims[:2], *lengths])
    for axis, (want, step) in enumerate(zip(lengths, steps or [None] * len(lengths), strict=True), 2):
        have = op.dim(x, axis)
        places = shapes.arange(op, 0, want, dtype=dtypes.FLOAT32) + (0.5 if grid == "half_pixel" else 0.0)
        places = places * spacing(op, have, want, grid, step, dtypes.FLOAT32) + (
            0.5 if grid == "align_corners" else 0.0
        )
        x = indexing.take(op, x, op.Min(op.cast(places, dtypes.INT64), have - 1), axis)
    return x


def interpolate(
    op: Builder,
    x: Value,
    lengths: Sequence[Size],
    grid: Grid,
    steps: Steps = None,
    *,
    cubic: float | None = None,
    renormalize: bool = False,
) -> Value:
    """Linear, or cubic with that coefficient. Taps outside repeat the edge, or with `renormalize` are dropped."""
    by_ratio = grid == "align_corners" or not any(steps or ()) or _whole_factors(op, x, lengths, steps)
    if by_ratio and x.dtype in (dtypes.FLOAT32, dtypes.FLOAT16) and (x.rank == 4 or (x.rank == 5 and cubic is None)):
        resized = op.Resize(
            x,
            None,
            None,
            [*op.shape(x)[:2], *lengths],
            mode="linear" if cubic is None else "cubic",
            coordinate_transformation_mode=grid,
            cubic_coeff_a=cubic,
            exclude_outside=renormalize or None,
        )
        return op.declare(resized, [*x.dims[:2], *lengths])
    for axis, (want, step) in enumerate(zip(lengths, steps or [None] * len(lengths), strict=True), 2):
        have = op.dim(x, axis)
        places = centres(op, have, want, grid, step, filters.working_dtype(x))
        x = filters.apply(op, x, axis, filters.interpolating(op, have, places, cubic, renormalize=renormalize))
    return x


def centres(op: Builder, have: Size, want: Size, grid: Grid, step: Step, dtype: dtypes.DType) -> Value:
    """Where each output place lies in the input."""
    shift = 0.5 if grid == "half_pixel" else 0.0
    return (shapes.arange(op, 0, want, dtype=dtype) + shift) * spacing(op, have, want, grid, step, dtype) - shift
