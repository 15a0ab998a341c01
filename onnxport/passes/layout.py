"""Moves channels-last transposes toward the outputs, until they meet their inverse or the graph's edge."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport import dtypes
from onnxport.passes.rewriting import Rule, only_maker
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Node, Value, schemas

Perm = list[int]

_NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


def _layout_change(value: Value | None) -> tuple[Value, Perm] | None:
    """The source and permutation of a value that is another with its channel axis moved last."""
    node = value and value.made_by("Transpose")
    if not node or (perm := list(node.attrs["perm"])) != [0, *range(2, len(perm)), 1]:
        return None
    return node.operands[0], perm


def keeps_order(dims: Sequence[object], perm: Perm) -> bool:
    """Whether a transpose moves only axes of length 1, and so no data."""
    moved = [axis for axis in perm if dims[axis] != 1]
    return moved == sorted(moved)


def _sources(op: Builder, node: Node, operands: Sequence[Value]) -> tuple[list[Value], Perm] | None:
    """The operands before a common transpose, if getting them takes no new one."""
    rank = node.results[0].rank
    perm = next((found[1] for found in map(_layout_change, operands) if found and len(found[1]) == rank), None)
    if perm is None:
        return None
    back = shapes.inverse(perm)

    def is_free(value: Value) -> bool:
        if value.is_constant or keeps_order((1,) * (rank - value.rank) + value.dims, back):
            return True
        is_there_already = any(user.op_type == "Transpose" and user.attrs["perm"] == back for user in value.users)
        return value.rank == rank and (is_there_already or _layout_change(value) is not None)

    if not all(map(is_free, operands)):
        return None
    return [v if v.rank == 0 else shapes.transpose(op, shapes.with_rank(op, v, rank), back) for v in operands], perm


def _again(op: Builder, node: Node, operands: Sequence[object], perm: Perm, **attrs: object) -> list[Value]:
    results = op.emit(node.op_type, *operands, outputs=len(node.results), **{**node.attrs, **attrs})
    return [shapes.transpose(op, result, perm) for result in results]


def _elementwise(op: Builder, node: Node) -> list[Value] | None:
    found = node.op_type != "Identity" and all(node.operands) and _sources(op, node, node.operands)
    return _again(op, node, *found) if found else None


def _concat(op: Builder, node: Node) -> list[Value] | None:
    found = _sources(op, node, node.operands)
    return found and _again(op, node, *found, axis=found[1][node.attrs["axis"]])


def _without(perm: Perm, axes: Sequence[int]) -> Perm:
    """The permutation that remains when some axes of its source are gone."""
    kept = [axis for axis in perm if axis not in axes]
    return [sorted(kept).index(axis) for axis in kept]


def _along_axis(op: Builder, node: Node) -> list[Value] | None:
    found = _layout_change(node.operands[0])
    if not found or (node.op_type == "Gather" and node.operands[1].rank > 1):
        return None
    x, perm = found
    axis = perm[node.attrs.get("axis", 0)]
    perm = perm if node.results[0].rank == x.rank else _without(perm, [axis])
    return _again(op, node, [x, *node.operands[1:]], perm, axis=axis)


_AXES_POSITION = {"Slice": 3, "Pad": 3, "Squeeze": 1} | dict.fromkeys(schemas.REDUCTIONS, 1)


def _along_axes(op: Builder, node: Node) -> list[Value] | None:
    found, position = _layout_change(node.operands[0]), _AXES_POSITION[node.op_type]
    if not found:
        return None
    x, perm = found
    operands: list[object] = [x, *node.operands[1:], *[None] * (position + 1 - len(node.operands))]
    given = operands[position]
    if given is None and node.op_type == "Pad":
        order = shapes.inverse(perm)
        operands[1] = op.Gather(operands[1], [*order, *(axis + x.rank for axis in order)])
        return _again(op, node, operands, perm)
    if not isinstance(given, Value) or not given.is_constant:
        return None
    axes = operands[position] = [perm[axis] for axis in given.array]
    return _again(op, node, operands, perm if node.results[0].rank == x.rank else _without(perm, axes))


def _flattened_into_matmul(op: Builder, node: Node) -> Value | None:
    """Flatten, then a dense layer: reorder the layer's rows once, in the place of every input."""
    flat, weight = node.operands
    reshape = only_maker(flat, "Reshape")
    found = reshape and _layout_change(reshape.operands[0])
    if not found or not weight.is_constant or weight.rank != 2 or flat.rank != 2:
        return None
    x = found[0]
    _, channels, *space = op.shape(x)
    if shapes.product([channels, *space]) != weight.dims[0]:
        return None
    rows = shapes.move_axis(op, shapes.reshape(op, weight, [*space, channels, -1]), -2, 0)
    return op.MatMul(shapes.flatten(op, x, 1), shapes.reshape(op, rows, op.shape(weight)))


def _repeat(op: Builder, node: Node) -> Value | None:
    """`tf.repeat` along a space axis, which is how Keras enlarges an image."""
    expand = node.operands[0].made_by("Expand")
    unsqueeze = expand and expand.operands[0].made_by("Unsqueeze")
    found = unsqueeze and _layout_change(unsqueeze.operands[0])
    if not expand or not unsqueeze or not found or (inserted := unsqueeze.operands[1].scalar) is None:
        return None
    (x, perm), before, apart, result = found, unsqueeze.operands[0].dims, expand.results[0].dims, node.results[0].dims
    axis, count = inserted - 1, apart[inserted]
    if axis < 0 or perm[axis] < 2 or not isinstance(count, int) or x.dtype != dtypes.FLOAT32:
        return None
    if apart != (*before[:inserted], count, *before[inserted:]) or len(result) != x.rank:
        return None
    if shapes.replaced(result, axis, 0) != shapes.replaced(before, axis, 0):
        return None
    scales = shapes.replaced([1.0] * x.rank, perm[axis], float(count))
    if (earlier := x.made_by("Resize")) and earlier.attrs == _NEAREST and len(earlier.operands) == 3:
        x, scales = earlier.operands[0], (earlier.operands[2].array * scales).tolist()
    return shapes.transpose(op, op.Resize(x, None, scales, **_NEAREST), perm)


def _pad_before_first_layer(op: Builder, node: Node) -> Value | None:
    """A Pad between an input and its transpose goes after that, where a convolution can take it in."""
    pad, perm = only_maker(node.operands[0], "Pad"), node.attrs["perm"]
    if not pad or len(pad.operands) > 3 or not all(user.op_type == "Conv" for user in node.results[0].users):
        return None
    x, amounts, *fill = pad.operands
    amounts = op.Gather(amounts, [*perm, *(axis + x.rank for axis in perm)])
    return op.Pad(shapes.transpose(op, x, perm), amounts, *fill, **pad.attrs)


def _transpose_as_reshape(op: Builder, node: Node) -> Value | None:
    x, perm = node.operands[0], node.attrs["perm"]
    if not keeps_order(x.dims, perm) or any(isinstance(x.dims[axis], str) and axis != i for i, axis in enumerate(perm)):
        return None
    return shapes.reshape(op, x, [op.dim(x, axis) for axis in perm])


RULES: list[Rule] = [
    (schemas.ELEMENTWISE, _elementwise),
    (["Concat"], _concat),
    (["ArgMax", "ArgMin", "Gather", "Split"], _along_axis),
    (_AXES_POSITION, _along_axes),
    (["MatMul"], _flattened_into_matmul),
    (["Reshape"], _repeat),
    (["Transpose"], _pad_before_first_layer),
]

FINISH: list[Rule] = [(["Transpose"], _transpose_as_reshape)]
