"""Rounding floats to a grid, as training for quantisation does. QuantizeLinear would send ties another way."""

from __future__ import annotations

from onnxport.patterns.graph import Builder, Value


def snap_affine(op: Builder, x: Value, low: Value, high: Value, first: int, last: int) -> Value:
    """Levels `first` to `last` span `low` to `high`, moved so that one of them is 0. Ties go up."""
    step, per_unit = (high - low) / (last - first), (last - first) / (high - low)
    zero = op.Floor(op.Clip(first - low / step, first, last) + 0.5)
    bottom, top = (first - zero) * step, (last - zero) * step
    raised = op.Max(op.Min(x, top), bottom) - bottom
    return op.Floor(raised * per_unit - op.Floor(-bottom * per_unit + 0.5) + 0.5) * step


def snap_scaled(
    op: Builder, x: Value, low: Value, high: Value, first: int, last: int, *, clip: bool, ties_up: bool
) -> Value:
    """Level 0 is 0, and the step is the smallest with which levels `first` to `last` cover `low` to `high`."""
    from_low = op.Where(op.Greater(low * first, 0), first / low, x.dtype.max)
    from_high = op.Where(op.Greater(high * last, 0), last / high, x.dtype.max)
    low_decides = op.Less(from_low, from_high)
    step = op.Where(low_decides, low / first, high / last)
    if clip:
        x = op.Max(op.Min(x, op.Where(low_decides, step * last, high)), op.Where(low_decides, low, step * first))
    levels = x * op.Min(from_low, from_high)
    return (op.Floor(levels + 0.5) if ties_up else op.Round(levels)) * step
