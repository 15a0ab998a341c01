"""The matrix exponential, and complex matrices as real ones."""

from __future__ import annotations

import math
from collections.abc import Callable

from onnxport import dtypes
from onnxport.patterns import arithmetic, control, elimination, indexing, orthogonal, reductions, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Size, Value

_TAYLOR_TERMS = 18
"""Enough for float64, if the norm is at most 1."""


def exponential(op: Builder, a: Value) -> Value:
    """Halve each matrix until it is small, sum its series, and square it as often."""
    if 0 in a.dims:
        return a
    norm = reductions.total(op, op.Abs(a), [-2, -1], keep=True)
    halvings = op.Where(arithmetic.is_finite(op, norm), op.Ceil(op.Log(op.Max(norm, 1)) / math.log(2)), 0)
    small, one = a / op.Pow(op.constant(2, a.dtype), halvings), elimination.identity(op, a, *op.shape(a)[-2:])

    def add_term(i: Size, total: Value) -> list[Value]:
        return [one + op.MatMul(small, total) / op.tensor(_TAYLOR_TERMS - i, a.dtype)]

    def square(i: Value, power: Value) -> list[Value]:
        return [op.declare(op.Where(op.Less(op.cast(i, a.dtype), halvings), op.MatMul(power, power), power), a.dims)]

    most = op.cast(op.Max(reductions.extreme(op, halvings), 0), dtypes.INT64)
    return control.repeat(op, most, square, elimination.steps(op, _TAYLOR_TERMS, add_term, [one]))[0]


def as_real(op: Builder, z: Complex) -> Value:
    """The real matrix of twice the size that multiplies as `z` does."""
    return shapes.concat(op, [stacked(op, z), stacked(op, z.times_i())], -1)


def stacked(op: Builder, z: Complex) -> Value:
    """The real parts above the imaginary ones."""
    return shapes.concat(op, [z.real, z.imag], -2)


def unstacked(op: Builder, x: Value, height: Size) -> Complex:
    return Complex(*shapes.split(op, x, [height, height], -2))


def complex_solve(op: Builder, a: Complex, b: Complex) -> Complex:
    return unstacked(op, elimination.solve(op, as_real(op, a), stacked(op, b)), op.dim(a.real, -1))


def of_complex(op: Builder, function: Callable[[Builder, Value], Value], z: Complex) -> Complex:
    """A function such as the inverse, which is a limit of sums and products, of a square complex matrix."""
    size = op.dim(z.real, -1)
    return unstacked(op, indexing.narrow(op, function(op, as_real(op, z)), -1, 0, size), size)


def _once_each(op: Builder, values: Value) -> Value:
    """`as_real` has each eigenvalue and singular value twice."""
    return indexing.slice_axis(op, values, -1, 0, None, 2)


def complex_singular_values(op: Builder, z: Complex) -> Value:
    return _once_each(op, orthogonal.singular(op, as_real(op, z)).values)


def complex_eigenvalues(op: Builder, z: Complex) -> Value:
    """Of the Hermitian matrix with this lower triangle."""
    below = indexing.band(op, z.imag, None, -1)
    hermitian = Complex(elimination.symmetric(op, z.real), below - shapes.swap_axes(op, below))
    return _once_each(op, orthogonal.eigenvalues(op, as_real(op, hermitian)))
