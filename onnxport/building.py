"""From a model to a draft of its file: trace, rewrite, optimise and name."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from onnxport import arrays, dtypes, passes
from onnxport.errors import TraceError, UnsupportedOpError, UsageError
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Trace
from onnxport.exporters.subject import Subject
from onnxport.files import naming
from onnxport.flag import exporting
from onnxport.patterns import checks, complex
from onnxport.patterns.graph import Builder, Type, Value, schemas
from onnxport.patterns.graph.value import is_anonymous
from onnxport.results import Inspection, Tensor
from onnxport.roundtrip import probes
from onnxport.roundtrip.comparison import distance
from onnxport.signature import guards
from onnxport.signature.axes import Axes

RANGES_KEY = "onnxport.ranges"
"""In the file's metadata: the range of each bounded axis, as JSON."""


@dataclass
class Job:
    """What to build."""

    subject: Subject
    axes: Axes
    negotiable: bool
    """Whether an axis that the model fixes may become static."""
    opset: int
    input_names: list[str]
    output_names: Sequence[str] | None


@dataclass
class Built:
    draft: naming.Draft
    trace: Trace
    output_names: list[str]
    is_narrowed: bool


def chosen_names(given: Sequence[str] | None, own: Sequence[str], kind: str, taken: Sequence[str] = ()) -> list[str]:
    """The user's names, or else the model's own, made unique."""
    if given is None:
        names = naming.Names(taken)
        return [names.claim(name) for name in own]
    if isinstance(given, str) or len(given) != len(own) or not all(isinstance(name, str) and name for name in given):
        raise UsageError(
            f"{kind}_names must list one name for each of the {len(own)} {kind}s ({', '.join(own)}), not {given!r}"
        )
    if repeated := [name for name in given if [*given, *taken].count(name) > 1]:
        raise UsageError(f"{kind}_names repeats {repeated[0]!r}. Every input and output needs a name of its own")
    return list(given)


def _trace(job: Job, flag: bool) -> tuple[Lowering, Trace, list[str]]:
    """The last is the names of the outputs."""
    lowering = Lowering(job.opset)
    with exporting(flag):
        trace = job.subject.trace(lowering, job.axes, job.negotiable)
    return lowering, trace, chosen_names(job.output_names, trace.names, "output", job.input_names)


def tensor(name: str, type_: Type) -> Tensor:
    dims = None if type_.dims is None else [None if is_anonymous(dim) else dim for dim in type_.dims]
    return Tensor(name, dtypes.word(type_.dtype), dims)


def inspect(job: Job) -> Inspection:
    subject, (lowering, trace, names) = job.subject, _trace(job, flag=False)
    lowering.op.finish(_real_outputs(lowering.op, trace))
    rows = zip(job.input_names, subject.example, trace.axes.shapes, strict=True)
    return Inspection(
        subject.model.framework,
        [tensor(name, Type(dtypes.of(array), dims)) for name, array, dims in rows],
        [tensor(name, value.tensor_type) for name, value in zip(names, trace.outputs, strict=True)],
        dict(lowering.op_counts.most_common()),
        lowering.unsupported(),
        subject.model.notes,
    )


def build(job: Job) -> Built:
    lowering, trace, names = _trace(job, flag=True)
    op, subject = lowering.op, job.subject
    outputs = _real_outputs(op, trace)
    for value, result in zip(outputs, map(arrays.to_file, subject.results), strict=False):
        if value.known_dims is None:  # ONNX needs the rank of an output
            op.declare(value, [None] * result.ndim)
    trace.axes = guards.within_reach(trace.guards, trace.axes, partial(probes.fits, trace.axes), subject.model.notes)
    op.finish(_within_ranges(op, trace.axes, outputs))
    if unsupported := lowering.unsupported():
        raise UnsupportedOpError(unsupported)
    passes.optimize(op)
    if not any(node.op_type in schemas.RANDOM for node in op.graph.all_nodes()):
        _refuse_if_stateful(subject)
    for op_type, origin in op.narrowed.items():
        subject.model.notes.append(f"onnxruntime has no float64 {op_type}, so {origin} is computed in float32.")
    draft = naming.draft(op, job.input_names, names)
    if ranges := {axis.name: [axis.min, axis.max] for axis in trace.axes.free.values() if axis.is_bounded}:
        draft.outline.metadata_props.add(key=RANGES_KEY, value=json.dumps(ranges))
    return Built(draft, trace, names, bool(op.narrowed))


def _real_outputs(op: Builder, trace: Trace) -> list[Value]:
    return [complex.to_pairs(op, x) if isinstance(x, complex.Complex) else x for x in trace.outputs]


def _within_ranges(op: Builder, axes: Axes, outputs: list[Value]) -> list[Value]:
    for axis in (axis for axis in axes.free.values() if axis.is_bounded):
        source = next(x for x in op.graph.inputs if isinstance(x, Value) and axis.name in x.dims)
        length = op.dim(source, source.dims.index(axis.name))
        fits = op.And(op.GreaterOrEqual(length, axis.min), axis.max is None or op.LessOrEqual(length, axis.max))
        outputs = checks.require(op, fits, f"axis {axis.name} must be in {axis.range}", outputs)
    return outputs


def _refuse_if_stateful(subject: Subject) -> None:
    """A file gives the same result for the same input. A model that reads what its last call wrote does not."""
    changed = sorted(subject.model.changed_state)
    if not changed:
        return
    pairs = zip(subject.run(subject.example, times=2), subject.results, strict=True)
    if any(second.shape != first.shape or distance(second, first).any() for second, first in pairs):
        raise TraceError(
            f"the model keeps state between calls: it changes {', '.join(changed[:5])}, and its second call gives "
            "another result than its first. A file has no state, so make that an input and an output of the model"
        )
