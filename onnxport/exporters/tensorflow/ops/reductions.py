"""Reductions, running totals, sorting and searching."""

from __future__ import annotations

import functools

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, integer, integers, to_result
from onnxport.patterns import arithmetic, cumulative, indexing, reductions, shapes, sorting
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.registry import Rule


def _over_axes(pattern: Rule) -> Rule:
    return lambda op, x, axes, keep_dims: pattern(op, x, integers(op, axes), keep_dims)


def _running(pattern: Rule) -> Rule:
    return lambda op, x, axis, exclusive, reverse: pattern(
        op, x, integer(op, axis), exclusive=exclusive, reverse=reverse
    )


RULES.add(
    {
        "Sum": reductions.total,
        "Mean": reductions.mean,
        "Prod": reductions.product,
        "Max": reductions.extreme,
        "Min": functools.partial(reductions.extreme, smallest=True),
        "Any": reductions.any_of,
        "All": reductions.all_of,
        "EuclideanNorm": lambda op, x, axes, keep: reductions.norm(op, x, 2, axes, keep),
    },
    _over_axes,
)
RULES.add(
    {"Cumsum": cumulative.cumsum, "Cumprod": cumulative.cumprod, "CumulativeLogsumexp": cumulative.log_cumsum_exp},
    _running,
)
RULES.add(
    {
        "ArgMax": lambda op, x, axis: to_result(op, reductions.arg_extreme(op, x, integer(op, axis))),
        "ArgMin": lambda op, x, axis: to_result(op, reductions.arg_extreme(op, x, integer(op, axis), smallest=True)),
        "L2Loss": lambda op, x: reductions.total(op, x * x) / 2,
        "LowerBound": lambda op, edges, values: to_result(op, sorting.search_sorted(op, edges, values)),
        "UpperBound": lambda op, edges, values: to_result(op, sorting.search_sorted(op, edges, values, right=True)),
    }
)


@RULES("TopK TopKV2")
def top_k(op: Builder, x: Value, k: Size, sorted: bool) -> list[Value]:
    values, places = sorting.top_k(op, x, op.size(k))
    return [values, op.cast(places, op.expected[1].dtype)]


@RULES("NthElement")
def nth_element(op: Builder, x: Value, n: Value, reverse: bool) -> Value:
    return indexing.select(op, sorting.top_k(op, x, op.size(n) + 1, largest=reverse)[0], -1, -1)


@RULES("InTopK InTopKV2")
def in_top_k(op: Builder, scores: Value, targets: Value, k: Size) -> Value:
    """All that tie for the last place are in. A target out of range, or a score that is not finite, gives false."""
    targets = op.cast(targets, dtypes.INT64)
    inside = op.And(op.GreaterOrEqual(targets, 0), op.Less(targets, op.dim(scores, 1)))
    own = indexing.take_along(op, scores, shapes.unsqueeze(op, op.Where(inside, targets, 0), 1), 1)
    better = reductions.total(op, op.cast(op.Greater(scores, own), dtypes.INT64), [1])
    is_usable = op.And(inside, reductions.all_of(op, arithmetic.is_finite(op, scores), [1]))
    return op.And(is_usable, op.Less(better, op.size(k)))


@RULES("Bucketize")
def bucketize(op: Builder, x: Value, boundaries: list[float]) -> Value:
    """Comparing with the float32 boundaries takes integers to float32 too."""
    x = x if x.dtype == dtypes.FLOAT64 else op.cast(x, dtypes.FLOAT32)
    return to_result(op, sorting.search_sorted(op, op.constant(boundaries, x.dtype), x, right=True))
