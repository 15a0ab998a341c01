"""`export` and `verify`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, overload

from onnxport import building, verifying
from onnxport.delivering import Delivery
from onnxport.errors import RoundTripError, TraceError, UnsupportedOpError, UsageError
from onnxport.exporters import opening, sources
from onnxport.exporters.selection import Selection
from onnxport.exporters.subject import Subject
from onnxport.files import staging
from onnxport.garbage import only_new_objects
from onnxport.results import ExportResult, Inspection
from onnxport.roundtrip import worker as workers
from onnxport.roundtrip.onnx_file import OnnxFile
from onnxport.roundtrip.report import Report
from onnxport.signature.axes import Axes
from onnxport.validation import Validation

OPSETS = range(18, 24)

FilePath = str | os.PathLike[str]


def _check_opset(opset: object) -> None:
    if not isinstance(opset, int) or opset not in OPSETS:
        advice = (
            ". Pass 18, which onnxruntime loads since version 1.14. For an older runtime, lower the file afterwards "
            "with onnx.version_converter, and check it with onnxport verify"
            if isinstance(opset, int) and opset < OPSETS[0]
            else ""
        )
        raise UsageError(f"opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset!r}{advice}")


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
    large_model: bool = False,
    **options: Any,
) -> ExportResult | Inspection:
    """Export a model to ONNX, and check the file against the model in onnxruntime.

    `model` is a live model, a function or the path of a saved model, and `inputs` is one example. With
    `onnx_export=False` the model is only traced and described. `options` takes the further options of `verify`.
    Raises an `ExportError`, and then writes nothing. See docs/usage.md for each option.
    """
    _check_opset(opset)
    selection = Selection.taken_from(options)
    validation = Validation.of("export", samples=samples, rtol=rtol, atol=atol, **options)
    if not (validate and onnx_export):
        validation.refuse_if_set("validate=False" if onnx_export else "onnx_export=False")
    target = staging.destination(path) if path is not None and onnx_export else None
    if target and sources.is_source(model) and target == Path(model).expanduser().resolve():
        raise UsageError(f"{path} is the model itself. Name another file to write")
    with only_new_objects(), workers.running() as worker:
        if validate and onnx_export:
            worker.start()
        delivery = Delivery(path, large_model, validation, worker if validate else None)

        def attempt(opened: opening.Opened) -> ExportResult | Inspection:
            subject = opened.subject(input_names, output_names)
            names = building.chosen_names(input_names, subject.call.names, "input")
            axes = subject.axes(dynamic, names)
            negotiable = dynamic == "auto" or (dynamic is None and not subject.model.declares_firmly)
            validation.progress("tracing")
            job = building.Job(subject, axes, negotiable, opset, names, output_names)
            return delivery.run(subject, building.build(job), names) if onnx_export else building.inspect(job)

        with opening.opened(model, inputs, framework, trust_code, selection, validation.progress) as opened:
            if isinstance(dynamic, Mapping):
                opened.model.aim_at(dynamic)
            while True:
                try:
                    return attempt(opened)
                except (TraceError, UnsupportedOpError, RoundTripError) as error:
                    if isinstance(error, RoundTripError) and opened.model.outgrow(error.report):
                        continue
                    if isinstance(dynamic, Mapping) or not opened.model.retreat(error):
                        raise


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
    **options: Any,
) -> Report:
    """Check an ONNX file from any tool against its model. The report is returned also if they disagree.

    `options` takes `domains`, `thorough`, `seed`, `provider`, `timeout`, `reproducer`, `inner_values` and `progress`
    (docs/validation.md), and `tag`, `signature_def`, `concrete_function`, `checkpoint`, `input_tensors`,
    `output_tensors`, `inputs_as_nchw` and `outputs_as_nchw` (docs/from-tf2onnx.md).
    """
    selection = Selection.taken_from(options)
    validation = Validation.of("verify", samples=samples, rtol=rtol, atol=atol, **options)
    if not sources.is_source(onnx_path):
        raise UsageError(f"onnx_path must be the path of an ONNX file, not a {type(onnx_path).__name__}")
    with only_new_objects(), workers.running() as worker:
        worker.start()
        file = OnnxFile.read(Path(onnx_path).expanduser().absolute())

        def attempt(subject: Subject) -> Report:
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
                guards = subject.guards(axes) if axes.free else []
            return validation.run(
                worker, subject, file, names, list(filter(None, outputs)), axes, guards, validation.tolerance
            )

        with opening.opened(model, inputs, framework, trust_code, selection, validation.progress) as opened:
            opened.model.aim_at(verifying.dynamic_places(file))
            while opened.model.outgrow(report := attempt(opened.subject())):
                pass
            return report
