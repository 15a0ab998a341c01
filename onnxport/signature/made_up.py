"""Examples for a model that only declares its inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from onnxport import dtypes
from onnxport.signature.axes import Axis, Sizes, length_of
from onnxport.signature.call import Spec
from onnxport.signature.declaring import holds_lengths

LENGTHS = (7, 32, 64, 224, 512, 4000)
"""Tried in turn for the dynamic axes other than the batch, as a model may need a least size."""

_MAX_ELEMENTS = 2**25
NAME = "made-up example"


def examples(specs: Sequence[Spec], above: int = 0) -> Iterator[list[np.ndarray]]:
    """Ever larger ones, for the caller to take the first that the model accepts. Their lengths are `above` this."""
    last = None
    fixed_batches = [spec.dims[0] for spec in specs if spec.dims and isinstance(spec.dims[0], int)]
    for batch, length in itertools.product(dict.fromkeys([2, *fixed_batches[:1]]), [n for n in LENGTHS if n > above]):
        sizes = _sizes(specs, batch, length)
        shapes = [[length_of(d.name if isinstance(d, Axis) else d, sizes) for d in spec.dims or ()] for spec in specs]
        if last is None or (shapes != last and all(math.prod(shape) < _MAX_ELEMENTS for shape in shapes)):
            last, rng = shapes, np.random.default_rng(0)
            rows = list(zip(specs, shapes, strict=True))
            yield [_values(spec, shape, rng, _length_limit(spec, shape, rows)) for spec, shape in rows]


def _sizes(specs: Sequence[Spec], batch: int, length: int) -> Sizes:
    sizes: Sizes = {}
    for dims in (spec.dims or () for spec in specs):
        for place, axis in enumerate(dims):
            if isinstance(axis, Axis) and not axis.is_derived:
                size = max(batch if "batch" in axis.name or (place == 0 and len(dims) > 1) else length, axis.min)
                sizes.setdefault(axis.name, min(size, axis.max or size))
    return sizes


def _length_limit(spec: Spec, shape: Sequence[int], rows: Sequence[tuple[Spec, Sequence[int]]]) -> int | None:
    """For an input that by its name holds the lengths of padded sequences, the length that they are padded to."""
    if spec.values or len(shape) != 1 or not holds_lengths(spec.name, spec.dtype):
        return None
    padded = [(other.dims or (), sizes) for other, sizes in rows if len(sizes) > 1 and sizes[0] == shape[0]]
    dynamic = [sizes[i] for dims, sizes in padded for i in range(1, len(sizes)) if isinstance(dims[i], Axis)]
    return next(iter([*dynamic, *(sizes[1] for _, sizes in padded)]), None)


def _values(spec: Spec, shape: Sequence[int], rng: np.random.Generator, length_limit: int | None) -> np.ndarray:
    if spec.example is not None:
        return spec.example
    if length_limit is not None:
        return np.maximum(length_limit - 3 * np.arange(shape[0]), 1).astype(spec.dtype.numpy())
    if spec.dtype == dtypes.STRING:
        words = itertools.cycle(["the cat", "a", "Hello, world"])
        return np.array([next(words) for _ in range(math.prod(shape))], object).reshape(shape)
    if spec.values or spec.dtype not in dtypes.FLOATS | dtypes.PARTS.keys():
        low, high = spec.values or (1, 1)
        return np.asarray(rng.integers(low, high, shape, endpoint=True)).astype(spec.dtype.numpy())
    return np.asarray(rng.standard_normal(shape)).astype(spec.dtype.numpy())
