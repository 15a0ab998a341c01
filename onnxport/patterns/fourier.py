"""Discrete Fourier transforms.

onnxruntime's DFT is accurate only for powers of two: at other lengths float32 is off by 5e-4 of the spectrum at 400
points and by 4e-2 at 16,000, and the inverse has float32's digits even in float64. So a short transform is a matrix
product, any other is computed in float64, and the inverse is always made from the forward transform.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from onnxport import dtypes
from onnxport.patterns import complex, indexing, padding, scatter, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Size, Type, Value

Signal = Complex | Value
Scaling = Literal["none", "root", "length"]
"""What a transform is divided by: nothing, the root of its number of points, or that number."""

_MAX_MATRIX = 512
"""The longest transform that is a matrix product."""


def transform(
    op: Builder, x: Signal, axes: Sequence[int], lengths: Sequence[Size], scaling: Scaling, *, inverse: bool = False
) -> Complex:
    """The whole spectrum. Each axis is first cut, or padded with zeros, to its length."""
    for axis, length in zip(axes, lengths, strict=True):
        x = _along(op, with_length(op, x, axis, length), axis, length, inverse)
    return _scaled(op, _as_complex(op, x), lengths, scaling)


def from_real(
    op: Builder, x: Value, axes: Sequence[int], lengths: Sequence[Size], scaling: Scaling, *, inverse: bool = False
) -> Complex:
    """The half of the spectrum that the other half mirrors, along the last of `axes`."""
    half = _along(op, with_length(op, x, axes[-1], lengths[-1]), axes[-1], lengths[-1], inverse, half=True)
    return _scaled(op, transform(op, half, axes[:-1], lengths[:-1], "none", inverse=inverse), lengths, scaling)


def to_real(
    op: Builder, z: Signal, axes: Sequence[int], lengths: Sequence[Size], scaling: Scaling, *, inverse: bool = True
) -> Value:
    """The real signal of `lengths`, from half of its spectrum."""
    axis, length = axes[-1], lengths[-1]
    half = with_length(op, z, axis, length // 2 + 1)
    half = transform(op, half, axes[:-1], lengths[:-1], "none", inverse=inverse)
    places = shapes.arange(op, 0, length)
    whole = half.map(lambda part: indexing.take(op, part, op.Min(places, length - places), axis))
    side = op.Sign(places * (length - 2 * places))  # 0 where a frequency is its own mirror image
    whole = Complex(whole.real, whole.imag * shapes.along(op, op.cast(side, whole.imag.dtype), axis, whole.rank))
    return _scaled(op, _along(op, whole, axis, length, inverse), lengths, scaling).real


def _as_complex(op: Builder, x: Signal) -> Complex:
    return x if isinstance(x, Complex) else Complex(x, shapes.fill_like(op, x, 0))


def with_length(op: Builder, x: Signal, axis: int, length: Size) -> Signal:
    """Cut an axis, or pad it with zeros."""

    def fit(part: Value) -> Value:
        have = op.dim(part, axis)
        if have is length or have == length:
            return part
        pads = shapes.replaced([(0, 0)] * part.rank, axis, (0, shapes.larger(op, length - have, 0)))
        return indexing.narrow(op, padding.pad(op, part, pads), axis, 0, length)

    return complex.each_part(fit, x)


def _scaled(op: Builder, z: Complex, lengths: Sequence[Size], scaling: Scaling) -> Complex:
    if scaling == "none":
        return z
    count = op.tensor(shapes.product(lengths), z.real.dtype)
    return z / (op.Sqrt(count) if scaling == "root" else count)


def _along(op: Builder, x: Signal, axis: int, length: Size, inverse: bool, half: bool = False) -> Complex:
    x = complex.each_part(lambda part: shapes.move_axis(op, part, axis, -1), x)
    x = x.conjugate() if inverse and isinstance(x, Complex) else x
    is_power_of_two = isinstance(length, int) and length.bit_count() == 1
    if isinstance(length, int) and length <= _MAX_MATRIX and not is_power_of_two:
        z = _by_matrix(op, x, length, half)
    else:
        z = _by_operator(op, x, length, half, widen=not is_power_of_two)
    z = z.conjugate() if inverse else z
    if isinstance(x, Value):  # these are real, and a stray sign would turn their phase from pi to -pi
        doubled = 2 * shapes.arange(op, 0, length // 2 + 1 if half else length)
        is_real = op.Or(op.Equal(doubled, 0), op.Equal(doubled, length))
        z = Complex(z.real, op.declare(op.Where(is_real, 0, z.imag), z.dims))
    return z.map(lambda part: shapes.move_axis(op, part, -1, axis))


@lru_cache(maxsize=8)
def _basis(length: int, count: int, dtype: dtypes.DType) -> tuple[np.ndarray, np.ndarray]:
    turns = np.outer(np.arange(length), np.arange(count)) % length * (-2 * np.pi / length)
    return np.cos(turns).astype(dtype.numpy()), np.sin(turns).astype(dtype.numpy())


def _by_matrix(op: Builder, x: Signal, length: int, half: bool) -> Complex:
    basis = _basis(length, length // 2 + 1 if half else length, dtypes.PARTS.get(x.dtype, x.dtype))
    return complex.bilinear(op.MatMul, x, Complex(*map(op.constant, basis)))


def _by_operator(op: Builder, x: Signal, length: Size, half: bool, widen: bool) -> Complex:
    pairs = complex.to_pairs(op, x) if isinstance(x, Complex) else shapes.unsqueeze(op, x, -1)
    batch = op.shape(pairs)[:-2]
    rows = op.cast(shapes.with_rank(op, pairs, 3), dtypes.FLOAT64 if widen else pairs.dtype)
    axis, result = rows.rank - 2, [Type(rows.dtype, (*rows.dims[:-2], None, 2))]
    if op.opset < 20:
        (spectrum,) = op.emit("DFT", rows, axis=axis, onesided=int(half), outputs=result)
    else:
        (spectrum,) = op.emit("DFT", rows, None, axis, onesided=int(half), outputs=result)
    op.declare(spectrum, [*rows.dims[:-2], length // 2 + 1 if half else length, 2])
    spectrum = spectrum if batch else shapes.squeeze(op, spectrum, [0])
    return complex.from_pairs(op, op.cast(spectrum, pairs.dtype))


def overlap_add(op: Builder, frames: Value, hop: Size) -> Value:
    """Sum `[..., frames, length]` into one signal, each frame `hop` after the one before."""
    *batch, count, length = op.shape(frames)
    places = shapes.unsqueeze(op, shapes.arange(op, 0, count) * hop, 1) + shapes.arange(op, 0, length)
    silence = shapes.fill(op, [*batch, (count - 1) * hop + length], 0, frames.dtype)
    return scatter.put_slices(
        op, silence, shapes.flatten(op, places), shapes.flatten(op, frames, -2), len(batch), "add"
    )


def short_time(op: Builder, x: Signal, window: Signal, hop: Size, scaling: Scaling, *, half: bool) -> Complex:
    """The spectra `[..., frames, frequencies]` of the frames that fit in the last axis."""
    length = op.dim(_as_complex(op, window).real, 0)
    frames = complex.each_part(lambda part: indexing.windows(op, part, part.rank - 1, length, hop), x)
    frames = _windowed(op, frames, window)
    if half and isinstance(frames, Value):
        return from_real(op, frames, [-1], [length], scaling)
    return transform(op, frames, [-1], [length], scaling)


def from_frames(op: Builder, frames: Signal, window: Value, hop: Size) -> Signal:
    """The signal whose windowed frames are nearest to `frames`, in the sense of least squares."""
    count = op.dim(_as_complex(op, frames).real, -2)
    envelope = overlap_add(op, shapes.broadcast_to(op, window * window, [count, op.dim(window, 0)]), hop)
    return complex.each_part(lambda part: overlap_add(op, part * window, hop) / envelope, frames)


def _windowed(op: Builder, frames: Signal, window: Signal) -> Signal:
    if isinstance(frames, Value) and isinstance(window, Value):
        return frames * window
    return complex.bilinear(op.Mul, frames, window)
