"""The distinct elements of a tensor. How many there are is known only at run time."""

from __future__ import annotations

from typing import NamedTuple

from onnxport import dtypes
from onnxport.patterns import arithmetic, cumulative, indexing, padding, reductions, scatter, shapes, sorting
from onnxport.patterns.graph import Builder, Value


class Groups(NamedTuple):
    values: Value
    inverse: Value
    """The group of each element."""
    counts: Value


def runs(op: Builder, x: Value, axis: int = 0) -> Groups:
    """Group equal slices that follow each other. NaN equals nothing."""
    length = op.dim(x, axis)
    places = shapes.arange(op, 0, length)
    differs = arithmetic.not_equal(op, x, indexing.take(op, x, op.Max(places - 1, 0), axis))
    differs = reductions.any_of(op, differs, [other for other in range(x.rank) if other != axis % x.rank])
    is_first = op.Or(differs, op.Equal(places, 0))
    starts = op.Compress(places, is_first, axis=0)
    stops = indexing.slice_axis(op, padding.pad(op, starts, [(0, 1)], value=length), 0, 1, None)
    inverse = cumulative.cumsum(op, op.cast(is_first, dtypes.INT64), 0) - 1
    return Groups(indexing.take(op, x, starts, axis), inverse, op.declare(stops, starts.dims) - starts)


def unique(op: Builder, vector: Value) -> Groups:
    """In rising order. onnxruntime's Unique would take NaN to equal any number."""
    ordered, places = sorting.sort(op, vector)
    values, inverse, counts = runs(op, ordered)
    return Groups(values, scatter.put_along(op, inverse, places, inverse, 0), counts)


def unique_slices(op: Builder, x: Value, axis: int) -> Groups:
    """In lexical order."""
    moved = shapes.move_axis(op, x, axis, 0)
    length, *others = op.shape(moved)
    ranks = unique(op, shapes.flatten(op, moved)).inverse if x.is_float else moved
    rows = shapes.reshape(op, op.cast(ranks, dtypes.INT64), [length, shapes.product(others)])
    _, firsts, inverse, counts = op.emit("Unique", rows, axis=0, outputs=4)
    return Groups(indexing.take(op, x, firsts, axis), op.declare(inverse, [length]), counts)
