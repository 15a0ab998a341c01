"""Inputs that a model may accept, from the conventional names in its `forward` and its config."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from onnxport.exporters.pytorch import tensors

Example = dict[str, np.ndarray]

BATCH, SEQUENCE = 2, 7
_DECODER_SEQUENCE, _OTHER_BATCH, _FRAMES, _AUDIO_SAMPLES, _IMAGE_SIDE = 5, 3, 100, 8000, 224

_SIGNALS = ("pixel_values", "pixel_values_videos", "input_values", "input_features")


class Guesser:
    def __init__(self, model: Any, accepted: Collection[str]) -> None:
        self.model, self.accepted = model, accepted
        self.rng = np.random.default_rng(0)
        parts = (getattr(model.config, name, None) for name in model.config.sub_configs)
        self.configs = [model.config, *filter(None, parts)]

    def setting(self, *names: str) -> Any:
        """The first of these that the config or one of its parts has."""
        return next((found for c in self.configs for name in names if (found := getattr(c, name, None))), None)

    def image_size(self) -> tuple[int, int] | None:
        size = self.setting("image_size")
        if isinstance(size, dict):
            return size["height"], size["width"]
        return (size[-2], size[-1]) if isinstance(size, list | tuple) else size and (size, size)

    def examples(self, other_image_size: bool) -> Iterator[Example]:
        """The most likely first: the main input alone, then another, then text with an image or a sound."""
        kinds = [name for name in ("input_ids", *_SIGNALS) if name in self.accepted]
        kinds.sort(key=lambda name: name != self.model.main_input_name)
        mixes = [("input_ids", name) for name in kinds if name != "input_ids" and "input_ids" in kinds]
        for chosen in [*((name,) for name in kinds), *mixes]:
            batches = (_OTHER_BATCH, BATCH) if len(chosen) > 1 else (BATCH,)
            options = [
                [self._text()] if name == "input_ids" else self._signals(name, batches, other_image_size)
                for name in chosen
            ]
            for parts in itertools.product(*options, [self._decoder_text()]):
                yield {name: array for part in parts for name, array in part.items()}

    def _tokens(self, length: int) -> np.ndarray:
        """They end as a tokenizer's do, since some heads read the last token's state."""
        text_config = self.model.config.get_text_config()
        words = getattr(text_config, "vocab_size", None) or self.setting("vocab_size") or 2
        tokens = self.rng.integers(0, min(words, 1000), (BATCH, length))
        end = getattr(text_config, "eos_token_id", None)
        if isinstance(end, int) and 0 <= end < words:
            tokens[tokens == end] = (end + 1) % words
            tokens[:, -1] = end
        return tokens

    def _text(self) -> Example:
        example = {"input_ids": self._tokens(SEQUENCE), "attention_mask": np.ones((BATCH, SEQUENCE), np.int64)}
        if isinstance(types := self.setting("type_vocab_size"), int) and types > 1:
            example["token_type_ids"] = self.rng.integers(0, 2, (BATCH, SEQUENCE))
        corners = np.sort(self.rng.integers(0, 100, (BATCH, SEQUENCE, 2, 2)), axis=2)
        example["bbox"] = corners.reshape(BATCH, SEQUENCE, 4)
        return {name: array for name, array in example.items() if name in self.accepted}

    def _decoder_text(self) -> Example:
        return {"decoder_input_ids": self._tokens(_DECODER_SEQUENCE)} if "decoder_input_ids" in self.accepted else {}

    def _signals(self, name: str, batches: Collection[int], other_image_size: bool) -> list[Example]:
        shapes = self._image_shapes(other_image_size) if name.startswith("pixel") else self._sound_shapes(name)
        dtype = tensors.dtype_of(self.model.dtype).numpy()
        return [
            {name: self.rng.standard_normal((batch, *shape), np.float32).astype(dtype)}
            for shape, batch in itertools.product(shapes, batches)
        ]

    def _image_shapes(self, other_size: bool) -> list[tuple[int, ...]]:
        """If the model takes a size that is not its own, it may take any."""
        own = self.image_size() or (_IMAGE_SIDE, _IMAGE_SIDE)
        height = min(own[0], _IMAGE_SIDE)
        sizes = [(height, height + min(height, 64)), own] if other_size else [own]
        channels, frames = self.setting("num_channels") or 3, self.setting("num_frames", "frames_per_clip")
        stills = [(channels, *size) for size in sizes]
        return [*((frames, *still) for still in stills if frames), *stills]

    def _sound_shapes(self, name: str) -> list[tuple[int, ...]]:
        bins = self.setting("num_mel_bins", "feature_projection_input_dim", "input_feat_per_channel", "feature_size")
        shapes: list[tuple[int, ...]] = [(_AUDIO_SAMPLES,), (1, _AUDIO_SAMPLES)] if name == "input_values" else []
        if bins:
            shapes += [(_FRAMES, bins), (self.setting("max_length") or _FRAMES, bins), (bins, _FRAMES)]
            shapes += [(bins, 2 * positions) for positions in [self.setting("max_source_positions")] if positions]
        return list(dict.fromkeys(shapes))

    def varying_axes(self, example: Example) -> dict[str, dict[int, str]]:
        """The axes of an image or a sound that were given a length of our own choice."""
        varying: dict[str, dict[int, str]] = {}
        for name in example.keys() & _SIGNALS:
            shape = example[name].shape
            if not name.startswith("pixel"):
                varying[name] = {i: "sequence" for i, n in enumerate(shape) if n in (_FRAMES, _AUDIO_SAMPLES)}
            elif shape[-2:] != (self.image_size() or (_IMAGE_SIDE, _IMAGE_SIDE)):
                varying[name] = {len(shape) - 2: "height", len(shape) - 1: "width"}
        return varying
