"""Reductions, running totals and sorting."""

from __future__ import annotations

import functools

from onnxport import dtypes
from onnxport.exporters.jax.ops.table import RULES, to_result
from onnxport.patterns import cumulative, indexing, reductions, sorting
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.registry import Rule


def _of_flags(pattern: Rule) -> Rule:
    def rule(op: Builder, x: Value, axes: list[int]) -> Value:
        if x.dtype != dtypes.BOOL:
            raise NoPattern("only booleans can be reduced bit by bit")
        return pattern(op, x, axes)

    return rule


def _place(smallest: bool) -> Rule:
    return lambda op, x, axes: to_result(op, reductions.arg_extreme(op, x, axes[0], smallest=smallest, nan_wins=True))


def _running(pattern: Rule) -> Rule:
    def rule(op: Builder, x: Value, axis: int, reverse: bool) -> Value:
        flipped = [axis] * reverse
        return indexing.flip(op, pattern(op, indexing.flip(op, x, flipped), axis), flipped)

    return rule


RULES.add(
    {
        "reduce_sum": lambda op, x, axes: reductions.total(op, x, axes),
        "reduce_prod": lambda op, x, axes: reductions.product(op, x, axes),
        "reduce_max": lambda op, x, axes: reductions.extreme(op, x, axes),
        "reduce_min": lambda op, x, axes: reductions.extreme(op, x, axes, smallest=True),
        "reduce_and": _of_flags(reductions.all_of),
        "reduce_or": _of_flags(reductions.any_of),
        "reduce_xor": _of_flags(
            lambda op, x, axes: to_result(op, reductions.total(op, op.cast(x, dtypes.INT64), axes) % 2)
        ),
        "argmax": _place(smallest=False),
        "argmin": _place(smallest=True),
        "cumsum": lambda op, x, axis, reverse: cumulative.cumsum(op, x, axis, reverse=reverse),
        "cumprod": _running(cumulative.cumprod),
        "cumlogsumexp": _running(cumulative.log_cumsum_exp),
        "cummax": _running(cumulative.running_extreme),
        "cummin": _running(functools.partial(cumulative.running_extreme, smallest=True)),
    }
)


@RULES("top_k")
def top_k(op: Builder, x: Value, k: Size, axis: int) -> list[Value]:
    values, places = sorting.top_k(op, x, k, axis, signed_zeros=True)
    return [values, op.cast(places, op.expected[1].dtype)]


@RULES("sort")
def sort(op: Builder, *operands: Value, dimension: int, num_keys: int) -> list[Value]:
    """By several keys: one stable sort for each, the last key first."""
    results = list(operands)
    for key in reversed(range(num_keys)):
        order = sorting.sort(op, results[key], dimension)[1]
        results = [indexing.take_along(op, x, order, dimension) for x in results]
    return results
