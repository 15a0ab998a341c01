"""The round trip: check the file, run the probes on both sides, and diagnose the first that fails."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.processes import Died, Failed
from onnxport.roundtrip import diagnosis, evidence, inner, locating, reproducer
from onnxport.roundtrip.comparison import Difference, Tolerance, compare_random, usual_size
from onnxport.roundtrip.domains import Domain, Inference
from onnxport.roundtrip.probes import Planner, Probe
from onnxport.roundtrip.reference import Reference, Rejected
from onnxport.roundtrip.report import Fault, ProbeResult, Report
from onnxport.roundtrip.reproducer import Cut
from onnxport.roundtrip.session import Session
from onnxport.signature.axes import Axes
from onnxport.signature.guards import Guard

_CHEAP_WORK = 3e7
"""Below this many weights times nodes, plus inputs times nodes, a probe costs next to nothing."""

_BARELY = 100
"""An output that moves by less than so many tolerances between two inputs would hide an inner error of 1%."""


@dataclass
class Case:
    """The model's side of a round trip. Arrays are as the file takes and gives them."""

    reference: Reference
    names: Sequence[str]
    example: Probe
    results: Sequence[np.ndarray]
    samples: Sequence[Probe]
    axes: Axes
    guards: Sequence[Guard] = ()
    domains: Mapping[int, Domain] = field(default_factory=dict)


@dataclass
class Effort:
    tolerance: Tolerance
    seed: int = 0
    thorough: bool = False
    inner_values: bool = False
    reproducer: Path | None = None
    progress: Callable[[str], None] = lambda stage: None


@dataclass
class _Run:
    probe: Probe
    wants: Sequence[np.ndarray]


class RoundTrip:
    def __init__(self, session: Session, case: Case, effort: Effort, report: Report) -> None:
        self.session, self.file, self.case, self.effort, self.report = session, session.file, case, effort, report
        self.random = [self.file.random_ops(name) for name in session.outputs]
        self.has_rnn = any(node.op_type == "RNN" for node in self.file.nodes)
        self.usual = list(map(usual_size, case.results))
        self.pair: list[_Run] = []
        """The example, and the first probe that was made up."""

    def run(self) -> None:
        self.session.begin_load()
        if problem := self.file.invalidity():
            self.report.problem = f"onnx's checker rejects the file: {problem}"
            self.report.fault = diagnosis.of_error(self.file, problem)
            return
        inference = Inference(self.file, self.case.axes)
        rows = enumerate(zip(self.session.inputs, self.case.example.arrays, strict=True))
        domains = [self.case.domains.get(i) or inference.domain(name or "", array) for i, (name, array) in rows]
        self.report.domains = dict(zip(self.case.names, map(str, domains), strict=True))
        self.planner = Planner(self.case.example.arrays, self.case.axes, domains, self.case.guards, self.effort.seed)
        self._run_probes()
        if self.report.ok:
            self._compare_inner_values()
        self._describe_coverage()

    def _goals(self) -> Iterator[Iterable[Probe]]:
        elements = sum(array.size for array in self.case.example.arrays)
        work = (self.file.weight_count + 10 * elements) * 10 + len(self.file.nodes) * 1e5
        rounds = (4 if work < _CHEAP_WORK / 4 else 1 if work < _CHEAP_WORK else 0) + 8 * self.effort.thorough
        yield from ([sample] for sample in self.case.samples)
        yield from self.planner.goals(rounds, self.effort.thorough)
        if self.effort.thorough or (rounds and self.file.origins):  # other tools do not promise an empty axis
            yield from self.planner.empty_goals()

    def _accepted(self) -> Iterator[_Run | ProbeResult]:
        yield _Run(self.case.example, self.case.results)
        for number, goal in enumerate(self._goals(), 2):
            self.effort.progress(f"validating: probe {number}")
            rejection: ProbeResult | None = None
            for probe in goal:
                try:
                    yield _Run(probe, self.case.reference(probe.arrays))
                    break
                except Rejected as cause:
                    rejection = rejection or ProbeResult(probe.name, probe.sizes, "skipped", detail=str(cause))
            else:
                yield from filter(None, [rejection])

    def _run_probes(self) -> None:
        """The worker stays one probe behind the framework, so that both are busy."""
        waiting: list[_Run | ProbeResult] = []
        for number, item in enumerate(itertools.chain(self._accepted(), [None])):
            if isinstance(item, _Run):
                self.session.begin_run(item.probe.arrays)
            waiting += [item] if item else []
            if number == 2 or (item is None and number < 2):
                try:
                    self.session.end_load()
                except Failed as failure:
                    self.report.problem = f"onnxruntime cannot load the file: {failure}"
                    self.report.fault = diagnosis.of_error(self.file, str(failure))
                    return
            while waiting and (item is None or (number >= 2 and len(waiting) > 2)):
                if not self._conclude(waiting.pop(0)):
                    return

    def _conclude(self, run: _Run | ProbeResult) -> bool:
        if isinstance(run, ProbeResult):
            self.report.probes.append(run)
            return True
        probe = run.probe
        if len(self.pair) < 2 and not (probe.is_given and self.pair):
            self.pair.append(run)
        try:
            gots = self.session.end_run()
            result = self._judge(run, gots)
            if not result.ok and self._has_empty_axis(probe) and not any(map(np.size, [*gots, *run.wants])):
                # Some of the frameworks' kernels hand an empty input back, whatever shape their result should have.
                result = ProbeResult(
                    probe.name, probe.sizes, "skipped", detail="both results are empty, in other shapes"
                )
        except Failed as failure:
            result = ProbeResult(probe.name, probe.sizes, "fails", detail=str(failure))
            # Many kernels refuse an empty tensor. That is an error and no wrong value, so it is only reported.
            is_smaller = any(size < self.planner.base[name] for name, size in probe.sizes.items())
            is_void = not any(want.size for want in run.wants) or (is_smaller and result.is_below_a_window)
            if self._has_empty_axis(probe) or (is_void and not probe.is_given):
                result.status, result.detail = "skipped", f"onnxruntime stops with an error here: {failure}"
            if isinstance(failure, Died):
                wants = dict(zip(self.session.outputs, run.wants, strict=False))
                cut = Cut(self.session.feeds(probe.arrays), wants)
                self.report.fault = None if result.ok else self._kept(Fault(culprit="runtime"), cut)
                self.report.probes.append(result)
                return False
        self.report.probes.append(result)
        if not result.ok:
            self.effort.progress("locating the fault")
            self.report.fault = self._diagnose(run, result)
        return result.ok

    def _has_empty_axis(self, probe: Probe) -> bool:
        """Whether a probe was made up to try a length of 0."""
        return not probe.is_given and any(size == 0 < self.planner.base[name] for name, size in probe.sizes.items())

    def _judge(self, run: _Run, gots: Sequence[Any]) -> ProbeResult:
        probe = run.probe
        tolerance = replace(self.effort.tolerance, rows=len(probe.arrays[0]) if probe.by_rows else 0)
        if len(gots) != len(run.wants):
            detail = f"the model gives {len(run.wants)} results here, and the file {len(gots)}"
            return ProbeResult(probe.name, probe.sizes, "disagrees", detail=detail)
        rows = list(zip(self.session.outputs, gots, run.wants, strict=True))
        differences = {
            i: Difference(*row, replace(tolerance, usual=self.usual[i]))
            for i, row in enumerate(rows)
            if not self.random[i]
        }
        doubtful = {i: d for i, d in differences.items() if d.wrong.any() and not (d.is_float and tolerance.is_stated)}
        evidence.excuse(self.case.reference, probe, doubtful, self.has_rnn)
        outputs = [differences[i].result() if i in differences else compare_random(*row) for i, row in enumerate(rows)]
        if not all(output.ok for output in outputs):
            return ProbeResult(probe.name, probe.sizes, "disagrees", outputs)
        return ProbeResult(probe.name, probe.sizes, "unstable" if doubtful else "agrees", outputs)

    def _diagnose(self, run: _Run, result: ProbeResult) -> Fault:
        wants = dict(zip(self.session.outputs, run.wants, strict=False))
        if level := diagnosis.breaking_level(self.session, run.probe, lambda gots: self._judge(run, gots).ok):
            return self._kept(diagnosis.of_optimiser(level), Cut(self.session.feeds(run.probe.arrays), wants))
        wrong = {output.name: wants[output.name] for output in result.outputs if not output.ok}
        fault = self._locate(run.probe, wrong or wants)
        fault.advice += diagnosis.about_sizes(self.planner, run.probe, self.report)
        return fault

    def _locate(self, probe: Probe, wrong: dict[str, np.ndarray]) -> Fault:
        case = self.case
        return self._kept(*diagnosis.of_graph(self.session, case.reference, probe, case.example, wrong, self.report))

    def _kept(self, fault: Fault, cut: Cut) -> Fault:
        if self.effort.reproducer and cut.expected:
            reproducer.write(self.effort.reproducer, self.file, cut, fault)
        return fault

    def _barely_responds(self) -> bool:
        """Whether an output is nearly the same for two different inputs, as that of an untrained classifier is."""
        firsts = (
            (a[: len(b)] if a.ndim and b.ndim else a, b)
            for a, b in zip(*(run.wants for run in self.pair), strict=False)
        )
        pairs = [(a, b) for a, b in firsts if a.shape == b.shape and a.size]
        floats = [(a, b) for a, b in pairs if dtypes.of(a) in dtypes.FLOATS]
        differences = [Difference("", b, a, Tolerance()) for a, b in floats or pairs]
        is_flat = [
            bool(np.all(d.gap <= _BARELY * d.allowed)) if d.want.itemsize > 2 else not d.wrong.any()
            for d in differences
        ]
        may_hide = self.file.has_layers or not self.file.upstream(self.session.outputs) & self.file.inputs.keys()
        return may_hide and (any(is_flat) if floats else bool(pairs) and all(is_flat))

    def _compare_inner_values(self) -> None:
        if len(self.pair) < 2 or any(self.random):
            return
        is_needed = self._barely_responds()
        if not (is_needed or self.effort.inner_values or self.effort.thorough):
            return
        self.effort.progress("comparing inner values")
        probes = [self.planner.smallest(run.probe) for run in self.pair]
        try:
            pending = self.session.steps([probe.arrays for probe in probes], keep_whole=False)
            model = [inner.model_steps(self.case.reference, probe.arrays, keep_whole=False) for probe in probes]
            file = list(pending)
        except (Failed, Rejected) as cause:
            self.report.not_tried.append(f"inner values ({cause})")
            return
        parting = locating.find_unseen(model, file)
        self.report.inner_values = locating.profile(model[0], file[0])
        if not is_needed:
            return
        self.report.notes.append("The outputs barely respond to the inputs, so inner values were compared too.")
        result = ProbeResult("inner values", probes[0].sizes, "disagrees" if parting else "agrees")
        self.report.probes.append(result)
        if parting:
            result.detail = "the outputs agree only because they barely respond to the inputs"
            self.report.fault = self._locate(probes[0], {})

    def _describe_coverage(self) -> None:
        report, axes = self.report, self.case.axes
        for node in {node.name: node for nodes in self.random for node in nodes}.values():
            place = self.file.origin(node.name) or f"{node.op_type} {node.name!r}"
            report.notes.append(f"{place} is random, so the outputs after it were compared in shape and dtype only.")
        if not report.ok:
            report.not_tried.append("the probes after the first failure")
            return
        ran = [probe for probe in report.probes if probe.status != "skipped"]
        for name in axes.free:
            sizes = sorted({probe.sizes[name] for probe in ran})
            report.not_tried.append(f"{name} other than {', '.join(map(str, sizes))}")
        if not self.effort.thorough and all(
            np.isfinite(a).all() for a in self.case.example.arrays if a.dtype.kind == "f"
        ):
            report.not_tried.append("NaN and infinity in the inputs")
        if not self.case.samples:
            report.not_tried.append("real samples besides the example")
