"""Moving blocks of pixels into and out of the channel or batch axis."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport.patterns import padding, shapes
from onnxport.patterns.graph import Builder, Size, Value


def depth_to_space(op: Builder, x: Value, block: int, *, channels_outermost: bool) -> Value:
    """For `[n, c, h, w]`. PyTorch keeps a block's pixels together on the channel axis; TensorFlow, the channels."""
    return op.DepthToSpace(x, blocksize=block, mode="CRD" if channels_outermost else "DCR")


def space_to_depth(op: Builder, x: Value, block: int, *, channels_outermost: bool) -> Value:
    if channels_outermost:
        return space_to_depth_by_reshape(op, x, block, mode="CRD")
    return op.SpaceToDepth(x, blocksize=block)


def depth_to_space_by_reshape(op: Builder, x: Value, blocksize: int, mode: str = "DCR") -> Value:
    n, depth, h, w = op.shape(x)
    c = depth // blocksize**2
    parts, perm = (
        ([c, blocksize, blocksize], [0, 1, 4, 2, 5, 3])
        if mode == "CRD"
        else ([blocksize, blocksize, c], [0, 3, 4, 1, 5, 2])
    )
    x = shapes.transpose(op, shapes.reshape(op, x, [n, *parts, h, w]), perm)
    return shapes.reshape(op, x, [n, c, h * blocksize, w * blocksize])


def space_to_depth_by_reshape(op: Builder, x: Value, blocksize: int, mode: str = "DCR") -> Value:
    n, c, height, width = op.shape(x)
    h, w = height // blocksize, width // blocksize
    x = shapes.reshape(op, x, [n, c, h, blocksize, w, blocksize])
    x = shapes.transpose(op, x, [0, 1, 3, 5, 2, 4] if mode == "CRD" else [0, 3, 5, 1, 2, 4])
    return shapes.reshape(op, x, [n, c * blocksize**2, h, w])


def space_to_batch(op: Builder, x: Value, blocks: Sequence[Size], pads: padding.Pads) -> Value:
    """For `[batch, *space, *rest]`, with one block length and one pair of pads for each axis of space."""
    count = len(blocks)
    x = padding.pad(op, x, [*pads, *[(0, 0)] * (x.rank - 1 - count)])
    batch, *lengths = op.shape(x)
    cells, rest = [length // block for length, block in zip(lengths, blocks, strict=False)], lengths[count:]
    x = shapes.reshape(op, x, [batch, *(size for pair in zip(cells, blocks, strict=True) for size in pair), *rest])
    x = shapes.transpose(
        op, x, [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, x.rank)]
    )
    return shapes.reshape(op, x, [batch * shapes.product(blocks), *cells, *rest])


def batch_to_space(op: Builder, x: Value, blocks: Sequence[Size], crops: padding.Pads) -> Value:
    count = len(blocks)
    stacked, *lengths = op.shape(x)
    batch, rest = stacked // shapes.product(blocks), lengths[count:]
    x = shapes.reshape(op, x, [*blocks, batch, *lengths])
    pairs = (axis for i in range(count) for axis in (count + 1 + i, i))
    x = shapes.transpose(op, x, [count, *pairs, *range(2 * count + 1, x.rank)])
    x = shapes.reshape(op, x, [batch, *(length * block for length, block in zip(lengths, blocks, strict=False)), *rest])
    return padding.crop(op, x, [*crops, *[(0, 0)] * len(rest)])
