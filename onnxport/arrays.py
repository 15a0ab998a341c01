"""NumPy arrays between a framework and a file."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def plain(array: np.ndarray) -> np.ndarray:
    """In the machine's byte order, and with text as `str` objects, which is how onnxruntime takes and gives it."""
    if array.dtype.kind not in "OSUT":
        return array.astype(array.dtype.newbyteorder("="), copy=False) if array.dtype.byteorder in "<>" else array
    words = [w.decode(errors="surrogateescape") if isinstance(w, bytes) else str(w) for w in array.reshape(-1).tolist()]
    return np.array(words, object).reshape(array.shape)


def to_file(array: np.ndarray) -> np.ndarray:
    """A complex tensor is a real one with a last axis of 2."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def from_file(array: np.ndarray, dtype: np.dtype[np.generic]) -> np.ndarray:
    return np.ascontiguousarray(array).view(dtype).reshape(array.shape[:-1]) if dtype.kind == "c" else array


def resized(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Cut or repeated along each axis. An empty array gives zeros."""
    if array.size == 0:
        return np.full(shape, "" if array.dtype == object else 0, array.dtype)
    for axis, length in enumerate(shape):
        if length != array.shape[axis]:
            array = array.take(np.arange(length), axis, mode="wrap")
    return array
