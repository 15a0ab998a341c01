"""Which part of a model to export, and in which layout. These are the options that come from tf2onnx."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from onnxport.errors import UsageError

Shape: TypeAlias = list[int | None]

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")
_NAME_AND_SHAPE = re.compile(r"([^\[\]]+?)\s*(?:\[((?:\s*-?\d+\s*,)*\s*(?:-?\d+)?\s*)\])?")
_TAKEN_BY = {
    "tag": "the path of a SavedModel",
    "signature_def": "the path of a SavedModel or of a .tflite file",
    "concrete_function": "the path of a TensorFlow 2 SavedModel",
    "checkpoint": "a GraphDef or a .meta file",
}


@dataclass(frozen=True)
class Selection:
    tag: Sequence[str] | None = None
    signature_def: str | None = None
    concrete_function: int | None = None
    checkpoint: str | os.PathLike[str] | None = None
    input_tensors: Mapping[str, Shape | None] = dataclasses.field(default_factory=dict)
    output_tensors: Sequence[str] = ()
    inputs_as_nchw: Sequence[str] = ()
    outputs_as_nchw: Sequence[str] = ()

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Selection:
        """Removes its own options from the keywords of a call."""
        given = {field.name: options.pop(field.name, None) for field in dataclasses.fields(cls)}
        for option in ("output_tensors", "inputs_as_nchw", "outputs_as_nchw"):
            given[option] = _names(given[option], option)
        given["tag"] = None if given["tag"] is None else _names(given["tag"], "tag")
        given["input_tensors"] = _shapes(given["input_tensors"])
        return cls(**given)

    @property
    def rearranges(self) -> bool:
        return any([self.input_tensors, self.output_tensors, self.inputs_as_nchw, self.outputs_as_nchw])

    def refuse_all_but(self, *used: str) -> None:
        """An option for another format is refused, and not ignored."""
        for option, source in _TAKEN_BY.items():
            if option not in used and getattr(self, option) is not None:
                raise UsageError(f"--{option} ({option}=) is only for {source}. Leave it out")


def bare(name: str) -> str:
    """`x` and `x:0` are the same tensor."""
    return name.removesuffix(":0")


def _names(given: Any, option: str) -> list[str]:
    texts = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple | set) or not all(isinstance(text, str) for text in texts):
        raise UsageError(f"{option} must be a name or a list of names, not {given!r}")
    return [part.strip() for text in texts for part in _COMMA_OUTSIDE_BRACKETS.split(text) if part.strip()]


def _shapes(given: Any) -> dict[str, Shape | None]:
    pairs = given.items() if isinstance(given, Mapping) else map(_parsed, _names(given, "input_tensors"))
    shapes: dict[str, Shape | None] = {}
    for name, shape in pairs:
        if bare(name) in map(bare, shapes):
            raise UsageError(f"--inputs (input_tensors=) names {name!r} twice")
        if shape is not None and not (
            isinstance(shape, list | tuple) and all(isinstance(n, int | None) for n in shape)
        ):
            raise UsageError(f"the shape of input {name!r} must be a list such as [-1, 28, 28, 3], not {shape!r}")
        shapes[name] = None if shape is None else [None if n is None or n < 0 else n for n in shape]
    return shapes


def _parsed(text: str) -> tuple[str, list[int] | None]:
    if not (found := _NAME_AND_SHAPE.fullmatch(text)):
        raise UsageError(f"--inputs (input_tensors=) takes names such as x:0 or x:0[-1,28,28,3], not {text!r}")
    return found[1], None if found[2] is None else [int(n) for n in found[2].split(",") if n.strip()]
