"""A .mindir file, which MindSpore's GraphCell runs as the reference."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np

from onnxport.errors import UsageError
from onnxport.exporters.mindspore import mindir, tensors
from onnxport.exporters.mindspore.model import Function
from onnxport.signature.call import Arguments, Call


def load(path: Path, trust_code: bool) -> Saved:
    return Saved(path)


class Saved(Function):
    def __init__(self, path: Path) -> None:
        if path.suffix != ".mindir":
            raise UsageError(f"MindSpore loads only files whose name ends in .mindir. Rename {path}")
        super().__init__(None)
        self.path, self._program = path, mindir.load(path)
        self._cell: Any = None

    def declared(self, given: Arguments | None) -> Arguments:
        return Arguments(tuple(self._program.specs()), {})

    def invoke(self, call: Call, arrays: Sequence[np.ndarray]) -> Any:
        """It is compiled once, for the declared shapes: a second compilation fails if the graph has a branch."""
        if self._cell is None:
            cell = ms.nn.GraphCell(ms.load(str(self.path)))
            types = zip(arrays, self._program.main.inputs.values(), strict=True)
            declared = [tensors.symbolic(x, [None] * x.ndim if dims is None else dims) for x, (_, dims) in types]
            cell.set_inputs(*declared)
            self._cell = cell
        return self._cell(*map(tensors.to_tensor, arrays))

    def program(
        self, call: Call, arrays: Sequence[np.ndarray], shapes: Sequence[tuple[int | str, ...]]
    ) -> mindir.Program:
        return self._program
