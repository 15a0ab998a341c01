"""The neural network libraries on JAX. Each keeps its mode and its state in its own way."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from onnxport.errors import UsageError

_TRAINING = "The model is in training mode. It was exported as in eval mode."


def _is(thing: Any, module: str) -> bool:
    return module in sys.modules and isinstance(thing, sys.modules[module].Module)


def for_inference(model: Any, notes: list[str]) -> Any:
    """The model, or a copy that shares its weights and is in inference mode."""
    if _is(model, "flax.linen") and model.scope is None:
        raise UsageError("a Linen module holds no weights. Pass module.bind(variables), or a function that applies it")
    if _is(model, "flax.nnx"):
        nnx = sys.modules["flax.nnx"]
        copy = nnx.clone(model)
        copy.eval()
        notes += [_TRAINING] * (nnx.graphdef(copy) != nnx.graphdef(model))
        return copy
    if _is(model, "equinox"):
        equinox = sys.modules["equinox"]
        copy = equinox.nn.inference_mode(model)
        pairs = zip(jax.tree.leaves(copy), jax.tree.leaves(model), strict=True)
        notes += [_TRAINING] * any(new is True and old is False for new, old in pairs)
        return copy
    return model


def variables(things: list[Any]) -> dict[str, Any]:
    """The mutable cells in NNX and Keras models, by path."""
    found: dict[str, Any] = {}
    for thing in things:
        if _is(thing, "flax.nnx"):
            nnx = sys.modules["flax.nnx"]
            cells = ((path, cell) for path, cell in nnx.iter_graph(thing) if isinstance(cell, nnx.Variable))
            found |= {".".join(map(str, path)): cell for path, cell in cells}
        elif hasattr(thing, "_layers"):
            found |= {cell.path: cell for cell in thing.variables}
    return found


def value_of(cell: Any) -> Any:
    return cell.value if hasattr(cell, "assign") else cell.get_raw_value()


@contextmanager
def restored(cells: dict[str, Any], changed: set[str]) -> Iterator[None]:
    """JAX's arrays cannot change, so a cell is as it was if it holds the same one."""
    before = {path: value_of(cell) for path, cell in cells.items()}
    try:
        yield
    finally:
        for path, cell in cells.items():
            if value_of(cell) is not before[path]:
                changed.add(path)
                cell.assign(before[path]) if hasattr(cell, "assign") else cell.set_raw_value(before[path])


def labels(model: Any, cells: dict[str, Any]) -> dict[int, str]:
    """The name of each weight, by the identity of its array."""
    tree = model.variables if _is(model, "flax.linen") else model if _is(model, "equinox") else {}
    named = {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in jax.tree.leaves_with_path(tree)
    }
    return {id(array): path for path, array in (named | {path: value_of(c) for path, c in cells.items()}).items()}


@contextmanager
def naming_scopes(things: list[Any]) -> Iterator[None]:
    """Have each NNX layer put its name on JAX's name stack, as those of the other libraries do."""
    names: dict[int, tuple[str, type]] = {}
    for thing in (thing for thing in things if _is(thing, "flax.nnx")):
        layers = sys.modules["flax.nnx"].iter_graph(thing)
        names |= {
            id(layer): (".".join(map(str, path)), type(layer))
            for path, layer in layers
            if path and _is(layer, "flax.nnx")
        }
    calls: dict[Any, Any] = {
        cls: vars(cls)["__call__"] for _, kind in names.values() for cls in kind.__mro__[:-1] if "__call__" in vars(cls)
    }

    def scoped(call: Any) -> Any:
        def wrapper(layer: Any, *args: Any, **kwargs: Any) -> Any:
            if id(layer) not in names:
                return call(layer, *args, **kwargs)
            with jax.named_scope(PATH + names[id(layer)][0]):
                return call(layer, *args, **kwargs)

        return wrapper

    try:
        for cls, call in calls.items():
            cls.__call__ = scoped(call)
        yield
    finally:
        for cls, call in calls.items():
            cls.__call__ = call


PATH = "@"
"""Starts a scope that is a whole path, and so takes the place of those before it."""
