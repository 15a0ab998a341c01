"""Ragged tensors, which pass between ops as flat values and the partitions of their rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.exporters.lowering import OPAQUE, Option, invoke
from onnxport.exporters.tensorflow.ops import lists as _  # noqa: F401  (its rules are wrapped below)
from onnxport.exporters.tensorflow.ops.sparse import parts
from onnxport.exporters.tensorflow.ops.table import RULES
from onnxport.patterns import lists, reductions, scatter, segments, shapes, sparse
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.patterns.lists import TensorList
from onnxport.patterns.sparse import Sparse
from onnxport.registry import Rule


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
    return scatter.put_nd(op, shapes.broadcast_to(op, default, [*x.shape, *inner]), x.indices, x.values)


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
    """A ragged tensor with ragged rows, inside a variant. Dense rows are a list instead, as `map_fn` needs them."""

    splits: list[Value]
    values: Value


@RULES("RaggedTensorToVariant")
def encode(op: Builder, splits: list[Value], values: Value, batched_input: bool) -> Encoded | TensorList | Value:
    if not splits:
        return lists.from_tensor(op, values) if batched_input else values
    if batched_input and len(splits) == 1:
        return lists.split(op, values, segments.lengths_of(op, splits[0]))
    return Encoded(splits, values)


@RULES("RaggedTensorFromVariant")
def decode(op: Builder, encoded: Any, input_ragged_rank: int, output_ragged_rank: int) -> list[Value]:
    if isinstance(encoded, TensorList):
        values, counts = lists.concat(op, encoded)
        encoded = Encoded([segments.splits_of(op, counts)], values)
    splits, values = ([], encoded) if isinstance(encoded, Value) else encoded
    if len(splits) != output_ragged_rank or values.dtype == OPAQUE:
        raise NoPattern("only a ragged tensor that was encoded in the model can be decoded")
    return [*(op.cast(level, op.expected[0].dtype) for level in splits), values]


def _for_rows(op_type: str, rule: Rule) -> None:
    """Use `rule` for a list of variants, whose elements are scalars to TensorFlow and rows here."""
    usual = RULES[op_type]

    def either(op: Builder, *operands: Any, element_dtype: DType, **attrs: Any) -> Any:
        if element_dtype != OPAQUE:
            attrs["element_dtype"] = element_dtype
            return invoke(op, usual, operands, [Option(name, value, True) for name, value in attrs.items()])
        if any(isinstance(operand, Encoded) for operand in operands):
            raise NoPattern("a list of tensors that are themselves ragged is not implemented")
        return rule(op, *operands)

    RULES[op_type] = either


_for_rows("TensorListReserve", lambda op, shape, count: TensorList(OPAQUE, op.size(count)))
_for_rows("TensorListGetItem", lambda op, rows, index, shape: lists.read(op, rows, op.size(index)))
_for_rows(
    "TensorListSetItem", lambda op, rows, index, x: lists.write(op, replace(rows, dtype=x.dtype), op.size(index), x)
)
_for_rows("TensorListFromTensor", lambda op, rows, shape: rows)
_for_rows("TensorListStack", lambda op, rows, shape: rows)
