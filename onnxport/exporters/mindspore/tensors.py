"""Between MindSpore's tensors and arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mindspore as ms
import numpy as np

from onnxport import dtypes


def to_dtype(dtype: dtypes.DType) -> Any:
    return getattr(ms, dtypes.word(dtype))


def to_tensor(array: np.ndarray) -> Any:
    """A copy, because a model may write to its inputs."""
    if dtypes.of(array) == dtypes.BFLOAT16:
        return ms.Tensor(array.astype(np.float32), ms.bfloat16)
    return ms.Tensor(np.array(array, order="C"))


def to_array(tensor: Any) -> np.ndarray:
    if tensor.dtype == ms.bfloat16:
        return tensor.float().asnumpy().astype(dtypes.BFLOAT16.numpy())
    return tensor.asnumpy()


def symbolic(array: np.ndarray, dims: Sequence[Any]) -> Any:
    """A tensor like `array`, with an unknown length wherever `dims` has no integer."""
    if all(isinstance(dim, int) for dim in dims):
        return to_tensor(array)
    return ms.Tensor(shape=[dim if isinstance(dim, int) else None for dim in dims], dtype=to_dtype(dtypes.of(array)))
