"""Reductions, running totals and sorting."""

from __future__ import annotations

import functools
from typing import Any

from onnxport import dtypes
from onnxport.exporters.mindspore.ops.table import RULES, integer, integers, to_result
from onnxport.patterns import cumulative, reductions, sorting
from onnxport.patterns.graph import Builder, Value
from onnxport.registry import Rule


def _axes(op: Builder, given: Any) -> list[int] | None:
    """An empty tuple means every axis."""
    return None if given is None else integers(op, given) or None


def _over_axes(pattern: Rule) -> Rule:
    return lambda op, x, axes=None, keep=False, dtype=None: pattern(op, to_result(op, x), _axes(op, axes), keep)


RULES.add(
    {
        "SumExt": reductions.total,
        "ReduceMean MeanExt": reductions.mean,
        "ReduceProd ProdExt": reductions.product,
        "ReduceMax Max": reductions.extreme,
        "ReduceMin Min": functools.partial(reductions.extreme, smallest=True),
        "ReduceAny": reductions.any_of,
        "ReduceAll": reductions.all_of,
    },
    _over_axes,
)


@RULES("ReduceSum")
def total(op: Builder, x: Value, axes: Any, keep: bool, skips_if_no_axes: bool) -> Value:
    return reductions.total(op, x, _axes(op, axes) or ([] if skips_if_no_axes else None), keep)


@RULES("ReduceStd")
def deviation_and_mean(op: Builder, x: Value, axes: Any, unbiased: bool, keep: bool) -> list[Value]:
    variance = reductions.variance(op, x, _axes(op, axes), keep, int(unbiased))
    return [op.Sqrt(variance), reductions.mean(op, x, _axes(op, axes), keep)]


def _place(smallest: bool) -> Rule:
    return lambda op, x, axis, dtype: to_result(op, reductions.arg_extreme(op, x, axis, smallest=smallest))


def _place_and_value(smallest: bool) -> Rule:
    return lambda op, x, axis, keep: [
        to_result(op, reductions.arg_extreme(op, x, axis, keep, smallest=smallest)),
        reductions.extreme(op, x, [axis], keep, smallest=smallest),
    ]


def _running(pattern: Rule) -> Rule:
    return lambda op, x, axis, exclusive, reverse: pattern(
        op, x, integer(op, axis), exclusive=exclusive, reverse=reverse
    )


def _with_int32_places(op: Builder, values: Value, places: Value) -> list[Value]:
    return [values, op.cast(places, dtypes.INT32)]


RULES.add({"CumSum": cumulative.cumsum, "CumProd": cumulative.cumprod}, _running)
RULES.add(
    {
        "Argmax": _place(smallest=False),
        "Argmin": _place(smallest=True),
        "ArgMaxWithValue": _place_and_value(smallest=False),
        "ArgMinWithValue": _place_and_value(smallest=True),
        "TopK": lambda op, x, k, sorted: _with_int32_places(op, *sorting.top_k(op, x, op.size(k))),
        "Sort": lambda op, x, axis, descending: _with_int32_places(
            op, *sorting.sort(op, x, axis, descending=descending)
        ),
        "LpNorm": lambda op, x, axis, p, keep_dims, epsilon: reductions.norm(op, x, p, _axes(op, axis), keep_dims),
        "L2Normalize": lambda op, x, axis, epsilon: (
            x / op.Sqrt(op.Max(reductions.total(op, x * x, integers(op, axis), keep=True), epsilon))
        ),
    }
)
