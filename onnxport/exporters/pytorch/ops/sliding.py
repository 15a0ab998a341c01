"""Ops that slide a window: convolution and pooling."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from onnxport.exporters.pytorch.ops.table import RULES, per_axis
from onnxport.patterns import convolution, pooling, shapes
from onnxport.patterns.graph import Builder, Value
from onnxport.patterns.windows import Window
from onnxport.registry import Rule

Ints = Sequence[int]


def _batched(op: Builder, x: Value, count: int, function: Callable[[Value], Value]) -> Value:
    """PyTorch lets the batch axis be left out before the channels and `count` space axes."""
    return function(x) if x.rank == count + 2 else shapes.squeeze(op, function(shapes.unsqueeze(op, x, 0)), [0])


def _window(size: Sequence[Any], stride: Ints, pads: Ints, dilation: Ints) -> Window:
    count = len(size)
    return Window.of(
        size, per_axis(stride or size, count), per_axis(dilation, count), [(p, p) for p in per_axis(pads, count)]
    )


@RULES("conv1d conv2d conv3d")
def conv(
    op: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Ints,
    pads: Ints | str,
    dilation: Ints,
    groups: int,
) -> Value:
    window = _window(convolution.kernel_size(weight), stride, [0] if isinstance(pads, str) else pads, dilation)
    window = (
        window.same(op, [0] * len(window.size)) if pads == "same" else window
    )  # the stride is 1, so lengths do not matter
    return _batched(op, x, weight.rank - 2, lambda x: convolution.conv(op, x, weight, bias, window, groups))


@RULES("conv_transpose1d conv_transpose2d conv_transpose3d")
def conv_transpose(
    op: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Ints,
    pads: Ints,
    extra: Ints,
    groups: int,
    dilation: Ints,
) -> Value:
    count = weight.rank - 2
    cuts = [(p, p - more) for p, more in zip(per_axis(pads, count), per_axis(extra, count), strict=True)]
    window = Window.of(convolution.kernel_size(weight), per_axis(stride, count), per_axis(dilation, count), cuts)
    return _batched(op, x, count, lambda x: convolution.conv_transpose(op, x, weight, bias, window, groups))


@RULES("convolution _convolution")
def any_convolution(
    op: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Ints,
    pads: Ints,
    dilation: Ints,
    transposed: bool,
    extra: Ints,
    groups: int,
    *kernel_choices: bool,
) -> Value:
    if transposed:
        return conv_transpose(op, x, weight, bias, stride, pads, extra, groups, dilation)
    return conv(op, x, weight, bias, stride, pads, dilation, groups)


@RULES("conv_tbc")
def time_first_convolution(op: Builder, x: Value, weight: Value, bias: Value, pad: int) -> Value:
    x, weight = shapes.transpose(op, x, [1, 2, 0]), shapes.transpose(op, weight, [2, 1, 0])
    return shapes.transpose(op, conv(op, x, weight, bias, [1], [pad], [1], 1), [2, 0, 1])


def _max_pool(count: int) -> Rule:
    def rule(op: Builder, x: Value, size: Ints, stride: Ints, pads: Ints, dilation: Ints, ceil: bool) -> list[Value]:
        window = _window(per_axis(size, count), stride, pads, dilation)
        patterns = [pooling.max_pool, pooling.max_pool_indices][: len(op.expected)]
        return [
            _batched(op, x, count, functools.partial(pattern, op, window=window, ceil=ceil)) for pattern in patterns
        ]

    return rule


def _avg_pool(count: int) -> Rule:
    def rule(
        op: Builder,
        x: Value,
        size: Ints,
        stride: Ints,
        pads: Ints,
        ceil: bool,
        count_pads: bool,
        divisor: int | None = None,
    ) -> Value:
        window = _window(per_axis(size, count), stride, pads, [1])
        return _batched(
            op, x, count, lambda x: pooling.avg_pool(op, x, window, count_pads=count_pads, ceil=ceil, divisor=divisor)
        )

    return rule


def _adaptive_pool(count: int, *patterns: Rule) -> Rule:
    return lambda op, x, lengths: [
        _batched(op, x, count, functools.partial(pattern, op, lengths=per_axis(lengths, count))) for pattern in patterns
    ]


for _count in (1, 2, 3):
    RULES.add(
        {
            f"max_pool{_count}d max_pool{_count}d_with_indices": _max_pool(_count),
            f"avg_pool{_count}d": _avg_pool(_count),
            f"adaptive_avg_pool{_count}d _adaptive_avg_pool{_count}d": _adaptive_pool(_count, pooling.adaptive_pool),
            f"adaptive_max_pool{_count}d": _adaptive_pool(
                _count, functools.partial(pooling.adaptive_pool, maximum=True), pooling.adaptive_max_indices
            ),
        }
    )
