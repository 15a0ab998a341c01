"""Reads PyTorch's files. Unless the user trusts a file, nothing in it runs as code."""

from __future__ import annotations

import ast
import io
import json
import pickle
import re
import struct
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from onnxport.errors import UsageError
from onnxport.exporters.sources import FACTORY_HINT, untrusted
from onnxport.origin import describe

_OPERATOR = re.compile(
    r"torch\.ops\.\w+(\.(?!__class|__dict|__init)\w+){1,2}|torch\.sym_\w+|math\.\w+|_operator\.(?!attrgetter|methodcaller|call)[a-z_]+"
)
_SIZE_SYNTAX = (
    ast.Expression,
    ast.Call,
    ast.keyword,
    ast.Name,
    ast.Constant,
    ast.Load,
    ast.BinOp,
    ast.UnaryOp,
    ast.operator,
    ast.unaryop,
    ast.Tuple,
)


def torch_file(path: Path, trust_code: bool) -> Any:
    names = zipfile.ZipFile(path).namelist() if zipfile.is_zipfile(path) else []
    if any(name.endswith("/constants.pkl") for name in names):
        raise UsageError(
            f"{path} is TorchScript, which is not supported. Save the module with torch.export.save, or {FACTORY_HINT}"
        )
    if any(name.endswith("/archive_format") for name in names):
        if not trust_code and (code := next(_code_in_program(path), None)):
            raise untrusted(path, code)
        with path.open("rb") as file:
            return torch.export.load(file)
    try:
        with warnings.catch_warnings(action="ignore"):
            loaded = torch.load(path, map_location="cpu", weights_only=not trust_code)
    except pickle.UnpicklingError as error:
        if trust_code:
            raise
        raise untrusted(path, "pickled Python objects") from error
    except (EOFError, IndexError, RuntimeError, struct.error) as error:
        raise UsageError(
            f"{path} is truncated or damaged ({describe(error)}). Save, copy or download it again"
        ) from error
    if not isinstance(loaded, torch.nn.Module):
        raise UsageError(
            f"{path} holds only weights (a state_dict) and no model. Save it with torch.export.save, or {FACTORY_HINT}"
        )
    return loaded


def _code_in_program(path: Path) -> Iterator[str]:
    """What `torch.export.load` would run: it unpickles some entries, and evaluates names and sizes as Python."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if "/aotinductor/" in name.lower():
                yield "compiled code"
            elif name.lower().endswith(".pt") and (data := archive.read(name)):
                try:
                    torch.load(io.BytesIO(data), weights_only=True)
                except Exception:
                    yield "pickled Python objects"
            elif re.search(r"/models/|_config\.json$", name.lower()):
                yield from _code_in_json(json.loads(archive.read(name)))


def _code_in_json(data: Any, key: str = "") -> Iterator[str]:
    if isinstance(data, dict):
        for inner, value in data.items():
            yield from _code_in_json(value, inner)
    elif isinstance(data, list):
        for value in data:
            yield from _code_in_json(value, key)
    elif key == "use_pickle" and data:
        yield "pickled Python objects"
    elif isinstance(data, str) and not _is_inert(key, data):
        yield f"the Python code {data[:60]!r}"


def _is_inert(key: str, text: str) -> bool:
    if key in ("target", "as_operator"):
        return bool(_OPERATOR.fullmatch(text))
    if key == "expr_str":
        return all(map(_is_arithmetic, ast.walk(ast.parse(text, mode="eval"))))
    return not (key.endswith(("name", "names")) and re.search(r"""[()\[\]'"\\\n;=]""", text))


def _is_arithmetic(node: ast.AST) -> bool:
    """SymPy's classes, on numbers and the names of symbols."""
    if isinstance(node, ast.Name):
        return bool(re.fullmatch(r"[A-Z]\w*|[a-z]{1,2}\d+|floor|ceiling|oo|int_oo|true|false", node.id))
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return bool(re.fullmatch(r"[a-z]{1,3}\d+|[-+.\de]+", node.value))
    return isinstance(node, _SIZE_SYNTAX)
