"""Slices as graph formats write them: with bit masks, or with a start and a size."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport.patterns import indexing, shapes
from onnxport.patterns.graph import Builder, Size, Value, sizes
from onnxport.patterns.indexing import Span


def subscripts(
    rank: int,
    rows: Sequence[tuple[Size, Size, Size]],
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> list[Span | Size | None]:
    """The subscripts that StridedSlice's five bit masks were made from. A row is a start, a stop and a step."""
    items: list[Span | Size | None] = []
    for i, (start, stop, step) in enumerate(rows):
        if ellipsis_mask >> i & 1:
            items += [Span()] * (rank - len(rows) + 1 + (new_axis_mask & ~ellipsis_mask).bit_count())
        elif new_axis_mask >> i & 1:
            items.append(None)
        elif shrink_axis_mask >> i & 1:
            items.append(start)
        else:
            items.append(Span(None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop, step))
    return items


def block(op: Builder, x: Value, starts: Sequence[Size], lengths: Sequence[Size]) -> Value:
    """A length of -1 means up to the end."""

    def stop(start: Size, length: Size) -> Size | None:
        if isinstance(length, int) or sizes.is_natural(length):
            return None if length == -1 else start + length
        return op.Where(op.Equal(length, -1), shapes.END, start + length)

    rows = enumerate(zip(starts, lengths, strict=True))
    return indexing.slice_axes(op, x, {axis: Span(start, stop(start, length)) for axis, (start, length) in rows})
