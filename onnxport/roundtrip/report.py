"""What the round trip tried and found."""

from __future__ import annotations

import dataclasses
import json
import os
from dataclasses import dataclass, field
from typing import Any, Literal

FORMAT_VERSION = 1

Status = Literal["agrees", "unstable", "skipped", "disagrees", "fails"]
"""`unstable` differs only where rounding decides the model's own result. `skipped` could not be run."""


@dataclass
class OutputResult:
    """`error` and `tolerance` are those of the element nearest to, or farthest past, its tolerance."""

    name: str
    ok: bool
    error: float | None
    """None if it is no finite number: another shape, a misplaced NaN, other text or a random output."""
    tolerance: float | None
    detail: str = ""


@dataclass
class ProbeResult:
    name: str
    sizes: dict[str, int]
    status: Status
    outputs: list[OutputResult] = field(default_factory=list)
    detail: str = ""

    @property
    def is_below_a_window(self) -> bool:
        """Whether onnxruntime stopped at a convolution whose kernel is larger than its input."""
        return self.status == "fails" and "Conv node" in self.detail and "Invalid input shape" in self.detail

    @property
    def ok(self) -> bool:
        return self.status not in ("disagrees", "fails")

    @property
    def title(self) -> str:
        sizes = ", ".join(f"{name}={size}" for name, size in self.sizes.items())
        return f"{self.name} ({sizes})" if sizes else self.name


@dataclass
class Element:
    """One wrong element of an op's result."""

    place: list[int]
    inputs: list[str]
    """The op's inputs at that place, where they broadcast to it."""
    model: str
    file: str


@dataclass
class Fault:
    """Where the file first goes wrong. A field is empty where it could not be found."""

    culprit: Literal["graph", "optimiser", "runtime"] = "graph"
    op: str = ""
    scope: str = ""
    line: str = ""
    inputs: list[str] = field(default_factory=list)
    result: str = ""
    node: str = ""
    elements: list[Element] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    reproducer: str = ""


@dataclass
class InnerValue:
    """The result of one op of the model, against its counterpart in the file."""

    op: str
    scope: str
    error: float
    """Relative to the tensor's own scale."""


@dataclass
class Report:
    validated: bool = True
    provider: str = "CPUExecutionProvider"
    seed: int = 0
    problem: str = ""
    """Why the file could not be run at all."""
    probes: list[ProbeResult] = field(default_factory=list)
    fault: Fault | None = None
    domains: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    not_tried: list[str] = field(default_factory=list)
    inner_values: list[InnerValue] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """False if anything was found wrong. See `validated` for whether anything was tried."""
        return not self.problem and all(probe.ok for probe in self.probes)

    @property
    def skipped(self) -> int:
        return sum(probe.status == "skipped" for probe in self.probes)

    @property
    def summary(self) -> str:
        failed = next((probe for probe in self.probes if not probe.ok), None)
        if self.problem:
            return self.problem
        if failed:
            verb = "disagrees with the model" if failed.status == "disagrees" else "does not run"
            return f"the file {verb} on the probe: {failed.title}"
        if not self.validated:
            return "the file was not validated"
        count = len(self.probes) - self.skipped
        skipped = f" ({self.skipped} more skipped)" if self.skipped else ""
        return f"the file agrees with the model on {count} probe{'s' * (count != 1)}{skipped}"

    def explain(self) -> str:
        """The verdict, and on failure its cause and place."""
        lines = [self.summary]
        for probe in (probe for probe in self.probes if not probe.ok):
            lines += [f"  {probe.detail}"] if probe.detail else []
            lines += [f"  output {output.name!r}: {output.detail}" for output in probe.outputs if not output.ok][:4]
        return "\n".join([*lines, *(_fault_lines(self.fault) if self.fault else ())])

    def rows(self) -> list[tuple[str, str, str, str, str]]:
        """Probe, output, error, tolerance and verdict. Of many outputs, only the worst of each probe."""
        rows: list[tuple[str, str, str, str, str]] = []
        for probe in self.probes:
            worst = sorted(probe.outputs, key=lambda o: (o.ok, -(o.error or 0) / (o.tolerance or 1)))
            for i, output in enumerate(probe.outputs if len(probe.outputs) <= 3 else worst[:1]):
                numbers = ["-" if number is None else f"{number:.2g}" for number in (output.error, output.tolerance)]
                verdict = "agrees" if output.ok and not probe.ok else probe.status
                rows.append(("" if i else probe.title, output.name, numbers[0], numbers[1], verdict))
            if not probe.outputs:
                rows.append((probe.title, "", "", "", probe.status))
        return rows

    def remarks(self) -> list[str]:
        return [*self.notes, *([f"Not tried: {'; '.join(self.not_tried)}."] if self.not_tried else [])]

    def table(self) -> str:
        rows = [("probe", "output", "error", "tolerance", "result"), *self.rows()] if self.probes else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.table(), *self.remarks(), self.explain()]))

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "ok": self.ok, "skipped": self.skipped, **dataclasses.asdict(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self) -> str:
        """One page that needs no other file."""
        from onnxport.roundtrip import page  # imports this module

        return page.render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write HTML if `path` ends in `.html`, and else JSON."""
        from onnxport.files.staging import write_text  # imports onnx, which a report does not need

        write_text(
            path, self.to_html() if os.fspath(path).lower().endswith((".html", ".htm")) else self.to_json() + "\n"
        )


def _fault_lines(fault: Fault) -> list[str]:
    lines = []
    if fault.op:
        place = " ".join(filter(None, [fault.scope and f"in {fault.scope}", fault.line and f"at {fault.line}"]))
        lines.append(f"First wrong op: {fault.op} {place}".rstrip())
    if fault.result:
        lines.append(f"  ({', '.join(fault.inputs)}) -> {fault.result}")
    for element in fault.elements:
        inputs = f"inputs {', '.join(element.inputs)}: " if element.inputs else ""
        lines.append(f"  at {element.place}: {inputs}the model gives {element.model}, the file {element.file}")
    if fault.node:
        lines.append(f"  ONNX node: {fault.node}")
    return [*lines, *fault.advice, *([f"Reproducer: {fault.reproducer}"] if fault.reproducer else [])]
