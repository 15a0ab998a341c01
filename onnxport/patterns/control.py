"""Branches and loops. Bodies are Python functions that build values, and may use those around them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxport import dtypes
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, NoPattern, Size, Type, Value

Body = Callable[..., Sequence[Value]]


def _common(a: Type, b: Type) -> Type:
    """What two values are sure to have in common."""
    if a.dtype != b.dtype:
        raise NoPattern(f"a result is {dtypes.word(a.dtype)} on one path and {dtypes.word(b.dtype)} on another")
    if a.dims is None or b.dims is None or len(a.dims) != len(b.dims):
        return Type(a.dtype, None)
    return Type(a.dtype, tuple(x if x == y else None for x, y in zip(a.dims, b.dims, strict=True)))


def _truth(op: Builder, x: Value) -> Value:
    return shapes.reshape(op, op.cast(x, dtypes.BOOL), [])


def cond(op: Builder, predicate: Value, if_true: Body, if_false: Body) -> list[Value]:
    if predicate.scalar is not None:
        return list(if_true() if predicate.scalar else if_false())
    predicate, origin, branches, types = _truth(op, predicate), op.origin, {}, []
    for name, branch in (("then_branch", if_true), ("else_branch", if_false)):
        with op.subgraph() as branches[name]:
            types.append([result.tensor_type for result in op.finish(branch())])
    op.origin = origin
    return op.emit("If", predicate, outputs=list(map(_common, *types)), **branches) if types[0] else []


def loop(
    op: Builder, count: Size | None, go_on: Callable[..., Value] | None, body: Body, state: Sequence[Value]
) -> list[Value]:
    """Run `body(i, *state)` at most `count` times, while `go_on(*state)`.

    It returns the next state, then any values to stack over the rounds. The result is the last state and the stacks.
    """
    origin = op.origin
    starts = _truth(op, go_on(*state)) if go_on else op.constant(True)
    types = [value.tensor_type for value in state]
    while True:  # assume that the shapes stay, and build again with less assumed if they do not
        with op.subgraph() as graph:
            i, proceed, *before = (op.input(t) for t in [Type(dtypes.INT64, ()), Type(dtypes.BOOL, ()), *types])
            results = list(body(i, *before))
            after, stacked = results[: len(state)], results[len(state) :]
            op.finish([_truth(op, go_on(*after)) if go_on else proceed, *results])
        settled = [_common(assumed, value.tensor_type) for assumed, value in zip(types, after, strict=True)]
        if settled == types:
            break
        types = settled
        op.discard(graph)
    for value in stacked:
        row = value.known_dims
        types.append(
            Type(value.dtype, None if row is None else (None, *(d if isinstance(d, int) else None for d in row)))
        )
    op.origin = origin
    return op.emit("Loop", count, starts, *state, body=graph, outputs=types)


def while_loop(op: Builder, go_on: Callable[..., Value], body: Body, state: Sequence[Value]) -> list[Value]:
    return loop(op, None, go_on, lambda i, *values: body(*values), state)


def repeat(op: Builder, count: Size, body: Body, state: Sequence[Value]) -> list[Value]:
    return loop(op, count, None, body, state)
