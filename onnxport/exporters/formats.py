"""Tells the format of a saved model. The content decides, not the suffix, and no framework is needed."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from onnxport.errors import UsageError

FACTORY_HINT = "write a function that builds the model and returns it with an example, and pass file.py:function"
_SOURCES = (
    "a SavedModel folder, .keras, .h5, a GraphDef, a checkpoint's .meta, .tflite, .pt2, .mindir, "
    "a Hugging Face folder, hf:NAME or file.py:factory"
)
_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_CHECKPOINT_PART = re.compile(r"\.(index|data-\d+-of-\d+)$")
GRAPH_AS_TEXT = re.compile(rb"(\s|#.*\n)*(node|library|versions|meta_info_def|graph_def)\s*:?\s*[{<]")
_MINDIR_START = re.compile(rb"\x0a.[\d.]*\x12\x09MindSpore", re.DOTALL)
_GRAPH_FIELDS = (b"\x0a", b"\x12", b"\x22")
"""The first byte of a binary GraphDef or MetaGraphDef is the tag of one of its fields."""


class Format(NamedTuple):
    exporter: str
    module: str
    loader: str
    takes_selection: bool = False


SAVED_MODEL = Format("tensorflow", "loading", "saved_model", takes_selection=True)
GRAPH = Format("tensorflow", "loading", "graph_file", takes_selection=True)
TFLITE = Format("tensorflow", "lite", "load", takes_selection=True)
KERAS = Format("keras", "files", "load")
TORCH = Format("pytorch", "loading", "torch_file")
MINDIR = Format("mindspore", "loading", "load")
HUGGING_FACE = Format("pytorch", "huggingface", "load")


def damaged(path: object, cause: str = "") -> UsageError:
    return UsageError(f"{path} is truncated or damaged{cause and ': ' + cause}. Save, copy or download it again")


def recognise(path: Path) -> tuple[Format, Path]:
    """The format, and the path for its loader."""
    if path.name in _SAVED_MODEL_FILES and path.exists():
        path = path.parent
    if path.is_dir():
        if any((path / name).exists() for name in _SAVED_MODEL_FILES):
            return SAVED_MODEL, path
        if (path / "config.json").exists():
            return KERAS if (path / "model.weights.h5").exists() else HUGGING_FACE, path
    if path.suffix != ".meta" and (prefix := checkpoint_prefix(path)):
        if not Path(f"{prefix}.meta").exists():
            raise UsageError(
                f"the checkpoint {prefix} holds only weights, and has no .meta file beside it. "
                f"Pass its graph as the source and this with --checkpoint, or {FACTORY_HINT}"
            )
        return GRAPH, Path(f"{prefix}.meta")
    if path.is_dir():
        raise UsageError(f"the folder {path} has no saved_model.pb, config.json or checkpoint. A source is {_SOURCES}")
    if not path.exists():
        raise UsageError(f"{path} does not exist. A source is {_SOURCES}")
    return _of_file(path), path


def checkpoint_prefix(path: Path) -> Path | None:
    """A TensorFlow checkpoint goes by any of its files, by their common prefix, or as the latest in a folder."""
    if path.is_dir() or path.name == "checkpoint":
        folder = path if path.is_dir() else path.parent
        state = folder / "checkpoint"
        latest = state.is_file() and re.match(rb'model_checkpoint_path: "(.*)"', state.read_bytes())
        found = [folder / f"{Path(latest[1].decode()).name}.index"] if latest else list(folder.glob("*.index"))
        if len(found) == 1 and found[0].exists():
            return found[0].with_suffix("")
    prefix = _CHECKPOINT_PART.sub("", str(path).removesuffix(".meta"))
    is_other_file = path.is_file() and prefix == str(path)
    return Path(prefix) if Path(f"{prefix}.index").exists() and not is_other_file else None


def _of_file(path: Path) -> Format:
    with path.open("rb") as file:
        start = file.read(4096)
    if start.startswith(b"PK"):
        if not zipfile.is_zipfile(path):
            raise damaged(path, "its end is missing")
        with zipfile.ZipFile(path) as archive:
            return KERAS if "config.json" in archive.namelist() else TORCH
    if start.startswith(b"\x89HDF"):
        return KERAS
    if _MINDIR_START.match(start):
        return MINDIR
    if start[4:8] == b"TFL3":
        return TFLITE
    if path.suffix not in (".safetensors", ".py"):
        if start.startswith(b"\x80"):
            return TORCH
        if start.startswith(_GRAPH_FIELDS) or GRAPH_AS_TEXT.match(start):
            return GRAPH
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
        return f"{path} is an ONNX file already. The source is the original model: {_SOURCES}"
    return f"{path} is damaged, or no format that onnxport reads. A source is {_SOURCES}"
