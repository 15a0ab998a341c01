"""The errors that callers catch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxport.roundtrip.report import Report


class ExportError(Exception):
    """The export was refused. No file was written or changed."""


class UsageError(ExportError):
    """An argument is wrong, or a file cannot be read or written."""


class TraceError(ExportError):
    """The model cannot be captured as a graph that holds for all its inputs."""


@dataclass(frozen=True)
class UnsupportedOp:
    """One use of a framework op that has no ONNX pattern."""

    op: str
    operands: str
    scope: str
    line: str
    reason: str = ""


class UnsupportedOpError(ExportError):
    """Some ops have no ONNX pattern. `ops` lists every use."""

    def __init__(self, ops: Sequence[UnsupportedOp]) -> None:
        super().__init__(ops)
        self.ops = tuple(ops)

    def __str__(self) -> str:
        uses = Counter((use.op, use.reason) for use in self.ops)
        first = {(use.op, use.reason): use for use in reversed(self.ops)}
        lines = ["1 op has no ONNX pattern" if len(uses) == 1 else f"{len(uses)} ops have no ONNX pattern"]
        for key, count in uses.items():
            use = first[key]
            parts = [f"{use.op} ({use.operands})", use.scope and f"in {use.scope}", use.line]
            lines.append("  " + "   ".join(filter(None, parts)) + (f"  ({count} uses)" if count > 1 else ""))
            if use.reason:
                lines.append(f"    {use.reason}")
        return "\n".join([*lines, "Add one with @onnxport.register: see docs/custom-ops.md"])


class RoundTripError(ExportError):
    """The file does not load, does not run or disagrees with the model."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return self.report.explain()
