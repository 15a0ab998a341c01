"""Spares `torch.export` the work whose result is never read here, or is known beforehand.

PyTorch finds the shape of a layer's result by tracing it through a dozen smaller ops. The rules here give that shape
at once, but only where the op assumes nothing about a dynamic size, so that no guard is lost.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
import torch._dynamo
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx._lazy_graph_module import _use_lazy_graph_module
from torch.fx.experimental import proxy_tensor

from onnxport.exporters.pytorch.symbols import expression

Shape = Sequence[Any] | None

_RECORDING = proxy_tensor.proxy_call.__code__


def _is_dense(x: Tensor) -> bool:
    """At the example's sizes."""
    expected = 1
    for size, stride in zip(reversed(x.shape), reversed(x.stride()), strict=True):
        size, stride = (n if isinstance(n, int) else n.node.hint for n in (size, stride))
        if size is None or stride != expected:
            return False
        expected *= size
    return True


def _is_static(*sizes: Any) -> bool:
    return all(type(size) is int for size in sizes)


def _elementwise(x: Tensor, **_: Any) -> Shape:
    return x.shape if _is_dense(x) else None


def _batch_norm(x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *_: Any) -> Shape:
    return _elementwise(x) if not training and _is_static(x.shape[1]) else None


def _layer_norm(x: Tensor, normalised: Sequence[Any], *_: Any) -> Shape:
    return _elementwise(x) if _is_static(*normalised, *x.shape[-len(normalised) :]) else None


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Shape:
    is_plain = weight.dim() == 2 and _is_static(x.shape[-1], *weight.shape, *(() if bias is None else bias.shape))
    return (*x.shape[:-1], weight.shape[0]) if is_plain and _is_dense(x) else None


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, *_: Any, **__: Any) -> Shape:
    q, k, v = ([expression(size) for size in x.shape] for x in (query, key, value))
    if q[:-2] != k[:-2] or q[-1] != k[-1] or k[:-1] != v[:-1]:
        return None
    pairs = zip(reversed(() if mask is None else mask.shape), reversed([*q[:-1], k[-2]]), strict=False)
    return (*query.shape[:-1], value.shape[-1]) if all(expression(own) in (1, n) for own, n in pairs) else None


_SHAPES: dict[str, Callable[..., Shape]] = {
    **dict.fromkeys(["gelu", "relu", "sigmoid", "silu", "tanh"], _elementwise),
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "linear": _linear,
    "scaled_dot_product_attention": _attention,
}
"""For float operands. The result is contiguous."""


def _by_rule(operator: Callable[..., Any], rule: Callable[..., Shape]) -> Callable[..., Any]:
    def call(x: Any, *args: Any, **kwargs: Any) -> Any:
        is_recorded = sys._getframe(2).f_code is _RECORDING  # anywhere else, the tracer has yet to see the op
        is_plain = type(x) is FakeTensor and x.dtype.is_floating_point and x.layout == torch.strided
        if is_recorded and is_plain and not torch.is_grad_enabled() and not torch._C._is_any_autocast_enabled():
            shape = rule(x, *args, **kwargs)
            if shape is not None:
                return x.new_empty(shape)
        return operator(x, *args, **kwargs)

    return call


@contextmanager
def taken() -> Iterator[None]:
    with ExitStack() as stack:
        for name, rule in _SHAPES.items():
            operator = getattr(torch.ops.aten, name).default
            stack.enter_context(mock.patch.object(operator, "_op", _by_rule(operator._op, rule)))
        stack.enter_context(mock.patch.object(torch.fx.config, "do_not_emit_stack_traces", True))
        stack.enter_context(mock.patch.object(proxy_tensor, "_extract_tensor_metadata", lambda tensor: None))
        stack.enter_context(torch._dynamo.config.patch(fake_tensor_cache_enabled=False))  # `repeats` does its job
        stack.enter_context(_use_lazy_graph_module(True))
        yield
