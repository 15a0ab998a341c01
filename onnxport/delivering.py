"""From a draft to a file in its place: write it aside, run the round trip, and move it."""

from __future__ import annotations

import copy
import dataclasses
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from onnxport import building
from onnxport.building import Built
from onnxport.errors import RoundTripError
from onnxport.exporters.subject import Subject
from onnxport.files import staging, writing
from onnxport.patterns.graph.inference import type_from_proto
from onnxport.results import ExportResult
from onnxport.roundtrip.onnx_file import OnnxFile
from onnxport.roundtrip.report import Report
from onnxport.roundtrip.worker import Worker
from onnxport.validation import Validation


@dataclass
class Delivery:
    path: str | os.PathLike[str] | None
    """Without one, the file stays in a temporary folder."""
    large_model: bool
    validation: Validation
    worker: Worker | None
    """None where the file is not validated."""

    def run(self, subject: Subject, built: Built, input_names: list[str]) -> ExportResult:
        holder = tempfile.TemporaryDirectory(prefix="onnxport-") if self.path is None else None
        destination = Path(holder.name, "model.onnx") if holder else staging.destination(self.path or "")
        with staging.aside(destination) as staged:
            report, file = self._written(subject, built, staged, destination, input_names)
            if not report.ok:
                raise RoundTripError(report)
        return ExportResult(
            None if self.path is None else Path(self.path),
            report,
            [building.tensor(name, type_) for name, type_ in file.inputs.items()],
            [building.tensor(value.name, type_from_proto(value.type)) for value in file.model.graph.output],
            destination,
            holder,
        )

    def _written(
        self, subject: Subject, built: Built, staged: Path, destination: Path, input_names: list[str]
    ) -> tuple[Report, OnnxFile]:
        draft, worker, changed = built.draft, self.worker, subject.model.changed_state
        weights = [writing.header(*weight) for weight in draft.weights.items()]
        file = OnnxFile(staged, copy.deepcopy(draft.outline), weights, draft.origins)

        def write() -> None:
            with staging.writing(destination):
                writing.write(draft, staged, self.large_model)

        self.validation.progress("writing")
        if worker is None:
            write()
            return Report(validated=False, notes=subject.model.notes), file
        tolerance = dataclasses.replace(self.validation.tolerance, is_narrowed=built.is_narrowed)
        settings = input_names, built.output_names, built.trace.axes, built.trace.guards, tolerance
        worker.guard(str(staged.parent))
        if not changed:  # the weights are written while the model runs, unless a run changes them for a moment
            with worker.after(write):
                report = self.validation.run(worker, subject, file, *settings)
        if changed:  # from the start, or found by a probe just now, so that the file may hold a passing value
            write()
            report = self.validation.run(worker, subject, file, *settings)
        worker.release()
        return report, file
