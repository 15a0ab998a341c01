"""A few elements of a tensor, at fixed places: enough to tell which tensors of two graphs are the same one."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

_LENGTH = 96


class Sketch(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    rows: np.ndarray
    """One row for each of `layouts`."""
    whole: np.ndarray | None


def layouts(array: np.ndarray) -> list[np.ndarray]:
    """A tensor as it is, and with its channel axis moved from the front to the end."""
    return [array, np.moveaxis(array, 1, -1)] if array.ndim > 2 else [array]


@lru_cache(maxsize=256)
def _places(size: int) -> np.ndarray:
    return np.arange(size) if size <= _LENGTH else np.random.default_rng(size).integers(size, size=_LENGTH)


def sketch(array: Any, keep_whole: bool) -> Sketch | None:
    """None for what cannot be compared as numbers."""
    if not isinstance(array, np.ndarray) or array.dtype.kind in "OSUc" or not array.size:
        return None
    rows = np.array([view.flat[_places(array.size)] for view in layouts(array)]).astype(np.float64)
    return Sketch(array.shape, array.dtype.name, rows, array.copy() if keep_whole else None)
