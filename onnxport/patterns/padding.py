"""Padding, in every mode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from onnxport import dtypes
from onnxport.patterns import indexing, shapes
from onnxport.patterns.graph import Builder, Size, Value

Mode = Literal["constant", "reflect", "symmetric", "edge", "wrap"]
Pads = Sequence[tuple[Size, Size]]
"""How much to add before and after each axis. A negative amount removes."""


def pad(op: Builder, x: Value, pads: Pads, mode: Mode = "constant", value: Any = None) -> Value:
    """Pad the last `len(pads)` axes. The pattern of each mode repeats as far as the pads reach."""
    pads = [(0, 0)] * (x.rank - len(pads)) + [(op.size(before), op.size(after)) for before, after in pads]
    if all(pair == (0, 0) for pair in pads):
        return x
    if x.dtype == dtypes.STRING and mode == "constant":
        inside = pad(op, shapes.fill_like(op, x, True, dtypes.BOOL), pads)
        return op.Where(inside, pad(op, x, pads, "edge"), "" if value is None else value)
    if mode == "constant" or _has_kernel(op, x, pads, mode):
        fill = None if value is None else shapes.reshape(op, op.tensor(value, x.dtype), [])
        if fill and repr(fill.scalar) in ("0", "0.0", "False"):
            fill = None
        befores, afters = zip(*pads, strict=True)
        padded = op.Pad(x, [*befores, *afters], fill, mode=None if mode == "constant" else mode)
        return op.declare(padded, [dim if pair == (0, 0) else None for dim, pair in zip(x.dims, pads, strict=True)])
    for axis, (before, after) in enumerate(pads):
        if (before, after) != (0, 0):
            x = indexing.take(op, x, _sources(op, op.dim(x, axis), before, after, mode), axis)
    return x


def _has_kernel(op: Builder, x: Value, pads: Pads, mode: Mode) -> bool:
    """ONNX's Pad has no symmetric mode, crops before it pads, and reflects only once."""
    if mode == "symmetric" or (mode == "wrap" and op.opset < 19) or x.dtype == dtypes.STRING or 0 in x.dims:
        return False
    if mode == "wrap" and x.numel is None:  # onnxruntime cannot wrap an empty tensor
        return False
    for dim, pair in zip(x.dims, pads, strict=True):
        for amount in pair:
            if not isinstance(amount, int) or amount < 0 or (isinstance(dim, int) and amount >= dim):
                return False
    return True


def _sources(op: Builder, length: Size, before: Size, after: Size, mode: Mode) -> Value:
    """For each place of the padded axis, the place in the input that it copies."""
    places = shapes.arange(op, -before, length + after)
    if mode == "edge":
        return op.Min(op.Max(places, 0), length - 1)
    period = shapes.larger(op, {"wrap": length, "symmetric": 2 * length, "reflect": 2 * length - 2}[mode], 1)
    places = op.Mod(places, period)
    return places if mode == "wrap" else op.Min(places, period - int(mode == "symmetric") - places)


def crop(op: Builder, x: Value, amounts: Pads) -> Value:
    """Remove so much from each end of the last `len(amounts)` axes."""
    spans = {}
    for axis, (before, after) in enumerate(amounts, x.rank - len(amounts)):
        spans[axis] = indexing.Span(before, (-after or None) if isinstance(after, int) else op.dim(x, axis) - after)
    return indexing.slice_axes(op, x, spans)
