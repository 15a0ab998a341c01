"""Files are written aside, and take the destination's place only when they are whole and have passed."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx

from onnxport.errors import UsageError
from onnxport.files.writing import data_path


def destination(path: str | os.PathLike[str]) -> Path:
    """Where a file will go, checked before the work that makes it."""
    resolved = Path(path).expanduser().resolve()
    if resolved.is_dir():
        raise UsageError(f"{path} is a folder. Name the file to write, such as {Path(path, 'model.onnx')}")
    if resolved.exists() and not resolved.is_file():
        raise UsageError(f"{path} is not a regular file. Name a file to write")
    if not resolved.parent.is_dir():
        raise UsageError(f"cannot write {path}: the folder {Path(path).parent} does not exist. Create it first")
    return resolved


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a full disk or a missing permission as such."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}. No file was changed") from error


@contextmanager
def aside(path: Path) -> Iterator[Path]:
    """A path with the same name in a hidden folder. It replaces `path` if the block ends without an error."""
    with writing(path):
        folder = tempfile.TemporaryDirectory(prefix=".onnxport-", dir=path.parent)
    with folder:
        staged = Path(folder.name, path.name)
        yield staged
        with writing(path):
            _move(staged, path)


def _move(staged: Path, path: Path) -> None:
    if path.exists():
        shutil.copymode(path, staged)
    if not data_path(staged).exists():
        staged.replace(path)
        return
    old_data = staged.with_name(staged.name + ".old")
    try:
        if data_path(path).exists():
            data_path(path).replace(old_data)
        data_path(staged).replace(data_path(path))
        staged.replace(path)
    finally:
        if staged.exists() and old_data.exists():
            old_data.replace(data_path(path))
        elif staged.exists() and not data_path(staged).exists():
            data_path(path).unlink()


def copy(source: Path, path: Path) -> None:
    """Copy a model that onnxport wrote, with its external data."""
    with aside(path) as staged, writing(path):
        if not data_path(source).exists() or not (model := _with_data_at(source, data_path(path).name)):
            shutil.copyfile(source, staged)
            return
        shutil.copyfile(data_path(source), data_path(staged))
        staged.write_bytes(model.SerializeToString())


def _with_data_at(source: Path, location: str) -> onnx.ModelProto | None:
    model = onnx.load(source, format="protobuf", load_external_data=False)
    entries = [entry for tensor in model.graph.initializer for entry in tensor.external_data if entry.key == "location"]
    for entry in entries:
        entry.value = location
    return model if entries else None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    target = destination(path)
    with aside(target) as staged, writing(target):
        staged.write_text(text, encoding="utf-8")
