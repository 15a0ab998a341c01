"""The bits of numbers. ONNX cannot read those of a float, so they are worked out, and every NaN has the same."""

from __future__ import annotations

import functools

import ml_dtypes
import numpy as np

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns import arithmetic, mantissa, shapes
from onnxport.patterns.graph import Builder, NoPattern, Value

_UNSIGNED = {dtype.bitwidth: dtype for dtype in dtypes.UNSIGNED}
_SIGN_ALONE = "sign alone"


def reinterpret(op: Builder, x: Value, dtype: DType) -> Value:
    """The same bytes as another dtype. The narrower one has a last axis, with the lowest bytes first."""
    if x.dtype == dtype:
        return x
    if not {x.dtype, dtype} <= dtypes.INTEGERS | dtypes.FLOATS:
        raise NoPattern("only the bits of integers and floats can be read")
    word = _of_float(op, x) if x.is_float else op.cast(op.cast(x, _UNSIGNED[x.dtype.bitwidth]), dtypes.UINT64)
    old, new = x.dtype.bitwidth, dtype.bitwidth
    if old > new:
        word = shifted(op, shapes.unsqueeze(op, word, -1), list(range(0, old, new)))
    elif old < new:
        parts = shapes.unstack(op, word, new // old, -1)
        word = functools.reduce(op.Add, (part * 2 ** (i * old) for i, part in enumerate(parts)))
    if dtype in dtypes.FLOATS:
        return _to_float(op, word, dtype)
    result = op.cast(word, dtype)
    if x.is_float and old == new and dtype in dtypes.SIGNED:
        result.meta[_SIGN_ALONE] = op.cast(arithmetic.sign_bit(op, x), dtype) * dtype.min
    return result


def bitwise_and(op: Builder, a: Value, b: Value) -> Value:
    """Masking the sign of a float, as Keras does in `argmax`, leaves its other bits uncomputed."""
    if _SIGN_ALONE in a.meta and b.rank == 0 and b.scalar == a.dtype.min and not a.meta[_SIGN_ALONE].is_removed:
        return a.meta[_SIGN_ALONE]
    return op.BitwiseAnd(a, b)


def shifted(op: Builder, word: Value, count: int | list[int]) -> Value:
    """A uint64 without its lowest bits. The builder folds a division, and no shift."""
    if word.is_constant and isinstance(count, int):
        return word / 2**count
    return op.BitShift(word, count, direction="RIGHT")


def count_ones(op: Builder, x: Value) -> Value:
    table = op.constant([byte.bit_count() for byte in range(256)])
    octets = reinterpret(op, x, dtypes.UINT8)
    counts = op.Gather(table, op.cast(octets, dtypes.INT64))
    return op.cast(counts if octets.rank == x.rank else op.ReduceSum(counts, [-1], keepdims=0), dtypes.UINT8)


def _layout(dtype: DType) -> tuple[int, int, int]:
    """The number of fraction bits, the exponent of the smallest normal number, and the exponent field of infinity."""
    limits = ml_dtypes.finfo(dtype.numpy())  # type: ignore[no-untyped-call]
    return int(limits.nmant), int(limits.minexp), 2 ** int(limits.nexp) - 1


def _of_float(op: Builder, x: Value) -> Value:
    width, lowest, top = _layout(x.dtype)
    size = op.Abs(op.cast(x, dtypes.FLOAT64))
    fraction, exponent = mantissa.frexp(op, size)
    is_normal = op.GreaterOrEqual(size, 2.0**lowest)
    digits = op.Where(is_normal, fraction * 2, size * 2.0**-lowest) * 2.0**width
    field = op.Where(is_normal, exponent - (lowest + 1), 0)  # one too low, and the leading digit makes up for it
    word = op.cast(field, dtypes.INT64) * 2**width + op.cast(op.Where(op.Less(size, np.inf), digits, 0), dtypes.INT64)
    word = op.Where(op.IsNaN(size), (2 * top + 1) << (width - 1), op.Where(op.IsInf(size), top << width, word))
    sign = op.cast(arithmetic.sign_bit(op, x), dtypes.UINT64)
    return op.cast(word, dtypes.UINT64) + sign * 2 ** (x.dtype.bitwidth - 1)


def _to_float(op: Builder, word: Value, dtype: DType) -> Value:
    width, lowest, top = _layout(dtype)
    fraction = op.cast(op.BitwiseAnd(word, 2**width - 1), dtypes.FLOAT64) * 2.0**-width
    field = op.cast(op.BitwiseAnd(shifted(op, word, width), top), dtypes.FLOAT64)
    size = (fraction + op.Sign(field)) * op.Pow(op.constant(2, dtypes.FLOAT64), op.Max(field, 1) + (lowest - 1))
    size = op.Where(op.Equal(field, top), np.inf * (1 - op.Ceil(fraction)), size)
    sign = op.cast(op.BitwiseAnd(shifted(op, word, dtype.bitwidth - 1), 1), dtypes.FLOAT64)
    return op.cast(size * (1 - 2 * sign), dtype)
