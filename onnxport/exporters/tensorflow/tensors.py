"""TensorFlow's tensors and dtypes, to and from NumPy's and ONNX's."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.exporters.lowering import OPAQUE
from onnxport.patterns.graph import Type


def dtype_of(dtype: Any) -> DType:
    return dtypes.named(tf.as_dtype(dtype).base_dtype.name) or OPAQUE


def to_dtype(dtype: DType) -> Any:
    return tf.as_dtype(dtypes.word(dtype))


def type_of(tensor: Any) -> Type:
    return Type(dtype_of(tensor.dtype), None if tensor.shape.rank is None else tuple(tensor.shape))


def to_array(tensor: Any) -> np.ndarray:
    """Shares the memory of a tensor on the CPU. TensorFlow never changes memory that is shared."""
    value = tf.convert_to_tensor(tensor)._numpy()
    return np.asarray(value, object if isinstance(value, bytes) else None)


def to_tensor(array: np.ndarray) -> Any:
    return tf.constant(array, tf.string if array.dtype == object else None)
