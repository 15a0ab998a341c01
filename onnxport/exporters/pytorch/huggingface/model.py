"""A `transformers` model, with the dynamic axes that its inputs' names imply."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from onnxport.errors import ExportError, RoundTripError, TraceError, UsageError
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Results, Trace
from onnxport.exporters.pytorch.huggingface import cache, loading
from onnxport.exporters.pytorch.huggingface.axes import ALONG_SEQUENCE, giving_up_early, limits_before, specs_of
from onnxport.exporters.pytorch.huggingface.examples import BATCH, SEQUENCE, Example, Guesser
from onnxport.exporters.pytorch.model import Module
from onnxport.origin import describe
from onnxport.signature import trees
from onnxport.signature.axes import Axes, Axis
from onnxport.signature.call import Arguments, Call, Spec, from_specs, leaf_names


class Pretrained(Module):
    declares_firmly = False

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.notes += loading.NOTES.get(target, ())
        self.accepted = inspect.signature(target.forward).parameters
        self.guesser = Guesser(target, self.accepted)
        self.may_resize_images = self.may_cache = True
        self.limits: dict[str, Axis] = {}
        self.guessed: dict[str, Spec] = {}
        self.last_trace: Trace | None = None
        self.notes_before_trace: list[str] = []

    def aim_at(self, dynamic: Mapping[Any, Collection[int]]) -> None:
        self.may_cache = any(cache.is_past(str(name)) for name in dynamic)
        self.may_resize_images = any(len(axes) > 1 for name, axes in dynamic.items() if "pixel" in str(name))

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
        specs = specs_of({name: array for name, array in arrays.items() if array is not None}, {}, self.limits)
        return Arguments((), leaves | specs) if specs else None

    def _try(self, example: Example, **options: Any) -> Results:
        return self.run(from_specs(Arguments((), specs_of(example, {}, {}) | options)), list(example.values()))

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
                return specs_of(self._with_cache(example), self.guesser.varying_axes(example), self.limits)
        if rejections:
            raise UsageError(
                f"the model rejects the inputs that its config suggests ({rejections[0]}). Give an example, "
                "such as what its tokenizer or processor returns"
            )
        return {}

    def _with_cache(self, example: Example) -> Example:
        """With an empty cache, if the model generates text from text alone and keeps only keys and values."""
        is_text = example.keys() <= ALONG_SEQUENCE and "attention_mask" in example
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
        self.notes[:] = self.notes_before_trace
        if any(map(cache.is_past, self.guessed)):
            self._give_up_cache(error)
            return True
        if self._guessed_image_size():
            self.may_resize_images = False
            self.notes.append(f"The image size is fixed, as one trace does not hold for all sizes: {_cause(error)}")
            return True
        return isinstance(error, RoundTripError) and self._limit_sequences(error)

    def _guessed_image_size(self) -> bool:
        return any(Axis("height") in (spec.dims or ()) for spec in self.guessed.values())

    def _limit_sequences(self, error: RoundTripError) -> bool:
        failing = next((probe.sizes for probe in error.report.probes if not probe.ok), {})
        if self.last_trace is None or "past_sequence" in failing:
            return False
        limits = {name: x for name, x in limits_before(failing, self.last_trace).items() if x != self.limits.get(name)}
        self.limits |= limits
        self.notes += (
            f"The axis {name!r} is limited to {axis.range}, as the model's code takes another path outside that."
            for name, axis in limits.items()
        )
        return bool(limits)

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
        """A cache that is fixed at length 0 is of no use, and nor is an image size that we chose."""
        self.notes_before_trace = list(self.notes)
        with giving_up_early() if negotiable and self._guessed_image_size() else nullcontext():
            trace = self.last_trace = super().trace(lowering, call, arrays, axes, negotiable)
        needed = {"sequence", "past_sequence"} if any(map(cache.is_past, call.names)) else set()
        needed |= {"height", "width"} if self._guessed_image_size() else set()
        if fixed := sorted(needed & axes.free.keys() - trace.axes.free.keys()):
            causes = self.notes[len(self.notes_before_trace) :]
            raise TraceError(next(iter(causes), f"the model ties the axis {fixed[0]!r} to another"))
        return trace


def _cause(error: Exception) -> str:
    return (str(error) if isinstance(error, ExportError) else describe(error)).partition("\n")[0]
