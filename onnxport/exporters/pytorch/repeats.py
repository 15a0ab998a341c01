"""Lets a trace work out a call once, and copy its nodes for each later call like it.

Symbolic shapes go through Python and SymPy, which is most of the time of a trace. The first call also records every
guard that a repeat would.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_impls import fast_detach
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Node, Proxy
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.overrides import TorchFunctionMode

_LOOKS = frozenset(
    [torch.Tensor.dim, torch.Tensor.size, *(getattr(torch.Tensor, x).__get__ for x in ("dtype", "ndim", "shape"))]
)
_PLAIN = frozenset({bool, float, int, str, type(None), type(...), torch.device, torch.dtype, torch.memory_format})
_READS_VALUES = frozenset({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape})
_NUMBERS = torch.SymInt | torch.SymFloat | torch.SymBool | int | float


class _Unknown(Exception):
    """An argument that is not told apart by its description."""


class _Recording(NamedTuple):
    before: list[Node]
    """The node of each tensor that the call took."""
    nodes: list[Node]
    fresh: list[FakeTensor]
    after: list[Node]
    """The node of each tensor that the call took, then of each of `fresh`."""
    results: list[int]
    """Places in `after`."""
    pack: Any


def _layout(tensor: FakeTensor) -> tuple[Any, ...]:
    numbers = (*tensor.shape, *tensor.stride(), tensor.storage_offset())
    return tensor.dtype, tensor.fake_device, *(n if type(n) is int else n.node._expr for n in numbers)


def _described(thing: Any, tensors: list[FakeTensor]) -> Any:
    """Adds each tensor to `tensors`, once."""
    kind = type(thing)
    if kind in _PLAIN:
        return kind, repr(thing)
    if kind is FakeTensor:
        is_odd = thing.is_conj() or thing.is_neg() or (thing.requires_grad and torch.is_grad_enabled())
        if is_odd or thing.constant is not None or thing.layout != torch.strided:
            raise _Unknown
        place = next((place for place, known in enumerate(tensors) if known is thing), None)
        tensors += [thing] if place is None else []
        return _layout(thing) if place is None else place
    if kind is torch.SymInt:
        return thing.node._expr
    if kind is slice:
        return kind, _described((thing.start, thing.stop, thing.step), tensors)
    if kind in (list, tuple, torch.Size):
        return kind, *(_described(item, tensors) for item in thing)
    raise _Unknown


def _can_be_copied(node: Node) -> bool:
    if "unbacked_bindings" in node.meta or node.op != "call_function":
        return False
    if not isinstance(node.target, torch._ops.OpOverload):
        return node.target is operator.getitem
    return node.target.namespace == "aten" and torch.Tag.inplace_view not in node.target.tags


def _has_no_memo(tensor: FakeTensor) -> bool:
    """A trace remembers `item` and `nonzero` until a tensor is written to, and a copy loses its link to its base."""
    return tensor.dtype.is_floating_point and tensor.dim() > 1


class Repeats(TorchFunctionMode):
    """Enter this within the trace."""

    def __init__(self) -> None:
        super().__init__()
        self.tracer: Any = _tracer()
        self.recordings: dict[Any, _Recording | None] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():
            return func(*args, **kwargs)
        tensors: list[FakeTensor] = []
        with torch._C.DisableTorchFunction():
            if func in _LOOKS and type(args[0]) is FakeTensor:
                return func(*args, **kwargs)
            try:
                key = func, _described([args, *kwargs.items()], tensors)
                before = self._nodes_of(tensors)
            except _Unknown:
                key = None
            if key and (recording := self.recordings.get(key)):
                return self._replay(recording, tensors, before)
        last = next(reversed(self.tracer.graph.nodes), None)
        result = func(*args, **kwargs)
        if key and key not in self.recordings:
            with torch._C.DisableTorchFunction():
                added = itertools.takewhile(lambda node: node is not last, reversed(self.tracer.graph.nodes))
                self.recordings[key] = self._record(tensors, before, list(added)[::-1], result)
        return result

    def _nodes_of(self, tensors: Sequence[Any]) -> list[Node]:
        slots = [self.tracer.tensor_tracker.get(tensor) for tensor in tensors]
        is_plain = slots and all(slot and slot.constant is None for slot in slots)
        if not is_plain or _tracer() is not self.tracer or torch._C._is_any_autocast_enabled():
            raise _Unknown
        return [slot.proxy.node for slot in slots]

    def _record(self, tensors: list[FakeTensor], before: list[Node], added: list[Node], result: Any) -> Any:
        """The nodes that compute sizes are not copied: a repeat has the same sizes, and reads them from there."""
        results = list(result) if type(result) in (list, tuple) else [result]
        nodes = [node for node in added if not isinstance(node.meta.get("val"), _NUMBERS)]
        if not nodes or not all(map(_can_be_copied, nodes)) or any(type(x) is not FakeTensor for x in results):
            return None
        if any(_READS_VALUES.intersection(getattr(node.target, "tags", ())) for node in added):
            return None
        fresh = [x for x in results if not any(x is given for given in tensors)]
        if any(x.constant is not None or x.requires_grad for x in fresh):
            return None
        if has_free_unbacked_symbols([node.meta.get("val") for node in added if node.meta.get("val") is not None]):
            return None
        schemas = (node.target._schema for node in nodes if node.target is not operator.getitem)
        shares_memory = any(returned.alias_info for schema in schemas for returned in schema.returns)
        inside = {*before, *added}
        reads = (source for node in nodes for source in node.all_input_nodes if source not in inside)
        if (shares_memory and not _has_no_memo(tensors[0])) or len(set(before)) < len(before):
            return None
        if not all(isinstance(source.meta.get("val"), _NUMBERS) for source in reads):
            return None
        try:
            after = self._nodes_of([*tensors, *fresh])
        except _Unknown:
            return None
        places = [next(i for i, known in enumerate([*tensors, *fresh]) if known is x) for x in results]
        pack = type(result) if type(result) in (list, tuple) else operator.itemgetter(0)
        return _Recording(before, nodes, [fast_detach(x.fake_mode, x) for x in fresh], after, places, pack)

    def _replay(self, recording: _Recording, tensors: list[FakeTensor], before: list[Node]) -> Any:
        copies = dict(zip(recording.before, before, strict=True))
        for node in recording.nodes:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda source: copies.get(source, source))
            copies[node] = self.tracer.create_node(node.op, node.target, args, kwargs, name="repeat")
            copies[node].meta["val"] = node.meta.get("val")
        with proxy_tensor.disable_proxy_modes_tracing():
            known = [*tensors, *(fast_detach(x.fake_mode, x) for x in recording.fresh)]
        for tensor, node, old in itertools.zip_longest(known, recording.after, recording.before):
            if node is not old:
                self.tracer.tensor_tracker[tensor] = proxy_tensor._ProxyTensor(Proxy(copies[node], self.tracer), None)
            if old and node is not old:
                torch.autograd.graph.increment_version(tensor)
        return recording.pack([known[place] for place in recording.results])


def _tracer() -> Any:
    return getattr(proxy_tensor.get_proxy_mode(), "tracer", None)
