"""Complex numbers. In a graph they are two real tensors, and at a file's edge one with a last axis of 2."""

from __future__ import annotations

from collections.abc import Callable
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

    def map(self, function: Callable[[Value], Value]) -> Complex:
        """Apply a linear function, such as one that only moves elements."""
        return Complex(function(self.real), function(self.imag))

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def times_i(self) -> Complex:
        return Complex(-self.imag, self.real)

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __add__(self, other: Complex | float) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.real + other.real, self.imag + other.imag)
        return Complex(self.real + other, self.imag)

    def __sub__(self, other: Complex | float) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.real - other.real, self.imag - other.imag)
        return Complex(self.real - other, self.imag)

    def __mul__(self, other: Complex | Value | float) -> Complex:
        return bilinear(self.real.op.Mul, self, other)

    def __truediv__(self, other: Complex | Value | float) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.real / other, self.imag / other)
        op = self.real.op
        scale = op.Max(op.Abs(other.real), op.Abs(other.imag))  # keeps the squares in range
        is_zero = op.Equal(scale, 0)
        unit = Complex(op.Where(is_zero, 1, other.real / scale), op.Where(is_zero, 0, other.imag / scale))
        return self * unit.conjugate() / (unit.real * unit.real + unit.imag * unit.imag) / scale


def bilinear(product: Callable[[Any, Any], Value], a: Any, b: Any) -> Complex:
    """Extend a product of real tensors, such as MatMul, to factors of which one or both are complex."""
    if not isinstance(a, Complex):
        return Complex(product(a, b.real), product(a, b.imag))
    if not isinstance(b, Complex):
        return Complex(product(a.real, b), product(a.imag, b))
    return Complex(product(a.real, b.real) - product(a.imag, b.imag), product(a.real, b.imag) + product(a.imag, b.real))


def each_part(function: Callable[[Value], Value], x: Any) -> Any:
    """Apply a linear function to a tensor that may be real or complex."""
    return x.map(function) if isinstance(x, Complex) else function(x)


def of(op: Builder, x: Any, dtype: DType) -> Complex:
    """A tensor or a Python number, real or not, as a tensor of the complex `dtype`."""
    part = dtypes.PARTS[dtype]
    if isinstance(x, Complex):
        return x.map(lambda value: op.cast(value, part))
    if isinstance(x, Value):
        return Complex(op.cast(x, part), shapes.fill_like(op, x, 0, part))
    return Complex(op.constant(x.real, part), op.constant(x.imag, part))


def join(op: Builder, real: Value, imag: Value) -> Complex:
    """From parts that broadcast together."""
    return Complex(*shapes.broadcast_all(op, [real, imag]))


def where(op: Builder, condition: Value, a: Complex, b: Complex) -> Complex:
    return Complex(op.Where(condition, a.real, b.real), op.Where(condition, a.imag, b.imag))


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
