"""Hugging Face models: loading, and a signature worked out from the config and `forward`."""

from __future__ import annotations

import inspect
import os
from typing import Any

from onnxport import dtypes
from onnxport.exporters import frameworks
from onnxport.exporters.pytorch.model import Module
from onnxport.exporters.sources import untrusted
from onnxport.signature import trees
from onnxport.signature.axes import Axis
from onnxport.signature.call import Arguments, Spec, leaf_names

_BATCH, _SEQUENCE = Axis("batch"), Axis("sequence")


def load(name: str | os.PathLike[str], trust_code: bool) -> Any:
    """The class that the checkpoint was saved from, so that a task's head is kept."""
    frameworks.require("transformers", "huggingface", "a Hugging Face model")
    import transformers

    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=trust_code)
        classes = (getattr(transformers, architecture, None) for architecture in config.architectures or ())
        loader: Any = next(
            (c for c in classes if isinstance(c, type) and issubclass(c, transformers.PreTrainedModel)), None
        )
        return (loader or transformers.AutoModel).from_pretrained(name, trust_remote_code=trust_code)
    except ValueError as error:
        if "trust_remote_code" in str(error):
            raise untrusted(name, "its own Python code") from error
        raise


class Pretrained(Module):
    declares_firmly = False

    def _specs(self) -> dict[str, Spec]:
        config, accepted = self.target.config, inspect.signature(self.target.forward).parameters
        specs = []
        if self.target.main_input_name == "input_ids":
            words = self.target.get_input_embeddings().weight.shape[0]
            specs = [
                Spec("input_ids", dtypes.INT64, [_BATCH, _SEQUENCE], values=(0, words - 1)),
                Spec("attention_mask", dtypes.INT64, [_BATCH, _SEQUENCE], values=(1, 1)),
            ]
            if getattr(config, "type_vocab_size", 0) > 1:
                specs.append(Spec("token_type_ids", dtypes.INT64, [_BATCH, _SEQUENCE], values=(0, 1)))
        elif self.target.main_input_name == "pixel_values":
            size = getattr(config, "image_size", None) or 224
            space = list(size) if isinstance(size, list | tuple) else [size, size]
            dtype = dtypes.named(str(self.target.dtype).removeprefix("torch.")) or dtypes.FLOAT32
            specs = [Spec("pixel_values", dtype, [_BATCH, getattr(config, "num_channels", 3), *space])]
        return {spec.name: spec for spec in specs if spec.name in accepted}

    def declared(self, given: Arguments | None) -> Arguments | None:
        specs = self._specs()
        if given is None:
            return Arguments((), dict(specs)) if specs else None
        names, chosen = leaf_names(given, self.function), {}
        for name, (_, leaf) in zip(names, trees.leaves(given), strict=True):
            spec, shape = specs.get(name), getattr(leaf, "shape", ())
            if spec is None or len(shape) != len(spec.dims or ()):
                return None
            dims = [dim if isinstance(dim, Axis) else size for dim, size in zip(spec.dims or (), shape, strict=True)]
            chosen[name] = Spec(name, dtypes.named(str(leaf.dtype).removeprefix("torch.")) or spec.dtype, dims)
        return Arguments((), chosen)

    def invoke(self, arguments: Arguments) -> Any:
        if getattr(self.target.config, "use_cache", False) and "past_key_values" not in arguments.kwargs:
            arguments = Arguments(arguments.args, {"use_cache": False, **arguments.kwargs})
        return super().invoke(arguments)
