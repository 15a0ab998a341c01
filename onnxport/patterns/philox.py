"""Philox 4x32-10, the generator whose numbers are a function of a key and a counter.

Each 32-bit word is held in a uint64, which has room for a product.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import ml_dtypes
import numpy as np

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns import indexing, shapes
from onnxport.patterns.bits import shifted
from onnxport.patterns.graph import Builder, Size, Value

Stream = tuple[Value, Value, Value]
"""The key, and the low and the high half of the first counter, as uint64 scalars."""

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_WORD = 2**32


def _halves(op: Builder, x: Value) -> list[Value]:
    return [op.BitwiseAnd(x, _WORD - 1), shifted(op, x, 32)]


def block(op: Builder, key: Value, low: Value, high: Value) -> list[Value]:
    """The four words of a counter."""
    keys, words = _halves(op, key), [*_halves(op, low), *_halves(op, high)]
    for _ in range(10):
        (low_0, high_0), (low_1, high_1) = (_halves(op, words[2 * i] * _MULTIPLIERS[i]) for i in (0, 1))
        words = [
            op.BitwiseXor(op.BitwiseXor(high_1, words[1]), keys[0]),
            low_1,
            op.BitwiseXor(op.BitwiseXor(high_0, words[3]), keys[1]),
            low_0,
        ]
        keys = [op.BitwiseAnd(part + step, _WORD - 1) for part, step in zip(keys, _KEY_STEPS, strict=True)]
    return words


def scramble(op: Builder, key: int, low: Value, high: Value) -> Stream:
    """A stream from a seed of two numbers."""
    words = block(op, op.constant(np.uint64(key)), low, high)
    return words[0] + words[1] * _WORD, op.constant(0, dtypes.UINT64), words[2] + words[3] * _WORD


def _words(op: Builder, stream: Stream, count: Size, width: int) -> list[Value]:
    """`width` vectors of `count` words. The stream fills them in turn."""
    key, low, high = stream
    counters = low + shapes.arange(op, 0, (count * width + 3) // 4, 1, dtypes.UINT64)
    blocks = block(op, key, counters, high + op.cast(op.Less(counters, low), dtypes.UINT64))
    flat = indexing.narrow(op, shapes.flatten(op, shapes.stack(op, blocks, 1)), 0, 0, count * width)
    return shapes.unstack(op, shapes.reshape(op, flat, [count, width]), width, 1)


def bits(op: Builder, stream: Stream, shape: Sequence[Size], dtype: DType) -> Value:
    """As many random bits as an integer of `dtype` has, in a uint64."""
    low, *high = _words(op, stream, shapes.product(shape), dtype.bitwidth // 32)
    return shapes.reshape(op, low + high[0] * _WORD if high else low, shape)


def uniform(op: Builder, stream: Stream, shape: Sequence[Size], dtype: DType) -> Value:
    """From 0 up to 1. The lowest bits become the fraction."""
    word, *more = _words(op, stream, shapes.product(shape), 2 if dtype == dtypes.FLOAT64 else 1)
    steps = 2 ** int(ml_dtypes.finfo(dtype.numpy()).nmant)  # type: ignore[no-untyped-call]
    fraction = op.BitwiseAnd(word * _WORD + more[0] if more else word, steps - 1)
    return shapes.reshape(op, op.cast(fraction, dtype) / steps, shape)


def normal(op: Builder, stream: Stream, shape: Sequence[Size], dtype: DType) -> Value:
    """By Box and Muller's transform, which gives two numbers for two."""
    count = shapes.product(shape)
    pairs = uniform(op, stream, [(count + 1) // 2, 2], dtypes.FLOAT32 if dtype in dtypes.HALVES else dtype)
    size, turn = shapes.unstack(op, pairs, 2, 1)
    radius = op.Sqrt(-2 * op.Log(op.Max(size, 1e-7)))
    angle = op.cast(op.cast(turn, dtypes.FLOAT64) * math.tau, turn.dtype)
    flat = shapes.flatten(op, shapes.stack(op, [op.Sin(angle) * radius, op.Cos(angle) * radius], 1))
    return shapes.reshape(op, op.cast(indexing.narrow(op, flat, 0, 0, count), dtype), shape)
