"""Tables from strings or integers to values."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.patterns import shapes
from onnxport.patterns.graph import Builder, NoPattern, Value

_BASE = 256
_MAX_SPARSENESS = 8
"""Integer keys get a slot for each number in their range, if that takes at most so many for each key."""


def find(op: Builder, keys: np.ndarray, x: Value) -> Value:
    """The place of each element of `x` among the distinct `keys`, counted from 1. It is 0 for any other."""
    if keys.size == 0:
        return shapes.fill_like(op, x, 0, dtypes.INT64)
    if x.dtype == dtypes.STRING:
        try:
            return _by_hashing(op, x, pool_strings=[key.decode() for key in keys])
        except UnicodeDecodeError:
            raise NoPattern("a key is not UTF-8, which ONNX's strings are") from None
    x, low, high = op.cast(x, dtypes.INT64), int(keys.min()), int(keys.max())
    if high - low >= _MAX_SPARSENESS * keys.size + _BASE:
        return _by_hashing(op, x, pool_int64s=keys.tolist())
    slots = np.zeros(high - low + 2, np.int64)
    slots[keys - low] = np.arange(1, keys.size + 1)
    return op.Gather(slots, op.Where(op.And(op.GreaterOrEqual(x, low), op.LessOrEqual(x, high)), x - low, -1))


def _by_hashing(op: Builder, x: Value, **pool: list[str] | list[int]) -> Value:
    """TfIdfVectorizer is the only hash table in the standard domain.

    It counts each key in a column of our choice. One column for each key would take too much memory, so each node
    gives one digit of the place.
    """
    (keys,) = pool.values()
    numbers, flat = np.arange(1, len(keys) + 1), shapes.flatten(op, x)
    rows = shapes.unsqueeze(op, op.Concat(flat, keys[:1], axis=0), 1)  # onnxruntime takes no empty input
    places, unit = op.constant(0), 1
    while unit <= len(keys):
        counts = op.TfIdfVectorizer(
            rows,
            mode="TF",
            min_gram_length=1,
            max_gram_length=1,
            max_skip_count=0,
            ngram_counts=[0],
            ngram_indexes=(numbers // unit % _BASE).tolist(),
            **pool,
        )
        places, unit = places + op.ArgMax(counts, axis=1, keepdims=0) * unit, unit * _BASE
    return shapes.reshape(op, op.Slice(places, [0], [-1]), op.shape(x))
