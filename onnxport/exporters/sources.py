"""From what the user names, a file, a folder, `file.py:factory` or `hf:NAME`, to a live model."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import Any

from onnxport.errors import ExportError, UsageError
from onnxport.exporters import formats, frameworks
from onnxport.exporters.formats import FACTORY_HINT
from onnxport.exporters.selection import Selection
from onnxport.origin import describe

__all__ = ["FACTORY_HINT", "is_source", "resolve", "untrusted"]


def is_source(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def untrusted(source: object, content: str) -> UsageError:
    return UsageError(
        f"{source} holds {content}, and loading it would run code from the file. "
        "If you trust where it came from, pass --trust-code (trust_code=True)"
    )


def resolve(model: Any, trust_code: bool, selection: Selection) -> tuple[Any, Any]:
    """The live model, and the example that a factory returns with it."""
    if type(model).__name__ in ("GraphDef", "MetaGraphDef"):
        return frameworks.part("tensorflow", "loading").graph(model, True, selection), None
    if not is_source(model):
        selection.refuse_all_but()
        return model, None
    text = os.fspath(model)
    try:
        if factory := re.fullmatch(r"(.+\.py):(\w+)", text):
            built, example = _from_factory(Path(factory[1]).expanduser(), factory[2])
            return resolve(built, trust_code, selection)[0], example
        return _load(text, trust_code, selection), None
    except ExportError:
        raise
    except Exception as error:
        raise UsageError(f"cannot load {text}: {describe(error)}") from error


def _load(text: str, trust_code: bool, selection: Selection) -> Any:
    source: str | Path
    if text.startswith("hf:"):
        found, source = formats.HUGGING_FACE, text.removeprefix("hf:")
    else:
        found, source = formats.recognise(Path(text).expanduser())
    loader = getattr(frameworks.part(found.exporter, found.module), found.loader)
    if found.takes_selection:
        return loader(source, trust_code, selection)
    selection.refuse_all_but()
    return loader(source, trust_code)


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
