"""Resampling one axis: which input places each output place reads, and with what weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from onnxport import dtypes
from onnxport.patterns import indexing, reductions, shapes
from onnxport.patterns.graph import Builder, Size, Value


class Taps(NamedTuple):
    """Output `i` is the sum over `j` of `x[places[i, j]] * weights[i, j]`."""

    places: Value
    weights: Value


class Kernel(NamedTuple):
    radius: float
    weight: Callable[[Builder, Value], Value]
    """Of a distance, which is below the radius."""


def cubic(a: float, b: float = 0) -> Kernel:
    """Keys' kernel with the slope `a` at distance 1. With the blur `b`, Mitchell and Netravali's."""
    c = -a

    def weight(op: Builder, d: Value) -> Value:
        near = ((2 - 1.5 * b - c) * d + (2 * b + c - 3)) * d * d + (1 - b / 3)
        far = (d - 2) * (d - 2) * ((-b / 6 - c) * d + (b / 3 + c))
        return op.Where(op.Less(d, 1), near, far)

    return Kernel(2, weight)


def lanczos(radius: int) -> Kernel:
    def weight(op: Builder, d: Value) -> Value:
        angle = d * math.pi
        return op.Where(op.Less(d, 1e-9), 1, op.Sin(angle) * op.Sin(angle / radius) * radius / (angle * angle))

    return Kernel(radius, weight)


TRIANGLE = Kernel(1, lambda op, d: 1 - d)
BOX = Kernel(1, lambda op, d: (op.Sign(0.5 - d) + 1) / 2)
GAUSSIAN = Kernel(1.5, lambda op, d: op.Exp(-2 * d * d))


def working_dtype(x: Value) -> dtypes.DType:
    return dtypes.FLOAT64 if x.dtype == dtypes.FLOAT64 else dtypes.FLOAT32


def _normalized(op: Builder, weights: Value) -> Value:
    total = reductions.total(op, weights, [1], keep=True)
    return weights / op.Where(op.Equal(total, 0), 1, total)


def _inside(op: Builder, places: Value, have: Size) -> Value:
    return op.Min(op.Max(op.cast(places, dtypes.INT64), 0), have - 1)


def _run(op: Builder, first: Value, extent: Value) -> Value:
    """From each of `first`, as many places as an interval of length `extent` can touch."""
    return first + shapes.arange(op, 0, op.size(op.cast(op.Ceil(extent), dtypes.INT64)) + 1, dtype=first.dtype)


def interpolating(op: Builder, have: Size, centres: Value, a: float | None, *, renormalize: bool = False) -> Taps:
    """Linear, or cubic with the slope `a`. Taps outside repeat the edge, or with `renormalize` are dropped."""
    kernel, centres = TRIANGLE if a is None else cubic(a), shapes.unsqueeze(op, centres, 1)
    places = op.Floor(centres) + ([0.0, 1.0] if a is None else [-1.0, 0.0, 1.0, 2.0])
    weights, inside = kernel.weight(op, op.Abs(places - centres)), _inside(op, places, have)
    if renormalize:
        weights = _normalized(op, op.Where(op.Equal(op.cast(places, dtypes.INT64), inside), weights, 0))
    return Taps(inside, weights)


def smoothing(op: Builder, have: Size, centres: Value, kernel: Kernel, stretch: Value) -> Taps:
    """A kernel that is `stretch` times as wide, cut off at the edges. Here pixel `j` has its centre at `j + 0.5`."""
    centres, reach = shapes.unsqueeze(op, centres, 1), stretch * kernel.radius
    length = op.tensor(have, centres.dtype)
    places = _run(op, op.Max(op.Ceil(centres - reach - 0.5), 0), op.Min(2 * reach, length - 1))
    distances = op.Abs((places + 0.5 - centres) * op.Reciprocal(stretch))
    counts = op.And(op.Less(distances, kernel.radius), op.Less(places, length))
    weights = _normalized(op, op.Where(counts, kernel.weight(op, distances), 0))
    return Taps(_inside(op, op.Where(counts, places, centres), have), weights)  # an idle tap must not fetch a far NaN


def integrating(op: Builder, have: Size, want: Size, step: Value) -> Taps:
    """Output `i` is the integral from `i * step` to `(i + 1) * step`. The last pixel reaches as far as needed."""
    numbers = shapes.unsqueeze(op, shapes.arange(op, 0, want, dtype=step.dtype), 1)
    start, stop = numbers * step, (numbers + 1) * step
    places = _run(op, op.Floor(start), step)
    overlaps = op.Max(op.Min(places + 1, stop) - op.Max(places, start), 0)
    overlaps = op.Where(op.And(op.Less(places, start), op.Greater(places + 1, stop)), step, overlaps)  # unrounded
    return Taps(_inside(op, op.Where(op.Greater(overlaps, 0), places, start), have), overlaps)


def _terms(op: Builder, x: Value, axis: int, taps: Taps) -> Value:
    weights = shapes.unsqueeze(op, taps.weights, range(2, x.rank - axis + 1))
    return indexing.take(op, op.cast(x, weights.dtype), taps.places, axis) * weights


def apply(op: Builder, x: Value, axis: int, taps: Taps) -> Value:
    return op.cast(reductions.total(op, _terms(op, x, axis, taps), [axis + 1]), x.dtype)


def apply_in_order(op: Builder, x: Value, axis: int, taps: Taps) -> Value:
    """The terms are added one by one, so that the last bit is the framework's. It shows in an image of integers."""
    running = op.CumSum(_terms(op, x, axis, taps), axis + 1)
    return indexing.select(op, running, axis + 1, -1)


def apply_to_bytes(op: Builder, x: Value, axis: int, taps: Taps) -> Value:
    """In fixed point, as PyTorch does it: each pixel has one weight, of as many digits as fit in 16 bits."""
    is_same = op.Equal(shapes.unsqueeze(op, taps.places, 2), shapes.unsqueeze(op, taps.places, 1))
    shares = op.Where(is_same, shapes.unsqueeze(op, taps.weights, 1), 0)
    running = reductions.total(op, indexing.band(op, shares, None, 0), [2])
    has_later = reductions.any_of(op, indexing.band(op, is_same, -1, None), [2])
    units = op.constant([2.0**digits for digits in range(23)], running.dtype)
    fits = op.Less(reductions.extreme(op, running) * units + 0.5, 2**15)
    unit = reductions.extreme(op, op.Where(fits, units, 1))
    weights = op.Where(has_later, 0, op.Sign(running) * op.Floor(op.Abs(running) * unit + 0.5))
    total = apply(op, op.cast(x, weights.dtype), axis, Taps(taps.places, weights))
    return op.cast(op.Clip(op.Floor(total / unit + 0.5), 0, 255), x.dtype)
