"""Lets a trace work out the shape of a layer's result once, and not again for each layer like it.

Symbolic shapes go through Python and SymPy, which is most of the time of a trace. The first use of an op also records
every guard that a repeat would.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_impls import fast_detach
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.proxy_tensor import proxy_call

_PURE = (
    "add.Tensor batch_norm.default conv1d.default conv2d.default div.Tensor gelu.default layer_norm.default "
    "linear.default matmul.default mean.dim mul.Tensor relu.default reshape.default "
    "scaled_dot_product_attention.default silu.default softmax.int transpose.int view.default"
)


class _Unknown(Exception):
    """An argument that is not told apart by its description."""


def _described(thing: Any) -> Any:
    if (
        type(thing) is FakeTensor
        and thing.constant is None
        and thing.layout == torch.strided
        and not thing.requires_grad
    ):
        return thing.dtype, thing.fake_device, _described([*thing.shape, *thing.stride(), thing.storage_offset()])
    if isinstance(thing, FakeTensor) and isinstance(thing, torch.nn.Parameter) and not torch.is_grad_enabled():
        return thing.dtype, thing.fake_device, _described([*thing.shape, *thing.stride()])
    if isinstance(thing, torch.SymInt):
        return thing.node._expr
    if isinstance(thing, list | tuple):
        return tuple(map(_described, thing))
    if thing is None or type(thing) in (bool, int, float, str):
        return type(thing), thing
    raise _Unknown


def _remembering(operator: Callable[..., Any]) -> Callable[..., Any]:
    results: dict[Any, FakeTensor] = {}

    def call(*args: Any, **kwargs: Any) -> Any:
        if sys._getframe(2).f_code is not proxy_call.__code__ or torch.is_autocast_enabled("cpu"):
            return operator(*args, **kwargs)  # only there has the tracer recorded the op already
        try:
            key = getattr(args[0], "fake_mode", None), _described([args, *kwargs.items()])
        except _Unknown:
            return operator(*args, **kwargs)
        if key in results:
            return fast_detach(results[key].fake_mode, results[key])
        result = operator(*args, **kwargs)
        if type(result) is FakeTensor and not result.requires_grad:
            results[key] = fast_detach(result.fake_mode, result)
        return result

    return call


@contextmanager
def remembered() -> Iterator[None]:
    with ExitStack() as stack:
        for name, overload in (entry.split(".") for entry in _PURE.split()):
            operator = getattr(getattr(torch.ops.aten, name), overload)
            stack.enter_context(mock.patch.object(operator, "_op", _remembering(operator._op)))
        yield
