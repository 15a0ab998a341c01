"""The options of a round trip, and its start."""

from __future__ import annotations

import dataclasses
import difflib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from onnxport import arrays
from onnxport.errors import UsageError
from onnxport.exporters.subject import Subject
from onnxport.roundtrip import domains
from onnxport.roundtrip.checking import Case, Effort, RoundTrip
from onnxport.roundtrip.comparison import Tolerance
from onnxport.roundtrip.onnx_file import OnnxFile
from onnxport.roundtrip.probes import Probe
from onnxport.roundtrip.report import Report
from onnxport.roundtrip.runtime import CPU, providers
from onnxport.roundtrip.session import Session
from onnxport.roundtrip.worker import Worker
from onnxport.signature import made_up
from onnxport.signature.axes import Axes, position_of
from onnxport.signature.guards import Guard


def _silent(stage: str) -> None:
    pass


@dataclass
class Validation:
    samples: Sequence[Any] = ()
    rtol: float | None = None
    atol: float | None = None
    domains: Mapping[Any, Any] | None = None
    thorough: bool = False
    seed: int = 0
    provider: str = CPU
    timeout: float = 300
    reproducer: str | os.PathLike[str] | None = None
    inner_values: bool = False
    progress: Callable[[str], None] = _silent

    @classmethod
    def of(cls, function: str, **options: Any) -> Validation:
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - known:
            near = difflib.get_close_matches(
                name, [*known, "dynamic", "opset", "validate", "input_names", "output_names"], 1
            )
            raise TypeError(f"{function}() has no option {name!r}" + (f". Did you mean {near[0]!r}?" if near else ""))
        return cls(**options)

    def __post_init__(self) -> None:
        self.tolerance = Tolerance(self.rtol, self.atol)
        if isinstance(self.samples, Mapping) or hasattr(self.samples, "shape"):
            raise UsageError("samples must be a list, with each item shaped like inputs")
        self.samples = tuple(self.samples)
        if not isinstance(self.seed, int) or self.seed < 0:
            raise UsageError(f"seed must be a whole number, 0 or above, not {self.seed!r}")
        if not isinstance(self.timeout, Real) or not 0 < self.timeout < 1e6:
            raise UsageError(f"timeout must be a number of seconds above 0, not {self.timeout!r}")
        if not isinstance(self.domains or {}, Mapping):
            raise UsageError(f'domains must be a dict such as {{"ids": (0, 999)}}, not {self.domains!r}')
        if (
            self.reproducer is not None
            and (folder := Path(self.reproducer)).exists()
            and (folder.is_file() or any(folder.iterdir()))
        ):
            raise UsageError(f"the reproducer needs a new or empty folder, and {folder} is in use")
        spelled = {name.lower().removesuffix("executionprovider"): name for name in providers()}
        if (provider := spelled.get(str(self.provider).lower().removesuffix("executionprovider"))) is None:
            raise UsageError(
                f"the provider {self.provider} is not available. This onnxruntime has: {', '.join(providers())}"
            )
        self.provider = provider

    def refuse_if_set(self, reason: str) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.name != "progress" and (value is not None if field.default is None else value != field.default):
                raise UsageError(f"{field.name} is an option of the validation, which {reason} turns off")

    def run(
        self,
        worker: Worker,
        subject: Subject,
        file: OnnxFile,
        inputs: Sequence[str | None],
        outputs: Sequence[str],
        axes: Axes,
        guards: Sequence[Guard],
        tolerance: Tolerance,
    ) -> Report:
        names = [name or own for name, own in zip(inputs, subject.call.names, strict=True)]

        def probe(name: str, native: Sequence[Any]) -> Probe:
            sizes = axes.sizes_of(names, [array.shape for array in native], name)
            return Probe(
                name, {axis: sizes[axis] for axis in axes.free}, list(map(arrays.to_file, native)), is_given=True
            )

        example = probe(made_up.NAME if subject.is_made_up else "example", subject.example)
        samples = [
            probe(f"sample {n}", subject.sample(given, f"sample {n}")) for n, given in enumerate(self.samples, 1)
        ]
        stated = {}
        for key, domain in (self.domains or {}).items():
            position = position_of(key, list(zip(names, subject.call.names, strict=True)), "domains")
            stated[position] = domains.stated(domain, names[position], example.arrays[position], axes)
        shapes = [
            (*dims, *[2] * (array.dtype.kind == "c")) for dims, array in zip(axes.shapes, subject.example, strict=True)
        ]
        results = list(map(arrays.to_file, subject.results))
        case = Case(
            subject.reference,
            names,
            example,
            results,
            samples,
            dataclasses.replace(axes, shapes=shapes),
            guards,
            stated,
        )
        folder = None if self.reproducer is None else Path(self.reproducer)
        effort = Effort(tolerance, self.seed, self.thorough, self.inner_values, folder, self.progress)
        report = Report(provider=self.provider, seed=self.seed, notes=list(dict.fromkeys(subject.model.notes)))
        self.progress("validating")
        with subject.model.sharing_cores():
            RoundTrip(Session(worker, file, inputs, outputs, self.provider, self.timeout), case, effort, report).run()
        return report
