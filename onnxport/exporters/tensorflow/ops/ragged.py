"""Ragged tensors, which pass between ops as flat values and the partitions of their rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.sparse import parts
from onnxport.exporters.tensorflow.ops.table import RULES
from onnxport.patterns import reductions, scatter, segments, shapes, sparse
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.patterns.sparse import Sparse


def _coordinates(op: Builder, row_lengths: Sequence[Value]) -> tuple[Value, list[Size]]:
    """Those of each value, and the shape that holds them, from the lengths of the rows at each level."""
    shape = [op.dim(row_lengths[0], 0)]
    columns = [shapes.arange(op, 0, shape[0])]
    for counts in row_lengths:
        rows, steps = segments.spread(op, counts)
        columns = [*(op.Gather(column, rows) for column in columns), steps]
        shape.append(segments.largest(op, counts))
    return shapes.stack(op, columns, 1), shape


@RULES("RaggedTensorToTensor")
def to_tensor(
    op: Builder, shape: Value, values: Value, default: Value, partitions: list[Value], row_partition_types: list[str]
) -> Value:
    row_lengths: list[Value] = []
    for position, (kind, partition) in enumerate(zip(row_partition_types, partitions, strict=True)):
        if kind == "ROW_SPLITS":
            row_lengths.append(segments.lengths_of(op, partition))
        elif kind == "VALUE_ROWIDS":
            rows = op.size(reductions.total(op, row_lengths[-1]) if row_lengths else partitions[position - 1])
            row_lengths.append(segments.lengths(op, partition, rows))
    indices, natural = _coordinates(op, row_lengths)
    inner, outer = op.shape(values)[1:], len(natural)
    whole = [*natural, *inner]
    for axis, size in enumerate(op.sizes(shape) if shape.rank else []):
        if isinstance(size, Value):
            whole[axis] = op.Where(op.Less(size, 0), whole[axis], size)
        elif size >= 0:
            whole[axis] = size
    x = Sparse(indices, values, whole[:outer])
    if any(new is not old for new, old in zip(whole, natural, strict=False)):
        x = sparse.kept(op, x, reductions.all_of(op, op.Less(indices, x.shape), [1]))
    dense = scatter.put_nd(op, shapes.broadcast_to(op, default, [*x.shape, *inner]), x.indices, x.values)
    if any(
        new != old
        for new, old in zip(whole[outer:], inner, strict=True)
        if isinstance(new, int) and isinstance(old, int)
    ):
        raise NoPattern("changing the length of an axis that is not ragged is not implemented")
    return shapes.reshape(op, dense, whole)


@RULES("RaggedTensorToSparse")
def to_sparse(op: Builder, splits: list[Value], values: Value) -> list[Value]:
    row_lengths = [segments.lengths_of(op, level) for level in splits]
    inner = op.shape(values)
    row_lengths += [shapes.fill(op, [shapes.product(inner[:axis])], inner[axis]) for axis in range(1, values.rank)]
    indices, shape = _coordinates(op, row_lengths)
    return parts(op, Sparse(indices, shapes.flatten(op, values), [*shape[: len(splits) + 1], *inner[1:]]))


@RULES("RaggedGather")
def gather(op: Builder, splits: list[Value], values: Value, ids: Value) -> list[Value]:
    shape = op.shape(ids)
    new = [shapes.arange(op, 0, shapes.product(shape[:axis]) + 1) * shape[axis] for axis in range(1, ids.rank)]
    ids = shapes.flatten(op, ids)
    for level in splits:
        counts, ids = segments.gather_rows(op, level, ids)
        new.append(segments.splits_of(op, counts))
    wanted = len(op.expected) - 1
    return [*(op.cast(level, splits[0].dtype) for level in new[len(new) - wanted :]), op.Gather(values, ids)]


@RULES("RaggedRange")
def ranges(op: Builder, starts: Value, stops: Value, deltas: Value) -> list[Value]:
    starts, stops, deltas = shapes.broadcast_all(op, [shapes.with_rank(op, x, 1) for x in (starts, stops, deltas)])
    counts = op.Ceil((stops - starts) / deltas) if starts.is_float else -((starts - stops) // deltas)
    counts = op.Max(op.cast(counts, dtypes.INT64), 0)
    rows, steps = segments.spread(op, counts)
    values = op.Gather(starts, rows) + op.cast(steps, starts.dtype) * op.Gather(deltas, rows)
    return [op.cast(segments.splits_of(op, counts), op.expected[0].dtype), values]


class Encoded(NamedTuple):
    """A ragged tensor inside a variant, or one for each of its rows."""

    splits: list[Value]
    values: Value


@RULES("RaggedTensorToVariant")
def encode(op: Builder, splits: list[Value], values: Value, batched_input: bool) -> Encoded:
    return Encoded(splits, values)


@RULES("RaggedTensorFromVariant")
def decode(op: Builder, encoded: Encoded, input_ragged_rank: int, output_ragged_rank: int) -> list[Value]:
    if not isinstance(encoded, Encoded) or len(encoded.splits) != output_ragged_rank:
        raise NoPattern("only a ragged tensor that was encoded whole can be decoded, not one from a loop or an input")
    return [*(op.cast(level, op.expected[0].dtype) for level in encoded.splits), encoded.values]
