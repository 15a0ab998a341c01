"""Walks a jaxpr, and rewrites each primitive by its rule."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr

from onnxport import dtypes
from onnxport.exporters.jax import equations, sizes
from onnxport.exporters.jax.ops import COMPLEX_RULES, RULES
from onnxport.exporters.lowering import OPAQUE, Lowering, Option, has_complex, invoke
from onnxport.origin import Origin
from onnxport.patterns import complex, complex_functions
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import NoPattern, Size, Type, Value
from onnxport.registry import USER_RULES

_NO_EFFECT_ON_VALUES = frozenset(
    "accuracy indices_are_sorted is_stable out_sharding precision sharding unique_indices unroll weak_type "
    "new_dtype dtype out_dtype index_dtype preferred_element_type update_jaxpr update_consts".split()
)
"""Those that give the result's dtype are here too: it is checked, and a rule takes it from `op.expected`."""


def lower_jaxpr(
    lowering: Lowering, jaxpr: Any, inputs: Sequence[Any], dimensions: sizes.Dimensions, labels: Mapping[int, str]
) -> list[Any]:
    """Unless 64-bit mode is on, JAX narrows a 64-bit input, and so does the file."""
    op, walker = lowering.op, _Walker(lowering, dimensions, labels)
    wanted = (walker.type_of(var.aval).dtype for var in jaxpr.jaxpr.invars)
    narrowed = [
        complex_functions.convert(op, x, d) if isinstance(x, Complex) else op.cast(x, d)
        for x, d in zip(inputs, wanted, strict=True)
    ]
    return walker.walk(jaxpr, Origin(), narrowed)


class _Walker:
    def __init__(self, lowering: Lowering, dimensions: sizes.Dimensions, labels: Mapping[int, str]) -> None:
        self.lowering, self.op, self.dimensions, self.labels = lowering, lowering.op, dimensions, labels
        self.inputs = [value for value in self.op.graph.inputs if isinstance(value, Value)]

    def type_of(self, aval: Any) -> Type:
        dtype = dtypes.named(str(getattr(aval, "dtype", ""))) or OPAQUE
        return Type(dtype, self.dimensions.dims(getattr(aval, "shape", ())))

    def walk(self, jaxpr: Any, outer: Origin, inputs: Sequence[Any]) -> list[Any]:
        return equations.evaluate(jaxpr, inputs, outer, self._constant, self._apply)

    def _constant(self, value: Any, aval: Any) -> Any:
        """A random key stays as it is."""
        if self.type_of(aval).dtype == OPAQUE:
            return value
        return complex.constant(self.op, np.asarray(value, aval.dtype), self.labels.get(id(value), ""))

    def _apply(self, equation: Any, operands: list[Any], origin: Origin) -> list[Any]:
        name, avals = equation.primitive.name, [var.aval for var in equation.outvars]
        expected = list(map(self.type_of, avals))
        table = COMPLEX_RULES if has_complex(operands, expected) else RULES
        rule = USER_RULES.get(name) or table.get(name)

        def by_rule() -> Any:
            if rule is None or OPAQUE in (
                self.type_of(var.aval).dtype for var in (*equation.invars, *equation.outvars)
            ):
                raise NoPattern("")
            given = {key: self._plain(value, origin) for key, value in equation.params.items()}
            options = (Option(key, value, value is None or key in _NO_EFFECT_ON_VALUES) for key, value in given.items())
            return invoke(self.op, rule, operands, options)

        def by_running() -> list[Any]:
            """What depends on no input, such as numbers drawn with a fixed key, is a constant."""
            if equation.effects or any(
                isinstance(x, Complex) or (isinstance(x, Value) and not x.is_constant) for x in operands
            ):
                raise NoPattern("")
            if any(map(sizes.is_symbolic, jax.tree.leaves([equation.params, *(aval.shape for aval in avals)]))):
                raise NoPattern("its shape is dynamic")
            results = equations.bind(equation, [x.array if isinstance(x, Value) else x for x in operands])
            return [self._constant(*pair) for pair in zip(results, avals, strict=True)]

        results = self.lowering.apply(origin, operands, expected, by_rule, by_running)
        for result, aval in zip(results, avals, strict=True):
            if isinstance(result, Value) and result.dtype != OPAQUE:
                self.dimensions.learn(aval.shape, result.dims)
        return results

    def _length(self, name: str) -> Size:
        source = next(value for value in self.inputs if name in value.dims)
        return self.op.dim(source, source.dims.index(name))

    def _plain(self, value: Any, origin: Origin) -> Any:
        """A parameter, with sizes for dimensions, functions for jaxprs and names for enums."""
        if sizes.is_symbolic(value):
            return self.op.size(self.dimensions.evaluate(self.op, value, self._length))
        if isinstance(value, ClosedJaxpr | Jaxpr):
            return lambda *operands: self.walk(value, origin, operands)
        if isinstance(value, enum.Enum):
            return value.name.lower()
        if type(value) in (tuple, list):
            return [self._plain(item, origin) for item in value]
        return value.item() if isinstance(value, np.generic) else value
