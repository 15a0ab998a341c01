"""Running totals along an axis."""

from __future__ import annotations

from collections.abc import Callable

from onnxport.patterns import control, indexing, padding, shapes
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


def repeat_by_counts(op: Builder, counts: Value) -> Value:
    """Each place as often as its count says: `[2, 0, 1]` gives `[0, 0, 2]`."""
    ends = cumsum(op, counts, 0)
    size = op.size(op.ReduceSum(counts, keepdims=0))
    marks = op.ScatterElements(shapes.fill(op, [size + 1], 0), ends, shapes.fill_like(op, ends, 1), reduction="add")
    return indexing.narrow(op, cumsum(op, marks, 0), 0, 0, size)
