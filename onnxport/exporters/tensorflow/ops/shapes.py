"""Reshaping, joining, splitting and padding."""

from __future__ import annotations

from onnxport.exporters.tensorflow.ops.table import (
    RULES,
    integer,
    integers,
    on_axis,
    pairs,
    to_result,
    with_channels_first,
)
from onnxport.patterns import blocks, indexing, padding, shapes
from onnxport.patterns.graph import Builder, Type, Value

RULES.add(
    {
        "Reshape": shapes.reshape_like,
        "ExpandDims": lambda op, x, axis: (
            shapes.unsqueeze(op, x, integer(op, axis))
            if x.known_dims is None
            else on_axis(op, axis, x.rank + 1, lambda axis: shapes.unsqueeze(op, x, axis))
        ),
        "BroadcastTo": lambda op, x, shape: shapes.broadcast_to(op, x, op.sizes(shape)),
        "BroadcastArgs": lambda op, a, b: to_result(op, shapes.broadcast_shapes(op, [op.sizes(a), op.sizes(b)])),
        "Transpose": lambda op, x, perm: shapes.transpose(op, x, integers(op, perm)),
        "ConcatV2": lambda op, parts, axis: shapes.concat(op, parts, integer(op, axis)),
        "Concat": lambda op, axis, parts: shapes.concat(op, parts, integer(op, axis)),
        "ParallelConcat": lambda op, parts, shape: shapes.concat(op, parts, 0),
        "Pack": shapes.stack,
        "Unpack": lambda op, x, num, axis: shapes.unstack(op, x, num, axis),
        "Split": lambda op, axis, x, num_split: shapes.split_evenly(op, x, num_split, integer(op, axis)),
        "SplitV": lambda op, x, lengths, axis: shapes.split(op, x, op.sizes(lengths), integer(op, axis)),
        "Tile": lambda op, x, repeats: shapes.tile(op, x, op.sizes(repeats)),
        "ReverseV2": lambda op, x, axes: indexing.flip(op, x, integers(op, axes)),
        "Reverse": lambda op, x, flags: indexing.flip(op, x, [axis for axis, flag in enumerate(flags.array) if flag]),
        "Pad PadV2": lambda op, x, pads, value=None: padding.pad(op, x, pairs(op, pads), value=value),
        "MirrorPad": lambda op, x, pads, mode: padding.pad(op, x, pairs(op, pads), mode.lower()),
        "SpaceToBatchND": lambda op, x, block, pads: blocks.space_to_batch(op, x, op.sizes(block), pairs(op, pads)),
        "BatchToSpaceND": lambda op, x, block, crops: blocks.batch_to_space(op, x, op.sizes(block), pairs(op, crops)),
        "SpaceToBatch": lambda op, x, pads, block_size: blocks.space_to_batch(op, x, [block_size] * 2, pairs(op, pads)),
        "BatchToSpace": lambda op, x, crops, block_size: blocks.batch_to_space(
            op, x, [block_size] * 2, pairs(op, crops)
        ),
    }
)


@RULES("Squeeze")
def squeeze(op: Builder, x: Value, squeeze_dims: list[int]) -> Value:
    """With no axes named, the rank of the result depends on whether a dynamic axis is 1."""
    if not squeeze_dims and x.numel is None:
        return op.emit("Squeeze", x, outputs=[Type(x.dtype, None)])[0]
    return shapes.squeeze(op, x, squeeze_dims or None)


@RULES("DepthToSpace")
def depth_to_space(op: Builder, x: Value, block_size: int, data_format: str) -> Value:
    return with_channels_first(
        op, x, data_format, lambda x: blocks.depth_to_space(op, x, block_size, channels_outermost=False)
    )


@RULES("SpaceToDepth")
def space_to_depth(op: Builder, x: Value, block_size: int, data_format: str) -> Value:
    return with_channels_first(
        op, x, data_format, lambda x: blocks.space_to_depth(op, x, block_size, channels_outermost=False)
    )


@RULES("Roll")
def roll(op: Builder, x: Value, shifts: Value, axes: Value) -> Value:
    for shift, axis in zip(op.sizes(shifts), integers(op, axes), strict=True):
        x = indexing.roll(op, x, shift, axis)
    return x
