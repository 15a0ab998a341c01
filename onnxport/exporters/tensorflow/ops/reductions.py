"""Reductions, running totals, sorting and searching."""

from __future__ import annotations

import functools
import itertools

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, integers, on_axis, to_result
from onnxport.patterns import arithmetic, cumulative, indexing, reductions, shapes, sorting
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.registry import Rule


def _over_axes(pattern: Rule) -> Rule:
    def rule(op: Builder, x: Value, axes: Value, keep_dims: bool) -> Value:
        if all(isinstance(axis, int) for axis in op.sizes(axes)):
            return pattern(op, x, integers(op, axes), keep_dims)
        if axes.numel != 1:
            return _over_any_axes(op, x, axes, keep_dims, pattern)
        return on_axis(op, axes, x.rank, lambda axis: pattern(op, x, [axis], keep_dims))

    return rule


def _over_any_axes(op: Builder, x: Value, axes: Value, keep: bool, pattern: Rule) -> Value:
    """A branch for each choice of axes. TensorFlow takes none twice."""
    choices = list(itertools.combinations(range(x.rank), len(op.sizes(axes))))
    is_chosen = op.Equal(sorting.sort(op, op.Mod(op.cast(axes, dtypes.INT64), x.rank))[0], choices)
    choice = reductions.arg_extreme(op, reductions.all_of(op, is_chosen, [1]), 0)
    return on_axis(op, choice, len(choices), lambda i: pattern(op, x, choices[i], keep))


def _running(pattern: Rule) -> Rule:
    return lambda op, x, axis, exclusive, reverse: on_axis(
        op, axis, x.rank, lambda axis: pattern(op, x, axis, exclusive=exclusive, reverse=reverse)
    )


def _place_of_extreme(op: Builder, x: Value, axis: Value, smallest: bool = False) -> Value:
    return to_result(op, on_axis(op, axis, x.rank, lambda axis: reductions.arg_extreme(op, x, axis, smallest=smallest)))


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
        "ArgMax": _place_of_extreme,
        "ArgMin": functools.partial(_place_of_extreme, smallest=True),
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
