"""Nested tuples, lists, dicts and dataclasses, read in their own order."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

Path = tuple[int | str, ...]

Opened = tuple[list[tuple[Any, Any]], Callable[[list[Any]], Any]]
"""A container's keys and children, and a function that makes one like it from other children."""

OPENERS: list[Callable[[Any], Opened | None]] = []
"""For a framework's own containers."""


def _opened(tree: Any) -> Opened | None:
    return next(filter(None, (opener(tree) for opener in OPENERS)), None)


def _children(tree: Any) -> list[tuple[int | str, Any]] | None:
    if isinstance(tree, Mapping):
        return list(tree.items())
    if isinstance(tree, tuple | list):
        return list(zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True))
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return [(field.name, getattr(tree, field.name)) for field in dataclasses.fields(tree)]
    return opened[0] if tree is not None and (opened := _opened(tree)) else None


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Everything in a tree but None, with the keys that lead to it."""
    children = _children(tree)
    if children is None and tree is not None:
        yield path, tree
    for key, child in children or ():
        yield from leaves(child, (*path, key))


def mapped(tree: Any, function: Callable[[Any], Any]) -> Any:
    """A tree of the same shape, with `function` applied to each of the `leaves` in order."""
    children = _children(tree)
    if children is None:
        return None if tree is None else function(tree)
    items = {key: mapped(child, function) for key, child in children}
    if isinstance(tree, list):
        return list(items.values())
    if isinstance(tree, tuple):
        return type(tree)(*items.values()) if hasattr(tree, "_fields") else tuple(items.values())
    if isinstance(tree, Mapping) and not isinstance(tree, MutableMapping):
        return items
    if not isinstance(tree, Mapping) and not dataclasses.is_dataclass(tree) and (opened := _opened(tree)):
        return opened[1](list(items.values()))
    rebuilt = copy.copy(tree)
    for key, item in items.items():
        if isinstance(rebuilt, MutableMapping):
            rebuilt[key] = item
        else:
            object.__setattr__(rebuilt, str(key), item)
    return rebuilt


def output_name(path: Path) -> str:
    """`logits`, `hidden_states.2`, `output_1` or `output`."""
    if not path or isinstance(path[0], int):
        path = ("_".join(map(str, ["output", *path[:1]])), *path[1:])
    return ".".join(map(str, path))
