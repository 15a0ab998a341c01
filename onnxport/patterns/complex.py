"""Complex numbers. In a graph they are two real tensors, and at a file's edge one with a last axis of 2."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Dim, Type, Value


class Complex:
    """Both parts have the same dtype and shape."""

    def __init__(self, real: Value, imag: Value) -> None:
        self.real, self.imag = real, imag

    @property
    def dtype(self) -> DType:
        return dtypes.COMPLEX128 if self.real.dtype == dtypes.FLOAT64 else dtypes.COMPLEX64

    @property
    def dims(self) -> tuple[Dim, ...]:
        return self.real.dims

    @property
    def rank(self) -> int:
        return self.real.rank

    @property
    def tensor_type(self) -> Type:
        return Type(self.dtype, self.real.known_dims)


def from_pairs(op: Builder, pairs: Value) -> Complex:
    return Complex(op.Gather(pairs, 0, axis=-1), op.Gather(pairs, 1, axis=-1))


def to_pairs(op: Builder, z: Complex) -> Value:
    real, imag = z.real.made_by("Gather"), z.imag.made_by("Gather")
    if real and imag and real.operands[0] is imag.operands[0] and real.attrs == imag.attrs == {"axis": -1}:
        pairs, places = real.operands[0], [real.operands[1], imag.operands[1]]
        if pairs.dims[-1] == 2 and [(place.scalar, place.rank) for place in places] == [(0, 0), (1, 0)]:
            return pairs
    return shapes.stack(op, [z.real, z.imag], -1)


def constant(op: Builder, array: np.ndarray, label: str = "") -> Any:
    """A constant of any dtype, complex or not."""
    if array.dtype.kind == "c":
        return Complex(op.constant(array.real, label=label), op.constant(array.imag, label=label))
    return op.constant(array, label=label)
