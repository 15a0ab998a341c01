"""Reading and writing parts of a tensor."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, integer, to_result, zero
from onnxport.patterns import indexing, scatter, segments, shapes, sparse, strided
from onnxport.patterns.graph import Builder, Size, Value
from onnxport.registry import Rule


@RULES("StridedSlice")
def strided_slice(op: Builder, x: Value, begin: Value, end: Value, strides: Value, **attrs: int) -> Value:
    masks = {name: bits for name, bits in attrs.items() if name.endswith("_mask")}
    rows = list(zip(op.sizes(begin), op.sizes(end), op.sizes(strides), strict=True))
    return indexing.subscript(op, x, strided.subscripts(x.rank, rows, **masks))


@RULES("TensorStridedSliceUpdate")
def strided_update(op: Builder, x: Value, begin: Value, end: Value, strides: Value, new: Value, **attrs: int) -> Value:
    places = strided_slice(op, _places(op, x), begin, end, strides, **attrs)
    return _put_at(op, x, places, shapes.broadcast_to(op, new, op.shape(places)))


def _places(op: Builder, x: Value) -> Value:
    return shapes.reshape(op, shapes.arange(op, 0, shapes.product(op.shape(x))), op.shape(x))


def _put_at(op: Builder, x: Value, places: Value, new: Value) -> Value:
    flat = (shapes.flatten(op, value) for value in (x, places, new))
    return shapes.reshape(op, op.ScatterElements(*flat), op.shape(x))


@RULES("XlaDynamicSlice")
def dynamic_slice(op: Builder, x: Value, starts: Value, lengths: Value | list[Size]) -> Value:
    """XLA moves a slice that would reach outside, until it fits."""
    lengths = op.sizes(lengths) if isinstance(lengths, Value) else lengths
    for axis, (start, length) in enumerate(zip(op.sizes(starts), lengths, strict=True)):
        start = shapes.larger(op, shapes.smaller(op, start, op.dim(x, axis) - length), 0)
        x = indexing.narrow(op, x, axis, start, length)
    return x


@RULES("XlaDynamicUpdateSlice")
def dynamic_update(op: Builder, x: Value, new: Value, starts: Value) -> Value:
    """A write along one axis, as into a cache, needs no index for each element of `x`."""
    partial = [axis for axis in range(x.rank) if x.dims[axis] != new.dims[axis]]
    if len(partial) != 1:
        return _put_at(op, x, dynamic_slice(op, _places(op, x), starts, op.shape(new)), new)
    (axis,) = partial
    start = op.tensor([op.sizes(starts)[axis]])
    places = dynamic_slice(op, shapes.arange(op, 0, op.dim(x, axis)), start, [op.dim(new, axis)])
    return scatter.put_slices(op, x, places, new, axis)


@RULES("ReverseSequence")
def reverse_sequence(op: Builder, x: Value, lengths: Value, seq_dim: int, batch_dim: int) -> Value:
    steps = shapes.along(op, shapes.arange(op, 0, op.dim(x, seq_dim)), seq_dim, x.rank)
    lengths = shapes.along(op, op.cast(lengths, dtypes.INT64), batch_dim, x.rank)
    sources = op.Where(op.Less(steps, lengths), lengths - 1 - steps, steps)
    return indexing.take_along(op, x, shapes.broadcast_to(op, sources, op.shape(x)), seq_dim)


@RULES("InvertPermutation")
def invert_permutation(op: Builder, perm: Value) -> Value:
    if perm.is_constant:
        return op.constant(shapes.inverse(perm.array.tolist()), perm.dtype)
    return op.ScatterElements(perm, perm, shapes.arange(op, 0, op.dim(perm, 0), 1, perm.dtype))


@RULES("UnravelIndex")
def unravel_index(op: Builder, places: Value, shape: Value) -> Value:
    return to_result(op, shapes.stack(op, sparse.unravel(op, op.cast(places, dtypes.INT64), op.sizes(shape))))


@RULES("DynamicPartition")
def dynamic_partition(op: Builder, x: Value, parts: Value, num_partitions: int) -> list[Value]:
    row, parts = op.shape(x)[parts.rank :], shapes.flatten(op, parts)
    rows = shapes.reshape(op, x, [op.dim(parts, 0), *row])
    return [op.Compress(rows, op.Equal(parts, part), axis=0) for part in range(num_partitions)]


@RULES("DynamicStitch ParallelDynamicStitch")
def dynamic_stitch(op: Builder, indices: list[Value], parts: list[Value]) -> Value:
    """Of two rows for one place, the later wins."""
    row = op.shape(parts[0])[indices[0].rank :]
    indices = [shapes.flatten(op, op.cast(index, dtypes.INT64)) for index in indices]
    rows = [shapes.reshape(op, part, [op.dim(index, 0), *row]) for index, part in zip(indices, parts, strict=True)]
    places = shapes.concat(op, indices, 0)
    if places.is_constant and sorted(places.array) == list(range(places.array.size)):
        return indexing.take(op, shapes.concat(op, rows, 0), op.constant(places.array.argsort()))
    blank = shapes.fill(op, [segments.count(op, places), *row], zero(parts[0].dtype), parts[0].dtype)
    return scatter.put_slices(op, blank, places, shapes.concat(op, rows, 0), 0)


@RULES("Slice")
def slice_(op: Builder, x: Value, begin: Value, size: Value) -> Value:
    return strided.block(op, x, op.sizes(begin), op.sizes(size))


@RULES("GatherV2")
def gather(op: Builder, x: Value, indices: Value, axis: Value, batch_dims: int) -> Value:
    return indexing.take(op, x, indices, integer(op, axis), batch_dims % indices.rank if batch_dims < 0 else batch_dims)


@RULES("GatherNd")
def gather_nd(op: Builder, x: Value, rows: Value) -> Value:
    if rows.known_dims and rows.dims[-1] == 0:
        return shapes.broadcast_to(op, x, [*op.shape(rows)[:-1], *op.shape(x)])
    return indexing.take_nd(op, x, rows)


@RULES("MatrixBandPart")
def band_part(op: Builder, x: Value, below: Value, above: Value) -> Value:
    """A negative count keeps all."""
    counts = [op.size(count) for count in (below, above)]
    kept = [(None if n < 0 else n) if isinstance(n, int) else op.Where(op.Less(n, 0), 2**62, n) for n in counts]
    return indexing.band(op, x, *kept)


def _scatter(reduce: str | None) -> Rule:
    return lambda op, x, rows, updates: scatter.put_nd(op, x, rows, updates, reduce)


RULES.add(
    {
        "Gather": lambda op, x, indices: indexing.take(op, x, indices),
        "OneHot": lambda op, ids, depth, on, off, axis: indexing.one_hot(op, ids, op.size(depth), on, off, axis),
        "InplaceUpdate": lambda op, x, places, rows: scatter.put_slices(op, x, places, rows, 0),
        "InplaceAdd": lambda op, x, places, rows: scatter.put_slices(op, x, places, rows, 0, "add"),
        "InplaceSub": lambda op, x, places, rows: scatter.put_slices(op, x, places, -rows, 0, "add"),
        "Where": indexing.nonzero,
        "ScatterNd": lambda op, rows, updates, shape: scatter.put_nd(
            op, shapes.fill(op, op.sizes(shape), 0, updates.dtype), rows, updates, "add"
        ),
        "TensorScatterUpdate": _scatter(None),
        "TensorScatterAdd ScatterNdNonAliasingAdd": _scatter("add"),
        "TensorScatterMax": _scatter("max"),
        "TensorScatterMin": _scatter("min"),
        "TensorScatterSub": lambda op, x, rows, updates: scatter.put_nd(op, x, rows, -updates, "add"),
    }
)
