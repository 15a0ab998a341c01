"""Reductions, running totals, sorting and searching."""

from __future__ import annotations

import functools
from typing import Any

from onnxport.exporters.pytorch.ops.table import RULES, all_if_empty, common_dtype, to_dtype, to_result
from onnxport.patterns import cumulative, indexing, reductions, shapes, sorting
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.registry import Rule


def _over_dims(pattern: Rule) -> Rule:
    return lambda op, x, dim=None, keepdim=False: to_result(
        op, pattern(op, to_result(op, x), all_if_empty(dim), keepdim)
    )


def _logical(pattern: Rule) -> Rule:
    return lambda op, x, dim=None, keepdim=False: to_result(
        op, pattern(op, x, [dim] if isinstance(dim, int) else dim, keepdim)
    )


def _arg_extreme(op: Builder, x: Value, dim: int | None, keepdim: bool, *, smallest: bool) -> Value:
    if dim is not None:
        return reductions.arg_extreme(op, x, dim, keepdim, smallest=smallest, nan_wins=True)
    return shapes.with_rank(op, _arg_extreme(op, shapes.flatten(op, x), 0, False, smallest=smallest), x.rank * keepdim)


def _extreme_and_place(op: Builder, x: Value, dim: int, keepdim: bool, *, smallest: bool) -> list[Value]:
    return [
        reductions.extreme(op, x, [dim], keepdim, smallest=smallest),
        _arg_extreme(op, x, dim, keepdim, smallest=smallest),
    ]


def _variance(op: Builder, x: Value, dim: Any, *, correction: float | None, keepdim: bool = False) -> Value:
    return reductions.variance(op, x, all_if_empty(dim), keepdim, 1 if correction is None else correction)


def _running_extreme(op: Builder, x: Value, dim: int, *, smallest: bool) -> list[Value]:
    values = cumulative.running_extreme(op, x, dim, smallest=smallest)
    return [values, cumulative.last_place(op, op.Or(op.Equal(x, values), op.IsNaN(x)), dim)]


RULES.add(
    {
        "sum prims::sum": reductions.total,
        "mean": reductions.mean,
        "prod prims::prod": reductions.product,
        "amax max.default prims::amax": reductions.extreme,
        "amin min.default prims::amin": functools.partial(reductions.extreme, smallest=True),
        "logsumexp": reductions.log_sum_exp,
    },
    _over_dims,
)
RULES.add({"any _is_any_true": reductions.any_of, "all _is_all_true": reductions.all_of}, _logical)
RULES.add(
    {
        "argmax": functools.partial(_arg_extreme, smallest=False),
        "argmin": functools.partial(_arg_extreme, smallest=True),
        "max.dim": functools.partial(_extreme_and_place, smallest=False),
        "min.dim": functools.partial(_extreme_and_place, smallest=True),
        "var.correction": _variance,
        "prims::var": lambda op, x, dims, correction: reductions.variance(op, x, dims, correction=correction),
        "linalg_vector_norm": lambda op, x, order, dim, keep: reductions.norm(
            op, to_result(op, x), order, all_if_empty(dim), keep
        ),
        "cumsum": lambda op, x, dim: cumulative.cumsum(op, to_result(op, x), dim),
        "cumprod": lambda op, x, dim: cumulative.cumprod(op, to_result(op, x), dim),
        "cummax": functools.partial(_running_extreme, smallest=False),
        "cummin": functools.partial(_running_extreme, smallest=True),
        "logcumsumexp _logcumsumexp": lambda op, x, dim: cumulative.log_cumsum_exp(op, x, dim),
        "sort.default": lambda op, x, dim, descending: sorting.sort(op, x, dim, descending=descending),
        "sort.stable": lambda op, x, *, stable, dim, descending: sorting.sort(op, x, dim, descending=descending),
    }
)


@RULES("topk")
def topk(op: Builder, x: Value, k: Size, dim: int, largest: bool, is_sorted: bool) -> tuple[Value, Value]:
    return sorting.top_k(op, x, k, dim, largest=largest)


@RULES("searchsorted")
def searchsorted(
    op: Builder,
    edges: Value,
    values: Any,
    *,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Value | None = None,
) -> Value:
    edges = indexing.take_along(op, edges, sorter, -1) if sorter else edges
    dtype = common_dtype(edges, values)
    return to_result(
        op,
        sorting.search_sorted(op, op.cast(edges, dtype), to_dtype(op, values, dtype), right=right or side == "right"),
    )


@RULES("bucketize")
def bucketize(op: Builder, values: Any, edges: Value, *, out_int32: bool, right: bool) -> Value:
    return searchsorted(op, edges, values, out_int32=out_int32, right=right)
