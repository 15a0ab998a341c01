"""onnxruntime, with NumPy arrays in and out."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

CPU = "CPUExecutionProvider"
LEVELS = {
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
_MAX_PACKED = 2**25
"""Copying more weights than this into the order that kernels like takes longer than a few calls gain by it."""

_BFLOAT16 = 16
"""ONNX's code for it. NumPy has no such type of its own, so onnxruntime cannot convert it."""


def open_session(
    path: str, provider: str = CPU, level: str = "all", suffix: bytes = b"", content: bytes = b"", weights: int = -1
) -> Any:
    """`suffix` is a serialised model that protobuf merges into the file's, which is how outputs are added.

    `content` then stands in for the file's own bytes. A session that is told its number of `weights` serves a few
    calls beside the framework, so it keeps neither cores nor memory between them.
    """
    options, is_brief = ort.SessionOptions(), weights >= 0
    options.log_severity_level, options.graph_optimization_level = 4, LEVELS[level]
    options.enable_cpu_mem_arena = options.enable_mem_pattern = not is_brief
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(not is_brief)))
    options.add_session_config_entry("session.disable_prepacking", str(int(weights > _MAX_PACKED)))
    model: str | bytes = path
    if suffix:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.path.dirname(path))
        model = (content or Path(path).read_bytes()) + suffix
    session = ort.InferenceSession(model, options, providers=[provider], enable_fallback=0)
    if session.get_providers()[0] != provider:
        raise RuntimeError(f"{provider} is installed and did not start")
    return session


def run(session: Any, feeds: Mapping[str, np.ndarray], names: Sequence[str] | None = None) -> list[Any]:
    types = [value.type for value in (*session.get_inputs(), *session.get_outputs())]
    if "tensor(bfloat16)" not in types:
        return list(session.run(names, feeds))
    values = {name: _to_value(np.asarray(array, order="C")) for name, array in feeds.items()}
    return [_to_array(value) for value in session.run_with_ort_values(names, values)]


def _to_value(array: np.ndarray) -> Any:
    if array.dtype.name == "bfloat16":
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), _BFLOAT16)
    return ort.OrtValue.ortvalue_from_numpy(array)


def _to_array(value: Any) -> Any:
    if value.element_type() != _BFLOAT16:
        return value.numpy()
    from ml_dtypes import bfloat16

    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return np.frombuffer(data, bfloat16).reshape(value.shape())


def providers() -> list[str]:
    return list(ort.get_available_providers())
