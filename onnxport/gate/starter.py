"""The config that `onnxport gate --init` writes."""

from __future__ import annotations

import json
from pathlib import Path

from onnxport.errors import UsageError
from onnxport.files import staging

_HEAD = """\
# `onnxport gate` exports each model here, and fails unless every file agrees with its model.
# Paths are relative to this file.

[defaults]
opsets = [20]
timeout = 600  # seconds for one model
"""

_OPTIONS = """\
# inputs = "example.npz"                  # unless the source has a signature or returns an example
# samples = ["real.npz"]
# dynamic = { x = { 0 = "batch" } }
# output = "build/{name}.onnx"            # keep the file
# onnx = "shipped.onnx"                   # or check this file, and export nothing
"""


def write(path: Path) -> None:
    """It lists the saved models that lie beside it or one folder down, or else shows a factory."""
    if path.exists():
        raise UsageError(f"{path} exists already. Edit it, or name another file")
    folder, patterns = path.parent, ("*.keras", "*.pt2", "*/saved_model.pb")
    found = sorted(file for depth in ("", "*/") for pattern in patterns for file in folder.glob(depth + pattern))
    sources = [(file.parent if file.suffix == ".pb" else file).relative_to(folder).as_posix() for file in found]
    entries = {source: source for source in sources if not source.startswith(".")} or {"encoder": "models.py:encoder"}
    quoted = ((json.dumps(name, ensure_ascii=False), json.dumps(s, ensure_ascii=False)) for name, s in entries.items())
    staging.write_text(path, _HEAD + "".join(f"\n[[model]]\nname = {n}\nsource = {s}\n" for n, s in quoted) + _OPTIONS)
