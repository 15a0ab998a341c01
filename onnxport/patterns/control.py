"""Branches and loops. Bodies are Python functions that build values, and may use those around them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import cast

import onnx_ir as ir

from onnxport import dtypes
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Dim, Node, NoPattern, Size, Type, Value, sizes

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
    return choose(op, predicate, [new_body(op), new_body(op)], [if_true, if_false])


def new_body(op: Builder) -> ir.Graph:
    with op.subgraph() as graph:
        return graph


def choose(op: Builder, predicate: Value, graphs: Sequence[ir.Graph], endings: Sequence[Body]) -> list[Value]:
    """An If of two bodies, the true one first. Each ending builds the rest of its body."""
    origin, types = op.origin, []
    for graph, ending in zip(graphs, endings, strict=True):
        with op.inside(graph):
            types.append([result.tensor_type for result in op.finish(ending())])
    op.origin = origin
    if not types[0]:
        for graph in graphs:
            op.discard(graph)
        return []
    results = list(map(_common, *types))
    return op.emit("If", _truth(op, predicate), outputs=results, then_branch=graphs[0], else_branch=graphs[1])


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
        graph = new_body(op)
        try:
            with op.inside(graph):
                i, proceed, *before = (op.input(t) for t in [Type(dtypes.INT64, ()), Type(dtypes.BOOL, ()), *types])
                results = list(body(i, *before))
                after, stacked = results[: len(state)], results[len(state) :]
                op.finish([_truth(op, go_on(*after)) if go_on else proceed, *results])
        except Exception:
            op.discard(graph)
            raise
        settled = [_common(assumed, value.tensor_type) for assumed, value in zip(types, after, strict=True)]
        if settled == types:
            break
        types = settled
        op.discard(graph)
    op.origin = origin
    rounds = sizes.symbol(op, count) if count is not None and go_on is None else op.new_symbol()
    for value in stacked:
        row = value.known_dims
        dims = None if row is None else (rounds, *(d if isinstance(d, int) else None for d in row))
        types.append(Type(value.dtype, dims))
    results = op.emit("Loop", count, starts, *state, body=graph, outputs=types)
    known = outer_lengths(op, graph, state) if stacked else {}
    stacks = zip(results[len(state) :], stacked, strict=True)
    return [*results[: len(state)], *(_with_rows(op, stack, row, known) for stack, row in stacks)]


def outer_lengths(op: Builder, body: ir.Graph, state: Sequence[Value]) -> dict[Dim, Callable[[], Size]]:
    """The symbols that stay the same in every round of a loop, each with a way to read its length outside."""
    nodes = cast(list[Node], list(body.all_nodes()))
    inner = {result for node in nodes for result in node.results}
    inner.update(cast(Value, value) for graph in (body, *body.subgraphs()) for value in graph.inputs)
    known: dict[Dim, Callable[[], Size]] = {}
    for value in [*state, *(operand for node in nodes for operand in node.operands if operand)]:
        if value not in inner:
            for axis, dim in enumerate(value.known_dims or ()):
                known.setdefault(dim, functools.partial(op.dim, value, axis))
            if value.symbol is not None:
                known.setdefault(value.symbol, functools.partial(op.size, value))
    return known


def is_steady(x: Value, known: Mapping[Dim, object]) -> bool:
    return x.known_dims is not None and all(isinstance(dim, int) or dim in known for dim in x.dims)


def _with_rows(op: Builder, stack: Value, row: Value, known: Mapping[Dim, Callable[[], Size]]) -> Value:
    """After no round at all, onnxruntime gives a stack's dynamic axes the length 0."""
    if not is_steady(row, known):
        return stack
    return shapes.reshape(op, stack, [op.dim(stack, 0), *(d if isinstance(d, int) else known[d]() for d in row.dims)])


def while_loop(op: Builder, go_on: Callable[..., Value], body: Body, state: Sequence[Value]) -> list[Value]:
    return loop(op, None, go_on, lambda i, *values: body(*values), state)


def repeat(op: Builder, count: Size, body: Body, state: Sequence[Value]) -> list[Value]:
    return loop(op, count, None, body, state)


def scan(op: Builder, body: Body, state: Sequence[Value], inputs: Sequence[Value]) -> list[Value]:
    """Run `body(*state, *rows)` for each row of the inputs. The results are as for `loop`."""
    return repeat(op, op.dim(inputs[0], 0), lambda i, *now: body(*now, *(op.Gather(x, i) for x in inputs)), state)
