"""A decoder's key/value cache, as the flat tensors that ONNX runtimes for text generation expect."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from typing import Any

PAST = "past_key_values"
PRESENT = "present"

_PLAIN_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer")
"""A sliding window is kept whole, as the model's mask hides what lies outside it."""


def is_cache(thing: Any) -> bool:
    return any(cls.__name__ == "Cache" for cls in type(thing).__mro__)


def parameter(accepted: Collection[str]) -> str | None:
    """What `forward` calls the cache, which depends on the version of transformers."""
    return next((name for name in ("cache", PAST) if name in accepted), None)


def is_past(name: str) -> bool:
    return name.startswith(f"{PAST}.")


def packed(tensors: Mapping[str, Any]) -> Any:
    """The cache that holds the tensors named `past_key_values.N.key` and `past_key_values.N.value`."""
    from transformers import DynamicCache

    layers = itertools.takewhile(lambda layer: f"{layer}.key" in tensors, (f"{PAST}.{n}" for n in itertools.count()))
    return DynamicCache([(tensors[f"{layer}.key"], tensors[f"{layer}.value"]) for layer in layers])


def unpacked(cache: Any) -> list[dict[str, Any]] | None:
    """Each layer's key and value. None if the cache holds anything else, such as a recurrent state."""
    if type(cache).__name__ == "EncoderDecoderCache" and not cache.cross_attention_cache.get_seq_length():
        cache = cache.self_attention_cache
    if type(cache).__name__ != "DynamicCache" or any(type(x).__name__ not in _PLAIN_LAYERS for x in cache.layers):
        return None
    filled = itertools.takewhile(lambda layer: layer.is_initialized, cache.layers)
    return [{"key": layer.keys, "value": layer.values} for layer in filled] or None
