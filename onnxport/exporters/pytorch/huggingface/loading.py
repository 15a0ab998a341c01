"""Loads a checkpoint from a folder or from the Hub."""

from __future__ import annotations

import os
import re
from typing import Any
from weakref import WeakKeyDictionary

import torch

from onnxport.errors import UsageError
from onnxport.exporters import frameworks
from onnxport.exporters.sources import untrusted

NOTES: WeakKeyDictionary[Any, list[str]] = WeakKeyDictionary()
"""For each loaded model, how it differs from its checkpoint."""


def load(name: str | os.PathLike[str], trust_code: bool) -> Any:
    frameworks.require("transformers", "huggingface", "a Hugging Face model")
    import transformers

    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=trust_code)
        dtype = torch.float32 if config.dtype == torch.bfloat16 else "auto"
        model, found = _saved_class(config).from_pretrained(
            name, trust_remote_code=trust_code, dtype=dtype, output_loading_info=True
        )
    except ValueError as error:
        if "trust_remote_code" in str(error):
            raise untrusted(name, "its own Python code") from error
        raise
    except ImportError as error:
        if library := re.search(r"requires the (\S+) library", str(error)):
            raise UsageError(f"{name} needs {library[1]}, which is not installed. Install it first") from error
        raise
    notes = NOTES[model] = []
    if dtype == torch.float32:
        notes.append("The bfloat16 checkpoint was loaded in float32. To keep bfloat16, load the model and pass it.")
    if missing := sorted(found["missing_keys"]):
        notes.append(f"Weights that the checkpoint lacks are random, if the model uses them: {', '.join(missing[:5])}.")
    return model


def _saved_class(config: Any) -> Any:
    """The class that the checkpoint was saved from, so that a task's head is kept."""
    import transformers

    for architecture in config.architectures or ():
        for auto_class, own_class in getattr(config, "auto_map", {}).items():
            if str(own_class).endswith(f".{architecture}") and hasattr(transformers, auto_class):
                return getattr(transformers, auto_class)
        found = getattr(transformers, architecture, None)
        if isinstance(found, type) and issubclass(found, transformers.PreTrainedModel):
            return found
    return transformers.AutoModel
