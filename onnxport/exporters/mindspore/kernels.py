"""What the reference must know about MindSpore's CPU kernels: where they are undefined, and where imprecise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms
import numpy as np

from onnxport.exporters.mindspore import tensors
from onnxport.exporters.mindspore.mindir import Graph, Program


def _check_rows(shape: Sequence[int], rows: Any) -> None:
    places = rows.asnumpy()
    if np.any(places < 0) or np.any(places >= np.array(shape[: places.shape[-1]])):
        raise IndexError(f"an index lies outside the shape {list(shape)}")


def _check_along(x: Any, axis: Any, indices: Any) -> None:
    places, length = indices.asnumpy(), x.shape[int(axis)]
    if np.any(places < -length) or np.any(places >= length):
        raise IndexError(f"an index lies outside an axis of length {length}")


def _check_some_score(x: Any, axes: Sequence[int]) -> None:
    """At such a row, the kernel for float32 and the last axis stops and leaves the whole result unset."""
    if x.dtype == ms.float32 and axes[0] in (-1, x.ndim - 1) and x.size and np.isneginf(x.asnumpy()).all(-1).any():
        raise ValueError("a mask hides a whole row from Softmax")


PRECONDITIONS: dict[str, Callable[..., None]] = {
    "GatherNd": lambda x, rows: _check_rows(x.shape, rows),
    "TensorScatterUpdate": lambda x, rows, updates: _check_rows(x.shape, rows),
    "TensorScatterAdd": lambda x, rows, updates: _check_rows(x.shape, rows),
    "ScatterNd": lambda rows, updates, shape: _check_rows(list(map(int, shape)), rows),
    "Gather": lambda x, indices, axis, batch_axes: _check_along(x, axis, indices),
    "Softmax": _check_some_score,
    "GatherD": _check_along,
    "TensorScatterElements": lambda x, indices, updates, axis, reduce: _check_along(x, axis, indices),
}
"""Inputs on which a kernel is undefined. On a bad index it may throw in a worker thread, which ends the process."""


def has_preconditions(program: Program) -> bool:
    graphs = [graph for graph in program.constants.values() if isinstance(graph, Graph)]
    return any(node.origin.op in PRECONDITIONS for graph in graphs for node in graph.nodes)


def _in_float64(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[Any], Any]:
    def precise(x: Any) -> Any:
        array = tensors.to_array(x)
        with np.errstate(all="ignore"):
            return tensors.to_tensor(np.asarray(function(array.astype(np.float64))).astype(array.dtype))

    return precise


OTHER_WAYS: dict[str, Callable[..., Any]] = {
    "Tanh": _in_float64(np.tanh),
    "Mish": _in_float64(lambda x: x * np.tanh(np.logaddexp(0, x))),
}
"""Results as good as the kernel's. In float32, its Tanh is up to 1e-4 off, and its Mish is NaN above 44."""
