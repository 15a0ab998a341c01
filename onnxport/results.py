"""What `export` returns."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnxport import arrays
from onnxport.errors import UnsupportedOp, UnsupportedOpError, UsageError
from onnxport.files import staging
from onnxport.roundtrip.report import Report
from onnxport.signature import trees


@dataclass(frozen=True)
class Tensor:
    """An input or an output. Its shape has a name for each dynamic axis, and None where it is unknown."""

    name: str
    dtype: str
    shape: list[int | str | None] | None

    def __str__(self) -> str:
        dims = ["..."] if self.shape is None else ["?" if dim is None else str(dim) for dim in self.shape]
        return f"{self.name}: {self.dtype}[{', '.join(dims)}]"


@dataclass
class Inspection:
    """What a trace with the flag off shows."""

    framework: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    op_counts: dict[str, int]
    unsupported: list[UnsupportedOp]
    notes: list[str]

    path = None
    """Nothing is written."""

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        lines = ["Inputs", *(f"  {x}" for x in self.inputs), "Outputs", *(f"  {x}" for x in self.outputs)]
        lines.append(f"{sum(self.op_counts.values())} {self.framework} ops")
        lines += (f"{count:7}  {op}" for op, count in self.op_counts.items())
        verdict = str(UnsupportedOpError(self.unsupported)) if self.unsupported else "Every op has an ONNX pattern."
        return "\n".join([*lines, *self.notes, verdict])


@dataclass
class ExportResult:
    """An exported file. Calling it runs the file in onnxruntime."""

    path: Path | None
    """None until the file is saved."""
    report: Report
    inputs: list[Tensor]
    outputs: list[Tensor]
    _file: Path = dataclasses.field(repr=False)
    _holder: object = dataclasses.field(repr=False, default=None)
    """Keeps the temporary folder of an unsaved file."""

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the very bytes that were validated."""
        target = staging.destination(path)
        staging.copy(self._file, target)
        self.path = Path(path)
        return self.path

    def to_proto(self) -> onnx.ModelProto:
        return onnx.load(self._file, format="protobuf")

    @cached_property
    def _session(self) -> Any:
        from onnxport.roundtrip import runtime

        return runtime.open_session(str(self._file), self.report.provider)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Inputs go in the file's order, or by its names. One output is an array, and several are a tuple."""
        from onnxport.roundtrip import runtime

        names = [tensor.name for tensor in self.inputs]
        given = [leaf for _, leaf in trees.leaves(args)]
        if len(args) == 1 and isinstance(args[0], Mapping) and args[0].keys() == set(names):
            given = [args[0][name] for name in names]
        feeds = dict(zip(names, given, strict=False)) | kwargs
        if len(given) + len(kwargs) != len(names) or feeds.keys() != set(names):
            raise UsageError(f"the file takes these inputs: {', '.join(map(str, self.inputs))}")
        feeds = {name: arrays.to_file(arrays.plain(_as_array(value))) for name, value in feeds.items()}
        results = runtime.run(self._session, feeds)
        return results[0] if len(results) == 1 else tuple(results)


def _as_array(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
