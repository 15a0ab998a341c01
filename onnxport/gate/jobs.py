"""One check of the gate, and how it came out."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from onnxport.roundtrip.report import Report
from onnxport.signature.axes import Axis


@dataclass(frozen=True)
class Job:
    """One model, at one opset and on one provider. The fields are the keys of the config, with absolute paths."""

    name: str
    source: str
    folder: Path
    """The config's folder, which is the working directory of the job."""
    onnx: Path | None = None
    output: Path | None = None
    inputs: Path | None = None
    samples: tuple[Path, ...] = ()
    dynamic: dict[int | str, dict[int, Axis]] | str | None = None
    domains: dict[int | str, Any] | None = None
    opset: int = 20
    provider: str = "CPUExecutionProvider"
    framework: str | None = None
    trust_code: bool = False
    input_names: tuple[str, ...] | None = None
    output_names: tuple[str, ...] | None = None
    rtol: float | None = None
    atol: float | None = None
    thorough: bool = False
    seed: int = 0
    timeout: float = 600
    memory_mb: float | None = None
    error_margin: float = 10
    size_margin: float = 0.05

    @property
    def command(self) -> str:
        """The shell command that repeats this check by itself."""

        def near(path: Path | str) -> str:
            shown = str(path).removeprefix(f"{self.folder}{os.sep}")
            return os.path.join(".", shown) if shown.startswith("-") else shown

        words = ["onnxport", "verify" if self.onnx else "convert", near(self.source)]
        words += [near(self.onnx)] if self.onnx else ["-o", near(self.output or "gate-check.onnx")]
        words += ["--example", near(self.inputs)] if self.inputs else []
        words += (word for sample in self.samples for word in ("--sample", near(sample)))
        words += (word for text in self._axes() for word in ("--dynamic", text))
        for key, values in (self.domains or {}).items():
            words += ["--domain", f"{key}={values if isinstance(values, str) else '..'.join(map(str, values))}"]
        for name in _AS_OPTIONS:
            value = getattr(self, name)
            if value != getattr(Job, name):
                words.append("--" + name.replace("_", "-"))
                words += [] if value is True else [",".join(value) if isinstance(value, tuple) else str(value)]
        move = "" if self.folder == Path.cwd() else f"cd {shlex.quote(os.path.relpath(self.folder))} && "
        return move + shlex.join(words)

    def _axes(self) -> list[str]:
        if not isinstance(self.dynamic, dict):
            return [self.dynamic] if self.dynamic else []
        return [
            f"{key}:{place}={axis.name}" + (f":{axis.range}" if axis.is_bounded else "")
            for key, axes in self.dynamic.items()
            for place, axis in axes.items()
        ] or ["none"]


_AS_OPTIONS = "opset provider framework trust_code input_names output_names rtol atol thorough seed".split()

Status = Literal["agrees", "disagrees", "refused", "unreadable", "crashed", "timed out", "changed"]
"""`unreadable` is a source or an input that cannot be used. `changed` agrees, and differs from the baseline."""


@dataclass
class Figures:
    """What a baseline holds of a file."""

    inputs: list[str]
    outputs: list[str]
    opset: int
    size: int
    """In bytes, with external data."""
    error: float
    """The largest error on any probe, as a share of its tolerance."""


@dataclass
class Outcome:
    name: str
    status: Status
    message: str = ""
    report: Report | None = None
    figures: Figures | None = None
    seconds: float = field(default=0, compare=False)
    command: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "agrees"
