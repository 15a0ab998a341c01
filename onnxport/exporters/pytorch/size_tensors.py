"""Scalar tensors that are computed from sizes and constant buffers alone, as the padding of audio codecs is.

`torch.export` takes the value of any tensor to be unknown. These are told their formula, so a test of one becomes a
guard on the dynamic axes, which the round trip probes.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensor, unset_fake_temporarily
from torch.fx import Node
from torch.fx.experimental import proxy_tensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

_INTEGERS = (torch.int32, torch.int64)
_HELD = (*_INTEGERS, torch.bool, torch.float32, torch.float64)
_TRUTHS = bool | torch.SymBool
_READS = (torch.ops.aten.item.default, torch.ops.aten._local_scalar_dense.default)


class _Unknown(Exception):
    """The value depends on data, or on an op that is not listed here."""


class _Ratio(NamedTuple):
    """What a true division gives. It can only be shifted and rounded, as any other use would show its last bits."""

    above: Any
    below: int


def _whole(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*operands: Any) -> Any:
        if any(isinstance(operand, _Ratio | _TRUTHS) for operand in operands):
            raise _Unknown
        return function(*operands)

    return call


def _shifted(x: Any, by: Any) -> Any:
    return _Ratio(x.above + by * x.below, x.below) if isinstance(x, _Ratio) else _whole(operator.add)(x, by)


def _divided(x: Any, by: Any) -> _Ratio:
    if not isinstance(by, int) or by <= 0:
        raise _Unknown
    return _Ratio(x, by)


_OPS: dict[str, Callable[..., Any]] = {
    **{name: _whole(getattr(operator, name)) for name in "eq ge gt le lt mul neg".split()},
    **dict.fromkeys("clone detach detach_ lift_fresh_copy scalar_tensor".split(), lambda x: x),
    "ne": lambda a, b: a if isinstance(a, _TRUTHS) and type(b) is int and not b else _whole(operator.ne)(a, b),
    "add": lambda a, b: _shifted(a, _whole(operator.pos)(b)),
    "sub": lambda a, b: _shifted(a, _whole(operator.neg)(b)),
    "rsub": _whole(lambda a, b: b - a),
    "div": _whole(_divided),
    "floor_divide": _whole(operator.floordiv),
    "remainder": _whole(operator.mod),
    "maximum": _whole(torch.sym_max),
    "minimum": _whole(torch.sym_min),
    "floor": lambda x: x.above // x.below if isinstance(x, _Ratio) else x,
    "ceil": lambda x: (x.above + x.below - 1) // x.below if isinstance(x, _Ratio) else x,
    "to": _whole(lambda x: x),
}


class Formulas:
    def __init__(self, modules: Iterable[torch.nn.Module]) -> None:
        self.buffers = {
            (module, name): int(buffer)
            for module in modules
            for name, buffer in module._buffers.items()
            if type(buffer) is torch.Tensor and not buffer.dim() and buffer.dtype in _INTEGERS and not buffer.is_meta
        }

    @contextmanager
    def known(self) -> Iterator[None]:
        """Enter this within the trace, where the modules hold its stand-ins for their buffers."""
        record = proxy_tensor.proxy_call
        stand_ins = [(module._buffers[name], value) for (module, name), value in self.buffers.items()]
        values: dict[Node, Any] = {}

        def record_with_formula(mode: Any, func: Any, pre_dispatch: bool, args: Any, kwargs: Any) -> Any:
            if func in _READS and isinstance(args[0], FakeTensor) and args[0].constant is None:
                nodes = [(_node(tensor, mode.tracer), value) for tensor, value in stand_ins]
                values.update((node, value) for node, value in nodes if node and node.op == "placeholder")
                with suppress(_Unknown), proxy_tensor.disable_proxy_modes_tracing():
                    if not args[0].dtype.is_floating_point:
                        args[0].item_memo = _value(_node(args[0], mode.tracer), values, mode.tracer.root)
            return record(mode, func, pre_dispatch, args, kwargs)

        with mock.patch.object(proxy_tensor, "proxy_call", record_with_formula):
            yield


def _node(tensor: Any, tracer: Any) -> Any:
    return proxy_tensor.get_proxy_slot(tensor, tracer, None, lambda slot: slot.proxy.node)


def _value(thing: Any, values: dict[Node, Any], root: Any) -> Any:
    if isinstance(thing, int):
        return thing
    if not isinstance(thing, Node):
        raise _Unknown
    if thing not in values:
        values[thing] = _computed(thing, values, root)
    return values[thing]


def _computed(node: Node, values: dict[Node, Any], root: Any) -> Any:
    result = operator.attrgetter(node.target)(root) if node.op == "get_attr" else node.meta.get("val")
    if isinstance(result, int | torch.SymInt) and not free_unbacked_symbols([result]):
        return result
    if not isinstance(result, torch.Tensor) or result.dim() or result.dtype not in _HELD:
        raise _Unknown
    if type(result) is torch.Tensor and result.dtype in _INTEGERS:
        with unset_fake_temporarily():
            return int(result)
    name = getattr(getattr(node.target, "overloadpacket", None), "__name__", "")
    is_cast = name in ("to", "scalar_tensor")
    if name not in _OPS or (node.kwargs and not is_cast):
        raise _Unknown
    value = _OPS[name](*(_value(operand, values, root) for operand in node.args[: 1 if is_cast else None]))
    if isinstance(value, _TRUTHS) != (result.dtype == torch.bool):
        raise _Unknown
    return value
