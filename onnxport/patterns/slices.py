"""Slices whose starts are data, as XLA has them: a start is moved so that the whole slice lies inside."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from onnxport import dtypes
from onnxport.patterns import indexing, padding, shapes
from onnxport.patterns import scatter as scattering
from onnxport.patterns.graph import Builder, Size, Value


class Layout(NamedTuple):
    """How many slices of a tensor lie in one: that of a gather's result, or of a scatter's updates."""

    window_axes: Sequence[int]
    """The axes of that one which run along a slice. Its others count the slices."""
    dropped: Sequence[int]
    """The tensor's axes along which a slice has length 1 and no axis."""
    started: Sequence[int]
    """The tensor's axis for each number of a start."""
    batch: Sequence[int]
    """The tensor's axes that go together with the starts' `starts_batch`."""
    starts_batch: Sequence[int]

    def kept(self, rank: int) -> list[int]:
        return [axis for axis in range(rank) if axis not in (*self.dropped, *self.batch)]


def _clamped(op: Builder, start: Value, last: Size) -> Value:
    return op.Min(op.Max(op.cast(start, dtypes.INT64), 0), last)


def read(op: Builder, x: Value, starts: Sequence[Value], lengths: Sequence[Size]) -> Value:
    for axis, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        if length is not op.dim(x, axis) and length != x.dims[axis]:
            x = indexing.narrow(op, x, axis, op.size(_clamped(op, start, op.dim(x, axis) - length)), length)
    return x


def write(op: Builder, x: Value, update: Value, starts: Sequence[Value]) -> Value:
    pads: list[tuple[Size, Size]] = []
    for axis, start in enumerate(starts):
        room = 0 if x.dims[axis] == update.dims[axis] else op.dim(x, axis) - op.dim(update, axis)
        before = 0 if room == 0 else op.size(_clamped(op, start, room))
        pads.append((before, room - before))
    shape = [1 if pair == (0, 0) else length for pair, length in zip(pads, op.shape(update), strict=True)]
    inside = padding.pad(op, shapes.fill(op, shape, True), pads)
    return op.declare(op.Where(inside, padding.pad(op, update, pads), x), x.dims)


def spread(op: Builder, x: Value, gaps: Sequence[Size], value: Any) -> Value:
    """Put so many copies of `value` between the elements along each axis."""
    for axis, gap in enumerate(gaps):
        if gap != 0:
            after = [(0, 0)] * (x.rank - axis - 1)
            apart = padding.pad(op, shapes.unsqueeze(op, x, axis + 1), [(0, gap), *after], value=value)
            x = indexing.slice_axis(op, shapes.flatten(op, apart, axis, axis + 1), axis, 0, -gap)
    return x


class _Places(NamedTuple):
    moved: list[int]
    """The tensor's axes on which slices differ, or are not whole. The others are taken whole."""
    indices: list[Value]
    """For each of those, over the axes that count the slices and then the window axes among `moved`."""
    inside: Value | None
    """Whether each slice lay inside without being moved."""
    order: list[int]
    """Where in the layout each of those axes goes, followed by each whole axis."""


def _places(op: Builder, x: Value, starts: Value, layout: Layout, lengths: Sequence[Size]) -> _Places:
    kept, count = layout.kept(x.rank), starts.rank - 1
    is_whole = [length is op.dim(x, axis) or length == x.dims[axis] for axis, length in enumerate(lengths)]
    moved = [axis for axis in range(x.rank) if axis not in kept or axis in layout.started or not is_whole[axis]]
    windows = [axis for axis in moved if axis in kept]
    rank = count + len(windows)
    columns = shapes.unstack(op, op.cast(starts, dtypes.INT64), len(layout.started), -1)
    indices, tests = [], []
    for axis in moved:
        index = op.constant(0)
        if axis in layout.started:
            start = shapes.unsqueeze(op, columns[list(layout.started).index(axis)], range(count, rank))
            index = _clamped(op, start, op.dim(x, axis) - lengths[axis])
            tests.append(op.Equal(index, start))
        if axis in layout.batch:
            along = layout.starts_batch[list(layout.batch).index(axis)]
            index = shapes.along(op, shapes.arange(op, 0, op.dim(x, axis)), along, rank)
        if axis in windows:
            index = index + shapes.along(op, shapes.arange(op, 0, lengths[axis]), count + windows.index(axis), rank)
        indices.append(index)
    shape = [*op.shape(starts)[:-1], *(lengths[axis] for axis in windows)]
    counting = [axis for axis in range(count + len(kept)) if axis not in layout.window_axes]
    rest = [layout.window_axes[kept.index(axis)] for axis in (*windows, *(a for a in kept if a not in windows))]
    inside = functools.reduce(op.And, tests) if tests else None
    return _Places(moved, [shapes.broadcast_to(op, index, shape) for index in indices], inside, counting + rest)


def gather(op: Builder, x: Value, starts: Value, layout: Layout, lengths: Sequence[Size], fill: Any = None) -> Value:
    """The last axis of `starts` holds one start. With `fill`, a slice that would have to move is all that value."""
    moved, indices, inside, order = _places(op, x, starts, layout, lengths)
    if len(moved) == 1:  # as NumPy's take, which puts the indices' axes in the place of the indexed one
        taken, before, count = indexing.take(op, x, indices[0], moved[0]), moved[0], indices[0].rank
        order = [*order[count : count + before], *order[:count], *order[count + before :]]
    elif moved:
        front = shapes.transpose(op, x, [*moved, *(axis for axis in range(x.rank) if axis not in moved)])
        taken, before, count = indexing.take_nd(op, front, shapes.stack(op, indices, -1)), 0, indices[0].rank
    else:
        taken = shapes.broadcast_to(op, x, [*op.shape(starts)[:-1], *op.shape(x)])
    if fill is not None and inside is not None:
        taken = op.Where(shapes.unsqueeze(op, inside, range(count, taken.rank - before)), taken, fill)
    return shapes.transpose(op, taken, shapes.inverse(order))


def scatter(
    op: Builder, x: Value, starts: Value, updates: Value, layout: Layout, reduce: str | None, *, clamp: bool
) -> Value:
    """The inverse of `gather`. Without `clamp`, a slice that would have to move is dropped."""
    sizes = dict(zip(layout.kept(x.rank), (op.dim(updates, axis) for axis in layout.window_axes), strict=True))
    moved, indices, inside, order = _places(op, x, starts, layout, [sizes.get(axis, 1) for axis in range(x.rank)])
    perm = [*moved, *(axis for axis in range(x.rank) if axis not in moved)]
    front, updates = shapes.transpose(op, x, perm), shapes.transpose(op, updates, order)
    if not moved:
        front, indices = shapes.unsqueeze(op, front, 0), [shapes.fill(op, op.shape(starts)[:-1], 0)]
    length = op.dim(front, 0)
    if not clamp and inside is not None:  # dropped slices go to a spare row
        front = padding.pad(op, front, [(0, 1), *[(0, 0)] * (front.rank - 1)])
        indices[0] = op.Where(inside, indices[0], length)
    written = indexing.narrow(
        op, scattering.put_nd(op, front, shapes.stack(op, indices, -1), updates, reduce), 0, 0, length
    )
    return shapes.transpose(op, written if moved else shapes.squeeze(op, written, [0]), shapes.inverse(perm))
