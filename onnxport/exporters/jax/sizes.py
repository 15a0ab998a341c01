"""JAX's symbolic dimensions, in terms of the user's axis names."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import jax
from jax._src.export.shape_poly import _DimExpr

from onnxport import origin
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Dim, Size
from onnxport.signature.axes import Axes, Sizes, length_of
from onnxport.signature.guards import Guard


class Dimensions:
    def __init__(self, axes: Axes) -> None:
        self.names = {f"axis{i}": name for i, name in enumerate(axes.free)}
        """The user's name for each of JAX's variables."""
        bounds = [(variable, axes.free[name]) for variable, name in self.names.items()]
        limits = [f"{v} >= {axis.min}" for v, axis in bounds if axis.min > 1]
        limits += [f"{v} <= {axis.max}" for v, axis in bounds if axis.max is not None]
        symbols = jax.export.symbolic_shape(", ".join(self.names), constraints=limits)
        self.shapes = [
            [length_of(d, dict(zip(axes.free, symbols, strict=True))) for d in shape] for shape in axes.shapes
        ]
        self.guards: dict[str, Guard] = {}
        self._known: dict[str, Dim] = dict(self.names)

    def spelled(self, text: str) -> str:
        for variable, name in reversed(self.names.items()):
            text = text.replace(variable, name)
        return text

    def dims(self, shape: Sequence[Any]) -> list[Dim | None]:
        return [self._known.get(str(size)) if isinstance(size, _DimExpr) else int(size) for size in shape]

    def learn(self, shape: Sequence[Any], dims: Sequence[Dim]) -> None:
        self._known.update(
            (str(size), dim) for size, dim in zip(shape, dims, strict=True) if str(size) not in self._known
        )

    def evaluate(self, op: Any, size: Any, lengths: Any) -> Any:
        """A polynomial of variables and of floordiv, mod, max and min. `lengths` gives an axis's size by its name."""
        if not isinstance(size, _DimExpr):
            return int(size)
        total = 0
        for term, coefficient in size._sorted_terms:
            factors = (self._factor(op, factor, lengths) for factor, power in term._factors for _ in range(power))
            total += shapes.product([*factors, coefficient])
        return total

    def _factor(self, op: Builder, factor: Any, lengths: Any) -> Size:
        if factor.var:
            return lengths(self.names[factor.var])
        a, b = (self.evaluate(op, operand, lengths) for operand in factor.operands)
        if factor.operation in ("max", "min"):
            return (shapes.larger if factor.operation == "max" else shapes.smaller)(op, a, b)
        return getattr(operator, factor.operation)(a, b)

    @contextmanager
    def recording_guards(self) -> Iterator[None]:
        """JAX refuses an order that it cannot decide, but takes `n == 4` to be false. Note where a model asks that."""
        equals = _DimExpr.__eq__

        def recorded(a: Any, b: Any) -> Any:
            result, caller = equals(a, b), sys._getframe(1)
            line = origin.user_line([(caller.f_code.co_filename, caller.f_lineno)])
            if line and result is False and isinstance(b, int | _DimExpr):
                text = self.spelled(f"{a} != {b}")

                def holds(sizes: Sizes) -> bool:
                    return bool(self.evaluate(None, a - b, sizes.__getitem__))

                used = tuple(name for variable, name in self.names.items() if variable in f"{a} {b}")
                self.guards.setdefault(text, Guard(text, line, used, holds))
            return result

        with mock.patch.object(_DimExpr, "__eq__", recorded):
            yield


def is_symbolic(thing: Any) -> bool:
    return isinstance(thing, _DimExpr)
