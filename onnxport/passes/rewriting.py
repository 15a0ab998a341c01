"""The walk that applies rules to a graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import cast

import onnx_ir as ir

from onnxport.patterns.graph import Builder, Node, NoPattern, Value

Rewrite = Callable[[Builder, Node], "Value | Sequence[Value] | None"]
"""Builds values equal to a node's results, or returns None to keep the node."""

Rule = tuple[Collection[str], Rewrite]
"""A rewrite, and the operators that it starts from."""


def nodes(graph: ir.Graph) -> Iterable[Node]:
    return cast(Iterable[Node], graph)


def rewrite(op: Builder, rules: Iterable[Rule]) -> None:
    """Visit each node once, in order, and apply the first rule that takes it."""
    index = defaultdict(list)
    for op_types, rule in rules:
        for op_type in op_types:
            index[op_type].append(rule)

    def visit(graph: ir.Graph) -> None:
        with op.inside(graph, fresh=True):
            for node in nodes(graph):
                for subgraph in node.subgraphs:
                    visit(subgraph)
                op.before(node)
                results = op.revisit(node)
                if results[0] is node.results[0] and not node.is_pinned:
                    results = next(filter(None, (_attempt(op, rule, node) for rule in index[node.op_type])), results)
                if results[0] is not node.results[0]:
                    _replace(op, node, results)

    visit(op.graph)
    drop_dead_nodes(op)


def _attempt(op: Builder, rule: Rewrite, node: Node) -> Sequence[Value] | None:
    try:
        results = rule(op, node)
    except NoPattern:  # such as an operand of unknown rank
        return None
    return [results] if isinstance(results, Value) else results


def _replace(op: Builder, node: Node, results: Sequence[Value]) -> None:
    for old, new in zip(node.results, results, strict=True):
        old.replace_all_uses_with(op.declare(new, old.known_dims))
        new.symbol = new.symbol or old.symbol
    pending = [node]
    while pending:  # rules ask who uses a value, so dead users go at once
        node = pending.pop()
        if _is_dead(node):
            pending += (cast(Node, maker) for value in node.operands if value and (maker := value.producer()))
            _remove(op, node)


def _is_dead(node: Node) -> bool:
    return node.graph is not None and not any(value.uses() or value.is_graph_output() for value in node.results)


def _remove(op: Builder, node: Node) -> None:
    for subgraph in node.subgraphs:
        op.discard(subgraph)
    for position in range(len(node.inputs)):
        node.replace_input_with(position, None)
    cast(ir.Graph, node.graph).remove(node)


def drop_dead_nodes(op: Builder, graph: ir.Graph | None = None) -> None:
    for node in nodes(reversed(op.graph if graph is None else graph)):  # type: ignore[arg-type]
        if _is_dead(node):
            _remove(op, node)
        else:
            for subgraph in node.subgraphs:
                drop_dead_nodes(op, subgraph)


def only_maker(value: Value, *op_types: str) -> Node | None:
    """The node of one of `op_types` that computes `value`, if only one node uses it."""
    node = value.made_by(*op_types)
    return node if node and len(value.users) == 1 and value.users[0].graph is node.graph else None
