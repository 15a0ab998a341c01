"""The inner values of the model and of the file, and which of them are the same tensor.

They are paired by content, so this works on a file from any tool, whatever it fused, renamed or transposed.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx

from onnxport.origin import Origin
from onnxport.roundtrip.comparison import as_float, distance
from onnxport.roundtrip.onnx_file import OnnxFile, reachable, reads
from onnxport.roundtrip.reference import INPUT, Reference
from onnxport.roundtrip.sketches import Sketch, layouts, sketch

_SAME = {"float64": 1e-9, "float16": 1e-2, "bfloat16": 5e-2}
"""The error up to which two tensors count as the same. Other dtypes take that of float32."""
_SAME_FLOAT32 = 5e-5
_UNDERFLOW = 1e-33
"""Below this, float32 is about to lose digits."""


@dataclass(eq=False)
class Step:
    """One tensor, of the model or of the file."""

    origin: Origin
    sources: list[Step]
    sketch: Sketch | None
    name: str = ""
    """In the file."""
    twins: list[Step] = field(default_factory=list)
    error: float = math.inf
    """Against the closest tensor on the other side."""

    def __post_init__(self) -> None:
        self.is_variable: bool = self.origin is INPUT or any(source.is_variable for source in self.sources)

    @property
    def shape(self) -> tuple[int, ...] | None:
        return self.sketch.shape if self.sketch else None

    @property
    def size(self) -> int:
        return math.prod(self.sketch.shape) if self.sketch else 0


class _Recorder:
    shuffles_ties = False

    def __init__(self, keep_whole: bool) -> None:
        self.keep_whole, self.steps = keep_whole, list[Step]()

    def __call__(self, origin: Origin, sources: Sequence[int], value: np.ndarray) -> None:
        self.steps.append(Step(origin, [self.steps[number] for number in sources], sketch(value, self.keep_whole)))


def model_steps(reference: Reference, arrays: Sequence[np.ndarray], keep_whole: bool) -> list[Step]:
    recorder = _Recorder(keep_whole)
    reference(arrays, recorder)
    return recorder.steps


def mark_size_dependent(steps: Sequence[Step], elsewhere: Sequence[Step]) -> None:
    """A tensor such as `arange(n)` reads no input, and varies with them all the same."""
    if [step.origin.op for step in steps] == [step.origin.op for step in elsewhere]:
        for step, other in zip(steps, elsewhere, strict=True):
            step.is_variable |= step.shape != other.shape or any(source.is_variable for source in step.sources)


def exposing(file: OnnxFile, without: Collection[str]) -> tuple[list[str], bytes]:
    """The names of the file's inner values, and the bytes that make them outputs when appended to it."""
    varying, names = set(file.inputs), list[str]()
    for node in file.model.graph.node:
        if varying.intersection(reads(node)) and node.output[0] not in without:
            varying.update(node.output)
            names += (name for name in node.output if name and not node.op_type.startswith(("Sequence", "Optional")))
    outputs = [onnx.ValueInfoProto(name=name) for name in names if without or name not in file.outputs]
    return names, onnx.ModelProto(graph=onnx.GraphProto(output=outputs)).SerializeToString()


def file_steps(
    file: OnnxFile, feeds: dict[str, np.ndarray], sketches: dict[str, Sketch | None], keep_whole: bool
) -> list[Step]:
    steps = {name: Step(INPUT, [], sketch(array, keep_whole), name) for name, array in feeds.items()}
    for node in file.model.graph.node:
        sources = [steps[name] for name in reads(node) if name in steps and node.op_type not in ("Shape", "Size")]
        origin = Origin(node.op_type, node.name)
        steps.update((name, Step(origin, sources, sketches.get(name), name)) for name in node.output if name)
    return list(steps.values())


def relative_error(got: np.ndarray, want: np.ndarray) -> np.ndarray:
    """Along the last axis, the largest error as a share of the value plus the typical value."""
    size = np.nan_to_num(np.abs(want), nan=0, posinf=0)
    usual = np.where(size < 1e8 * np.maximum(np.min(size, -1, keepdims=True), 1), size, 0)  # not the fill of a mask
    with np.errstate(all="ignore"):
        gap = distance(*np.broadcast_arrays(got, want))
        return np.asarray(
            np.max(np.where(gap > 0, gap / (size + np.mean(usual, -1, keepdims=True) + _UNDERFLOW), 0), -1)
        )


def in_model_layout(model: Step, file: Step) -> tuple[np.ndarray, int]:
    """The whole of a file's tensor in the shape of the model's, and which of its `layouts` that took."""
    assert model.sketch and file.sketch and file.sketch.whole is not None
    layout = int(np.argmin(relative_error(file.sketch.rows, model.sketch.rows[0])))
    options = layouts(file.sketch.whole)
    fitting = [i for i, option in enumerate(options) if option.shape == model.sketch.shape]
    layout = (
        fitting[0] if len(fitting) == 1 and options[layout].shape != model.sketch.shape and not model.twins else layout
    )
    return options[layout].reshape(model.sketch.shape), layout


def error_between(model: Step, file: Step) -> float:
    assert model.sketch and file.sketch
    if model.sketch.whole is None or file.sketch.whole is None:
        return float(relative_error(file.sketch.rows, model.sketch.rows[0]).min())
    want = model.sketch.whole.reshape(-1)
    options = [option.reshape(-1) for option in layouts(file.sketch.whole)]
    if want.dtype.kind in "iub" and options[0].dtype.kind in "iub":
        return 0.0 if any(np.array_equal(option, want) for option in options) else 1.0
    errors = relative_error(file.sketch.rows, model.sketch.rows[0])
    close = [option for option, error in zip(options, errors, strict=True) if error <= max(errors.min(), 1e-3)]
    return min(float(relative_error(as_float(option), as_float(want))) for option in close)


def pair_up(model: Sequence[Step], file: Sequence[Step], strictness: float = 1) -> None:
    """Fill in the `twins` of both sides."""
    by_size: dict[int, list[Step]] = defaultdict(list)
    for step in (*model, *file):
        step.twins, step.error = [], math.inf
    for step in file:
        if step.sketch:
            by_size[step.size] += [step] * len(step.sketch.rows)
    rows = {
        size: np.concatenate([s.sketch.rows for s in dict.fromkeys(steps) if s.sketch])
        for size, steps in by_size.items()
    }
    limit = (
        max(_SAME.get(step.sketch.dtype, _SAME_FLOAT32) for step in model if step.sketch)
        if any(s.sketch for s in model)
        else 0
    )
    for step in model:
        if step.sketch and step.size in rows:
            errors = relative_error(rows[step.size], step.sketch.rows[0])
            for candidate in dict.fromkeys(
                by_size[step.size][i] for i in np.flatnonzero(errors <= limit / strictness)[:32]
            ):
                if (error := error_between(step, candidate)) <= limit / strictness:
                    step.twins.append(candidate)
                    candidate.twins.append(step)
                    step.error = min(step.error, error)


def unexplained(steps: Sequence[Step], is_proof: Callable[[Step], bool]) -> list[Step]:
    """The tensors that have no twin, and that did not go into one which `is_proof` of its sources."""

    def untwinned(step: Step) -> Iterable[Step]:
        return (source for source in step.sources if not source.twins)

    explained = reachable([step for step in steps if step.twins and is_proof(step)], untwinned)
    return [step for step in steps if step.is_variable and step.sketch and not step.twins and step not in explained]


def anchors(step: Step) -> set[Step]:
    """The nearest tensors before `step` that have twins."""
    before = reachable(step.sources, lambda earlier: () if earlier.twins else earlier.sources)
    return {earlier for earlier in before if earlier.twins and earlier.is_variable}
