"""Matrix products, convolution and sliding windows."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

from onnxport.exporters.jax.ops.table import RULES, to_result
from onnxport.patterns import convolution, linear, shapes, slices, sliding
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.patterns.windows import Window
from onnxport.registry import Rule

Ints = Sequence[int]
Pairs = Sequence[Sequence[Size]]


@RULES("dot_general")
def dot_general(op: Builder, a: Value, b: Value, dimension_numbers: Any) -> Value:
    (inner_a, inner_b), (batch_a, batch_b) = dimension_numbers
    in_a, in_b = string.ascii_letters[: a.rank], list(string.ascii_letters[a.rank : a.rank + b.rank])
    for i, j in zip([*inner_a, *batch_a], [*inner_b, *batch_b], strict=True):
        in_b[j] = in_a[i]
    result = [*(in_a[i] for i in batch_a), *(c for c in [*in_a, *in_b] if (c in in_a) != (c in in_b))]
    terms = [(in_a, to_result(op, a)), ("".join(in_b), to_result(op, b))]
    if b.rank - 1 in inner_b and a.rank - 1 not in inner_a:  # as a matrix product has them, with no transpose
        terms.reverse()
    return linear.einsum(op, f"{terms[0][0]},{terms[1][0]}->{''.join(result)}", [x for _, x in terms])


@RULES("conv_general_dilated")
def conv(
    op: Builder,
    x: Value,
    kernel: Value,
    window_strides: Ints,
    padding: Pairs,
    lhs_dilation: Ints,
    rhs_dilation: Ints,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
) -> Value:
    x, kernel = (
        shapes.transpose(op, to_result(op, v), perm) for v, perm in zip((x, kernel), dimension_numbers, strict=False)
    )
    window = Window.of(convolution.kernel_size(kernel), window_strides, rhs_dilation, [(a, b) for a, b in padding])
    if batch_group_count > 1:  # each part of the batch meets its own filters, as each group of channels does
        x = shapes.flatten(op, shapes.swap_axes(op, shapes.unflatten(op, x, 0, [batch_group_count, -1]), 0, 1), 1, 2)
    result = sliding.conv_spread(op, x, kernel, window, lhs_dilation, feature_group_count * batch_group_count)
    return shapes.transpose(op, result, shapes.inverse(dimension_numbers[2]))


def _reduce_window(reduce: sliding.Reduce) -> Rule:
    def rule(
        op: Builder,
        x: Value,
        window_dimensions: Ints,
        window_strides: Ints,
        padding: Pairs,
        base_dilation: Ints,
        window_dilation: Ints,
    ) -> Value:
        x = slices.spread(op, x, [d - 1 for d in base_dilation], sliding.identity(reduce, x.dtype))
        return sliding.reduce_window(
            op, x, Window.of(window_dimensions, window_strides, window_dilation, [(a, b) for a, b in padding]), reduce
        )

    return rule


RULES.add({f"reduce_window_{name}": _reduce_window(name) for name in sliding.REDUCES})


@RULES("select_and_scatter_add")
def pool_gradient(
    op: Builder,
    source: Value,
    x: Value,
    select_prim: Any,
    window_dimensions: Ints,
    window_strides: Ints,
    padding: Pairs,
) -> Value:
    window = Window.of(window_dimensions, window_strides, (), [(a, b) for a, b in padding])
    return sliding.to_maxima(op, source, x if select_prim.name == "ge" else -x, window)
