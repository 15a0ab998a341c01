"""A .mindir file, which MindSpore's GraphCell runs as the reference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np

from onnxport.errors import UsageError
from onnxport.exporters.mindspore import mindir, tensors, watching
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
        self._run: Callable[[Sequence[np.ndarray]], Any] | None = None

    def declared(self, given: Arguments | None) -> Arguments:
        return Arguments(tuple(self._program.specs()), {})

    def known_trace(self, arrays: Sequence[np.ndarray]) -> mindir.Program:
        return self._program

    def invoke(self, call: Call, arrays: Sequence[np.ndarray]) -> Any:
        """GraphCell cannot compile every dynamic graph that MindSpore saves. Its primitives then run one at a time."""
        if self._run is None:
            try:
                cell = self._cell(arrays)
                self._run = lambda arrays: cell(*map(tensors.to_tensor, arrays))
                return self._run(arrays)
            except RuntimeError:
                self._run = None
                result = watching.run(self._program, arrays, None)
                self._run = lambda arrays: watching.run(self._program, arrays, None)
                self.notes.append("MindSpore's GraphCell fails on this file, so the reference ran it op by op.")
                return result
        return self._run(arrays)

    def _cell(self, arrays: Sequence[np.ndarray]) -> Any:
        """Once, for the declared shapes: a second compilation fails if the graph has a branch."""
        cell = ms.nn.GraphCell(ms.load(str(self.path)))
        types = zip(arrays, self._program.main.inputs.values(), strict=True)
        cell.set_inputs(*(tensors.symbolic(x, [None] * x.ndim if dims is None else dims) for x, (_, dims) in types))
        return cell

    def program(
        self, call: Call, arrays: Sequence[np.ndarray], shapes: Sequence[tuple[int | str, ...]]
    ) -> mindir.Program:
        return self._program
