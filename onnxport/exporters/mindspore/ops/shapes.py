"""Making, reshaping, joining, splitting and padding."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.mindspore.ops.table import (
    RULES,
    integer,
    integers,
    pairs,
    require_channels_first,
    sizes,
    to_result,
)
from onnxport.patterns import blocks, indexing, padding, shapes
from onnxport.patterns.graph import Builder, NoPattern, Value
from onnxport.registry import Rule

_PAD_MODES: dict[str, padding.Mode] = {"constant": "constant", "reflect": "reflect", "edge": "edge", "circular": "wrap"}

RULES.add(
    {
        "Identity StopGradient TensorMove Contiguous Clone Copy": lambda op, x: x,
        "Assign InplaceCopy": lambda op, x, new, *_: shapes.broadcast_to(op, to_result(op, new), op.shape(x)),
        "Zeros": lambda op, shape, dtype: shapes.fill(op, sizes(op, shape), to_result(op, 0)),
        "Ones": lambda op, shape, dtype: shapes.fill(op, sizes(op, shape), to_result(op, 1)),
        "FillV2 FillScalar": lambda op, shape, value, dtype=None: shapes.fill(
            op, sizes(op, shape), to_result(op, value)
        ),
        "ZerosLike ZerosLikeExt": lambda op, x, dtype=None: to_result(op, shapes.fill_like(op, x, 0)),
        "OnesLike OnesLikeExt": lambda op, x, dtype=None: to_result(op, shapes.fill_like(op, x, 1)),
        "Range Arange": lambda op, start, stop, step, _: shapes.arange(op, start, stop, step, op.expected[0].dtype),
        "Reshape View": lambda op, x, shape: shapes.reshape(op, x, sizes(op, shape)),
        "Flatten": lambda op, x: shapes.reshape(op, x, [op.dim(x, 0), shapes.product(op.shape(x)[1:])]),
        "FlattenExt": shapes.flatten,
        "ExpandDims ExpandDimsView": lambda op, x, axis: shapes.unsqueeze(op, x, integer(op, axis)),
        "Transpose TransposeView": lambda op, x, perm: shapes.transpose(op, x, integers(op, perm)),
        "TransposeExtView": shapes.swap_axes,
        "Concat": shapes.concat,
        "Stack StackExt": lambda op, parts, axis, num=None, N=None: shapes.stack(op, parts, axis),
        "Unstack": lambda op, x, num, axis: shapes.unstack(op, x, num, axis),
        "Split": lambda op, x, axis, count: shapes.split_evenly(op, x, count, axis),
        "SplitWithSize SplitWithSizeView": lambda op, x, lengths, axis: shapes.split(op, x, sizes(op, lengths), axis),
        "Tile": lambda op, x, repeats: shapes.tile(op, x, sizes(op, repeats)),
        "ReverseV2": lambda op, x, axes: indexing.flip(op, x, integers(op, axes)),
        "Pad": lambda op, x, paddings: padding.pad(op, x, paddings),
        "MirrorPad": lambda op, x, pads, mode: padding.pad(op, x, pairs(sizes(op, pads)), mode.lower()),
    }
)


@RULES("Squeeze")
def squeeze(op: Builder, x: Value, axes: Any) -> Value:
    return shapes.squeeze(op, x, integers(op, axes) or None)


@RULES("BroadcastTo BroadcastToView DynamicBroadcastTo")
def broadcast_to(op: Builder, x: Value, shape: Any) -> Value:
    """A length of -1 keeps the axis."""
    wanted = sizes(op, shape)
    x = shapes.with_rank(op, x, len(wanted))
    return shapes.broadcast_to(op, x, [op.dim(x, axis) if size == -1 else size for axis, size in enumerate(wanted)])


@RULES("PadV3")
def pad(op: Builder, x: Value, amounts: Any, value: Any = None, *, mode: str, paddings_contiguous: bool) -> Value:
    """The amounts start at the last axis."""
    if not paddings_contiguous:
        raise NoPattern("paddings_contiguous=False is not implemented")
    return padding.pad(op, x, pairs(sizes(op, amounts))[::-1], _PAD_MODES[mode], value)


def _between_depth_and_space(pattern: Rule) -> Rule:
    def rule(op: Builder, x: Value, block_size: int, format: str, data_format: str) -> Value:
        require_channels_first(format)
        return pattern(op, x, block_size, channels_outermost=False)

    return rule


def _between_batch_and_space(pattern: Rule) -> Rule:
    """The blocks are for the last axes."""

    def rule(
        op: Builder, x: Value, block_shape: Any = (), block_size: int = 0, paddings: Any = (), crops: Any = ()
    ) -> Value:
        amounts = paddings or crops
        others = x.rank - 1 - len(amounts)
        return pattern(op, x, [*[1] * others, *(block_shape or [block_size] * 2)], [*[(0, 0)] * others, *amounts])

    return rule


RULES.add({"DepthToSpace": blocks.depth_to_space, "SpaceToDepth": blocks.space_to_depth}, _between_depth_and_space)
RULES.add(
    {"SpaceToBatch SpaceToBatchND": blocks.space_to_batch, "BatchToSpace BatchToSpaceND": blocks.batch_to_space},
    _between_batch_and_space,
)
