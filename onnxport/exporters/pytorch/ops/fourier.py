"""Fourier transforms, short-time ones included."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import COMPLEX_RULES, RULES, result_dtype
from onnxport.patterns import complex, fourier, indexing, padding, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.fourier import Signal
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.registry import Rule

_SCALINGS: list[fourier.Scaling] = ["none", "root", "length"]
"""By ATen's number for each."""


def _real_dtype(op: Builder) -> dtypes.DType:
    return dtypes.PARTS.get(result_dtype(op), result_dtype(op))


def _floats(op: Builder, x: Signal) -> Any:
    return complex.each_part(lambda part: op.cast(part, _real_dtype(op)), x)


def _length(op: Builder, x: Signal, axis: int) -> Size:
    return op.dim(x.real if isinstance(x, Complex) else x, axis)


def _transform(pattern: Rule, inverse: bool) -> Rule:
    """For one axis or several. A length of None or -1 is the input's."""

    def rule(op: Builder, x: Signal, size: Any, dim: int | Sequence[int] | None, norm: str | None) -> Any:
        if isinstance(dim, int):
            size, dim = [size], [dim]
        axes = range(-(x.rank if size is None else len(size)), 0) if dim is None else dim
        lengths = []
        for axis, given in zip(axes, size or [None] * len(axes), strict=True):
            own = _length(op, x, axis)
            own = 2 * (own - 1) if pattern is fourier.to_real and axis == axes[-1] else own
            lengths.append(own if given in (None, -1) else given)
        scaling = "root" if norm == "ortho" else "length" if (norm == "forward") != inverse else "none"
        return pattern(op, _floats(op, x), list(axes), lengths, scaling, inverse=inverse)

    return rule


_TRANSFORMS = {
    "fft": _transform(fourier.transform, False),
    "ifft": _transform(fourier.transform, True),
    "rfft": _transform(fourier.from_real, False),
    "ihfft": _transform(fourier.from_real, True),
    "hfft": _transform(fourier.to_real, False),
    "irfft": _transform(fourier.to_real, True),
}
for _table in (RULES, COMPLEX_RULES):
    _table.add({f"fft_{name} fft_{name}2 fft_{name}n": rule for name, rule in _TRANSFORMS.items()})


@COMPLEX_RULES("_fft_c2c")
def complex_to_complex(op: Builder, z: Complex, dim: list[int], scaling: int, forward: bool) -> Complex:
    return fourier.transform(op, z, dim, [_length(op, z, i) for i in dim], _SCALINGS[scaling], inverse=not forward)


@COMPLEX_RULES("_fft_r2c")
def real_to_complex(op: Builder, x: Value, dim: list[int], scaling: int, onesided: bool) -> Complex:
    pattern = fourier.from_real if onesided else fourier.transform
    return pattern(op, x, dim, [op.dim(x, i) for i in dim], _SCALINGS[scaling])


@COMPLEX_RULES("_fft_c2r")
def complex_to_real(op: Builder, z: Complex, dim: list[int], scaling: int, last: Size) -> Value:
    return fourier.to_real(op, z, dim, [*(_length(op, z, i) for i in dim[:-1]), last], _SCALINGS[scaling])


def _window(op: Builder, window: Signal | None, length: Size | None, n_fft: Size) -> Any:
    """In the middle of `n_fft` places."""
    length = n_fft if length is None else length
    window = shapes.fill(op, [length], 1, _real_dtype(op)) if window is None else _floats(op, window)
    before = (n_fft - length) // 2
    return complex.each_part(lambda part: padding.pad(op, part, [(before, n_fft - length - before)]), window)


@RULES("stft.default")
@COMPLEX_RULES("stft.default")
def stft(
    op: Builder,
    x: Signal,
    n_fft: Size,
    hop: Size | None,
    win_length: Size | None,
    window: Signal | None,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
) -> Signal:
    """`torch.stft` has padded the signal by now."""
    window, hop = _window(op, window, win_length, n_fft), n_fft // 4 if hop is None else hop
    z = fourier.short_time(op, _floats(op, x), window, hop, _SCALINGS[normalized], half=onesided is not False)
    z = z.map(lambda part: shapes.swap_axes(op, part))
    return z if result_dtype(op) in dtypes.PARTS else complex.to_pairs(op, z)


@COMPLEX_RULES("istft")
def istft(
    op: Builder,
    z: Complex,
    n_fft: Size,
    hop: Size | None,
    win_length: Size | None,
    window: Signal | None,
    center: bool,
    normalized: bool,
    onesided: bool | None,
    length: Size | None,
    return_complex: bool,
) -> Signal:
    if isinstance(window, Complex):
        raise NoPattern("a complex window is not implemented")
    spectra, scaling = _floats(op, z.map(lambda part: shapes.swap_axes(op, part))), _SCALINGS[2 - normalized]
    frames: Signal
    if return_complex:
        frames = fourier.transform(op, spectra, [-1], [n_fft], scaling, inverse=True)
    else:
        frames = fourier.to_real(op, spectra, [-1], [n_fft], scaling)
    signal = fourier.from_frames(op, frames, _window(op, window, win_length, n_fft), n_fft // 4 if hop is None else hop)
    margin = n_fft // 2 if center else 0
    if length is None:
        return complex.each_part(lambda part: padding.crop(op, part, [(margin, margin)]), signal)
    signal = complex.each_part(lambda part: indexing.slice_axis(op, part, -1, margin, None), signal)
    return fourier.with_length(op, signal, -1, length)
