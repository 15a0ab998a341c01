"""Lines a file from any tool up with a model: its inputs, its outputs and its dynamic axes."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from onnxport.building import RANGES_KEY
from onnxport.roundtrip.onnx_file import OnnxFile
from onnxport.signature.axes import Axis


class Mismatch(Exception):
    """The file's inputs or outputs cannot be those of the model."""


def _bare(name: str) -> str:
    """Without the `:0` of TensorFlow, and with any separator."""
    return re.sub(r"\W", "_", name.removesuffix(":0"))


def matched(own: Sequence[str], offered: Sequence[str], kind: str) -> list[str | None]:
    """The file's name for each of the model's, by name and else by order. Tools drop the inputs that go unused."""
    by_bare = {_bare(name): name for name in offered}
    found = [by_bare.pop(_bare(name), None) for name in own]
    rest = [name for name in offered if name not in found]
    if len(rest) == found.count(None):
        return [name or rest.pop(0) for name in found]
    if (not rest and kind == "input") or (None not in found and kind == "output"):
        return found
    raise Mismatch(f"the file has the {kind}s {', '.join(offered) or 'none'}, and the model {', '.join(own) or 'none'}")


def dynamic_places(file: OnnxFile) -> dict[str, list[int]]:
    return {
        name: [place for place, dim in enumerate(type_.dims or ()) if not isinstance(dim, int)]
        for name, type_ in file.inputs.items()
    }


def claimed_axes(
    file: OnnxFile, inputs: Sequence[str | None], shapes: Sequence[Sequence[int]]
) -> list[dict[int, Axis]]:
    """The axes that the file declares to be dynamic."""
    ranges = json.loads(next((entry.value for entry in file.model.metadata_props if entry.key == RANGES_KEY), "{}"))
    lengths: dict[str, int] = {}
    chosen: list[dict[int, Axis]] = []
    for name, shape in zip(inputs, shapes, strict=True):
        chosen.append({})
        dims = file.inputs[name].dims if name else ()
        for place, (dim, length) in enumerate(zip([None] * len(shape) if dims is None else dims, shape, strict=False)):
            if not isinstance(dim, int) or dim < 0:
                is_usable = isinstance(dim, str) and dim.isidentifier() and lengths.setdefault(dim, length) == length
                chosen[-1][place] = Axis(str(dim) if is_usable else _bare(f"{name}_{place}"), *ranges.get(dim, ()))
    return chosen
