"""Making, reshaping, joining and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport.exporters.jax.ops.table import RULES, to_result
from onnxport.patterns import indexing, padding, shapes, slices
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.patterns.indexing import Span


def _reshape(op: Builder, x: Value, new_sizes: list[Size], dimensions: list[int] | None) -> Value:
    return shapes.reshape(op, x if dimensions is None else shapes.transpose(op, x, dimensions), new_sizes)


def _broadcast(op: Builder, x: Value, shape: list[Size], broadcast_dimensions: list[int]) -> Value:
    x = shapes.transpose(op, x, shapes.inverse(broadcast_dimensions))
    new = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return shapes.broadcast_to(op, shapes.unsqueeze(op, x, new), shape)


def _iota(op: Builder, shape: list[Size], dimension: int) -> Value:
    return _broadcast(op, to_result(op, shapes.arange(op, 0, shape[dimension])), shape, [dimension])


def _pad(op: Builder, x: Value, value: Value, padding_config: Sequence[Sequence[Any]]) -> Value:
    x = slices.spread(op, x, [between for _, _, between in padding_config], value)
    return padding.pad(op, x, [(before, after) for before, after, _ in padding_config], value=value)


def _slice(
    op: Builder, x: Value, start_indices: list[Size], limit_indices: list[Size], strides: list[Size] | None
) -> Value:
    return indexing.slice_axes(op, x, dict(enumerate(map(Span, start_indices, limit_indices, strides or [1] * x.rank))))


RULES.add(
    {
        "copy stop_gradient name sharding_constraint": lambda op, x, **placement: x,
        "device_put optimization_barrier": lambda op, *values, **placement: list(values),
        "dim_as_value": lambda op, dim: to_result(op, dim),
        "empty empty2": lambda op, shape=(), **placement: shapes.fill(op, shape, 0, op.expected[0].dtype),
        "iota": _iota,
        "reshape": _reshape,
        "squeeze": lambda op, x, dimensions: shapes.squeeze(op, x, dimensions),
        "broadcast_in_dim": _broadcast,
        "transpose": lambda op, x, permutation: shapes.transpose(op, x, permutation),
        "rev": lambda op, x, dimensions: indexing.flip(op, x, dimensions),
        "concatenate": lambda op, *parts, dimension: shapes.concat(op, parts, dimension),
        "stack": lambda op, *parts, axis: shapes.stack(op, parts, axis),
        "unstack": lambda op, x, axis: shapes.unstack(op, x, len(op.expected), axis),
        "split": lambda op, x, sizes, axis: shapes.split(op, x, sizes, axis),
        "tile": lambda op, x, reps: shapes.tile(op, x, reps),
        "pad": _pad,
        "slice": _slice,
    }
)
