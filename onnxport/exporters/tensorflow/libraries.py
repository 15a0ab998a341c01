"""Ops in a saved graph that are not part of TensorFlow."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from onnxport.errors import UsageError
from onnxport.exporters import frameworks

_BUILD_LSTM = """
from returnn.native_op import NativeLstm2
from returnn.tf.native_op import OpDescription, OpMaker

print(OpMaker(OpDescription.from_gen_base(NativeLstm2))._make_mod()._op_compiler.get_lib_filename())
"""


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
    """RETURNN compiles its kernel once. It does so in another process, as importing it switches eager mode off."""
    done = subprocess.run([sys.executable, "-P", "-c", _BUILD_LSTM], capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise UsageError(f"RETURNN cannot build its LSTM kernel, for which it needs a C++ compiler: {cause}")
    tf.load_op_library(done.stdout.splitlines()[-1])


def ops_in(nodes: Iterable[Any], library: Any) -> set[str]:
    """The op types of some nodes and of a library's functions. A call of one of those has its name as the type."""
    bodies = (node for function in library.function for node in function.node_def)
    return {node.op for node in (*nodes, *bodies)} - {function.signature.name for function in library.function}
