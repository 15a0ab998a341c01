"""Ops that rearrange a tensor, or make one of a given shape."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns.graph import Builder, NoPattern, Size, Value, sizes

T = TypeVar("T")

END = 2**63 - 1
"""Past the end of any axis."""


def replaced(items: Sequence[T], position: int, item: T) -> list[T]:
    result = list(items)
    result[position] = item
    return result


def product(factors: Iterable[Any]) -> Any:
    return functools.reduce(operator.mul, factors, 1)


def smaller(op: Builder, a: Size, b: Size) -> Size:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else a if a is b else op.Min(a, b)


def larger(op: Builder, a: Size, b: Size) -> Size:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else a if a is b else op.Max(a, b)


def axes_of(x: Value, axes: int | Iterable[int] | None) -> list[int]:
    """Axes counted from the front, sorted. None means all of them, and a scalar has none."""
    if axes is None or x.rank == 0:
        return list(range(x.rank))
    return sorted({axis % x.rank for axis in ([axes] if isinstance(axes, int) else axes)})


def reshape(op: Builder, x: Value, shape: Sequence[Size]) -> Value:
    """A 0 in `shape` is a length, and -1 is the rest. The target is a constant wherever it can be."""
    shape = _resolve_rest(op, x, [op.size(size) for size in shape])
    dims = [sizes.symbol(op, size) for size in shape]
    source = x
    while inner := source.made_by("Reshape", "Squeeze", "Unsqueeze"):
        if source.known_dims == tuple(dims):
            break
        source = inner.operands[0]
    for candidate in (source, x):
        if candidate.known_dims == tuple(dims):
            return candidate
    for candidate in (source, x):
        if (target := _constant_target(candidate, dims)) is not None:
            return op.declare(op.Reshape(candidate, target), shape)
    return op.declare(op.Reshape(source, op.tensor(shape, dtypes.INT64), allowzero=1), shape)


def _resolve_rest(op: Builder, x: Value, shape: list[Size]) -> list[Size]:
    """Replace -1 by its length if that cancels out, as it does for `[b, t, 64]` into `[b, t, -1, 8]`."""
    if -1 not in shape or x.known_dims is None:
        return shape
    have, have_unknown = sizes.factors(op.shape(x))
    used, used_unknown = sizes.factors([size for size in shape if size != -1])
    if used == 0 or have % used or used_unknown - have_unknown:
        return shape
    rest = product([*(have_unknown - used_unknown).elements(), have // used]) if have else 0
    return replaced(shape, shape.index(-1), rest)


def _constant_target(x: Value, dims: Sequence[int | str | None]) -> list[int] | None:
    """ONNX's own shorthands for run-time lengths: 0 copies the input's axis, and one -1 takes the rest."""
    if 0 in dims or None in dims:
        return None
    old = x.known_dims or ()
    target = [d if isinstance(d, int) else 0 if old[i : i + 1] == (d,) else -1 for i, d in enumerate(dims)]
    ambiguous = target.count(-1) > 1 or (-1 in target and 0 in target and -1 not in dims)  # a copied length may be 0
    return None if ambiguous else target


def reshape_like(op: Builder, x: Value, shape: Value) -> Value:
    """Reshape to a shape that is held in a tensor."""
    if shape.numel is None:
        return op.Reshape(x, op.cast(shape, dtypes.INT64), allowzero=1)
    return reshape(op, x, op.sizes(shape))


def flatten(op: Builder, x: Value, first: int = 0, last: int = -1) -> Value:
    """Merge the axes from `first` to `last`, both included."""
    shape = op.shape(x) or [1]
    first, last = first % len(shape), last % len(shape)
    return reshape(op, x, [*shape[:first], product(shape[first : last + 1]), *shape[last + 1 :]])


def unflatten(op: Builder, x: Value, axis: int, parts: Sequence[Size]) -> Value:
    shape, axis = op.shape(x), axis % x.rank
    if -1 in parts:
        parts = replaced(parts, list(parts).index(-1), shape[axis] // product(p for p in parts if p != -1))
    return reshape(op, x, [*shape[:axis], *parts, *shape[axis + 1 :]])


def unsqueeze(op: Builder, x: Value, axes: int | Sequence[int]) -> Value:
    """Insert axes of length 1. They are counted in the result."""
    axes = [axes] if isinstance(axes, int) else list(axes)
    if x.known_dims is not None:
        axes = sorted(axis % (x.rank + len(axes)) for axis in axes)
    return op.Unsqueeze(x, axes) if axes else x


def squeeze(op: Builder, x: Value, axes: Iterable[int] | None = None) -> Value:
    """Remove axes of length 1: those named, or all."""
    if axes is None:
        if x.numel is None:
            raise NoPattern("the rank of the result depends on whether a dynamic axis is 1: name the axes to squeeze")
        axes = [axis for axis, dim in enumerate(x.dims) if dim == 1]
    axes = list(axes) if x.known_dims is None else axes_of(x, axes)
    return op.Squeeze(x, axes) if axes else x


def with_rank(op: Builder, x: Value, rank: int) -> Value:
    """Add leading axes of length 1."""
    return unsqueeze(op, x, range(rank - x.rank))


def along(op: Builder, vector: Value, axis: int, rank: int) -> Value:
    """Shape a vector so that it broadcasts along one axis of a tensor of `rank`."""
    return unsqueeze(op, vector, range(1, rank - axis % rank))


def broadcast_to(op: Builder, x: Value, shape: Sequence[Size]) -> Value:
    have = (1,) * (len(shape) - x.rank) + x.dims
    target = [1 if sizes.symbol(op, size) == dim else size for size, dim in zip(shape, have, strict=True)]
    if all(size == 1 for size in target):
        return with_rank(op, x, len(shape))
    return op.declare(op.Expand(x, target), shape)


def broadcast_shapes(op: Builder, shapes: Sequence[Sequence[Size]]) -> list[Size]:
    result: list[Size] = []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1] or [1]
        fixed = next((length for length in lengths if isinstance(length, int)), None)
        result.append(functools.reduce(lambda a, b: _broadcast_length(op, a, b), lengths) if fixed is None else fixed)
    return result


def broadcast_all(op: Builder, values: Sequence[Value]) -> list[Value]:
    """Bring values to the shape that they broadcast to together."""
    shape = broadcast_shapes(op, [op.shape(value) for value in values])
    return [broadcast_to(op, value, shape) for value in values]


def _broadcast_length(op: Builder, a: Size, b: Size) -> Size:
    if a is b:
        return a
    length = op.Where(op.Equal(a, 1), b, a)
    length.symbol = length.symbol or op.new_symbol()
    return length


def fill(op: Builder, shape: Sequence[Size], value: Any, dtype: DType | None = None) -> Value:
    return broadcast_to(op, reshape(op, op.tensor(value, dtype), []), shape)


def fill_like(op: Builder, x: Value, value: Any, dtype: DType | None = None) -> Value:
    if x.known_dims is None:
        return op.Expand(op.tensor(value, dtype or x.dtype), op.Shape(x))
    return fill(op, op.shape(x), value, dtype or x.dtype)


def arange(op: Builder, start: Any, stop: Any, step: Any = 1, dtype: DType = dtypes.INT64) -> Value:
    """Element `i` is `start + i * step`. ONNX's Range adds the step up, which drifts for floats."""
    if all(isinstance(v, int) or (isinstance(v, Value) and not v.is_float) for v in (start, stop, step)):
        start, stop, step = map(op.size, (start, stop, step))
        values = op.Range(*(op.tensor(size, dtypes.INT64) for size in (start, stop, step)))
        return op.cast(op.declare(values, [stop] if (start, step) == (0, 1) else None), dtype)
    start, stop, step = (op.tensor(v, dtypes.FLOAT64) for v in (start, stop, step))
    count = op.size(op.cast(op.Ceil((stop - start) / step), dtypes.INT64))
    return op.cast(start + arange(op, 0, count, 1, dtypes.FLOAT64) * step, dtype)


def transpose(op: Builder, x: Value, perm: Iterable[int]) -> Value:
    perm = list(perm)
    return op.Transpose(x, perm=[axis % len(perm) for axis in perm])


def inverse(perm: Sequence[int]) -> list[int]:
    return sorted(range(len(perm)), key=perm.__getitem__)


def swap_axes(op: Builder, x: Value, a: int = -1, b: int = -2) -> Value:
    return transpose(op, x, replaced(replaced(range(x.rank), a, b), b, a)) if x.rank else x


def move_axis(op: Builder, x: Value, source: int, destination: int) -> Value:
    perm = list(range(x.rank))
    perm.insert(destination % x.rank, perm.pop(source))
    return transpose(op, x, perm)


def channels_first(op: Builder, x: Value) -> Value:
    return move_axis(op, x, -1, 1)


def channels_last(op: Builder, x: Value) -> Value:
    return move_axis(op, x, 1, -1)


def concat(op: Builder, parts: Sequence[Value], axis: int) -> Value:
    filled = [part for part in parts if part.known_dims is None or part.dims[axis] != 0]
    return op.Concat(*filled or parts[:1], axis=axis)


def stack(op: Builder, parts: Sequence[Value], axis: int = 0) -> Value:
    return op.Concat(*(unsqueeze(op, part, axis) for part in parts), axis=axis)


def split(op: Builder, x: Value, lengths: Sequence[Size], axis: int) -> list[Value]:
    """Cut an axis into parts. One length may be -1, for the rest."""
    if -1 in lengths:
        rest = op.dim(x, axis) - sum(length for length in lengths if length != -1)
        lengths = replaced(lengths, list(lengths).index(-1), rest)
    if len(lengths) <= 1:
        return [x] * len(lengths)
    parts = op.emit("Split", x, list(lengths), axis=axis, outputs=len(lengths))
    return [op.declare(part, replaced(x.dims, axis, length)) for part, length in zip(parts, lengths, strict=True)]


def split_evenly(op: Builder, x: Value, count: int, axis: int) -> list[Value]:
    return split(op, x, [op.dim(x, axis) // count] * count, axis)


def unstack(op: Builder, x: Value, count: int, axis: int) -> list[Value]:
    return [squeeze(op, part, [axis]) for part in split(op, x, [1] * count, axis)]


def tile(op: Builder, x: Value, repeats: Sequence[Size]) -> Value:
    repeats = [1] * (x.rank - len(repeats)) + list(repeats)
    x = with_rank(op, x, len(repeats))
    shape = [length * repeat for length, repeat in zip(op.shape(x), repeats, strict=True)]
    if all(dim == 1 or repeat == 1 for dim, repeat in zip(x.dims, repeats, strict=True)):
        return broadcast_to(op, x, shape)
    return op.declare(op.Tile(x, repeats), shape)


def repeat_each(op: Builder, x: Value, count: Size, axis: int) -> Value:
    """Repeat every element along an axis: `[a, b]` gives `[a, a, b, b]`."""
    axis %= x.rank
    apart = unsqueeze(op, x, axis + 1)
    return flatten(op, broadcast_to(op, apart, replaced(op.shape(apart), axis + 1, count)), axis, axis + 1)
