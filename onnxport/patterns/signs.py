"""Eigenvectors and singular vectors are only defined up to their signs, and no formula gives a framework's choice.

So they are marked, and a model may use them only where the signs provably cancel, as in `U @ diag(f(S)) @ V.T`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from onnxport.patterns.graph import Builder, Node, Value
from onnxport.patterns.graph.builder import DEFERRED

REASON = (
    "the model's results depend on the signs of its vectors, which ONNX cannot choose as the framework does. "
    "The values export, and so do products in which the signs cancel, such as (U * S) @ V.T"
)

_MARK = "Signed"


class _Factor(NamedTuple):
    """An unknown tensor of 1 and -1 that a value is multiplied by."""

    source: Value
    axes: tuple[int, ...]
    """Where its batch axes and its axis of vectors lie in the value, counted from the end."""
    cuts: tuple[object, ...] = ()
    """The slices that have been taken of it."""


_Factors = frozenset[_Factor]
_NONE: _Factors = frozenset()


def marked(op: Builder, vectors: Sequence[Value]) -> list[Value]:
    """Matrices in each of which column `k` has the same unknown sign."""
    return [op.add_node(_MARK, [x], {"source": vectors[0]}, [x.tensor_type], domain=DEFERRED)[0] for x in vectors]


def unproven(op: Builder) -> list[Node]:
    """A mark of each factorisation whose signs may reach a result. All other marks are bypassed."""
    factors: dict[Value, _Factors] = {}
    marks: list[Node] = []
    failed: set[Value] = set()
    for node in cast(Sequence[Node], op.graph.all_nodes()):
        given = [factors.get(x, _NONE) for x in node.operands] if factors else []
        result: _Factors | None = _NONE
        if node.op_type == _MARK:
            marks.append(node)
            result = frozenset({_Factor(node.attrs["source"], (*range(-node.results[0].rank, -2), -1))})
        elif any(given):
            result = _carried(node, given)
        if result is None or (result and node.results[0].is_graph_output()):
            failed.update(factor.source for each in (*given, result or _NONE) for factor in each)
        elif result:
            factors[node.results[0]] = result
    for mark in marks:
        if mark.attrs["source"] not in failed:
            mark.results[0].replace_all_uses_with(mark.operands[0])
    return list({mark.attrs["source"]: mark for mark in marks if mark.attrs["source"] in failed}.values())


def _moved(factors: _Factors, place: Callable[[int], int]) -> _Factors:
    return frozenset(factor._replace(axes=tuple(map(place, factor.axes))) for factor in factors)


def _carried(node: Node, given: list[_Factors]) -> _Factors | None:
    """The factors of a node's result. None if it depends on the signs in another way, or may."""
    if any(x is not None and x.known_dims is None for x in node.operands):
        return None
    match node.op_type:
        case "Shape" | "Size" | "Abs":
            return _NONE
        case "Identity" | "Neg" | "Cast" if node.results[0].is_float:
            return given[0]
        case "Mul" | "Div":
            return given[0] ^ given[1]
        case "Add" | "Sub" if given[0] == given[1]:
            return given[0]
        case "Transpose":
            perm = list(node.attrs["perm"])
            return _moved(given[0], lambda axis: perm.index(axis + len(perm)) - len(perm))
        case "Unsqueeze" if node.operands[1].is_constant:
            rank = node.results[0].rank
            kept = [axis - rank for axis in range(rank) if axis not in node.operands[1].array % rank]
            return _moved(given[0], kept.__getitem__)
        case "Slice" if len(node.operands) > 3 and node.operands[3].is_constant:
            return frozenset(_sliced(node, factor) for factor in given[0])
        case "MatMul" if all(x.rank > 1 for x in node.operands):
            return _multiplied(node.operands[0], node.operands[1], given)
    return None


def _sliced(node: Node, factor: _Factor) -> _Factor:
    rank = node.operands[0].rank
    _, starts, stops, axes, *steps = node.operands
    cuts = list(factor.cuts)
    for row, axis in enumerate(axes.array % rank - rank):
        if axis in factor.axes:
            bounds = (int(v.array[row]) if v.is_constant else (v, row) for v in (starts, stops, *steps))
            cuts.append((factor.axes.index(axis), *bounds))
    return factor._replace(cuts=tuple(cuts))


def _multiplied(a: Value, b: Value, given: list[_Factors]) -> _Factors | None:
    """Signs along the summed axis must cancel, unless the other matrix is diagonal and so passes them on."""
    if not given[1] and _is_diagonal(b):
        return given[0]
    if not given[0] and _is_diagonal(a):
        return given[1]
    summed = 0
    both = _moved(given[0], lambda axis: summed if axis == -1 else axis)
    both ^= _moved(given[1], lambda axis: summed if axis == -2 else axis)
    return None if any(summed in factor.axes for factor in both) else both


def _is_diagonal(x: Value) -> bool:
    """Whether `x` is square, and is chosen by a constant mask to be 0 off its diagonal."""
    node, size = x.made_by("Where"), x.dims[-1]
    if node is None or not isinstance(size, int) or x.dims[-2] != size:
        return False
    mask, _, other = node.operands
    return mask.is_constant and other.scalar == 0 and not np.any(mask.array & ~np.eye(size, dtype=bool))
