"""Reductions, running totals, sorting and searching."""

from __future__ import annotations

import functools

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, integer, integers, to_result
from onnxport.patterns import cumulative, reductions, sorting
from onnxport.patterns.graph import Builder, Value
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
RULES.add({"Cumsum": cumulative.cumsum, "Cumprod": cumulative.cumprod}, _running)
RULES.add(
    {
        "ArgMax": lambda op, x, axis: to_result(op, reductions.arg_extreme(op, x, integer(op, axis))),
        "ArgMin": lambda op, x, axis: to_result(op, reductions.arg_extreme(op, x, integer(op, axis), smallest=True)),
        "L2Loss": lambda op, x: reductions.total(op, x * x) / 2,
        "LowerBound": lambda op, edges, values: to_result(op, sorting.search_sorted(op, edges, values)),
        "UpperBound": lambda op, edges, values: to_result(op, sorting.search_sorted(op, edges, values, right=True)),
    }
)


@RULES("TopKV2")
def top_k(op: Builder, x: Value, k: Value, sorted: bool, index_type: dtypes.DType) -> list[Value]:
    values, places = sorting.top_k(op, x, op.size(k))
    return [values, op.cast(places, index_type)]
