"""Window functions, and the frequencies of a Fourier transform's bins."""

from __future__ import annotations

import math

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, to_result
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, Size, Value


def _progress(op: Builder, length: Size, periodic: bool) -> Value:
    """From 0 at the start of a window to 1 at its end. A window of one place is its own middle."""
    places = shapes.arange(op, 0, length, 1, dtypes.FLOAT64)
    return op.Where(op.Equal(length, 1), 0.5, places / op.tensor(length - int(not periodic), dtypes.FLOAT64))


@RULES("hamming_window")
def hamming(op: Builder, length: Size, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46) -> Value:
    curve = alpha - op.Cos(_progress(op, length, periodic) * math.tau) * beta
    return to_result(op, op.Where(op.Equal(length, 1), 1, curve))


@RULES("blackman_window")
def blackman(op: Builder, length: Size, periodic: bool = True) -> Value:
    angle = _progress(op, length, periodic) * math.tau
    return to_result(op, 0.42 - op.Cos(angle) * 0.5 + op.Cos(angle * 2) * 0.08)


@RULES("bartlett_window")
def bartlett(op: Builder, length: Size, periodic: bool = True) -> Value:
    return to_result(op, 1 - op.Abs(_progress(op, length, periodic) * 2 - 1))


def _frequencies(op: Builder, bins: Value, length: Size, spacing: float) -> Value:
    return to_result(op, op.cast(bins, dtypes.FLOAT64) / (op.tensor(length, dtypes.FLOAT64) * spacing))


@RULES("fft_fftfreq")
def frequencies(op: Builder, length: Size, spacing: float) -> Value:
    bins = shapes.arange(op, 0, length)
    return _frequencies(op, op.Where(op.Less(bins * 2, length), bins, bins - length), length, spacing)


@RULES("fft_rfftfreq")
def real_frequencies(op: Builder, length: Size, spacing: float) -> Value:
    return _frequencies(op, shapes.arange(op, 0, length // 2 + 1), length, spacing)
