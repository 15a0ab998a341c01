"""Shows a watcher each op of an eager run."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules import module as hooks
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from onnxport.exporters.pytorch import tensors
from onnxport.origin import Origin, user_frame
from onnxport.roundtrip.reference import INPUT, Watcher

_UNORDERED_TIES = ("aten::topk", "aten::kthvalue", "aten::median", "aten::nanmedian", "aten::sort")


class _Observer(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, watcher: Watcher, scopes: list[str], inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.watcher, self.scopes, self.count = watcher, scopes, len(inputs)
        self.numbers = WeakIdKeyDictionary()
        self.last_writes: dict[int, int] = {}
        for number, tensor in enumerate(inputs):
            watcher(INPUT, [], tensors.to_array(tensor))
            self.numbers[tensor] = number

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        schema = getattr(func, "_schema", None)
        name = schema.name if schema else f"higher_order::{func.__name__}"
        is_shuffled = self.watcher.shuffles_ties and name in _UNORDERED_TIES and not kwargs.get("stable")
        result = _with_stable_ties(func, args, kwargs) if is_shuffled else func(*args, **kwargs)
        read = [] if name.endswith("_like") or "::new_" in name else _dense((args, kwargs))
        sources = [self.numbers[t] for t in read if t in self.numbers]
        sources += (self.last_writes[key] for t in read if (key := _storage(t)) in self.last_writes)
        frame = user_frame(sys._getframe())
        origin = Origin(name, self.scopes[-1], lambda: [frame] if frame else [])
        for tensor in _dense(result):
            if "empty" in name:
                continue
            replacement = self.watcher(origin, sources, tensors.to_array(tensor))
            is_written = bool(schema and schema.is_mutable)
            if replacement is not None and (is_written or _storage(tensor) not in map(_storage, read)):
                tensor.copy_(tensors.to_tensor(replacement))
            self.numbers[tensor] = self.count
            if is_written:
                self.last_writes[_storage(tensor)] = self.count
            elif _storage(tensor) not in map(_storage, read):
                self.last_writes.pop(_storage(tensor), None)
            self.count += 1
        return result


def _dense(tree: Any) -> list[torch.Tensor]:
    return [t for t in _pytree.tree_leaves(tree) if isinstance(t, torch.Tensor) and t.layout == torch.strided]


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _with_stable_ties(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Another right answer: that of a stable sort, which keeps equal elements in order."""
    given = dict(zip((parameter.name for parameter in func._schema.arguments), args, strict=False)) | kwargs
    result = func(*args, **kwargs)
    if not isinstance(result, tuple) or args[0].dim() == 0:
        return result
    x, dim = args[0], given.get("dim", -1)
    descending = given.get("largest", True) if func._schema.name == "aten::topk" else given.get("descending", False)
    values, places = torch.sort(x, dim=dim, descending=descending, stable=True)
    if func._schema.name in ("aten::topk", "aten::sort"):
        return tuple(t.narrow(dim, 0, result[0].shape[dim]).clone() for t in (values, places))
    rank = given["k"] - 1 if "k" in given else (x.shape[dim] - 1) // 2
    place = places.narrow(dim, rank, 1).reshape(result[1].shape)
    return result[0], torch.where(values.narrow(dim, rank, 1).reshape(place.shape) == result[0], place, result[1])


@contextmanager
def observed(
    watcher: Watcher | None, paths: Mapping[torch.nn.Module, str], inputs: Sequence[torch.Tensor]
) -> Iterator[None]:
    if watcher is None:
        yield
        return
    scopes = [""]

    def leave(*_: Any) -> None:
        scopes.pop()

    with (
        hooks.register_module_forward_pre_hook(lambda module, _: scopes.append(paths.get(module, scopes[-1]))),
        hooks.register_module_forward_hook(leave),
        _Observer(watcher, scopes, inputs),
    ):
        yield
