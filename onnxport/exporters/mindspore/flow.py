"""Finds the loops and the failing branches in MindIR, which writes all control flow as calls."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport.exporters.mindspore.mindir import Graph, Node, Program
from onnxport.patterns.graph import NoPattern


def raises(graph: Graph) -> bool:
    return any(node.origin.op == "raise" for node in graph.nodes)


def leads_to(program: Program, start: Graph, goal: Graph, avoided: Sequence[Graph]) -> bool:
    """Whether `start` may call `goal`, other than through one of the `avoided`."""
    seen, pending = set(map(id, avoided)), [start]
    while pending:
        for node in pending.pop().nodes:
            for name in (node.callee, *node.inputs):
                graph = program.constants.get(name) if isinstance(name, str) else None
                if graph is goal:
                    return True
                if isinstance(graph, Graph) and id(graph) not in seen:
                    seen.add(id(graph))
                    pending.append(graph)
    return False


def split_at_choice(head: Graph) -> tuple[Sequence[Node], str]:
    """The nodes that test a loop's condition, and the name of the choice that they end in."""
    switches = {node.name for node in head.nodes if node.origin.op == "Switch"}
    for position, node in enumerate(head.nodes):
        is_last = all(later.origin.op in ("UpdateState", "Depend") for later in head.nodes[position + 1 :])
        if isinstance(node.callee, str) and node.callee in switches and is_last and not node.inputs:
            return head.nodes[:position], node.callee
    raise NoPattern("recursion other than a while or a for loop is not implemented")
