"""Graph to graph: from what the patterns built to what an expert would write. Nothing here imports a framework."""

from onnxport.passes import layers, layout, primitives, recognition, rotary, truncation, weights
from onnxport.passes.rewriting import drop_dead_nodes, rewrite
from onnxport.patterns.graph import Builder

__all__ = ["drop_dead_nodes", "optimize"]


def optimize(op: Builder) -> None:
    drop_dead_nodes(op)
    rewrite(op, [*primitives.RULES, *truncation.RULES])
    rewrite(op, [*weights.RULES, *recognition.RULES, *rotary.RULES])
    rewrite(op, [*recognition.EXPAND_DEFERRED, *primitives.RESHAPES, *recognition.ATTENTION, *layout.RULES])
    rewrite(op, [*weights.RULES, *layers.RULES])
    rewrite(op, [*weights.RULES, *layout.FINISH])
