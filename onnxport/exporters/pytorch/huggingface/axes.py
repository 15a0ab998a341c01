"""The dynamic axes that the conventional names of inputs imply."""

from __future__ import annotations

from collections.abc import Mapping

from onnxport import dtypes
from onnxport.exporters.model import Trace
from onnxport.exporters.pytorch.huggingface import cache
from onnxport.exporters.pytorch.huggingface.examples import Example
from onnxport.signature.axes import Axis, Sizes
from onnxport.signature.call import Spec

ALONG_SEQUENCE = frozenset("attention_mask bbox input_ids inputs_embeds position_ids token_type_ids".split())


def _axis_names(name: str, rank: int, has_past: bool) -> dict[int, str]:
    if cache.is_past(name):
        return {0: "batch", rank - 2: "past_sequence"}
    if name == "attention_mask" and has_past:
        return {0: "batch", rank - 1: "past_sequence + sequence"}
    if name.removeprefix("decoder_") in ALONG_SEQUENCE or (name == "input_values" and rank == 2):
        return {0: "batch", 1: "decoder_sequence" if name.startswith("decoder_") else "sequence"}
    return {0: "batch"}


def specs_of(example: Example, varying: Mapping[str, Mapping[int, str]], limits: Sizes) -> dict[str, Spec]:
    """An axis whose length differs from that of its namesake gets its own name, unless it is a 1 that broadcasts."""
    has_past, specs = any(map(cache.is_past, example)), {}
    lengths: dict[str, int] = {}
    for name, array in example.items():
        names = _axis_names(name, array.ndim, has_past) | dict(varying.get(name, {}))
        dims: list[int | Axis] = list(array.shape)
        for place, length in enumerate(array.shape):
            if place in names and lengths.setdefault(names[place], length) == length:
                dims[place] = Axis(names[place], max=limits.get(names[place]))
            elif place in names and length != 1:
                dims[place] = Axis(f"{name}_{names[place]}")
        specs[name] = Spec(name, dtypes.of(array), dims, array)
    return specs


def limits_below(failing: Sizes, trace: Trace) -> Sizes:
    """The longest sequences that a trace holds for, where a longer one has failed."""
    example, limits = trace.axes.example, {}
    for name in failing.keys() & {"sequence", "decoder_sequence"}:
        guards = [guard for guard in trace.guards if name in guard.axes and guard.holds(example)]
        for length in range(example[name], failing[name]):
            if not all(guard.holds({**example, name: length + 1}) for guard in guards):
                limits[name] = length
                break
    return {name: limit for name, limit in limits.items() if limit > example[name]}
