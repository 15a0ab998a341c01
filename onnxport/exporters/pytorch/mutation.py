"""Finds graphs in which an in-place op can be read as its functional twin."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.fx import GraphModule, Node

from onnxport.exporters.pytorch.state import written_by

_MAY_RETURN_INPUT = ("dropout", "type_as", "atleast_", "broadcast_tensors", "meshgrid", "einsum", "sum_to_size")
"""These can return a view of an input without declaring it."""


def functional_twin(target: Any) -> Any:
    """`aten.add.Tensor` for `aten.add_.Tensor`, or None."""
    namespace, name = target._schema.name.split("::")
    name = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, namespace), name, None)
    wanted = [(parameter.name, str(parameter.type)) for parameter in target._schema.arguments]
    for overload in (getattr(packet, key) for key in packet.overloads()) if packet else ():
        schema = overload._schema
        if (
            not schema.is_mutable
            and [(parameter.name, str(parameter.type)) for parameter in schema.arguments] == wanted
        ):
            return overload
    return None


def changes_dtype(node: Node, twin: Any) -> bool:
    """Whether an in-place op computes in another dtype than it stores, as `x.gt_(0)` does."""
    if torch.Tag.pointwise not in twin.tags:
        return False
    args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda source: source.meta["val"])
    with args[0].fake_mode:
        return twin(*args, **kwargs).dtype != args[0].dtype


@cache
def stored_in_own_dtype(twin: Any) -> Callable[..., torch.Tensor]:
    return lambda x, *args, **kwargs: twin(x, *args, **kwargs).to(x.dtype)


def _may_alias(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    if schema is None:  # getitem, or a higher-order op
        return node.op == "call_function"
    return any(result.alias_info for result in schema.returns) or any(name in schema.name for name in _MAY_RETURN_INPUT)


def _writes(node: Node) -> bool:
    return bool(getattr(getattr(node.target, "_schema", None), "is_mutable", False))


def needs_functionalizing(module: GraphModule) -> bool:
    """Whether a write is seen through anything but its own result. Functionalizing is slow, and seldom needed."""
    graphs = (child for child in module.modules() if isinstance(child, GraphModule))
    return any(_has_visible_write(graph, is_body=graph is not module) for graph in graphs)


def _has_visible_write(module: GraphModule, *, is_body: bool) -> bool:
    """The graph around a body may read what the body writes to its inputs."""
    order = {node: position for position, node in enumerate(module.graph.nodes)}
    owners: dict[Node, set[Node]] = {}  # the nodes that own the memory which a node may share
    last_read: dict[Node, int] = {}  # by owner, over all that share its memory so far
    for node, position in order.items():
        if _writes(node):
            written = written_by(node.target, node.args, dict(node.kwargs))
            if written != [node.args[0]] or functional_twin(node.target) is None:
                return True
            if any(last_read[o] > position or (is_body and o.op == "placeholder") for o in owners[written[0]]):
                return True
        sources = node.all_input_nodes[: 1 if _writes(node) else None] if _may_alias(node) else []
        owners[node] = set().union(*(owners[source] for source in sources)) or {node}
        for owner in owners[node]:
            last_read[owner] = max([last_read.get(owner, 0), *(order[user] for user in node.users)])
    return False
