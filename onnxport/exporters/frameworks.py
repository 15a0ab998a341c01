"""Finds the framework that a model belongs to, and imports only that one."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any, NamedTuple

from onnxport.errors import UsageError
from onnxport.exporters.keras.signatures import is_keras
from onnxport.exporters.model import Model
from onnxport.signature import trees


class Framework(NamedTuple):
    module: str
    """The framework's import name, which is also that of our extra."""
    packages: tuple[str, ...]
    """Where its models and tensors come from."""


FRAMEWORKS = {
    "pytorch": Framework("torch", ("torch",)),
    "tensorflow": Framework("tensorflow", ("tensorflow", "tf_keras")),
    "jax": Framework("jax", ("jax", "jaxlib", "flax", "equinox")),
    "mindspore": Framework("mindspore", ("mindspore",)),
}
_ALIASES = {"torch": "pytorch", "tf": "tensorflow", "keras": "tensorflow"}


def require(module: str, extra: str, purpose: str) -> None:
    if sys.modules.get(module) is None and (module in sys.modules or importlib.util.find_spec(module) is None):
        raise UsageError(
            f"{purpose} needs {module}, which is not installed. Install the extra onnxport[{extra}]: "
            f'in a checkout, pip install ".[{extra}]"'
        )


def part(name: str, module: str) -> ModuleType:
    """A module of one framework's exporter."""
    if name == "keras":
        require("keras", "tensorflow", "this model")
    else:
        require(FRAMEWORKS[name].module, FRAMEWORKS[name].module, "this model")
    return importlib.import_module(f"onnxport.exporters.{name}.{module}")


def named(framework: str) -> str:
    name = _ALIASES.get(str(framework).lower(), str(framework).lower())
    if name not in FRAMEWORKS:
        raise UsageError(f"framework must be one of {', '.join(FRAMEWORKS)}, not {framework!r}")
    return name


def wrap(model: Any, inputs: Any, framework: str | None) -> Model:
    own = model.framework if isinstance(model, Model) else _owner(model)
    if framework and own and named(framework) != own and not (is_keras(model) and framework == "keras"):
        raise UsageError(f"framework={framework!r} was given, and the model is a {own} model")
    if isinstance(model, Model):
        return model
    if is_keras(model):
        return _wrap_keras(model, own)
    if not own and not callable(model):
        hint = (
            "holds weights and no model. Build the model, load them into it"
            if isinstance(model, dict)
            else "is no model"
        )
        raise UsageError(f"a {type(model).__name__} {hint}: pass a model, a function or the path of a saved model")
    found = (
        own
        or (framework and named(framework))
        or _only(leaf for _, leaf in trees.leaves(inputs))
        or _only(reach(model))
    )
    if not found:
        raise UsageError(
            "cannot tell the framework of a plain function: pass its inputs as framework tensors, "
            'or add framework="pytorch", "tensorflow", "jax" or "mindspore"'
        )
    wrapped: Model = part(found, "model").wrap(model)
    return wrapped


def _wrap_keras(model: Any, owner: str | None) -> Model:
    """A layer inherits from a class of its backend."""
    if owner == "pytorch":
        return part("pytorch", "keras").Keras(model)
    if owner == "jax":
        return part("jax", "model").Keras(model)
    if not any(cls.__module__.startswith("tensorflow.") for cls in type(model).__mro__):
        raise UsageError("this Keras backend is not supported. Set KERAS_BACKEND to tensorflow, torch or jax")
    return part("tensorflow", "keras").Keras(model)


def _owner(thing: Any) -> str | None:
    packages = {thing.__name__} if isinstance(thing, ModuleType) else {cls.__module__ for cls in type(thing).__mro__}
    roots = {package.partition(".")[0] for package in packages}
    if "keras" in roots:
        roots = (roots - {"keras"}) | {sys.modules["keras"].backend.backend()}
    return next((name for name, framework in FRAMEWORKS.items() if roots & set(framework.packages)), None)


def _only(things: Iterator[Any]) -> str | None:
    found = set(filter(None, map(_owner, things)))
    return found.pop() if len(found) == 1 else None


def reach(function: Any, depth: int = 3) -> Iterator[Any]:
    """The objects that a function can see: its instance, its closure and the globals that it names."""
    near: list[Any] = []
    if isinstance(function, functools.partial):
        near = [function.func, function.args, function.keywords]
    elif inspect.ismethod(function):
        near = [function.__self__, function.__func__]
    elif inspect.isfunction(function):
        near = [function.__defaults__, [function.__globals__.get(name) for name in function.__code__.co_names]]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                near.append(cell.cell_contents)
    elif not isinstance(function, ModuleType | type) and not _owner(function):
        near = list(getattr(function, "__dict__", {}).values())
    for thing in near:
        for item in thing.values() if type(thing) is dict else thing if type(thing) in (list, tuple) else [thing]:
            yield item
            if depth:
                yield from reach(item, depth - 1)
