"""From what the user names, a file, a folder, `file.py:factory` or `hf:NAME`, to a live model."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

from onnxport.errors import ExportError, UsageError
from onnxport.exporters import frameworks
from onnxport.origin import describe

_FORMATS = "a SavedModel folder, .keras, .h5, .pt2, a Hugging Face folder, hf:NAME or file.py:factory"
FACTORY_HINT = "write a function that builds the model and returns it with an example, and pass file.py:function"


def is_source(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def untrusted(source: object, content: str) -> UsageError:
    return UsageError(
        f"{source} holds {content}, and loading it would run code from the file. "
        "If you trust where it came from, pass --trust-code (trust_code=True)"
    )


def load(source: str | os.PathLike[str], *, trust_code: bool) -> tuple[Any, Any]:
    """The model, and the example that a factory returns with it."""
    text = os.fspath(source)
    try:
        if factory := re.fullmatch(r"(.+\.py):(\w+)", text):
            return _from_factory(Path(factory[1]).expanduser(), factory[2])
        if text.startswith("hf:"):
            return frameworks.part("pytorch", "huggingface").load(text[len("hf:") :], trust_code), None
        path = Path(text).expanduser()
        framework, loader, path = _recognise(path)
        return getattr(frameworks.part(framework, loader[0]), loader[1])(path, trust_code), None
    except ExportError:
        raise
    except Exception as error:
        raise UsageError(f"cannot load {text}: {describe(error)}") from error


def _recognise(path: Path) -> tuple[str, tuple[str, str], Path]:
    """The framework, the loader and the path for it. The content decides, not the suffix."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. A source is {_FORMATS}")
    if path.name in ("saved_model.pb", "saved_model.pbtxt"):
        path = path.parent
    if path.is_dir():
        if any((path / name).exists() for name in ("saved_model.pb", "saved_model.pbtxt")):
            return "tensorflow", ("loading", "saved_model"), path
        if (path / "config.json").exists():
            is_keras = (path / "model.weights.h5").exists()
            return (
                ("tensorflow", ("loading", "keras_file"), path)
                if is_keras
                else ("pytorch", ("huggingface", "load"), path)
            )
        raise UsageError(f"the folder {path} has neither saved_model.pb nor config.json. A source is {_FORMATS}")
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PK"):
        if not zipfile.is_zipfile(path):
            raise UsageError(f"{path} is truncated or damaged: its end is missing. Save, copy or download it again")
        with zipfile.ZipFile(path) as archive:
            is_keras = "config.json" in archive.namelist()
        return (
            ("tensorflow", ("loading", "keras_file"), path)
            if is_keras
            else ("pytorch", ("loading", "torch_file"), path)
        )
    if start.startswith(b"\x89HDF"):
        return "tensorflow", ("loading", "keras_file"), path
    if start.startswith(b"\x80") and path.suffix != ".safetensors":
        return "pytorch", ("loading", "torch_file"), path
    raise UsageError(_not_a_model(path, start))


def _not_a_model(path: Path, start: bytes) -> str:
    if not start:
        return f"{path} is empty. Save, copy or download it again"
    if start.startswith(b"version https://git-lfs"):
        return f"{path} is a Git LFS pointer and not the model. Run: git lfs pull"
    if path.suffix == ".py":
        return f"name the function in {path} that builds the model, as in {path}:build"
    if path.suffix == ".safetensors":
        return f"{path} holds weights and no model: {FACTORY_HINT}"
    if path.suffix == ".onnx":
        return f"{path} is an ONNX file already. The source is the original model: {_FORMATS}"
    return f"{path} is damaged, or no format that onnxport reads. A source is {_FORMATS}"


def _from_factory(path: Path, name: str) -> tuple[Any, Any]:
    if not path.is_file():
        raise UsageError(f"{path} does not exist")
    module_name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(module_name, path.resolve())
    assert spec and spec.loader
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    folder = str(path.resolve().parent)
    if folder not in sys.path:  # as when Python runs the file. It stays, for imports inside the model's methods
        sys.path.insert(0, folder)
    spec.loader.exec_module(module)
    if not callable(factory := getattr(module, name, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module_name]
        raise UsageError(f"{path} has no function {name!r}. It defines: {', '.join(own) or 'none'}")
    built = factory()
    if built is None or (isinstance(built, tuple) and len(built) != 2):
        raise UsageError(f"{path}:{name} must return a model or (model, inputs)")
    return built if isinstance(built, tuple) else (built, None)
