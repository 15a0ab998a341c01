"""Runs a jaxpr one equation at a time, and shows each result to a watcher."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from onnxport.exporters.jax import equations
from onnxport.origin import Origin
from onnxport.roundtrip.reference import INPUT, Watcher

Numbered = tuple[Any, int | None]
"""An array, and the number that the watcher knows it by."""


def run(jaxpr: Any, inputs: Sequence[Any], watcher: Watcher) -> list[Any]:
    numbers = itertools.count()

    def watched(array: Any, origin: Origin, sources: Sequence[int]) -> Numbered:
        if jnp.issubdtype(array.dtype, jax.dtypes.extended):
            return array, None
        replacement = watcher(origin, sources, np.asarray(array))
        return array if replacement is None else jnp.asarray(replacement), next(numbers)

    def apply(equation: Any, operands: Sequence[Numbered], origin: Origin) -> list[Numbered]:
        sources = [number for _, number in operands if number is not None]
        return [watched(result, origin, sources) for result in equations.bind(equation, [x for x, _ in operands])]

    arguments = [watched(x, INPUT, []) for x in inputs]
    return [x for x, _ in equations.evaluate(jaxpr, arguments, Origin(), lambda value, _: (value, None), apply)]
