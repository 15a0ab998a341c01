"""After a probe has failed: who is at fault, where, and what to do."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from onnxport.processes import Failed
from onnxport.roundtrip import inner, locating
from onnxport.roundtrip.inner import Step
from onnxport.roundtrip.onnx_file import OnnxFile
from onnxport.roundtrip.probes import Planner, Probe
from onnxport.roundtrip.reference import Reference, Rejected
from onnxport.roundtrip.report import Fault, Report
from onnxport.roundtrip.reproducer import Cut
from onnxport.roundtrip.session import Session
from onnxport.roundtrip.sketches import layouts
from onnxport.signature.guards import turns

_MAX_STOPS = 8


def of_error(file: OnnxFile, message: str) -> Fault:
    """onnx and onnxruntime name the node that fails."""
    node = file.failing_node(message)
    fault = Fault(node=f"{node.op_type} {node.name!r}" if node else "")
    if origin := node and file.origin(node.name):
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


def _file_steps(session: Session, probe: Probe) -> tuple[list[Step], list[str]]:
    """The file's inner values as far as it runs, and the results of the nodes at which it stops."""
    stops: list[str] = []
    while True:
        try:
            return next(session.steps([probe.arrays], True, session.file.downstream(stops))), stops
        except Failed as failure:
            node = session.file.failing_node(str(failure))
            if node is None or len(stops) > _MAX_STOPS:
                raise
            stops += node.output


def of_graph(
    session: Session, reference: Reference, probe: Probe, example: Probe, wrong: dict[str, np.ndarray], report: Report
) -> tuple[Fault, Cut]:
    """`wrong` holds the model's values for the outputs that differ."""
    fault, cut = Fault(), Cut(session.feeds(probe.arrays), wrong)
    with suppress(Failed, Rejected):  # the verdict stands, also where its place cannot be found
        file, stops = _file_steps(session, probe)
        model = inner.model_steps(reference, probe.arrays, keep_whole=True)
        if probe.sizes != example.sizes:
            inner.mark_size_dependent(model, inner.model_steps(reference, example.arrays, keep_whole=False))
        parting = locating.find(model, file, stops or list(wrong))
        parting.first = parting.first or next((s for s in reversed(model) if _is_among(s, wrong.values())), None)
        fault, report.inner_values = locating.fault(parting, session.file), locating.profile(model, file)
        if parting.model and parting.file:
            right = {s.name: s.sketch.whole for s in file if s.twins and s.sketch and s.sketch.whole is not None}
            cut = Cut(cut.inputs | right, {parting.file.name: _in_file_layout(parting.model, parting.file)})
    fault.advice.append("The fault is in the graph: it remains with onnxruntime's optimiser off.")
    return fault, cut


def _is_among(step: Step, arrays: Iterable[np.ndarray]) -> bool:
    whole = step.sketch.whole if step.sketch else None
    return whole is not None and any(
        whole.shape == array.shape and whole.tobytes() == array.tobytes() for array in arrays
    )


def _in_file_layout(model: Step, file: Step) -> np.ndarray:
    assert model.sketch and file.sketch and model.sketch.whole is not None and file.sketch.whole is not None
    expected = np.empty_like(file.sketch.whole)
    view = layouts(expected)[inner.in_model_layout(model, file)[1]]
    view[...] = model.sketch.whole.reshape(view.shape)
    return expected


def about_sizes(planner: Planner, probe: Probe, report: Report) -> list[str]:
    """The guards that a failing probe breaks, and the range in which the trace holds."""
    advice = []
    for guard in planner.broken(probe.sizes)[:3]:
        advice.append(
            f"The trace holds only while {guard.text}" + (f", as tested at {guard.line}." if guard.line else ".")
        )
        ends = sorted(turns(guard, planner.axes), key=lambda turn: turn.outside)
        bounds = [f"{'min' if outside < inside else 'max'}={inside}" for _, inside, outside in ends]
        if len(guard.axes) == 1 and bounds:
            stated = f"onnxport.Axis({guard.axes[0]!r}, {', '.join(bounds)})"
            advice.append(f"State that range with {stated}, or write that code without the test.")
    passed = [result.sizes for result in report.probes if result.status in ("agrees", "unstable")]
    untried = [(name, size) for name, size in probe.sizes.items() if size < 2 and all(s[name] != size for s in passed)]
    if untried and not advice:
        name, size = untried[0]
        advice.append(
            f"If the model treats {name}={size} apart{', as squeeze() does' * size}, the trace holds "
            f"from {size + 1} up. State that with onnxport.Axis({name!r}, min={size + 1}), "
            "or write that code for every size."
        )
    return advice
