"""Sparse tensors: a row of coordinates for each value, and the shape that they stand for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onnxport.patterns import distinct, indexing, scatter, segments, shapes, sorting
from onnxport.patterns.graph import Builder, Size, Value


class Sparse(NamedTuple):
    indices: Value
    values: Value
    shape: Sequence[Size]


def columns(op: Builder, indices: Value, rank: int) -> list[Value]:
    return [indexing.select(op, indices, 1, axis) for axis in range(rank)]


def ravel(op: Builder, indices: Value, shape: Sequence[Size]) -> Value:
    """Each row of coordinates as a place in the flattened tensor."""
    places = shapes.fill(op, [op.dim(indices, 0)], 0)
    for column, length in zip(columns(op, indices, len(shape)), shape, strict=True):
        places = places * length + column
    return places


def unravel(op: Builder, places: Value, shape: Sequence[Size]) -> list[Value]:
    coordinates: list[Value] = []
    for length in reversed(shape):
        length = shapes.larger(op, length, 1)
        coordinates.insert(0, op.Mod(places, length))
        places = places / length
    return coordinates


def at_places(op: Builder, places: Value, values: Value, shape: Sequence[Size]) -> Sparse:
    return Sparse(shapes.stack(op, unravel(op, places, shape), 1), values, shape)


def to_dense(op: Builder, x: Sparse, default: Value, reduce: str | None = None) -> Value:
    flat = shapes.fill(op, [shapes.product(x.shape)], default)
    return shapes.reshape(op, scatter.put_along(op, flat, ravel(op, x.indices, x.shape), x.values, 0, reduce), x.shape)


def taken(op: Builder, x: Sparse, entries: Value) -> Sparse:
    return Sparse(op.Gather(x.indices, entries), op.Gather(x.values, entries), x.shape)


def kept(op: Builder, x: Sparse, mask: Value) -> Sparse:
    return Sparse(op.Compress(x.indices, mask, axis=0), op.Compress(x.values, mask, axis=0), x.shape)


def joined(op: Builder, parts: Sequence[Sparse], shape: Sequence[Size]) -> Sparse:
    """The entries of all parts, in the order given."""
    return Sparse(
        shapes.concat(op, [x.indices for x in parts], 0), shapes.concat(op, [x.values for x in parts], 0), shape
    )


def ordered(op: Builder, x: Sparse) -> Sparse:
    return taken(op, x, sorting.sort(op, ravel(op, x.indices, x.shape))[1])


def merged(op: Builder, x: Sparse, how: str) -> Sparse:
    """In order, with the values at equal coordinates reduced to one."""
    places, groups, _ = distinct.unique(op, ravel(op, x.indices, x.shape))
    return at_places(op, places, segments.reduce(op, x.values, groups, op.dim(places, 0), how), x.shape)


def fill_empty_rows(op: Builder, x: Sparse, default: Value) -> tuple[Sparse, Value, Value]:
    """Ordered by row, with an entry at the start of each empty one. Also which were empty, and where entries went."""
    rows = indexing.select(op, x.indices, 1, 0)
    is_empty = op.Equal(segments.lengths(op, rows, x.shape[0]), 0)
    empty_rows = indexing.nonzero(op, is_empty)
    fillers = op.Pad(empty_rows, [0, 0, 0, len(x.shape) - 1])
    whole = joined(op, [x, Sparse(fillers, shapes.fill(op, [op.dim(fillers, 0)], default), x.shape)], x.shape)
    order = sorting.sort(op, indexing.select(op, whole.indices, 1, 0))[1]
    moved = indexing.narrow(op, sorting.sort(op, order)[1], 0, 0, op.dim(rows, 0))
    return taken(op, whole, order), is_empty, moved
