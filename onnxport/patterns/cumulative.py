"""Running totals along an axis."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from onnxport import dtypes
from onnxport.patterns import arithmetic, control, indexing, padding, shapes
from onnxport.patterns.graph import Builder, Size, Value


def cumsum(op: Builder, x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return op.CumSum(x, axis, exclusive=exclusive or None, reverse=reverse or None) if x.rank else x


def scan(
    op: Builder,
    x: Value,
    axis: int,
    combine: Callable[[Value, Value], Value],
    identity: float,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    """The running result of an associative function, in a logarithmic number of steps."""
    if x.rank == 0:
        return x
    axis %= x.rank
    length = op.dim(x, axis)

    def shifted(value: Value, distance: Size) -> Value:
        pads = [(-distance, distance) if reverse else (distance, -distance), *[(0, 0)] * (x.rank - 1 - axis)]
        return op.declare(padding.pad(op, value, pads, value=identity), x.dims)

    def step(value: Value, distance: Value) -> list[Value]:
        return [combine(shifted(value, distance), value), distance * 2]

    if exclusive:
        padded = padding.pad(op, x, [(0, 1) if reverse else (1, 0), *[(0, 0)] * (x.rank - 1 - axis)], value=identity)
        x = indexing.narrow(op, padded, axis, int(reverse), length)
    if not isinstance(length, int):
        return control.while_loop(op, lambda _, distance: op.Less(distance, length), step, [x, op.constant(1)])[0]
    for power in range(max(length - 1, 0).bit_length()):
        x = combine(shifted(x, 2**power), x)
    return x


def cumprod(op: Builder, x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return scan(op, x, axis, op.Mul, 1, exclusive=exclusive, reverse=reverse)


def log_cumsum_exp(op: Builder, x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Value:
    combine = functools.partial(arithmetic.log_add_exp, op)
    totals = scan(op, arithmetic.widened(op, x), axis, combine, -math.inf, exclusive=exclusive, reverse=reverse)
    return op.cast(totals, x.dtype)


def running_extreme(op: Builder, x: Value, axis: int, *, smallest: bool = False) -> Value:
    if smallest:
        return scan(op, x, axis, op.Min, dtypes.highest(x.dtype))
    return scan(op, x, axis, op.Max, dtypes.lowest(x.dtype))


def last_place(op: Builder, mask: Value, axis: int) -> Value:
    """For each place, the latest one up to it where `mask` holds, or 0."""
    if mask.rank == 0:
        return op.constant(0)
    places = shapes.along(op, shapes.arange(op, 0, op.dim(mask, axis)), axis, mask.rank)
    return running_extreme(op, op.Where(mask, places, 0), axis)


def segment_ids(op: Builder, starts: Value, length: Size) -> Value:
    """For each of `length` places, how many of the rising `starts` it has reached."""
    marks = op.ScatterElements(
        shapes.fill(op, [length + 1], 0), starts, shapes.fill_like(op, starts, 1), reduction="add"
    )
    return indexing.narrow(op, cumsum(op, marks, 0), 0, 0, length)


def repeat_by_counts(op: Builder, counts: Value) -> Value:
    """Each place as often as its count says: `[2, 0, 1]` gives `[0, 0, 2]`."""
    return segment_ids(op, cumsum(op, counts, 0), op.size(op.ReduceSum(counts, keepdims=0)))
