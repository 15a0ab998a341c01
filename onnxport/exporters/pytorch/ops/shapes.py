"""Reshaping, joining, splitting and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport.exporters.pytorch.ops.table import RULES, to_result
from onnxport.patterns import blocks, indexing, padding, shapes
from onnxport.patterns.graph import Builder, NoPattern, Size, Value

RULES.add(
    {
        "view.default reshape _unsafe_view _reshape_copy view_copy.default prims::reshape": shapes.reshape,
        "view_as reshape_as": lambda op, x, other: shapes.reshape(op, x, op.shape(other)),
        "flatten.using_ints": shapes.flatten,
        "unflatten.int": shapes.unflatten,
        "prims::split_dim": lambda op, x, dim, outer: shapes.unflatten(op, x, dim, [outer, -1]),
        "unsqueeze unsqueeze_copy": shapes.unsqueeze,
        "expand_as": lambda op, x, other: shapes.broadcast_to(op, x, op.shape(other)),
        "broadcast_tensors": shapes.broadcast_all,
        "permute permute_copy prims::transpose": shapes.transpose,
        "transpose.int transpose_copy": shapes.swap_axes,
        "t t_copy numpy_T": lambda op, x: shapes.transpose(op, x, reversed(range(x.rank))),
        "stack": lambda op, parts, dim: shapes.stack(op, [to_result(op, part) for part in parts], dim),
        "split_with_sizes split.sizes split_with_sizes_copy unsafe_split_with_sizes": shapes.split,
        "unbind.int unbind_copy": lambda op, x, dim: shapes.unstack(op, x, len(op.expected), dim),
        "repeat tile": shapes.tile,
        "flip prims::rev": indexing.flip,
    }
)


@RULES("squeeze squeeze_copy prims::squeeze")
def squeeze(op: Builder, x: Value, dim: int | list[int] | None = None) -> Value:
    """PyTorch leaves an axis alone if it is not 1. A dynamic one is taken not to be, which the probes test."""
    return shapes.squeeze(op, x, [axis for axis in shapes.axes_of(x, dim) if x.dims[axis] == 1])


@RULES("expand expand_copy broadcast_to")
def expand(op: Builder, x: Value, shape: list[Size]) -> Value:
    return shapes.broadcast_to(
        op, x, [op.dim(x, i - len(shape)) if size == -1 else size for i, size in enumerate(shape)]
    )


@RULES("prims::broadcast_in_dim")
def broadcast_in_dim(op: Builder, x: Value, shape: list[Size], kept: list[int]) -> Value:
    return shapes.broadcast_to(op, shapes.unsqueeze(op, x, [i for i in range(len(shape)) if i not in kept]), shape)


@RULES("cat concat concatenate prims::cat")
def cat(op: Builder, parts: list[Value], dim: int) -> Value:
    parts = [part for part in parts if part.dims != (0,)] or parts[:1]  # an empty vector joins with anything
    return shapes.concat(op, [to_result(op, part) for part in parts], dim if parts[0].rank > 1 else 0)


@RULES("split.Tensor split_copy unsafe_split")
def split(op: Builder, x: Value, size: Size, dim: int) -> list[Value]:
    return shapes.split(op, x, [*[size] * (len(op.expected) - 1), -1], dim)


@RULES("chunk unsafe_chunk")
def chunk(op: Builder, x: Value, count: int, dim: int) -> list[Value]:
    return split(op, x, (op.dim(x, dim) + count - 1) // count, dim)


@RULES("tensor_split.sections")
def tensor_split(op: Builder, x: Value, count: int, dim: int) -> list[Value]:
    return shapes.split(op, x, [(op.dim(x, dim) + later) // count for later in reversed(range(count))], dim)


@RULES("roll")
def roll(op: Builder, x: Value, shifts: list[Size], dims: list[int]) -> Value:
    if not dims:
        return shapes.reshape(op, indexing.roll(op, shapes.flatten(op, x), shifts[0], 0), op.shape(x))
    for shift, dim in zip(shifts, dims, strict=True):
        x = indexing.roll(op, x, shift, dim)
    return x


@RULES("pad")
def pad(op: Builder, x: Value, amounts: Sequence[Size], mode: str, value: Any = None) -> Value:
    pads = list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]
    if mode == "circular":  # the only mode that crops before it pads
        x = padding.pad(op, x, [(shapes.smaller(op, a, 0), shapes.smaller(op, b, 0)) for a, b in pads])
        return padding.pad(op, x, [(shapes.larger(op, a, 0), shapes.larger(op, b, 0)) for a, b in pads], "wrap")
    modes: dict[str, padding.Mode] = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}
    return padding.pad(op, x, pads, modes[mode], None if value is None else to_result(op, value))


RULES.add(
    {
        "constant_pad_nd": lambda op, x, amounts, value: pad(op, x, amounts, "constant", value),
        "reflection_pad1d reflection_pad2d reflection_pad3d": lambda op, x, amounts: pad(op, x, amounts, "reflect"),
        "replication_pad1d replication_pad2d replication_pad3d": lambda op, x, amounts: pad(
            op, x, amounts, "replicate"
        ),
    }
)


@RULES("pixel_shuffle")
def pixel_shuffle(op: Builder, x: Value, factor: int) -> Value:
    if x.rank != 4:
        raise NoPattern("")
    return blocks.depth_to_space(op, x, factor, channels_outermost=True)
