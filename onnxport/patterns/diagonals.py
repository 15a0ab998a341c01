"""Bands of diagonals of the last two axes, packed one diagonal a row, with the highest first."""

from __future__ import annotations

from typing import NamedTuple

from onnxport.patterns import indexing, shapes
from onnxport.patterns.graph import Builder, Size, Value


class Band(NamedTuple):
    low: Size
    high: Size
    above_right: bool = False
    """Whether short diagonals above the main one are packed at the end of their row."""
    below_right: bool = False


def _longest(op: Builder, band: Band, rows: Size, columns: Size) -> Size:
    return shapes.smaller(op, rows + shapes.smaller(op, band.high, 0), columns - shapes.larger(op, band.low, 0))


def _extent(op: Builder, band: Band, offsets: Value, rows: Size, columns: Size) -> tuple[Value, Value]:
    """Where each diagonal starts in its packed row, and its length."""
    lengths = op.Min(rows + op.Min(offsets, 0), columns - op.Max(offsets, 0))
    above, below = op.Or(op.Less(offsets, 0), band.above_right), op.Or(op.Greater(offsets, 0), band.below_right)
    return op.Where(op.And(above, below), _longest(op, band, rows, columns) - lengths, 0), lengths


def pack(op: Builder, x: Value, band: Band, padding: Value) -> Value:
    """`[..., diagonals, longest]`."""
    rows, columns = op.shape(x)[-2:]
    offsets = shapes.unsqueeze(op, shapes.arange(op, band.high, band.low - 1, -1), 1)
    starts, lengths = _extent(op, band, offsets, rows, columns)
    steps = shapes.arange(op, 0, _longest(op, band, rows, columns)) - starts
    inside = op.And(op.GreaterOrEqual(steps, 0), op.Less(steps, lengths))
    places = steps * (columns + 1) + op.Where(op.Less(offsets, 0), -offsets * columns, offsets)
    taken = indexing.take(op, shapes.flatten(op, x, -2), op.Where(inside, places, 0), -1)
    return taken if band.low is band.high else op.Where(inside, taken, padding)


def unpack(op: Builder, packed: Value, band: Band, rows: Size, columns: Size, others: Value) -> Value:
    """Matrices that have `others` outside the band."""
    row, column = shapes.unsqueeze(op, shapes.arange(op, 0, rows), 1), shapes.arange(op, 0, columns)
    offsets = column - row
    inside = op.And(op.GreaterOrEqual(offsets, band.low), op.LessOrEqual(offsets, band.high))
    starts, _ = _extent(op, band, offsets, rows, columns)
    places = (band.high - offsets) * op.dim(packed, -1) + starts + op.Min(row, column)
    return op.Where(inside, indexing.take(op, shapes.flatten(op, packed, -2), op.Where(inside, places, 0), -1), others)
