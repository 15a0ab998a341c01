"""A `transformers` model, with the dynamic axes that its inputs' names imply."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.errors import ExportError, UsageError
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Results, Trace
from onnxport.exporters.pytorch.huggingface import cache, loading
from onnxport.exporters.pytorch.huggingface.examples import BATCH, SEQUENCE, Example, Guesser
from onnxport.exporters.pytorch.model import Module
from onnxport.origin import describe
from onnxport.signature import trees
from onnxport.signature.axes import Axes, Axis
from onnxport.signature.call import Arguments, Call, Spec, from_specs, leaf_names

_ALONG_SEQUENCE = frozenset("attention_mask bbox input_ids inputs_embeds position_ids token_type_ids".split())


def _axis_names(name: str, rank: int, has_past: bool) -> dict[int, str]:
    if cache.is_past(name):
        return {0: "batch", rank - 2: "past_sequence"}
    if name == "attention_mask" and has_past:
        return {0: "batch", rank - 1: "past_sequence + sequence"}
    if name.removeprefix("decoder_") in _ALONG_SEQUENCE or (name == "input_values" and rank == 2):
        return {0: "batch", 1: "decoder_sequence" if name.startswith("decoder_") else "sequence"}
    return {0: "batch"}


def _specs(example: Example, varying: Mapping[str, Mapping[int, str]]) -> dict[str, Spec]:
    """An axis whose length differs from that of its namesake gets its own name, unless it is a 1 that broadcasts."""
    has_past, specs = any(map(cache.is_past, example)), {}
    lengths: dict[str, int] = {}
    for name, array in example.items():
        names = _axis_names(name, array.ndim, has_past) | dict(varying.get(name, {}))
        dims: list[int | Axis] = list(array.shape)
        for place, length in enumerate(array.shape):
            if place in names and lengths.setdefault(names[place], length) == length:
                dims[place] = Axis(names[place])
            elif place in names and length != 1:
                dims[place] = Axis(f"{name}_{names[place]}")
        specs[name] = Spec(name, dtypes.of(array), dims, array)
    return specs


class Pretrained(Module):
    declares_firmly = False

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.notes += loading.NOTES.get(target, ())
        self.accepted = inspect.signature(target.forward).parameters
        self.guesser = Guesser(target, self.accepted)
        self.may_resize_images = self.may_cache = True
        self.guessed: dict[str, Spec] = {}

    def declared(self, given: Arguments | None) -> Arguments | None:
        if given is None:
            self.guessed = self._guess()
            return Arguments((), dict(self.guessed)) if self.guessed else None
        leaves = dict(zip(leaf_names(given, self.function), (leaf for _, leaf in trees.leaves(given)), strict=True))
        if any(map(cache.is_cache, leaves.values())):
            raise UsageError(
                f"a file cannot take a Cache object. Give no inputs, or pass its tensors by the names "
                f"{cache.PAST}.0.key, {cache.PAST}.0.value and so on"
            )
        if not all(name in given.kwargs or name in self.accepted for name in leaves):
            return None
        arrays = {name: leaf if isinstance(leaf, np.ndarray) else self.to_array(leaf) for name, leaf in leaves.items()}
        specs = _specs({name: array for name, array in arrays.items() if array is not None}, {})
        return Arguments((), leaves | specs) if specs else None

    def _try(self, example: Example, **options: Any) -> Results:
        return self.run(from_specs(Arguments((), _specs(example, {}) | options)), list(example.values()))

    def _guess(self) -> dict[str, Spec]:
        """The first likely example that the model accepts."""
        rejections = []
        for example in self.guesser.examples(self.may_resize_images):
            try:
                self._try(example)
            except ExportError:
                raise
            except Exception as error:
                rejections.append(f"{', '.join(example)}: {describe(error)}")
            else:
                return _specs(self._with_cache(example), self.guesser.varying_axes(example))
        if rejections:
            raise UsageError(
                f"the model rejects the inputs that its config suggests ({rejections[0]}). Give an example, "
                "such as what its tokenizer or processor returns"
            )
        return {}

    def _with_cache(self, example: Example) -> Example:
        """With an empty cache, if the model generates text from text alone and keeps only keys and values."""
        is_text = example.keys() <= _ALONG_SEQUENCE and "attention_mask" in example
        if not (self.may_cache and is_text and self.target.can_generate() and cache.parameter(self.accepted)):
            return example
        cached = {name: example[name] for name in ("input_ids", "attention_mask")}
        if "position_ids" in self.accepted:
            cached["position_ids"] = np.tile(np.arange(SEQUENCE), (BATCH, 1))
        try:
            for name, array in zip(*self._try(cached, use_cache=True), strict=True):
                if name.startswith(f"{cache.PRESENT}."):
                    cached[cache.PAST + name.removeprefix(cache.PRESENT)] = array[..., :0, :]
            self._try(cached)
        except Exception as error:
            self._give_up_cache(error)
            return example
        return cached if any(map(cache.is_past, cached)) else example

    def _give_up_cache(self, error: Exception) -> None:
        self.may_cache = False
        self.notes.append(f"The file has no cache, so give it the whole sequence at each step: {_cause(error)}")

    def retreat(self, error: ExportError) -> bool:
        if any(map(cache.is_past, self.guessed)):
            self._give_up_cache(error)
            return True
        if any(Axis("height") in (spec.dims or ()) for spec in self.guessed.values()):
            self.may_resize_images = False
            self.notes.append(f"The image size is fixed, as one trace does not hold for all sizes: {_cause(error)}")
            return True
        return False

    def invoke(self, arguments: Arguments) -> Any:
        past = {name: value for name, value in arguments.kwargs.items() if cache.is_past(name)}
        kwargs = {name: value for name, value in arguments.kwargs.items() if name not in past}
        if past:
            kwargs |= {cache.parameter(self.accepted) or cache.PAST: cache.packed(past), "use_cache": True}
        elif "use_cache" in self.accepted or getattr(self.target.config, "use_cache", False):
            kwargs.setdefault("use_cache", False)
        result = super().invoke(Arguments(arguments.args, kwargs))
        if not isinstance(result, Mapping):
            return result
        outputs = {name: value for name, value in result.items() if not cache.is_cache(value)}
        for kept in filter(cache.is_cache, result.values()) if kwargs.get("use_cache") else ():
            outputs[cache.PRESENT] = cache.unpacked(kept)
            if outputs[cache.PRESENT] is None:
                raise UsageError("the model's cache holds more than the keys and values of its own tokens")
        return outputs

    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        """A cache is of no use if its length is fixed."""
        return super().trace(lowering, call, arrays, axes, negotiable and not any(map(cache.is_past, call.names)))


def _cause(error: Exception) -> str:
    return (str(error) if isinstance(error, ExportError) else describe(error)).partition("\n")[0]
