"""PyTorch's tensors and dtypes, to and from NumPy's and ONNX's."""

from __future__ import annotations

import numpy as np
import torch

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.errors import TraceError


def dtype_of(dtype: torch.dtype) -> DType:
    found = dtypes.named(str(dtype).removeprefix("torch."))
    if found is None:
        raise TraceError(f"ONNX has no dtype for {dtype}")
    return found


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """Shares the memory of a tensor on the CPU."""
    if tensor.is_meta or tensor.layout != torch.strided or tensor.is_quantized:
        kind = "has no data (it is on the meta device)" if tensor.is_meta else "is sparse or quantized"
        raise TraceError(f"a tensor of shape {list(tensor.shape)} {kind}. Export needs dense tensors with their values")
    if tensor.dtype == torch.complex32:
        raise TraceError("a tensor is complex32, which NumPy cannot hold. Cast it to complex64")
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().view(torch.int16).numpy(force=True).view(dtypes.BFLOAT16.numpy())
    return tensor.numpy(force=True)


def to_tensor(array: np.ndarray) -> torch.Tensor:
    """A copy, since models may write to their inputs."""
    if array.dtype == dtypes.BFLOAT16.numpy():
        return to_tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(np.array(array, order="C"))
