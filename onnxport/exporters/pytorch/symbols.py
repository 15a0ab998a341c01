"""PyTorch's symbolic sizes, in terms of the user's axis names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP, SymExprPrinter

from onnxport.errors import TraceError
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Dim, Value
from onnxport.signature.axes import Axes, Axis, Sizes, length_of
from onnxport.signature.guards import Guard

TESTED = "tested by the model"
"""Stands for PyTorch's own place in a guard that an `if` of the model made."""


def user_inputs(program: ExportedProgram) -> list[torch.fx.Node]:
    nodes = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    return [node for node, spec in zip(nodes, specs, strict=True) if spec.kind == InputKind.USER_INPUT]


def expression(size: Any) -> Any:
    """An integer, or a SymPy expression for one."""
    if not isinstance(size, torch.SymInt):
        return size
    return int(size.node.expr) if size.node.expr.is_number else size.node.expr


def declared_dims(program: ExportedProgram, value: torch.Tensor) -> list[int | Axis]:
    """A saved program holds for the ranges that it was exported with. Those from 2 up also serve 0 and 1."""
    dims: list[int | Axis] = []
    for size in map(expression, value.shape):
        bounds = program.range_constraints.get(size) if isinstance(size, sympy.Symbol) else None
        if bounds is None:
            dims.append(size if isinstance(size, int) else Axis(str(size)))
        else:
            high = int(bounds.upper) if isinstance(bounds.upper, sympy.Integer) and bounds.upper < 2**31 else None
            dims.append(Axis(str(size), int(bounds.lower) if bounds.lower > 2 else 0, high))
    return dims


class Symbols:
    def __init__(self) -> None:
        self.names: dict[Any, Dim] = {}
        """Our symbol for each of PyTorch's expressions."""

    def name_inputs(self, program: ExportedProgram, inputs: Sequence[Any]) -> None:
        for node, value in zip(user_inputs(program), inputs, strict=True):
            if isinstance(value, Value | Complex):
                self.learn(node.meta["val"].shape, value.dims)

    def dims(self, shape: Sequence[Any]) -> list[Dim | None]:
        return [size if isinstance(size, int) else self.names.get(size) for size in map(expression, shape)]

    def learn(self, shape: Sequence[Any], dims: Sequence[Dim]) -> None:
        for size, dim in zip(map(expression, shape), dims, strict=False):
            if not isinstance(size, int):
                self.names.setdefault(size, dim)


class Assumptions:
    """What a trace assumes about the dynamic axes."""

    def __init__(self, program: ExportedProgram, axes: Axes) -> None:
        self.axes = axes
        self.sizes = [
            (dim, size)
            for node, dims in zip(user_inputs(program), axes.shapes, strict=True)
            for dim, size in zip(dims, node.meta["val"].shape, strict=True)
            if isinstance(dim, str)
        ]
        fakes = (node.meta["val"] for node in user_inputs(program))
        self.env = next((fake.fake_mode.shape_env for fake in fakes if hasattr(fake, "fake_mode")), None)
        self.owners = {}
        """The axis that each symbol was made for, before PyTorch found any to be equal."""
        for symbol, sources in self.env.var_to_sources.items() if self.env else ():
            if place := re.search(r"\[(\d+)\]\.size\(\)\[(\d+)\]$", sources[0].name):
                self.owners[symbol] = axes.shapes[int(place[1])][int(place[2])]

    @property
    def ties_axes(self) -> bool:
        """Whether an axis is fixed, or taken to equal one of another name."""
        names: dict[Any, str] = {}
        sizes = ((name, expression(size)) for name, size in self.sizes if name in self.axes.free)
        return any(isinstance(size, int) or names.setdefault(size, name) != name for name, size in sizes)

    def broadcast_axes(self) -> list[str]:
        """Those of length 1 that the trace, at larger sizes, took to equal a longer axis."""
        symbols = {name: expression(size) for name, size in self.sizes if name in self.axes.free}
        longer = {size for name, size in symbols.items() if self.axes.example[name] > 1}
        return [name for name, size in symbols.items() if self.axes.example[name] == 1 and size in longer]

    def settle(self, negotiable: bool, notes: list[str]) -> Axes:
        """The axes that remain dynamic."""
        changes: dict[str, int | str] = {}
        first: dict[Any, str] = {}
        for name, size in dict.fromkeys((name, expression(size)) for name, size in self.sizes):
            if isinstance(size, int):
                lines = (
                    guard.line for guard in reversed(self._recorded()) if name in guard.axes and "==" in guard.text
                )
                line = next(lines, "")
                cause = f"axis {name!r} cannot be dynamic: the model fixes it at {size}" + (line and f" at {line}")
                if not negotiable or size != length_of(name, self.axes.example):
                    raise TraceError(
                        f"{cause}. The trace holds only for {name}={size}.\n"
                        "Leave that axis out of dynamic, or keep its length symbolic there: no int(), range() or len()"
                    )
                changes[name] = size
                notes.append(f"The {cause}.")
            elif negotiable and first.setdefault(size, name) != name and name in self.axes.free:
                changes[name] = first[size]
        self.axes = self.axes.renamed(changes)
        self.owners = {symbol: changes.get(str(name), name) for symbol, name in self.owners.items()}
        return self.axes

    def _recorded(self) -> list[Guard]:
        if self.env is None:
            return []
        guards = [self._guard(guard.expr, guard.sloc) for guard in self.env.guards]
        return list({guard.text: guard for guard in reversed(guards) if guard}.values())[::-1]

    def guards(self) -> list[Guard]:
        """Call this last: rewriting ops through their decompositions adds guards."""
        return [guard for guard in self._recorded() if guard.axes]

    def _guard(self, condition: Any, place: Any) -> Guard | None:
        if not condition.free_symbols <= self.owners.keys():
            return None
        dims = {symbol: self.owners[symbol] for symbol in sorted(condition.free_symbols, key=str)}
        is_pair = isinstance(condition, sympy.Eq) and set(condition.args) == dims.keys()
        if is_pair and len(set(dims.values())) == 1:  # the same axis of two inputs
            return None
        spelled = {str(symbol): str(dim) for symbol, dim in dims.items()}
        code = SymExprPrinter().doprint(condition)
        function = eval(f"lambda {', '.join(spelled)}: {code}", dict(SYMPY_INTERP))

        def holds(sizes: Sizes) -> bool:
            try:
                return bool(function(*[length_of(dim, sizes) for dim in dims.values()]))
            except ZeroDivisionError:
                return False

        text = re.sub(r"\w+", lambda word: spelled.get(word[0], word[0]), code)
        named = {part for dim in dims.values() for part in (dim, *re.findall(r"\w+", str(dim)))}
        axes = tuple(name for name in self.axes.free if name in named)
        return Guard(text, place.maybe_user_loc or "", axes, holds, is_tested=place.framework_loc == TESTED)
