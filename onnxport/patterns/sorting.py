"""Sorting and searching."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.patterns import control, indexing, shapes
from onnxport.patterns.graph import Builder, Size, Value


def _places(op: Builder, keys: Value, k: Size, axis: int, largest: bool) -> Value:
    places = op.emit("TopK", keys, [k], axis=axis, largest=int(largest), outputs=2)[1]
    return op.declare(places, shapes.replaced(op.shape(keys), axis, k))


def _float_places(op: Builder, x: Value, k: Size, axis: int, largest: bool, signed_zeros: bool) -> Value:
    """TopK has no place for NaN. It takes that of infinity, which moves down to the greatest float64."""
    wide = op.cast(x, dtypes.FLOAT64)
    keys = op.Where(op.IsNaN(wide), np.inf, op.Min(wide, float(wide.dtype.max)))

    def is_minus_zero() -> Value:
        return op.Equal(op.Reciprocal(wide), -np.inf)

    if x.dtype != wide.dtype:  # float64 has room above its greatest number, and below its smallest
        return _places(op, op.Where(is_minus_zero(), -1e-300, keys) if signed_zeros else keys, k, axis, largest)
    ties = op.cast(op.Equal(x, np.inf), dtypes.INT64)
    if signed_zeros:
        ties = ties - op.cast(is_minus_zero(), dtypes.INT64)
    order = _places(op, ties, op.dim(x, axis), axis, largest)
    places = _places(op, indexing.take_along(op, keys, order, axis), k, axis, largest)
    return indexing.take_along(op, order, places, axis)


def top_k(
    op: Builder, x: Value, k: Size, axis: int = -1, *, largest: bool = True, signed_zeros: bool = False
) -> tuple[Value, Value]:
    """Values and places, in order. Ties keep their order, and NaN is the greatest. With `signed_zeros`, -0 < 0."""
    if x.rank == 0:
        return x, op.constant(0)
    shape = shapes.replaced(op.shape(x), axis, k)
    if 0 in shape:
        return shapes.fill(op, shape, 0, x.dtype), shapes.fill(op, shape, 0)
    if x.is_float:
        places = op.declare(_float_places(op, x, k, axis, largest, signed_zeros), shape)
        return op.declare(indexing.take_along(op, x, places, axis), shape), places
    values, places = op.emit("TopK", x, [k], axis=axis, largest=int(largest), outputs=2)
    return op.declare(values, shape), op.declare(places, shape)


def sort(op: Builder, x: Value, axis: int = -1, *, descending: bool = False) -> tuple[Value, Value]:
    return top_k(op, x, op.dim(x, axis) if x.rank else 1, axis, largest=descending)


def search_sorted(op: Builder, edges: Value, values: Value, *, right: bool = False) -> Value:
    """Where each value would go in the last axis of `edges`, which is one vector or has the values' other axes."""
    length = op.dim(edges, -1)

    def halve(low: Value, high: Value) -> list[Value]:
        """The frameworks' own bisection, so that even unsorted edges give their answer."""
        middle = (low + high) / 2
        place = op.Min(middle, length - 1)
        edge = indexing.take(op, edges, place) if edges.rank == 1 else indexing.take_along(op, edges, place, -1)
        stays = op.Greater(edge, values) if right else op.GreaterOrEqual(edge, values)
        moves = op.And(op.Not(stays), op.Less(low, high))
        return [op.Where(moves, middle + 1, low), op.Where(moves, high, middle)]

    def step(low: Value, high: Value, left: Value) -> list[Value]:
        return [*halve(low, high), left / 2]

    bounds = [shapes.fill_like(op, values, bound, dtypes.INT64) for bound in (0, length)]
    if isinstance(length, Value):
        return control.while_loop(op, lambda low, high, left: op.Greater(left, 0), step, [*bounds, length])[0]
    for _ in range(length.bit_length()):
        bounds = halve(*bounds)
    return bounds[0]
