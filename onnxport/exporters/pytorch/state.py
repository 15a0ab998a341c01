"""Gives the caller's model back as it was: mode, weights, buffers, attributes and random state."""

from __future__ import annotations

import random
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch.nn import Module
from torch.utils._python_dispatch import TorchDispatchMode

from onnxport.exporters.pytorch import preconditions

_MODULE_INTERNALS = frozenset(vars(Module()))


def written_by(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """The arguments that an operator writes to."""
    schema = func._schema
    written: list[Any] = []
    if schema.is_mutable or "_norm" in schema.name:  # batch norm updates its statistics without declaring it
        for position, parameter in enumerate(schema.arguments):
            if parameter.is_write or parameter.name.startswith("running_"):
                value = args[position] if position < len(args) else kwargs.get(parameter.name)
                written += value if isinstance(value, list | tuple) else [] if value is None else [value]
    return written


class _Journal(TorchDispatchMode):
    """Copies a tensor from before the call just before it is written to. Nothing else is copied."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.fresh: set[int] = set()
        self.copies: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not hasattr(func, "_schema"):
            return func(*args, **kwargs)
        preconditions.check(func, args, kwargs)
        for tensor in written_by(func, args, kwargs):
            if tensor.untyped_storage()._cdata not in self.fresh:
                self.copies.append((tensor.detach(), tensor.clone()))
        result = func(*args, **kwargs)
        if "lift_fresh" in func._schema.name or not any(returned.alias_info for returned in func._schema.returns):
            for made in result if isinstance(result, list | tuple) else [result]:
                if isinstance(made, torch.Tensor) and made.layout == torch.strided:
                    self.fresh.add(made.untyped_storage()._cdata)
        return result

    def undo(self) -> set[int]:
        """Put the old values back. Returns the storages that had changed."""
        changed = set()
        for tensor, copy in reversed(self.copies):
            if tensor.shape == copy.shape and not torch.equal(tensor, copy):
                changed.add(tensor.untyped_storage()._cdata)
                tensor.data.copy_(copy)
        self.copies.clear()
        self.fresh.clear()
        return changed


def _containers(thing: Any, depth: int = 2) -> Iterator[Any]:
    """The lists, dicts and sets in an attribute, where a model may keep a history or a cache."""
    if type(thing) in (list, dict, set, deque, OrderedDict, defaultdict):
        yield thing
        for item in (thing.values() if isinstance(thing, dict) else thing) if depth else ():
            yield from _containers(item, depth - 1)


def _refill(container: Any, copy: Any) -> bool:
    """Put the old items back. Returns whether they had changed."""

    def identities(items: Any) -> list[int]:
        return [*map(id, items), *map(id, items.values() if isinstance(items, dict) else ())]

    if container == copy if isinstance(container, set) else identities(container) == identities(copy):
        return False
    container.clear()
    (container.extend if isinstance(container, list | deque) else container.update)(copy)
    return True


class Borrowed:
    """The modules that a model is made of."""

    def __init__(self, roots: Sequence[Module]) -> None:
        self.roots = list(roots)
        self.paths = {module: path for root in reversed(roots) for path, module in root.named_modules()}
        self.sets_mode = True
        self.journal = _Journal()

    @contextmanager
    def for_inference(self, notes: list[str], device: torch.device | None) -> Iterator[None]:
        modes = {module: module.training for module in self.paths}

        def to_eval(module: Module, *_: Any) -> None:
            """Catches the modules that a function calls and that we could not see from outside."""
            if module.training and module not in modes and not isinstance(module, torch.fx.GraphModule):
                modes[module], module.training = True, False

        python_state, numpy_state = random.getstate(), np.random.get_state()
        gpus = [device] if device and device.type == "cuda" else []
        try:
            for root in self.roots if self.sets_mode else ():
                root.eval()
            hook = nullcontext() if self.roots else torch.nn.modules.module.register_module_forward_pre_hook(to_eval)
            if self.sets_mode and any(modes.values()):
                notes.append("The model is in training mode. It was exported as in eval mode.")
            with hook, torch.random.fork_rng(gpus), torch.no_grad():
                yield
        finally:
            if self.sets_mode:
                for root in self.roots:
                    root.train(modes[root])
            for module, training in modes.items():
                module.training = training
            random.setstate(python_state)
            np.random.set_state(numpy_state)

    @contextmanager
    def restored(self, changed: set[str]) -> Iterator[None]:
        """Undo what a call does to the modules, and add the names of what it changed."""
        before = [
            (path, held, held.copy())
            for module, path in self.paths.items()
            for held in (vars(module), module._buffers, module._parameters)
        ]
        tensors = [
            (f"{path}.{name}".lstrip("."), tensor, tensor.data)
            for path, held, _ in before
            for name, tensor in held.items()
            if type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
        ]
        containers = [
            (f"{path}.{name}".lstrip("."), container, container.copy())
            for module, path in self.paths.items()
            for name in vars(module).keys() - _MODULE_INTERNALS
            for container in _containers(vars(module)[name])
        ]
        try:
            yield
        finally:
            changed.update(name for name, container, copy in containers if _refill(container, copy))
            for path, held, copy in before:
                changed.update(f"{path}.{name}".lstrip(".") for name in held if copy.get(name) is not held[name])
                held.clear()
                held.update(copy)
            storages = self.journal.undo()
            for name, tensor, data in tensors:
                if tensor.data_ptr() != data.data_ptr() or data.untyped_storage()._cdata in storages:
                    changed.add(name)
                    tensor.data = data
            if storages and not changed:
                changed.add("a tensor outside the model")
