"""Lists of tensors, held as one tensor with a row for each element. An element that was never written is 0.

Writes wait until something reads the list, so a list that is filled at known places costs one Concat. Elements that
may differ in shape are padded to the largest, and their own shapes are kept beside them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns import indexing, reductions, shapes
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.patterns.indexing import Span

_UNWRITTEN = 2**31 - 1
"""Stands for each length of an element that has no shape yet."""


class Watch:
    """Tells a loop whether its body reads what a list held before."""

    was_read = False


@dataclass(frozen=True, eq=False)
class TensorList:
    dtype: DType
    """UNDEFINED until the first write, for elements that the framework gives no dtype."""
    length: Size
    element: Sequence[Size] | None = None
    """What is promised about the shape of an element: -1 for an unknown length, or None for an unknown rank."""
    rows: Value | None = None
    """The elements before `writes`. There may be fewer than `length`."""
    extents: Value | None = None
    """The shape of each row's element, if the rows are padded."""
    writes: tuple[tuple[Size, Value], ...] = ()
    watch: Watch | None = None

    @property
    def rank(self) -> int | None:
        """Of an element."""
        if self.writes:
            return self.writes[0][1].rank
        return self.rows.rank - 1 if self.rows else None if self.element is None else len(self.element)

    @property
    def is_uniform(self) -> bool:
        """Whether every element, also one that is written later, has the same shape."""
        return self.element is not None and all(isinstance(size, int) and size >= 0 for size in self.element)


def from_tensor(op: Builder, x: Value, element: Sequence[Size] | None = None) -> TensorList:
    return TensorList(x.dtype, op.dim(x, 0), element, x)


def promised(items: TensorList, element: Sequence[Size] | None) -> TensorList:
    """The list, with more known about its elements."""
    if element is not None and items.element is not None:
        element = [old if new == -1 else new for old, new in zip(items.element, element, strict=True)]
    return items if element is None else replace(items, element=element)


def write(op: Builder, items: TensorList, index: Size, value: Value, *, grow: bool = False) -> TensorList:
    length = shapes.larger(op, items.length, index + 1) if grow else items.length
    return replace(items, dtype=value.dtype, length=length, writes=(*items.writes, (index, value)))


def append(op: Builder, items: TensorList, value: Value) -> TensorList:
    return write(op, replace(items, length=items.length + 1), items.length, value)


def write_all(op: Builder, items: TensorList, indices: Value, values: Value) -> TensorList:
    """Write each row of `values` at its index. Of several rows for one index, the last stays."""
    items = replace(items, dtype=values.dtype)
    for index, value in items.writes:
        items = write_all(op, replace(items, writes=()), op.tensor([index], dtypes.INT64), op.Unsqueeze(value, [0]))
    indices, shape = op.cast(indices, dtypes.INT64), op.shape(values)[1:]
    items = settled(op, items if items.rows else replace(items, rows=_zeros(op, [0, *shape], items.dtype)), False)
    assert items.rows is not None
    if items.rows.rank != values.rank:
        raise NoPattern("the elements of a list differ in rank")
    if not items.extents and (items.is_uniform or items.rows.dims[1:] == values.dims[1:]):
        return replace(items, rows=_stored(op, items.rows, indices, values))
    new_extents = _repeated(op, shape, op.dim(values, 0))
    extents = _stored(op, _extents(op, items), indices, new_extents)
    room = [shapes.larger(op, *pair) for pair in zip(op.shape(items.rows)[1:], shape, strict=True)]
    rows, values = (_grown(op, x, [-1, *room]) for x in (items.rows, values))
    return replace(items, rows=_stored(op, rows, indices, values), extents=extents)


def _stored(op: Builder, rows: Value, indices: Value, values: Value) -> Value:
    if indices.dims == (1,):
        return op.ScatterND(rows, op.Unsqueeze(indices, [1]), values)
    length = op.dim(rows, 0)
    news = shapes.arange(op, 0, op.dim(indices, 0)) + length
    latest = op.ScatterElements(shapes.arange(op, 0, length), indices, news, reduction="max")
    return op.declare(op.Gather(op.Concat(rows, values, axis=0), latest), rows.dims)


def settled(op: Builder, items: TensorList, fit: bool = True) -> TensorList:
    """The list with no writes waiting, and with a row for each element. With `fit`, rows have the promised shape."""
    if items.watch:
        items.watch.was_read = True
        items = replace(items, watch=None)
    if (elements := _elements(items)) and len({element.dims for element in elements}) == 1:
        return from_tensor(op, shapes.stack(op, elements), items.element)
    if items.writes:
        index, value = items.writes[-1]
        earlier = replace(items, writes=items.writes[:-1])
        items = write_all(op, earlier, op.tensor([index], dtypes.INT64), op.Unsqueeze(value, [0]))
    if items.rank is None:
        raise NoPattern("a list is read before anything tells the rank of its elements: give it an element_shape")
    rows, extents = items.rows, items.extents
    if rows is None:
        rows = _zeros(op, [0] * (items.rank + 1), items.dtype)
        extents = None if items.is_uniform else _zeros(op, [0, items.rank], dtypes.INT64)
    if extents and fit and items.element is not None:
        rows = _grown(op, rows, [-1, *items.element])
    elif items.rows is None:
        rows = _grown(op, rows, [-1, *(items.element or ())])
    rows, extents = _grown(op, rows, [items.length]), extents and _grown(op, extents, [items.length], _UNWRITTEN)
    return replace(items, rows=op.declare(rows, [items.length, *[None] * items.rank]), extents=extents)


def _elements(items: TensorList) -> list[Value]:
    """All the elements, if each was written at a place that is known now. Else none."""
    written = dict(items.writes)
    if not isinstance(items.length, int) or len(written) != items.length:
        return []
    return [written[i] for i in range(items.length)] if all(i in written for i in range(items.length)) else []


def _zeros(op: Builder, shape: Sequence[Size], dtype: DType) -> Value:
    return shapes.fill(op, shape, b"" if dtype == dtypes.STRING else 0, dtype)


def _repeated(op: Builder, shape: Sequence[Size], count: Size) -> Value:
    return shapes.broadcast_to(op, op.tensor(list(shape), dtypes.INT64), [count, len(shape)])


def _extents(op: Builder, items: TensorList) -> Value:
    assert items.rows is not None
    return items.extents or _repeated(op, op.shape(items.rows)[1:], items.length)


def _grown(op: Builder, x: Value, least: Sequence[Size], filler: Any = None) -> Value:
    """`x`, with its first axes filled up to these lengths. ONNX's Pad would not take strings."""
    for axis, wanted in enumerate(least):
        have = op.dim(x, axis)
        if wanted is have or (isinstance(wanted, int) and wanted <= (have if isinstance(have, int) else 0)):
            continue
        if isinstance(wanted, Value) and wanted.symbol == x.dims[axis]:
            continue
        is_length = isinstance(wanted, int) or wanted.symbol is not None
        missing = wanted if have == 0 and is_length else shapes.larger(op, wanted - have, 0)
        shape = shapes.replaced(op.shape(x), axis, missing)
        block = _zeros(op, shape, x.dtype) if filler is None else shapes.fill(op, shape, filler, x.dtype)
        x = block if have == 0 else op.declare(op.Concat(x, block, axis=axis), shapes.replaced(x.dims, axis, None))
    return x


def to_tensors(op: Builder, items: TensorList, like: TensorList) -> list[Value]:
    """What holds a list in the form of `like`, for a branch or a loop to pass on."""
    if like.element is None:
        return [op.tensor(items.length, dtypes.INT64)]
    items = settled(op, promised(replace(items, dtype=like.dtype), like.element))
    assert items.rows is not None
    if like.is_uniform:
        return [op.declare(items.rows, [None, *like.element])]
    return [items.rows, _extents(op, items)]


def from_tensors(op: Builder, tensors: Sequence[Value], like: TensorList) -> TensorList:
    if like.element is None:
        return replace(like, length=op.size(tensors[0]))
    rows = tensors[0]
    extents = None if like.is_uniform else op.declare(tensors[1], [rows.dims[0], rows.rank - 1])
    return replace(like, length=op.dim(rows, 0), rows=rows, extents=extents)


def common_form(a: TensorList, b: TensorList) -> TensorList:
    """An empty list that promises what both do, in numbers."""
    rank = b.rank if a.rank is None else a.rank
    dtype = b.dtype if a.dtype == DType.UNDEFINED else a.dtype
    if rank is None:
        return TensorList(dtype, 0)
    unknown = [-1] * rank
    pairs = zip(a.element or unknown, b.element or unknown, strict=True)
    return TensorList(dtype, 0, [x if isinstance(x, int) and x == y else -1 for x, y in pairs])


def read(op: Builder, items: TensorList, index: Size) -> Value:
    for place, value in reversed(items.writes):
        if place == index:
            return value
        if not (isinstance(place, int) and isinstance(index, int)):
            break
    items = settled(op, items)
    assert items.rows is not None
    row = indexing.select(op, items.rows, 0, index)
    return _cut(op, row, indexing.select(op, items.extents, 0, index), 0) if items.extents else row


def _cut(op: Builder, x: Value, ends: Value, first_axis: int) -> Value:
    spans = {first_axis + i: Span(0, end) for i, end in enumerate(op.sizes(ends))}
    return indexing.slice_axes(op, x, spans)


def _shared_extent(op: Builder, extents: Value) -> Value:
    """The shape of those elements that were written."""
    return reductions.extreme(op, _grown(op, extents, [1], _UNWRITTEN), [0], smallest=True)


def stack(op: Builder, items: TensorList, indices: Value | None = None) -> Value:
    """The elements at `indices`, or all. They must have one shape."""
    items = settled(op, items)
    assert items.rows is not None
    rows, extents = items.rows, items.extents
    if indices:
        rows, extents = op.Gather(rows, indices), extents and op.Gather(extents, indices)
    return _cut(op, rows, _shared_extent(op, extents), 1) if extents else rows


def concat(op: Builder, items: TensorList) -> tuple[Value, Value]:
    """The elements joined along their first axis, and its length in each."""
    if elements := _elements(items):
        return shapes.concat(op, elements, 0), op.tensor([op.dim(x, 0) for x in elements], dtypes.INT64)
    items = settled(op, items)
    assert items.rows is not None
    joined, room = shapes.flatten(op, items.rows, 0, 1), op.dim(items.rows, 1)
    if not items.extents:
        return joined, shapes.fill(op, [items.length], room, dtypes.INT64)
    lengths = op.Min(indexing.select(op, items.extents, 1, 0), room)
    is_used = op.Less(shapes.arange(op, 0, room), op.Unsqueeze(lengths, [1]))
    joined = op.Gather(joined, op.Squeeze(op.NonZero(shapes.flatten(op, is_used)), [0]))
    return _cut(op, joined, indexing.slice_axis(op, _shared_extent(op, items.extents), 0, 1, None), 1), lengths


def split(op: Builder, x: Value, lengths: Value) -> TensorList:
    """The inverse of `concat`."""
    lengths = op.cast(lengths, dtypes.INT64)
    count, room = op.dim(lengths, 0), reductions.extreme(op, _grown(op, lengths, [1]))
    places = op.Unsqueeze(op.CumSum(lengths, 0, exclusive=1), [1]) + shapes.arange(op, 0, room)
    rows = op.Gather(x, op.Min(places, op.dim(x, 0) - 1))
    extents = op.Concat(op.Unsqueeze(lengths, [1]), _repeated(op, op.shape(x)[1:], count), axis=1)
    return TensorList(x.dtype, count, None, rows, extents)


def resized(op: Builder, items: TensorList, length: Size) -> TensorList:
    if items.rows or items.writes or items.watch:
        items = settled(op, items)
        rows, extents = (x and indexing.slice_axis(op, x, 0, 0, length) for x in (items.rows, items.extents))
        items = replace(items, rows=rows, extents=extents)
    return replace(items, length=length)
