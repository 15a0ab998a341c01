"""After a probe has failed: who is at fault, where, and what to do."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from onnxport.roundtrip import inner, locating, reproducer
from onnxport.roundtrip.inner import Step
from onnxport.roundtrip.probes import Planner, Probe
from onnxport.roundtrip.reference import Reference, Rejected
from onnxport.roundtrip.report import Fault, ProbeResult, Report
from onnxport.roundtrip.session import Session
from onnxport.roundtrip.sketches import layouts
from onnxport.roundtrip.worker import Failed


def of_error(session: Session, message: str) -> Fault:
    """onnxruntime names the node that fails."""
    named = re.search(r"(?:Name:\s?'|[Nn]ode \(|node name: |with name ')([^')]+)", message)
    origin = named and session.file.origin(named[1])
    fault = Fault(node=named[1] if named else "")
    if origin:
        fault.op, fault.scope, fault.line = origin.op, origin.scope, origin.line
    return fault


def breaking_level(session: Session, probe: Probe, agrees: Callable[[list[Any]], bool]) -> str | None:
    """The lowest level of onnxruntime's optimiser that goes wrong, if the graph is right without it."""

    def is_right(level: str) -> bool:
        try:
            return agrees(session.run_at(level, probe.arrays))
        except Failed:
            return False

    return next((level for level in ("basic", "extended") if not is_right(level)), "all") if is_right("none") else None


def of_optimiser(level: str) -> Fault:
    advice = (
        f"The fault is in onnxruntime's optimiser: the graph is right with optimisation off, and wrong from the level "
        f"{level!r} on. Try another version of onnxruntime or another opset."
    )
    return Fault(culprit="optimiser", advice=[advice])


def of_values(
    session: Session,
    reference: Reference,
    probe: Probe,
    result: ProbeResult,
    wants: Sequence[np.ndarray],
    report: Report,
    folder: Path | None,
) -> Fault:
    wrong = {
        name: want for name, want, output in zip(session.outputs, wants, result.outputs, strict=False) if not output.ok
    }
    fault, known = Fault(), session.feeds(probe.arrays)
    with suppress(Failed, Rejected):  # the verdict stands, also where its place cannot be found
        pending = session.steps([probe.arrays], keep_whole=True)
        model, file = inner.model_steps(reference, probe.arrays, keep_whole=True), next(pending)
        parting = locating.find(model, file, list(wrong))
        fault, report.inner_values = locating.fault(parting, session.file), locating.profile(model, file)
        if parting.model and parting.file:
            known |= {
                step.name: step.sketch.whole
                for step in file
                if step.twins and step.sketch and step.sketch.whole is not None
            }
            wrong = {parting.file.name: _in_file_layout(parting.model, parting.file)}
    fault.advice.append("The fault is in the graph: it remains with onnxruntime's optimiser off.")
    if folder and wrong:
        reproducer.write(folder, session.file, known, wrong, fault)
        fault.reproducer = str(folder)
    return fault


def _in_file_layout(model: Step, file: Step) -> np.ndarray:
    assert model.sketch and file.sketch and model.sketch.whole is not None and file.sketch.whole is not None
    expected = np.empty_like(file.sketch.whole)
    view = layouts(expected)[inner.in_model_layout(model, file)[1]]
    view[...] = model.sketch.whole.reshape(view.shape)
    return expected


def save_whole(folder: Path, session: Session, probe: Probe, wants: Sequence[np.ndarray], fault: Fault) -> None:
    """A reproducer for a fault that cannot be cut down to one op."""
    reproducer.write(
        folder, session.file, session.feeds(probe.arrays), dict(zip(session.outputs, wants, strict=False)), fault
    )
    fault.reproducer = str(folder)


def about_sizes(planner: Planner, probe: Probe, report: Report) -> list[str]:
    """The guards that a failing probe breaks, and the range in which the trace holds."""
    advice = []
    for guard in planner.broken(probe.sizes)[:3]:
        advice.append(
            f"The trace holds only while {guard.text}" + (f", as tested at {guard.line}." if guard.line else ".")
        )
        turns = sorted(planner.turning_points(guard), key=lambda turn: turn[2])
        bounds = [f"{'min' if outside < inside else 'max'}={inside}" for _, inside, outside in turns]
        if len(guard.axes) == 1 and bounds:
            stated = f"onnxport.Axis({guard.axes[0]!r}, {', '.join(bounds)})"
            advice.append(f"State that range with {stated}, or write that code without the test.")
    passed = [result.sizes for result in report.probes if result.status in ("agrees", "unstable")]
    ones = [name for name, size in probe.sizes.items() if size == 1 and all(sizes[name] != 1 for sizes in passed)]
    if ones and not advice:
        advice.append(
            f"If the model treats {ones[0]}=1 apart, as squeeze() does, the trace holds from 2 up. "
            f"State that with onnxport.Axis({ones[0]!r}, min=2), or write that code for every size."
        )
    return advice
