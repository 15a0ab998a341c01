"""Reads TensorFlow's and Keras's files. Unless the user trusts a file, nothing in it runs as Python code."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import tensorflow as tf

from onnxport.errors import UsageError
from onnxport.exporters.sources import FACTORY_HINT, untrusted

_TOUCHES_THE_MACHINE = frozenset("WriteFile ReadFile MatchingFiles PyFunc PyFuncStateless EagerPyFunc".split())


def saved_model(path: Path, trust_code: bool) -> Any:
    if not trust_code:
        from tensorflow.python.saved_model import loader_impl

        for meta in loader_impl.parse_saved_model(str(path)).meta_graphs:
            bodies = [meta.graph_def.node, *(function.node_def for function in meta.graph_def.library.function)]
            if found := _TOUCHES_THE_MACHINE & {node.op for body in bodies for node in body}:
                raise untrusted(path, f"the op {min(found)}, which reaches outside the model")
    return tf.saved_model.load(str(path))


def keras_file(path: Path, trust_code: bool) -> Any:
    import keras
    from keras.src.legacy.saving import legacy_h5_format
    from keras.src.saving import saving_lib

    try:  # Keras's own entry point goes by the suffix
        if path.is_dir():
            return keras.saving.load_model(path, compile=False, safe_mode=not trust_code)
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
            file.seek(0)
            if is_zip:
                return saving_lib.load_model(file, compile=False, safe_mode=not trust_code)
        return legacy_h5_format.load_model_from_hdf5(str(path), compile=False, safe_mode=not trust_code)
    except (ValueError, TypeError) as error:
        text = str(error)
        if "safe_mode" in text or "enable_unsafe_deserialization" in text:
            raise untrusted(path, "a Lambda layer or other Python code") from error
        if "No model config" in text:
            raise UsageError(
                f"{path} holds only weights and no model. Save it with model.save, or {FACTORY_HINT}"
            ) from error
        if custom := re.search(r"Could not locate \w+ '(\w+)'|Unknown \w+: '(\w+)'", text):
            raise UsageError(
                f"{path} uses {custom[1] or custom[2]}, whose code is not in the file. Write a function that "
                "imports that code and returns keras.saving.load_model(...), and pass file.py:function"
            ) from error
        raise
