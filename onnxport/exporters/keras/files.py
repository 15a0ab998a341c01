"""Reads `.keras` and `.h5` files. Unless the user trusts a file, nothing in it runs as Python code."""

from __future__ import annotations

import importlib.util
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import keras
from keras.src.legacy.saving import legacy_h5_format
from keras.src.saving import saving_lib

from onnxport.errors import UsageError
from onnxport.exporters import frameworks
from onnxport.exporters.formats import FACTORY_HINT, damaged
from onnxport.exporters.sources import untrusted

_CODE = "a Lambda layer or other Python code"
_LAYER_MODULES = re.compile(
    r"builtins|(tf_)?keras(\.src)?(\.(layers|initializers|regularizers|constraints|activations|engine|mixed_precision)"
    r"[\w.]*)?"
)
_PURE_FUNCTIONS = re.compile(
    r"(math|nn|linalg|signal|image|__operators__)\.\w+|cast|clip_by_value|concat|convert_to_tensor|(compat\.v1\.)?"
    r"(expand_dims|gather|pad|reshape|shape|split|squeeze|stack|tile|transpose|unstack|where|ones_like|zeros_like)"
)
"""What tf_keras's op layers may call in a file that is not trusted."""


def load(path: Path, trust_code: bool) -> Any:
    try:
        version, config = _description(path)
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise damaged(path) from error
    if config is None:
        raise UsageError(f"{path} holds only weights and no model. Save it with model.save, or {FACTORY_HINT}")
    is_old = version.startswith("2.")
    try:
        if is_old and importlib.util.find_spec("tf_keras"):
            return _with_tf_keras(path, config, trust_code)
        return _with_keras(path, trust_code)
    except (ValueError, TypeError) as error:
        text = str(error)
        if "safe_mode" in text or "enable_unsafe_deserialization" in text:
            raise untrusted(path, _CODE) from error
        if is_old:
            frameworks.require("tf_keras", "tf-keras", f"{path} is from Keras {version}, and reading it")
        if custom := re.search(r"Could not locate \w+ '(\w+)'|Unknown \w+: '(\w+)'", text):
            raise UsageError(
                f"{path} uses {custom[1] or custom[2]}, whose code is not in the file. Write a function that "
                "imports that code and returns keras.saving.load_model(...), and pass file.py:function"
            ) from error
        raise


def _description(path: Path) -> tuple[str, Any]:
    """The version of Keras that wrote a file, and the model's configuration."""
    if path.is_file() and h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            version, config = file.attrs.get("keras_version", ""), file.attrs.get("model_config")
        return version.decode() if isinstance(version, bytes) else version, config and json.loads(config)
    root = path if path.is_dir() else zipfile.Path(path)
    metadata, config = (json.loads((root / name).read_bytes()) for name in ("metadata.json", "config.json"))
    return metadata.get("keras_version", ""), config


def _with_keras(path: Path, trust_code: bool) -> Any:
    """Keras's own entry point goes by the suffix."""
    if path.is_dir():
        return keras.saving.load_model(path, compile=False, safe_mode=not trust_code)
    if h5py.is_hdf5(path):
        return legacy_h5_format.load_model_from_hdf5(str(path), compile=False, safe_mode=not trust_code)
    with path.open("rb") as file:
        return saving_lib.load_model(file, compile=False, safe_mode=not trust_code)


def _with_tf_keras(path: Path, config: Any, trust_code: bool) -> Any:
    """Keras 2 has no safe mode for `.h5`, and imports whatever a configuration names."""
    import tf_keras

    if not trust_code and any(map(_runs_code, _objects(config))):
        raise untrusted(path, _CODE)
    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            return tf_keras.models.load_model(file, compile=False)
    with tempfile.TemporaryDirectory() as folder:
        named = path if path.suffix == ".keras" else shutil.copyfile(path, Path(folder, "model.keras"))
        return tf_keras.models.load_model(str(named), compile=False, safe_mode=not trust_code)


def _objects(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict) and "class_name" in config:
        yield config
    if isinstance(config, dict):
        config = [value for key, value in config.items() if key != "compile_config"]
    for item in config if isinstance(config, list) else ():
        yield from _objects(item)


def _runs_code(entry: dict[str, Any]) -> bool:
    kind = str(entry["class_name"]).rpartition(">")[2]
    if kind in ("TFOpLambda", "SlicingOpLambda"):
        return not _PURE_FUNCTIONS.fullmatch(entry["config"]["function"])
    is_foreign = entry.get("module") and not _LAYER_MODULES.fullmatch(entry["module"])
    return kind in ("Lambda", "__lambda__", "TensorFlowOpLayer", "InstanceMethod", "ClassMethod") or bool(is_foreign)
