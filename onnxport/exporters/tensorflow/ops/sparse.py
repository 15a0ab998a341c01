"""Sparse tensors, which pass between ops as indices, values and shape."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, integer, integers
from onnxport.patterns import distinct, indexing, padding, reductions, scatter, segments, shapes, sparse
from onnxport.patterns.graph import Builder, NoPattern, Value
from onnxport.patterns.sparse import Sparse
from onnxport.registry import Rule


def _read(op: Builder, indices: Value, values: Value, shape: Value) -> Sparse:
    return Sparse(op.cast(indices, dtypes.INT64), values, op.sizes(shape))


def parts(op: Builder, x: Sparse) -> list[Value]:
    return [op.declare(x.indices, [None, len(x.shape)]), x.values, op.tensor(list(x.shape), dtypes.INT64)]


@RULES("SparseToDense")
def to_dense(op: Builder, indices: Value, shape: Value, values: Value, default: Value) -> Value:
    indices = shapes.unsqueeze(op, indices, range(indices.rank, 2))
    return sparse.to_dense(op, _read(op, indices, values, shape), default)


@RULES("SparseReshape")
def reshape(op: Builder, indices: Value, shape: Value, new_shape: Value) -> list[Value]:
    old, is_rest = op.sizes(shape), op.Equal(new_shape, -1)
    others = reductions.product(op, op.Where(is_rest, 1, new_shape))
    new_shape = op.Where(is_rest, shapes.product(old) / op.Max(others, 1), new_shape)
    return [shapes.stack(op, sparse.unravel(op, sparse.ravel(op, indices, old), op.sizes(new_shape)), 1), new_shape]


@RULES("SparseReorder")
def reorder(op: Builder, indices: Value, values: Value, shape: Value) -> list[Value]:
    return parts(op, sparse.ordered(op, _read(op, indices, values, shape)))[:2]


@RULES("SparseFillEmptyRows")
def fill_empty_rows(op: Builder, indices: Value, values: Value, shape: Value, default: Value) -> list[Value]:
    filled, was_empty, moved = sparse.fill_empty_rows(op, _read(op, indices, values, shape), default)
    return [filled.indices, filled.values, was_empty, moved]


@RULES("SparseConcat")
def concat(op: Builder, indices: list[Value], values: list[Value], shape: list[Value], concat_dim: int) -> list[Value]:
    moved, length = [], op.size(0)
    for x in (_read(op, *row) for row in zip(indices, values, shape, strict=True)):
        moved.append(x._replace(indices=x.indices + shapes.replaced([0] * len(x.shape), concat_dim, length)))
        length = length + x.shape[concat_dim]
    return parts(op, sparse.ordered(op, sparse.joined(op, moved, shapes.replaced(moved[0].shape, concat_dim, length))))


@RULES("SparseSlice")
def slice_(op: Builder, indices: Value, values: Value, shape: Value, start: Value, size: Value) -> list[Value]:
    size, indices = op.Max(op.Min(size, shape - start), 0), indices - start
    inside = reductions.all_of(op, op.And(op.GreaterOrEqual(indices, 0), op.Less(indices, size)), [1])
    return parts(op, sparse.kept(op, _read(op, indices, values, size), inside))


@RULES("SparseSplit")
def split(op: Builder, axis: Value, indices: Value, values: Value, shape: Value, num_split: int) -> list[Value]:
    """The first parts are longer, if the length does not divide."""
    lengths, along = op.sizes(shape), integer(op, axis)
    each, extra = lengths[along] // num_split, lengths[along] % num_split
    starts = [each * i + shapes.smaller(op, i, extra) for i in range(num_split + 1)]
    results = []
    for start, stop in itertools.pairwise(starts):
        corner, size = shapes.replaced([0] * len(lengths), along, start), shapes.replaced(lengths, along, stop - start)
        results.append(slice_(op, indices, values, shape, op.tensor(corner), op.tensor(size)))
    return [part for column in zip(*results, strict=True) for part in column]


def _extreme(op_type: str) -> Rule:
    def rule(op: Builder, *operands: Value) -> list[Value]:
        a, b = _read(op, *operands[:3]), _read(op, *operands[3:])
        zero_a, zero_b = (x._replace(values=shapes.fill_like(op, x.values, 0)) for x in (a, b))
        pairs = [a, zero_b], [zero_a, b]
        first, second = (sparse.merged(op, sparse.joined(op, pair, a.shape), "add") for pair in pairs)
        return [first.indices, op.emit(op_type, first.values, second.values)[0]]

    return rule


RULES.add({"SparseSparseMaximum": _extreme("Max"), "SparseSparseMinimum": _extreme("Min")})


@RULES("SparseAdd")
def add(op: Builder, *operands: Value) -> list[Value]:
    a, b, threshold = _read(op, *operands[:3]), _read(op, *operands[3:6]), operands[6]
    if threshold.scalar != 0:
        raise NoPattern("a threshold other than 0 is not implemented")
    return parts(op, sparse.merged(op, sparse.joined(op, [a, b], a.shape), "add"))


@RULES("SparseTensorDenseAdd")
def add_dense(op: Builder, indices: Value, values: Value, shape: Value, dense: Value) -> Value:
    return scatter.put_nd(op, dense, op.declare(indices, [None, dense.rank]), values, "add")


def _with_dense(op_type: str) -> Rule:
    def rule(op: Builder, indices: Value, values: Value, shape: Value, dense: Value) -> Value:
        dense = shapes.with_rank(op, dense, len(op.sizes(shape)))
        within = op.declare(op.Min(indices, op.Shape(dense) - 1), [None, dense.rank])
        return op.emit(op_type, values, indexing.take_nd(op, dense, within))[0]

    return rule


RULES.add({f"SparseDenseCwise{op_type}": _with_dense(op_type) for op_type in ("Add", "Mul", "Div")})


@RULES("SparseTensorDenseMatMul")
def matmul(
    op: Builder, indices: Value, values: Value, shape: Value, b: Value, adjoint_a: bool, adjoint_b: bool
) -> Value:
    rows, inner = sparse.columns(op, indices, 2)[:: -1 if adjoint_a else 1]
    terms = op.Gather(shapes.swap_axes(op, b) if adjoint_b else b, inner) * shapes.unsqueeze(op, values, 1)
    return segments.reduce(op, terms, rows, op.sizes(shape)[adjoint_a], "add")


def _reduction(how: str, stays_sparse: bool) -> Rule:
    def rule(op: Builder, indices: Value, values: Value, shape: Value, axes: Value, keep_dims: bool) -> Any:
        lengths = op.sizes(shape)
        reduced = {axis % len(lengths) for axis in integers(op, axes)}
        left = [axis for axis in range(len(lengths)) if keep_dims or axis not in reduced]
        indices = op.Gather(indices * [int(axis not in reduced) for axis in range(len(lengths))], left, axis=1)
        x = Sparse(indices, values, [1 if axis in reduced else lengths[axis] for axis in left])
        if stays_sparse:
            return parts(op, sparse.merged(op, x, how))
        flat = segments.reduce(op, values, sparse.ravel(op, indices, x.shape), shapes.product(x.shape), how)
        return shapes.reshape(op, flat, x.shape)

    return rule


for _name, _how in {"SparseReduceSum": "add", "SparseReduceMax": "max"}.items():
    RULES.add({_name: _reduction(_how, False), f"{_name}Sparse": _reduction(_how, True)})


@RULES("SparseSoftmax")
def softmax(op: Builder, indices: Value, values: Value, shape: Value) -> Value:
    x = sparse.ordered(op, _read(op, indices, values, shape))
    rows, ids, _ = distinct.runs(op, sparse.ravel(op, x.indices, x.shape[:-1]))

    def per_row(terms: Value, how: str) -> Value:
        return op.Gather(segments.reduce(op, terms, ids, op.dim(rows, 0), how), ids)

    grown = op.Exp(x.values - per_row(x.values, "max"))
    return grown / per_row(grown, "add")


def from_rows(op: Builder, rows: Value, values: Value, groups: Sequence[Any]) -> list[Value]:
    """The values of each row, packed to its start. `rows` are sorted places among `groups`."""
    counts = segments.lengths(op, rows, shapes.product(groups))
    indices = shapes.stack(op, [*sparse.unravel(op, rows, groups), segments.steps(op, rows, counts)], 1)
    return parts(op, Sparse(indices, values, [*groups, segments.largest(op, counts)]))


@RULES("DenseToDenseSetOperation")
def set_operation(op: Builder, a: Value, b: Value, set_operation: str) -> list[Value]:
    """Each distinct pair of a row and a value is a candidate, and is marked with the sets that it is in."""
    both = shapes.concat(op, [a, b], -1)
    *groups, width = op.shape(both)
    values, _, ranks = op.emit("Unique", shapes.flatten(op, both), outputs=3)
    places, count = shapes.arange(op, 0, shapes.product(op.shape(both))), shapes.larger(op, op.dim(values, 0), 1)
    pairs, ids, _ = distinct.unique(op, places / width * count + ranks)
    from_b = op.cast(op.GreaterOrEqual(op.Mod(places, width), op.dim(a, -1)), dtypes.INT64)
    in_a = op.Equal(segments.reduce(op, from_b, ids, op.dim(pairs, 0), "min"), 0)
    in_b = op.Equal(segments.reduce(op, from_b, ids, op.dim(pairs, 0), "max"), 1)
    wanted = {"a-b": op.Not(in_b), "b-a": op.Not(in_a), "intersection": op.And(in_a, in_b), "union": op.Or(in_a, in_b)}
    pairs = op.Compress(pairs, wanted[set_operation.lower()], axis=0)
    return from_rows(op, pairs / count, op.Gather(values, op.Mod(pairs, count)), groups)


@RULES("CTCGreedyDecoder")
def ctc_greedy(op: Builder, logits: Value, lengths: Value, merge_repeated: bool, blank_index: int) -> list[Value]:
    logits = shapes.swap_axes(op, logits, 0, 1)
    batch, time, classes = op.shape(logits)
    best = reductions.arg_extreme(op, logits, 2)
    counts = op.Less(shapes.arange(op, 0, time), shapes.unsqueeze(op, op.cast(lengths, dtypes.INT64), 1))
    emits = op.And(counts, op.Not(op.Equal(best, blank_index if blank_index >= 0 else classes + blank_index)))
    if merge_repeated:
        before = indexing.narrow(op, padding.pad(op, best, [(1, 0)], value=-1), 1, 0, time)
        emits = op.And(emits, op.Not(op.Equal(best, before)))
    places = indexing.nonzero(op, emits)
    cost = -reductions.total(op, op.Where(counts, reductions.extreme(op, logits, [2]), 0), [1], keep=True)
    return [*from_rows(op, indexing.select(op, places, 1, 0), indexing.take_nd(op, best, places), [batch]), cost]
