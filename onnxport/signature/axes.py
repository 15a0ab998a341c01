"""Dynamic axes: their names, their ranges, and the sizes that a trace holds for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onnxport.errors import UsageError

Sizes = dict[str, int]
"""A length for each named axis."""


@dataclass(frozen=True)
class Axis:
    """A dynamic axis. With `min` or `max`, the file fails at run time outside that range.

    Equal names mean equal sizes. A name such as `"past + new"` or `"2*n"` ties the axis to other axes.
    """

    name: str
    min: int = 0
    max: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or self.name.startswith("?"):
            raise UsageError(f'an axis needs a name, such as "batch", not {self.name!r}')
        bounds = (self.min, self.min if self.max is None else self.max)
        if not all(isinstance(bound, int) for bound in bounds) or not 0 <= bounds[0] <= bounds[1]:
            raise UsageError(f"the range of axis {self.name!r} must be whole numbers with 0 <= min <= max")

    def allows(self, size: int) -> bool:
        return self.min <= size and (self.max is None or size <= self.max)

    @property
    def is_derived(self) -> bool:
        return _terms(self.name) is not None

    @property
    def is_bounded(self) -> bool:
        return self.min > 0 or self.max is not None

    @property
    def range(self) -> str:
        return f"{self.min}..{'' if self.max is None else self.max}"


_TERM = re.compile(r"\s*([+-]?)\s*(?:(\d+)\s*\*\s*)?(\w+)\s*")


def _terms(name: str) -> list[tuple[int, str]] | None:
    """`2*n + 1` as `[(2, "n"), (1, "1")]`, or None for a plain name."""
    found = list(_TERM.finditer(name))
    if not re.search(r"[+*]| - ", name) or "".join(term[0] for term in found) != name:
        return None
    return [(int(term[1] + (term[2] or "1")), term[3]) for term in found]


def length_of(dim: int | str, sizes: Sizes) -> int:
    if isinstance(dim, int) or dim in sizes:
        return dim if isinstance(dim, int) else sizes[dim]
    terms = _terms(dim) or []
    if unknown := [name for _, name in terms if not name.isdigit() and name not in sizes]:
        raise UsageError(f"axis {dim!r} is a sum of other axes, and no axis is named {unknown[0]!r}")
    return sum(factor * (int(name) if name.isdigit() else sizes[name]) for factor, name in terms)


@dataclass
class Axes:
    """The shape of every input, with a name in the place of each dynamic length."""

    shapes: list[tuple[int | str, ...]]
    free: dict[str, Axis]
    """The axes that vary by themselves, and not as a sum of others."""
    example: Sizes

    @classmethod
    def of(cls, names: Sequence[str], shapes: Sequence[Sequence[int]], chosen: Sequence[Mapping[int, Axis]]) -> Axes:
        free: dict[str, Axis] = {}
        example: Sizes = {}
        for axis, size in ((axis, shapes[i][place]) for i, axes in enumerate(chosen) for place, axis in axes.items()):
            if not axis.is_derived:
                known = free.setdefault(axis.name, axis)
                if known != axis and known.is_bounded and axis.is_bounded:
                    raise UsageError(f"axis {axis.name!r} has two ranges, {known.range} and {axis.range}")
                free[axis.name] = axis if axis.is_bounded else known
                example.setdefault(axis.name, size)
            elif axis.is_bounded:
                raise UsageError(f"axis {axis.name!r} is a sum of other axes: give the range to those")
        named = [
            tuple(axes[i].name if i in axes else size for i, size in enumerate(shape))
            for shape, axes in zip(shapes, chosen, strict=True)
        ]
        result = cls(named, free, example)
        result.sizes_of(names, shapes, "the example")
        return result

    def at(self, sizes: Sizes) -> list[tuple[int, ...]]:
        return [tuple(length_of(dim, sizes) for dim in shape) for shape in self.shapes]

    def allows(self, sizes: Sizes) -> bool:
        in_range = all(axis.allows(sizes[name]) for name, axis in self.free.items())
        return in_range and all(length >= 0 for shape in self.at(sizes) for length in shape)

    def sizes_of(self, names: Sequence[str], shapes: Sequence[Sequence[int]], what: str) -> Sizes:
        """The length of each axis in real inputs, which must fit."""
        sizes = dict(self.example)
        for dims, shape in reversed(list(zip(self.shapes, shapes, strict=True))):
            sizes.update((d, n) for d, n in zip(dims, shape, strict=False) if isinstance(d, str) and d in self.free)
        for name, dims, shape, fitting in zip(names, self.shapes, shapes, self.at(sizes), strict=True):
            if tuple(shape) != fitting:
                used = ", ".join(f"{d}={length_of(d, sizes)}" for d in dict.fromkeys(dims) if isinstance(d, str))
                raise UsageError(
                    f"input {name!r} of {what} has shape {list(shape)}, and must be [{', '.join(map(str, dims))}]"
                    + (
                        f" with {used}: equal names mean equal sizes"
                        if used
                        else ". Make an axis dynamic to let it vary"
                    )
                )
        for axis in self.free.values():
            if not axis.allows(sizes[axis.name]):
                raise UsageError(f"{what} has {axis.name}={sizes[axis.name]}, outside the axis's range {axis.range}")
        return sizes

    def renamed(self, changes: Mapping[str, int | str]) -> Axes:
        """With some axes fixed at a length, or merged into others."""
        shapes = [
            tuple(changes.get(dim, dim) if isinstance(dim, str) else dim for dim in shape) for shape in self.shapes
        ]
        free = {name: axis for name, axis in self.free.items() if name not in changes}
        return Axes(shapes, free, dict(self.example))


def parse(dynamic: Any, names: Sequence[Sequence[str]], ranks: Sequence[int]) -> list[dict[int, Axis]]:
    """The `dynamic` argument, as the axes of each input. An input may go by several `names`."""
    example = '{"x": {0: "batch"}}'
    if not isinstance(dynamic, Mapping):
        raise UsageError(f'dynamic must be "auto" or a dict such as {example}, not {dynamic!r}')
    chosen: list[dict[int, Axis]] = [{} for _ in names]
    for key, axes in dynamic.items():
        position = position_of(key, names, "dynamic")
        if not isinstance(axes, Mapping):
            raise UsageError(f"dynamic[{key!r}] must map axes to names, as in {example}, not {axes!r}")
        for place, axis in axes.items():
            if not isinstance(place, int) or not -ranks[position] <= place < ranks[position]:
                raise UsageError(f"input {names[position][0]!r} has {ranks[position]} axes, and no axis {place!r}")
            chosen[position][place % ranks[position]] = axis if isinstance(axis, Axis) else Axis(axis)
    return chosen


def position_of(key: Any, names: Sequence[Sequence[str]], option: str) -> int:
    """The input that a position or a name stands for."""
    if isinstance(key, int) and 0 <= key < len(names):
        return key
    matches = [(aliases.index(key), position) for position, aliases in enumerate(names) if key in aliases]
    if not matches:
        listed = ", ".join(f"{position} or {aliases[0]!r}" for position, aliases in enumerate(names))
        raise UsageError(f"{option} names the input {key!r}, and the inputs are {listed}")
    return min(matches)[1]
