"""Order statistics, distinct values, histograms and distances."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, to_result
from onnxport.patterns import distances, distinct, histograms, ranking, reductions, shapes
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.registry import Rule


def _ranked(op: Builder, pattern: Rule, x: Value, dim: int, keepdim: bool) -> list[Value]:
    if x.rank == 0:
        return [x, op.constant(0)]
    return [shapes.squeeze(op, result, [] if keepdim else [dim]) for result in pattern(op, x, axis=dim)]


def _median(op: Builder, x: Value, dim: int | None = None, keepdim: bool = False, *, skip_nan: bool = False) -> Any:
    if dim is not None:
        return _ranked(op, functools.partial(ranking.median, skip_nan=skip_nan), x, dim, keepdim)
    if x.numel == 0 and x.is_float:
        return float("nan")
    return _median(op, shapes.flatten(op, x), 0, skip_nan=skip_nan)[0]


RULES.add(
    {
        "kthvalue": lambda op, x, k, dim, keepdim: _ranked(
            op, functools.partial(ranking.kth_smallest, k=k), x, dim, keepdim
        ),
        "median": _median,
        "nanmedian": functools.partial(_median, skip_nan=True),
        "mode": lambda op, x, dim, keepdim: _ranked(op, ranking.mode, x, dim, keepdim),
    }
)


def _groups(op: Builder, pattern: Rule, x: Value) -> list[Value]:
    """Of all elements. The inverse has the shape of `x`."""
    values, inverse, counts = pattern(op, shapes.flatten(op, x))
    return _as_asked(op, [values, shapes.reshape(op, inverse, op.shape(x)), counts])


def _as_asked(op: Builder, results: Sequence[Value]) -> list[Value]:
    """A result that was not asked for is an empty vector."""
    pairs = zip(results, op.expected, strict=False)
    return [shapes.fill(op, [0], 0, wanted.dtype) if wanted.dims == [0] else result for result, wanted in pairs]


@RULES("unique_consecutive")
def unique_consecutive(op: Builder, x: Value, inverse: bool, counts: bool, dim: int | None) -> list[Value]:
    return _groups(op, distinct.runs, x) if dim is None else _as_asked(op, distinct.runs(op, x, dim))


RULES.add(
    {
        "_unique _unique2": lambda op, x, *wishes: _groups(op, distinct.unique, x),
        "unique_dim": lambda op, x, dim, *wishes: _as_asked(op, distinct.unique_slices(op, x, dim)),
        "unique_dim_consecutive": lambda op, x, dim, *wishes: _as_asked(op, distinct.runs(op, x, dim)),
    }
)


@RULES("bincount")
def bincount(op: Builder, ids: Value, weights: Value | None, least: Size) -> Value:
    ids = op.cast(ids, dtypes.INT64)
    count = op.Max(reductions.extreme(op, op.Concat(ids, [-1], axis=0)) + 1, least)
    return histograms.bin_totals(op, ids, to_result(op, weights or 1), op.size(count))


def _ends(op: Builder, vector: Value, given: Sequence[float] | None, margin: float) -> Sequence[Value]:
    if given is None:
        return histograms.value_range(op, vector, margin)
    extra = margin if given[0] == given[1] else 0
    return [op.constant(end, vector.dtype) for end in (given[0] - extra, given[1] + extra)]


@RULES("histc")
def histc(op: Builder, x: Value, bins: int, low: float, high: float) -> Value:
    x = shapes.flatten(op, x)
    start, end = _ends(op, x, None if low == high else (low, high), margin=1)
    return histograms.bin_totals(op, histograms.even_bins(op, x, start, end, bins), to_result(op, 1), bins)


@RULES("onnxport::even_edges")
def even_edges(op: Builder, vector: Value, bins: Size, ends: Sequence[float] | None) -> Value:
    low, high = _ends(op, vector, ends, margin=0.5)
    return histograms.even_edges(op, low, high, bins)


@RULES("onnxport::histogram")
def histogram(op: Builder, columns: list[Value], edges: list[Value], weights: Value | None, density: bool) -> Value:
    weights = shapes.flatten(op, weights) if weights else to_result(op, 1)
    return histograms.histogram(op, columns, edges, weights, density=density)


RULES.add(
    {
        "cdist _cdist_forward": lambda op, a, b, order, method: distances.between(op, a, b, order),
        "pdist _pdist_forward": distances.within,
    }
)
