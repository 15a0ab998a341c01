"""The long tail: an op with no rule of its own is traced through PyTorch's decomposition of it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch._subclasses import FakeTensorMode
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils import _pytree

from onnxport.exporters.pytorch import mutation
from onnxport.exporters.pytorch.ops import DECOMPOSITIONS
from onnxport.patterns.graph import NoPattern

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


def decompositions(target: Any) -> list[Callable[..., Any]]:
    if not isinstance(target, torch._ops.OpOverload):
        return []
    if own := DECOMPOSITIONS.get(target._schema.name.removeprefix("aten::")):
        return [own]
    is_composite = _COMPOSITE in target.py_kernels or torch._C._dispatch_has_kernel_for_dispatch_key(
        target.name(), _COMPOSITE
    )
    return [
        *([target.decompose] if is_composite else []),
        *([decomposition_table[target]] if target in decomposition_table else []),
    ]


class Traces:
    """The traced decompositions of one program. The layers of a deep model repeat the same calls."""

    def __init__(self) -> None:
        self.graphs: dict[Any, GraphModule] = {}

    def of(self, node: Node, decomposition: Callable[..., Any]) -> GraphModule:
        """A graph that takes the node's input nodes."""
        places = {source: (place, _outline(source.meta["val"])) for place, source in enumerate(node.all_input_nodes)}
        key = decomposition, repr(torch.fx.map_arg((node.args, node.kwargs), places.__getitem__))
        graph = self.graphs.get(key) or _trace(node, decomposition)
        if not free_unbacked_symbols([inner.meta["val"] for inner in graph.graph.nodes if "val" in inner.meta]):
            self.graphs[key] = graph  # a length that depends on values is a new one each time
        return graph


def _outline(fake: Any) -> Any:
    if isinstance(fake, torch.Tensor):
        return fake.dtype, fake.device, fake.shape, fake.stride(), fake.storage_offset()
    return fake


def _trace(node: Node, decomposition: Callable[..., Any]) -> GraphModule:
    sources = node.all_input_nodes
    fakes = [source.meta["val"] for source in sources]
    mode = detect_fake_mode([*fakes, node.meta["val"]]) or FakeTensorMode()

    def function(*inputs: Any) -> Any:
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), dict(zip(sources, inputs, strict=True)).__getitem__)
        result = decomposition(*args, **kwargs)
        if result is NotImplemented:
            raise NoPattern("")
        return _pytree.tree_leaves(result)

    def traced(wrapped: Callable[..., Any]) -> GraphModule:
        fresh = [fake.detach() if isinstance(fake, torch.Tensor) else fake for fake in fakes]
        module = make_fx(wrapped)(*fresh)
        module.graph.eliminate_dead_code()
        return module

    fresh_symbols = mode.shape_env.ignore_fresh_unbacked_symbols() if mode.shape_env else nullcontext()
    try:
        with mode, fresh_symbols, enable_python_dispatcher():
            graph = traced(function)
            return traced(torch.func.functionalize(function)) if mutation.needs_functionalizing(graph) else graph
    except NoPattern:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise NoPattern(f"PyTorch cannot trace its decomposition: {cause}") from error
