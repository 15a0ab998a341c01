"""One way to call a model, with a numbered slot for each tensor."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.errors import UsageError
from onnxport.signature import trees
from onnxport.signature.axes import Axis

ToArray = Callable[[Any], "np.ndarray | None"]
"""A NumPy or framework tensor as an array, and None for anything else."""


class Arguments(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Spec:
    """An input as the model declares it. `dims` is None if the rank is unknown."""

    def __init__(
        self,
        name: str,
        dtype: DType,
        dims: Sequence[int | Axis] | None,
        example: np.ndarray | None = None,
        values: tuple[int, int] | None = None,
    ) -> None:
        self.name, self.dtype, self.dims, self.example = name, dtype, dims, example
        self.values = values
        """The lowest and highest value for a made-up example."""

    def __str__(self) -> str:
        dims = ["..."] if self.dims is None else [d.name if isinstance(d, Axis) else str(d) for d in self.dims]
        return f"{dtypes.word(self.dtype)}[{', '.join(dims)}]"

    def fit(self, given: Any) -> np.ndarray:
        """An input in the declared dtype, if it has the declared shape and loses no more than precision."""
        array = np.asarray(given)
        dtype, dims = dtypes.of(array), self.dims
        fits = dims is None or (
            len(dims) == array.ndim
            and all(isinstance(d, Axis) or d == n for d, n in zip(dims, array.shape, strict=True))
        )
        if fits and dtype != self.dtype:
            fits = dtypes.STRING not in (dtype, self.dtype)
            if fits:
                with np.errstate(all="ignore"):
                    cast = array.astype(self.dtype.numpy())
                fits = self.dtype in dtypes.FLOATS or self.dtype in dtypes.PARTS or np.array_equal(cast, array)
                array = cast if fits else array
        if not fits:
            raise UsageError(
                f"input {self.name!r} is {dtypes.word(dtype)}{list(array.shape)}, and the model takes {self}. "
                "Pass an example of that dtype and shape"
            )
        return array


class _Slot:
    def __init__(self, position: int) -> None:
        self.position = position


@dataclass
class Call:
    template: Arguments
    names: list[str]
    specs: Sequence[Spec]
    """Empty if the model declares nothing."""

    def fill(self, tensors: Sequence[Any]) -> Arguments:
        filled: Arguments = trees.mapped(self.template, lambda x: tensors[x.position] if isinstance(x, _Slot) else x)
        return filled

    def reordered(self, order: Sequence[int]) -> Call:
        """The same call, with the tensors that `order` lists as its first, second and so on."""
        template = self.fill([_Slot(order.index(position)) for position in range(len(order))])
        return Call(template, [self.names[i] for i in order], [self.specs[i] for i in order if self.specs])

    @property
    def constants(self) -> list[Any]:
        """The arguments that are Python values. They are fixed in the file."""
        return [leaf for _, leaf in trees.leaves(self.template) if not isinstance(leaf, _Slot)]


def arguments(inputs: Any, function: Callable[..., Any] | None) -> Arguments:
    """A tuple is positional and a dict is keywords, unless the function takes only the whole as its one argument."""
    whole = Arguments((inputs,), {})
    if isinstance(inputs, Mapping) and all(isinstance(key, str) for key in inputs):
        spread = Arguments((), dict(inputs))
    elif isinstance(inputs, tuple | list):
        spread = Arguments(tuple(inputs), {})
    else:
        return whole
    return whole if not _accepts(function, spread) and _accepts(function, whole) else spread


def _parameters(function: Callable[..., Any] | None) -> inspect.Signature | None:
    try:
        return inspect.signature(function)  # type: ignore[arg-type]
    except (TypeError, ValueError):  # built into the framework
        return None


def _accepts(function: Callable[..., Any] | None, given: Arguments) -> bool:
    try:
        return (signature := _parameters(function)) is None or signature.bind(*given.args, **given.kwargs) is not None
    except TypeError:
        return False


def leaf_names(given: Arguments, function: Callable[..., Any] | None) -> list[str]:
    """A name for each leaf, from the parameter and the keys that lead to it."""
    signature = _parameters(function)
    positional = [
        p.name for p in (signature.parameters.values() if signature else ()) if p.kind <= p.POSITIONAL_OR_KEYWORD
    ]
    is_only = len(given.args) + len(given.kwargs) == 1
    names = []
    for (_, key, *inner), _ in trees.leaves(given):
        if isinstance(key, int):
            key = positional[key] if key < len(positional) else "input" if is_only else f"input_{key}"
        names.append(".".join(map(str, inner if is_only and inner and isinstance(inner[0], str) else [key, *inner])))
    return names


def from_example(
    given: Arguments, function: Callable[..., Any] | None, to_array: ToArray
) -> tuple[Call, list[np.ndarray]]:
    arrays: list[np.ndarray] = []
    names, all_names = [], iter(leaf_names(given, function))

    def slot(leaf: Any) -> Any:
        name, array = next(all_names), to_array(leaf)
        if array is None:
            return leaf
        arrays.append(array)
        names.append(name)
        return _Slot(len(arrays) - 1)

    return Call(trees.mapped(given, slot), names, ()), arrays


def from_specs(declared: Arguments, order: Sequence[Spec] | None = None) -> Call:
    """The call that a model declares, with its slots numbered in `order`."""
    specs = list(order or (leaf for _, leaf in trees.leaves(declared) if isinstance(leaf, Spec)))
    template = trees.mapped(declared, lambda leaf: _Slot(specs.index(leaf)) if isinstance(leaf, Spec) else leaf)
    return Call(template, [spec.name for spec in specs], specs)


def from_both(declared: Arguments, inputs: Any, to_array: ToArray) -> tuple[Call, list[np.ndarray]]:
    """Pair an example with the declared inputs: by name where it has names, else by order."""
    given, wanted = list(trees.leaves(inputs)), list(trees.leaves(declared))
    specs = [(path, leaf) for path, leaf in wanted if isinstance(leaf, Spec)]
    if len(given) == len(specs):
        wanted = list(specs)
    listed = ", ".join(f"{spec.name} ({spec})" for _, spec in specs)
    if len(given) != len(wanted):
        raise UsageError(f"the model takes {len(specs)} inputs, and {len(given)} were given. It takes: {listed}")
    partners = []
    for path, _ in given:
        keys = [key for key in path if isinstance(key, str)]
        named = [
            pair
            for pair in wanted
            if not keys
            or getattr(pair[1], "name", "").removesuffix(":0") == keys[-1].removesuffix(":0")
            or [k for k in pair[0][1:] if isinstance(k, str)] == keys
        ]
        if not named and len(given) > 1:
            raise UsageError(f"the model has no input named {keys[-1]!r}. It takes: {listed}")
        partners.append(wanted.pop(wanted.index(named[0]) if named else 0)[1])
    arrays = []
    for (_, leaf), partner in zip(given, partners, strict=True):
        array = to_array(leaf)
        if isinstance(partner, Spec):
            arrays.append(partner.fit(leaf if array is None else array))
        elif array is not None or leaf != partner:
            raise UsageError(f"the model was saved with the argument {partner!r}, which cannot change to {leaf!r}")
    return from_specs(declared, [partner for partner in partners if isinstance(partner, Spec)]), arrays
