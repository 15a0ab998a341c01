"""Pooling on `[batch, channels, *space]`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from onnxport import dtypes
from onnxport.patterns import indexing, padding, reductions, shapes
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.patterns.windows import Window

_POOLED_NATIVELY = (dtypes.FLOAT32, *dtypes.HALVES)


def _rounded_up(op: Builder, x: Value, window: Window) -> Window:
    """Pad the end for a last, partial window, unless it would start in the padding."""
    pads = []
    for length, reach, stride, (before, after) in zip(
        op.shape(x)[2:], window.reach, window.strides, window.pads, strict=True
    ):
        last = shapes.smaller(
            op, (length + before + after - reach + stride - 1) // stride, (length + before - 1) // stride
        )
        pads.append((before, shapes.larger(op, last * stride + reach - length - before, after)))
    return replace(window, pads=pads)


def _fits_kernel(window: Window) -> bool:
    """onnxruntime takes only constant pads that are smaller than the window."""
    return window.has_constant_pads and all(
        isinstance(amount, int) and amount < size
        for pair, size in zip(window.pads, window.size, strict=True)
        for amount in pair
    )


def max_pool(op: Builder, x: Value, window: Window, *, ceil: bool = False) -> Value:
    window = _rounded_up(op, x, window) if ceil else window
    if x.dtype not in _POOLED_NATIVELY:
        return functools.reduce(op.Max, window.taps(op, x, dtypes.lowest(x.dtype)))
    if not _fits_kernel(window):
        x, window = padding.pad(op, x, window.pads, value=dtypes.lowest(x.dtype)), window.unpadded()
    return op.MaxPool(x, **window.attributes())


def max_pool_indices(op: Builder, x: Value, window: Window, *, ceil: bool = False) -> Value:
    """Where in its channel's flattened space each window's first maximum is."""
    window = _rounded_up(op, x, window) if ceil else window
    space = op.shape(x)[2:]
    places = shapes.reshape(op, shapes.arange(op, 0, shapes.product(space)), [1, 1, *space])
    values = shapes.stack(op, window.taps(op, x, dtypes.lowest(x.dtype)), -1)
    return _place_of_maximum(op, values, shapes.stack(op, window.taps(op, places, -1), -1))


def _place_of_maximum(op: Builder, values: Value, places: Value) -> Value:
    """Along the last axis: the place of the last NaN, else of the first maximum. Padding has the place -1."""
    places = shapes.broadcast_to(op, places, op.shape(values))
    is_best = op.Equal(values, reductions.extreme(op, values, [-1], keep=True))
    first = reductions.arg_extreme(op, op.And(is_best, op.GreaterOrEqual(places, 0)), -1, keep=True)
    place = shapes.squeeze(op, indexing.take_along(op, places, first, -1), [-1])
    if not values.is_float:
        return place
    last_nan = reductions.extreme(op, op.Where(op.IsNaN(values), places, -1), [-1])
    return op.Where(op.Less(last_nan, 0), place, last_nan)


def _sum_pool(op: Builder, x: Value, window: Window) -> Value:
    if x.dtype not in _POOLED_NATIVELY:
        return functools.reduce(op.Add, window.taps(op, x))
    return op.AveragePool(padding.pad(op, x, window.pads), **window.unpadded().attributes()) * shapes.product(
        window.size
    )


def avg_pool(
    op: Builder, x: Value, window: Window, *, count_pads: bool = False, ceil: bool = False, divisor: int | None = None
) -> Value:
    """The padding that `ceil` adds is never counted."""
    full = _rounded_up(op, x, window) if ceil else window
    count_pads = count_pads and window.is_padded
    if divisor is None and x.dtype in _POOLED_NATIVELY and _fits_kernel(full) and (full == window or not count_pads):
        return op.AveragePool(x, count_include_pad=count_pads, **full.attributes())
    if divisor is not None:
        return _sum_pool(op, x, full) / divisor
    counted = padding.pad(op, shapes.fill(op, [1, 1, *op.shape(x)[2:]], 1, x.dtype), window.pads, value=int(count_pads))
    beyond = [(0, after - given) for (_, after), (_, given) in zip(full.pads, window.pads, strict=True)]
    return _sum_pool(op, x, full) / _sum_pool(op, counted, replace(window, pads=beyond))


def _adaptive_windows(op: Builder, have: Size, want: Size) -> tuple[Value, Value, Value]:
    """A row for each window: its start, its stop, and enough places from its start to cover any window."""
    cell = shapes.unsqueeze(op, shapes.arange(op, 0, want), 1)
    start, stop = cell * have / want, ((cell + 1) * have + want - 1) / want
    return start, stop, start + shapes.arange(op, 0, (have + want - 1) // shapes.larger(op, want, 1) + 1)


def adaptive_max_indices(op: Builder, x: Value, lengths: Sequence[Size]) -> Value:
    """As `max_pool_indices`, for the windows of `adaptive_pool`."""
    count, places = len(lengths), op.constant(0)
    for axis, (have, want) in enumerate(zip(op.shape(x)[2:], lengths, strict=True)):
        _, stop, along = _adaptive_windows(op, have, want)
        others = [i for i in range(2 * count) if i % count != axis]
        places = places * have + shapes.unsqueeze(op, op.Min(along, stop - 1), others)
    places = shapes.flatten(op, places, count)
    return _place_of_maximum(op, indexing.take(op, shapes.flatten(op, x, 2), places, 2), places)


def adaptive_pool(op: Builder, x: Value, lengths: Sequence[Size], *, maximum: bool = False) -> Value:
    """Pool to the given lengths. Window `i` of `m` covers `floor(i n / m)` up to `ceil((i + 1) n / m)`."""
    if not maximum and all(length == 1 for length in lengths):
        return op.GlobalAveragePool(x)
    pairs = list(zip(op.shape(x)[2:], lengths, strict=True))
    sizes = [
        have // want
        for have, want in pairs
        if isinstance(have, int) and isinstance(want, int) and want and not have % want
    ]
    if len(sizes) == len(pairs):
        return (max_pool if maximum else avg_pool)(op, x, Window.of(sizes, sizes))
    for axis, (have, want) in enumerate(pairs, 2):
        start, stop, places = _adaptive_windows(op, have, want)
        cells = indexing.take(op, x, op.Min(places, stop - 1), axis)
        if maximum:
            x = reductions.extreme(op, cells, [axis + 1])
        else:
            trailing = range(2, x.rank - axis + 1)
            inside = shapes.unsqueeze(op, op.Less(places, stop), trailing)
            count = shapes.unsqueeze(op, op.cast(stop - start, x.dtype), trailing)
            x = reductions.total(op, op.Where(inside, cells, 0) / count, [axis + 1])
    return x
