"""Reading parts of a tensor."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from onnxport import dtypes
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Size, Value, sizes
from onnxport.patterns.shapes import END


class Span(NamedTuple):
    """`start:stop:step`, with Python's meaning."""

    start: Size | None = None
    stop: Size | None = None
    step: Size = 1


def slice_axes(op: Builder, x: Value, spans: Mapping[int, Span]) -> Value:
    """Slice several axes with one node."""
    rows = [(axis % x.rank, *row) for axis, span in spans.items() if (row := _bounds(op, x, axis, span))]
    if not rows:
        return x
    axes, starts, stops, steps = map(list, zip(*rows, strict=True))
    sliced = op.Slice(x, starts, stops, axes, None if all(step == 1 for step in steps) else steps)
    if sliced.known_dims is not None and sliced.rank == x.rank:
        op.declare(sliced, [None if axis in axes else dim for axis, dim in enumerate(x.dims)])
    return sliced


def _bounds(op: Builder, x: Value, axis: int, span: Span) -> tuple[Size, Size, Size] | None:
    """What ONNX's Slice needs for a span, or None if the span keeps the whole axis."""
    start, stop, step = (None if size is None else op.size(size) for size in span)
    assert step is not None
    dim = x.dims[axis]
    if step == 1 and start in (None, 0):
        if stop is None or stop == END or sizes.symbol(op, stop) == dim:
            return None
        if isinstance(stop, int) and isinstance(dim, int) and stop >= dim:
            return None
    if isinstance(step, int) and step > 0:
        return 0 if start is None else start, END if stop is None else stop, step
    forward = op.Greater(step, 0)
    first = op.Where(forward, 0, -1) if start is None else start
    last = op.Where(forward, END, -END) if stop is None else shapes.smaller(op, stop, op.dim(x, axis))
    if start is not None:  # going back from before the front gives nothing, where ONNX gives the first element
        last = op.Where(op.And(op.Not(forward), op.Less(start, -op.dim(x, axis))), 0, last)
    return first, last, step


def slice_axis(op: Builder, x: Value, axis: int, start: Size | None, stop: Size | None, step: Size = 1) -> Value:
    return slice_axes(op, x, {axis: Span(start, stop, step)})


def narrow(op: Builder, x: Value, axis: int, start: Size, length: Size) -> Value:
    """`length` elements from `start`, which the framework has checked to be there."""
    part = slice_axis(op, x, axis, start, start + length)
    return op.declare(part, shapes.replaced([None] * x.rank, axis, length))


def select(op: Builder, x: Value, axis: int, index: Size) -> Value:
    """`x[index]` along one axis, which goes away."""
    return op.Gather(x, index, axis=axis)


def subscript(op: Builder, x: Value, items: Sequence[Span | Size | None]) -> Value:
    """`x[items]` for spans, single positions and new axes (None), from the first axis on."""
    consumed = [item for item in items if item is not None]
    x = slice_axes(op, x, {axis: item for axis, item in enumerate(consumed) if isinstance(item, Span)})
    for axis, item in reversed(list(enumerate(consumed))):
        if not isinstance(item, Span):
            x = select(op, x, axis, item)
    kept = [item for item in items if item is None or isinstance(item, Span)]
    return shapes.unsqueeze(op, x, [axis for axis, item in enumerate(kept) if item is None])


def flip(op: Builder, x: Value, axes: Iterable[int]) -> Value:
    return op.declare(slice_axes(op, x, dict.fromkeys(shapes.axes_of(x, axes), Span(step=-1))), x.dims)


def roll(op: Builder, x: Value, shift: Size, axis: int) -> Value:
    length = op.dim(x, axis)
    cut = length - shift % shapes.larger(op, length, 1)
    rolled = shapes.concat(op, [slice_axis(op, x, axis, cut, None), slice_axis(op, x, axis, 0, cut)], axis)
    return op.declare(rolled, x.dims)


def take(op: Builder, x: Value, indices: Value, axis: int = 0, batch_axes: int = 0) -> Value:
    """`x[..., indices, ...]`. The first `batch_axes` axes of `x` and `indices` go together."""
    if not batch_axes:
        return op.Gather(x, indices, axis=axis)
    axis %= x.rank
    taken = take_nd(op, shapes.move_axis(op, x, axis, batch_axes), shapes.unsqueeze(op, indices, -1), batch_axes)
    index_axes = range(batch_axes, indices.rank)
    between = range(indices.rank, indices.rank + axis - batch_axes)
    return shapes.transpose(op, taken, [*range(batch_axes), *between, *index_axes, *range(between.stop, taken.rank)])


def take_nd(op: Builder, x: Value, indices: Value, batch_axes: int = 0) -> Value:
    """The last axis of `indices` holds coordinates into `x`."""
    return op.GatherND(x, op.cast(indices, dtypes.INT64), batch_dims=batch_axes or None)


def take_along(op: Builder, x: Value, indices: Value, axis: int) -> Value:
    """One element of `x` for each element of `indices`, which may be smaller on the other axes."""
    if indices.numel == 0:
        return shapes.fill_like(op, indices, 0, x.dtype)
    if x.rank == 0 or indices.rank == 0:
        taken = take_along(op, shapes.with_rank(op, x, 1), shapes.with_rank(op, indices, 1), 0)
        return shapes.reshape(op, taken, op.shape(indices))
    return op.GatherElements(x, indices, axis=axis)


def nonzero(op: Builder, x: Value) -> Value:
    """The coordinates of the elements that are not zero, one row each."""
    rows = shapes.swap_axes(op, op.NonZero(op.cast(shapes.with_rank(op, x, 1), dtypes.BOOL)))
    return rows if x.rank else slice_axis(op, rows, 1, 0, 0)


class Coordinates(NamedTuple):
    """NumPy's advanced indexing, as GatherND and ScatterND need it."""

    perm: list[int]
    """Brings the indexed axes to the front."""
    rows: Value
    result_perm: list[int]
    """Brings the result of GatherND to NumPy's order."""


def coordinates(op: Builder, x: Value, indices: Sequence[Value | None]) -> Coordinates:
    """`indices` has an integer tensor, a mask or None (`:`) for each axis."""
    columns: list[Value | None] = []
    for index in indices:
        if index is not None and index.dtype in (dtypes.BOOL, dtypes.UINT8):
            columns += shapes.unstack(op, nonzero(op, index), index.rank, 1)
        else:
            columns.append(index and op.cast(index, dtypes.INT64))
    axes = [axis for axis, column in enumerate(columns) if column]
    rows = shapes.stack(op, shapes.broadcast_all(op, [column for column in columns if column]), -1)
    others = [axis for axis in range(x.rank) if axis not in axes]
    count = rows.rank - 1
    before = axes[0] if axes == list(range(axes[0], axes[-1] + 1)) else 0
    result_perm = [*range(count, count + before), *range(count), *range(count + before, count + len(others))]
    return Coordinates(axes + others, rows, result_perm)


def index(op: Builder, x: Value, indices: Sequence[Value | None]) -> Value:
    """NumPy's advanced indexing."""
    given = [(axis, index) for axis, index in enumerate(indices) if index]
    if len(given) == 1 and given[0][1].dtype in dtypes.SIGNED:
        return take(op, x, given[0][1], given[0][0])
    perm, rows, result_perm = coordinates(op, x, indices)
    return shapes.transpose(op, take_nd(op, shapes.transpose(op, x, perm), rows), result_perm)


def one_hot(op: Builder, indices: Value, depth: Size, on: Value, off: Value, axis: int = -1) -> Value:
    """An index outside `0..depth-1` gives all `off`. ONNX's OneHot would wrap a negative one."""
    classes = shapes.along(op, shapes.arange(op, 0, depth), axis, indices.rank + 1)
    hot = op.Equal(shapes.unsqueeze(op, op.cast(indices, dtypes.INT64), axis), classes)
    return op.cast(hot, on.dtype) if (on.scalar, off.scalar) == (1, 0) else op.Where(hot, on, off)


def band(op: Builder, x: Value, below: Size | None, above: Size | None) -> Value:
    """Keep so many diagonals below and above the main one. None keeps all."""
    if below is not None:
        x = op.Trilu(x, -below, upper=1)
    return x if above is None else op.Trilu(x, above, upper=0)


def eye(op: Builder, rows: Size, columns: Size, offset: Size = 0) -> Value:
    """A mask of one diagonal."""
    return op.Equal(shapes.unsqueeze(op, shapes.arange(op, 0, rows) + offset, 1), shapes.arange(op, 0, columns))


def diagonal_places(op: Builder, rows: Size, columns: Size, offset: int) -> Value:
    """Where one diagonal lies in a flattened matrix."""
    down, right = max(-offset, 0), max(offset, 0)
    count = shapes.larger(op, shapes.smaller(op, rows - down, columns - right), 0)
    return shapes.arange(op, 0, count) * (columns + 1) + (down * columns + right)


def diagonal(op: Builder, x: Value, offset: int = 0) -> Value:
    """One diagonal of the last two axes."""
    return take(op, shapes.flatten(op, x, -2), diagonal_places(op, op.dim(x, -2), op.dim(x, -1), offset), -1)


def windows(op: Builder, x: Value, axis: int, size: Size, step: Size) -> Value:
    """Sliding windows. `axis` becomes two: the window, and the place in it."""
    starts = shapes.arange(op, 0, op.dim(x, axis) - size + 1, step)
    return take(op, x, shapes.unsqueeze(op, starts, 1) + shapes.arange(op, 0, size), axis)
