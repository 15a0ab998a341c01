"""FarmHash's 64-bit fingerprints. Words are uint64, and their arithmetic wraps."""

from __future__ import annotations

import functools

import numpy as np

from onnxport import dtypes
from onnxport.patterns import indexing, reductions, shapes
from onnxport.patterns.bits import shifted
from onnxport.patterns.graph import Builder, Value

_K0, _K1, _K2 = map(np.uint64, (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
_JOINING = np.uint64(0xC6A4A7935BD1E995)
_LONGEST = 20
"""The characters of the lowest int64."""


def _mixed(op: Builder, word: Value) -> Value:
    return op.BitwiseXor(word, shifted(op, word, 47))


def _rotated(op: Builder, word: Value, count: int) -> Value:
    return op.BitwiseOr(shifted(op, word, count), op.BitShift(word, 64 - count, direction="LEFT"))


def combine(op: Builder, a: Value, b: Value) -> Value:
    """The fingerprint of two fingerprints."""
    word = op.BitwiseXor(op.BitwiseXor(a, _JOINING), _mixed(op, b * _JOINING) * _JOINING)
    return _mixed(op, _mixed(op, word * _JOINING) * _JOINING)


def _characters(op: Builder, x: Value) -> tuple[Value, Value]:
    """The decimal text of each element of an int64 vector, at the end of a row of codes, and its length."""
    x = shapes.unsqueeze(op, x, 1)
    size = op.cast(op.Where(op.Less(x, 0), -x, x), dtypes.UINT64)
    leading = size / np.array([10**place for place in reversed(range(_LONGEST))], np.uint64)
    digits = op.Max(reductions.total(op, op.cast(op.Greater(leading, 0), dtypes.INT64), [1], keep=True), 1)
    is_digit = op.GreaterOrEqual(shapes.arange(op, 0, _LONGEST), _LONGEST - digits)
    return op.Where(is_digit, op.Mod(leading, 10) + ord("0"), ord("-")), digits + op.cast(op.Less(x, 0), dtypes.INT64)


def of_decimal(op: Builder, x: Value) -> Value:
    """The fingerprint of each signed integer's decimal text."""
    codes, length = _characters(op, shapes.flatten(op, op.cast(x, dtypes.INT64)))
    size = op.cast(length, dtypes.UINT64)
    factor = size * 2 + _K2

    def read(start: Value | int, count: int) -> Value:
        places = op.Clip(_LONGEST - length + start + list(range(count)), 0, _LONGEST - 1)
        octets = indexing.take_along(op, codes, places, 1) * np.array([256**i for i in range(count)], np.uint64)
        return functools.reduce(op.Add, shapes.split_evenly(op, octets, count, 1))

    def of_pair(u: Value, v: Value) -> Value:
        return _mixed(op, op.BitwiseXor(v, _mixed(op, op.BitwiseXor(u, v) * factor)) * factor) * factor

    front, back = read(0, 1) + read(length / 2, 1) * 256, size + read(length - 1, 1) * 4
    up_to_3 = _mixed(op, op.BitwiseXor(front * _K2, back * _K0)) * _K2
    up_to_7 = of_pair(size + read(0, 4) * 8, read(length - 4, 4))
    a, b = read(0, 8) + _K2, read(length - 8, 8)
    up_to_16 = of_pair(_rotated(op, b, 37) * factor + a, (_rotated(op, a, 25) + b) * factor)
    a, b, c, d = read(0, 8) * _K1, read(8, 8), read(length - 8, 8) * factor, read(length - 16, 8) * _K2
    result = of_pair(_rotated(op, a + b, 43) + _rotated(op, c, 30) + d, a + _rotated(op, b + _K2, 18) + c)
    for longest, word in ((16, up_to_16), (7, up_to_7), (3, up_to_3)):
        result = op.Where(op.LessOrEqual(length, longest), word, result)
    return shapes.reshape(op, result, op.shape(x))
