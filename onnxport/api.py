"""`export` and `verify`."""

from __future__ import annotations

import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, overload

from onnxport import building, verifying
from onnxport.errors import RoundTripError, TraceError, UsageError
from onnxport.exporters import frameworks, sources
from onnxport.exporters.subject import Subject
from onnxport.files import staging, writing
from onnxport.garbage import only_new_objects
from onnxport.patterns.graph.inference import type_from_proto
from onnxport.results import ExportResult, Inspection
from onnxport.roundtrip import worker as workers
from onnxport.roundtrip.onnx_file import OnnxFile
from onnxport.roundtrip.report import Report
from onnxport.signature.axes import Axes
from onnxport.validation import Validation

OPSETS = range(18, 24)

FilePath = str | os.PathLike[str]


@contextmanager
def _subject(
    model: Any, inputs: Any, framework: str | None, trust_code: bool, progress: Callable[[str], None]
) -> Iterator[Subject]:
    if sources.is_source(model):
        progress("loading the model")
        model, example = sources.load(model, trust_code=trust_code)
        inputs = example if inputs is None else inputs
    if sources.is_source(inputs):
        raise UsageError(f"inputs must be tensors, not {inputs!r}. To name the file, pass path={inputs!r}")
    wrapped = frameworks.wrap(model, inputs, framework)
    with wrapped.borrowed():
        progress("running the model")
        yield Subject(wrapped, inputs)


@overload
def export(
    model: Any, inputs: Any = None, path: FilePath | None = None, *, onnx_export: Literal[True] = True, **options: Any
) -> ExportResult: ...
@overload
def export(
    model: Any, inputs: Any = None, path: FilePath | None = None, *, onnx_export: Literal[False], **options: Any
) -> Inspection: ...
def export(
    model: Any,
    inputs: Any = None,
    path: FilePath | None = None,
    *,
    onnx_export: bool = True,
    dynamic: Mapping[Any, Any] | str | None = None,
    samples: Sequence[Any] = (),
    opset: int = 20,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    validate: bool = True,
    framework: str | None = None,
    trust_code: bool = False,
    **checking: Any,
) -> ExportResult | Inspection:
    """Export a model to ONNX, and check the file against the model in onnxruntime.

    `model` is a live model, a function or the path of a saved model, and `inputs` is one example. With
    `onnx_export=False` the model is only traced and described. `checking` takes the further options of `verify`.
    Raises an `ExportError`, and then writes nothing. See docs/usage.md for each option.
    """
    if not isinstance(opset, int) or opset not in OPSETS:
        raise UsageError(f"opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset!r}")
    validation = Validation.of("export", samples=samples, rtol=rtol, atol=atol, **checking)
    if not (validate and onnx_export):
        validation.refuse_if_set("validate=False" if onnx_export else "onnx_export=False")
    target = staging.destination(path) if path is not None and onnx_export else None
    if target and sources.is_source(model) and target == Path(model).expanduser().resolve():
        raise UsageError(f"{path} is the model itself. Name another file to write")
    with only_new_objects(), workers.running() as worker:
        if validate and onnx_export:
            worker.start()
        with _subject(model, inputs, framework, trust_code, validation.progress) as subject:
            names = building.chosen_names(input_names, subject.call.names, "input")
            axes = subject.axes(dynamic, names)
            negotiable = dynamic == "auto" or (dynamic is None and not subject.model.declares_firmly)
            validation.progress("tracing")
            if not onnx_export:
                return building.inspect(subject, axes, negotiable, opset, names, output_names)
            built = building.build(subject, axes, negotiable, opset, names, output_names)
            holder = None if target else tempfile.TemporaryDirectory(prefix="onnxport-")
            destination = target or Path(holder.name if holder else "", "model.onnx")
            with staging.aside(destination) as staged:
                if validate:
                    worker.guard(str(staged.parent))
                validation.progress("writing")
                with staging.writing(destination):
                    writing.write(built.draft, staged)
                weights = [writing.header(*weight) for weight in built.draft.weights.items()]
                file = OnnxFile(staged, built.draft.outline, weights, built.draft.origins)
                report = Report(validated=False, notes=subject.model.notes)
                if validate:
                    tolerance = dataclasses.replace(validation.tolerance, is_narrowed=built.is_narrowed)
                    report = validation.run(
                        worker,
                        subject,
                        file,
                        names,
                        built.output_names,
                        built.trace.axes,
                        built.trace.guards,
                        tolerance,
                    )
                    worker.release()
                if not report.ok:
                    raise RoundTripError(report)
    return ExportResult(
        None if path is None else Path(path),
        report,
        [building.tensor(name, type_) for name, type_ in file.inputs.items()],
        [building.tensor(value.name, type_from_proto(value.type)) for value in file.model.graph.output],
        destination,
        holder,
    )


def verify(
    model: Any,
    onnx_path: FilePath,
    inputs: Any = None,
    *,
    dynamic: Mapping[Any, Any] | str | None = None,
    samples: Sequence[Any] = (),
    rtol: float | None = None,
    atol: float | None = None,
    framework: str | None = None,
    trust_code: bool = False,
    **checking: Any,
) -> Report:
    """Check an ONNX file from any tool against its model. The report is returned also if they disagree.

    `checking` takes `domains`, `thorough`, `seed`, `provider`, `timeout`, `reproducer`, `inner_values` and
    `progress`. See docs/validation.md.
    """
    validation = Validation.of("verify", samples=samples, rtol=rtol, atol=atol, **checking)
    if not sources.is_source(onnx_path):
        raise UsageError(f"onnx_path must be the path of an ONNX file, not a {type(onnx_path).__name__}")
    with only_new_objects(), workers.running() as worker:
        worker.start()
        file = OnnxFile.read(Path(onnx_path).expanduser().absolute())
        with _subject(model, inputs, framework, trust_code, validation.progress) as subject:
            try:
                names = verifying.matched(subject.call.names, list(file.inputs), "input")
                outputs = verifying.matched(subject.output_names, file.outputs, "output")
            except verifying.Mismatch as mismatch:
                return Report(problem=str(mismatch))
            shown = [name or own for name, own in zip(names, subject.call.names, strict=True)]
            shapes = [array.shape for array in subject.example]
            axes = (
                Axes.of(shown, shapes, verifying.claimed_axes(file, names, shapes))
                if dynamic is None
                else subject.axes(dynamic, shown)
            )
            guards = []
            with suppress(TraceError):  # a model that cannot be traced can still be probed
                guards = subject.model.guards(subject.call, subject.example, axes) if axes.free else []
            return validation.run(
                worker, subject, file, names, list(filter(None, outputs)), axes, guards, validation.tolerance
            )
