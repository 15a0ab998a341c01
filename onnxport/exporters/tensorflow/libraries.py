"""Ops in a saved graph that are not part of TensorFlow."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorflow.python.framework import op_def_registry

from onnxport.errors import UsageError
from onnxport.exporters import frameworks


def require_ops(op_types: Iterable[str], source: object) -> None:
    """The reference needs a kernel for each."""
    for op_type in sorted(set(op_types)):
        if op_def_registry.get(op_type) is not None:
            continue
        if op_type != "NativeLstm2":
            raise UsageError(
                f"{source} uses the op {op_type}, which is not part of TensorFlow. Write a function that calls "
                "tf.load_op_library and returns the model's path, and pass file.py:function"
            )
        frameworks.require("returnn", "returnn", f"{source} uses RETURNN's NativeLstm2, and running it")
        _load_returnn_lstm()


def _load_returnn_lstm() -> None:
    """RETURNN compiles its kernel on first use, and keeps it."""
    from returnn import native_op
    from returnn.tf.native_op import make_op

    make_op(native_op.NativeLstm2)


def ops_in(nodes: Iterable[Any], library: Any) -> set[str]:
    """The op types of some nodes and of a library's functions. A call of one of those has its name as the type."""
    bodies = (node for function in library.function for node in function.node_def)
    return {node.op for node in (*nodes, *bodies)} - {function.signature.name for function in library.function}
