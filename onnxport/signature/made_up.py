"""Examples for a model that only declares its inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from onnxport import dtypes
from onnxport.signature.axes import Axis, Sizes, length_of
from onnxport.signature.call import Spec

_LENGTHS = (7, 32, 64, 224, 512, 4000)
"""Tried in turn for the dynamic axes other than the batch, as a model may need a least size."""

_MAX_ELEMENTS = 2**25


def examples(specs: Sequence[Spec]) -> Iterator[list[np.ndarray]]:
    """Ever larger ones, for the caller to take the first that the model accepts."""
    last = None
    for length in _LENGTHS:
        sizes = _sizes(specs, length)
        shapes = [[length_of(d.name if isinstance(d, Axis) else d, sizes) for d in spec.dims or ()] for spec in specs]
        if last is None or (shapes != last and all(math.prod(shape) < _MAX_ELEMENTS for shape in shapes)):
            last, rng = shapes, np.random.default_rng(0)
            yield [_values(spec, shape, rng) for spec, shape in zip(specs, shapes, strict=True)]


def _sizes(specs: Sequence[Spec], length: int) -> Sizes:
    sizes: Sizes = {}
    for dims in (spec.dims or () for spec in specs):
        for place, axis in enumerate(dims):
            if isinstance(axis, Axis) and not axis.is_derived:
                size = max(2 if "batch" in axis.name or (place == 0 and len(dims) > 1) else length, axis.min)
                sizes.setdefault(axis.name, min(size, axis.max or size))
    return sizes


def _values(spec: Spec, shape: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    if spec.example is not None:
        return spec.example
    if spec.dtype == dtypes.STRING:
        words = itertools.cycle(["the cat", "a", "Hello, world"])
        return np.array([next(words) for _ in range(math.prod(shape))], object).reshape(shape)
    if spec.values or spec.dtype not in dtypes.FLOATS | dtypes.PARTS.keys():
        low, high = spec.values or (1, 1)
        return np.asarray(rng.integers(low, high, shape, endpoint=True)).astype(spec.dtype.numpy())
    return np.asarray(rng.standard_normal(shape)).astype(spec.dtype.numpy())
