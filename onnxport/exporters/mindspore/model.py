"""A MindSpore cell or function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mindspore as ms
import numpy as np

from onnxport import dtypes, flag
from onnxport.errors import TraceError, UsageError
from onnxport.exporters import frameworks
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.mindspore import kernels, tensors, tracing, watching
from onnxport.exporters.mindspore.graph import lower_program
from onnxport.exporters.mindspore.mindir import Program
from onnxport.exporters.model import Model, Results, Trace, flat_outputs
from onnxport.roundtrip.reference import Watcher
from onnxport.signature.axes import Axes
from onnxport.signature.call import Call


def wrap(model: Any) -> Model:
    if isinstance(model, ms.nn.GraphCell):
        raise UsageError("a GraphCell cannot be traced again. Pass the path of its .mindir file")
    if not callable(model):
        raise UsageError(f"a {type(model).__name__} is no model: pass a Cell, a function or a .mindir file")
    return Function(model)


class Function(Model):
    framework = "mindspore"

    def __init__(self, target: Any) -> None:
        super().__init__(target.construct if isinstance(target, ms.nn.Cell) else target)
        self.target = target
        self._names: list[str] = []
        """Of the results. MindIR keeps only their order."""
        self._plain_traces: dict[Any, Program] = {}
        """Traces that the flag had no effect on, by their input shapes."""

    def to_array(self, leaf: Any) -> np.ndarray | None:
        return tensors.to_array(leaf) if isinstance(leaf, ms.Tensor) else None

    def _cells(self) -> list[Any]:
        things = [self.target, *frameworks.reach(self.target)]
        found = [cell for top in things if isinstance(top, ms.nn.Cell) for _, cell in top.cells_and_names()]
        return list({id(cell): cell for cell in found}.values())

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        cells = self._cells()
        modes = [(cell, cell.training) for cell in cells]
        weights = [(p, tensors.to_array(p).copy()) for cell in cells for p in cell.get_parameters(expand=False)]
        try:
            for cell in cells:
                cell.add_flags(training=False)
            with tracing.flag_readable():
                yield
        finally:
            for cell, training in modes:
                cell.add_flags(training=training)
            for weight, before in weights:
                if tensors.to_array(weight).tobytes() != before.tobytes():
                    weight.set_data(tensors.to_tensor(before))

    def invoke(self, call: Call, arrays: Sequence[np.ndarray]) -> Any:
        args, kwargs = call.fill(list(map(tensors.to_tensor, arrays)))
        return self.target(*args, **kwargs)

    def run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> Results:
        program = self.known_trace(arrays)
        if watcher:
            return _results(watching.run(program or self._plain_trace(call, arrays), arrays, watcher))
        if program and kernels.has_preconditions(program):
            watching.run(program, arrays, None)  # raises unless they hold
        for _ in range(times):
            results = _results(self.invoke(call, arrays))
        self._names = results.names
        return results

    def known_trace(self, arrays: Sequence[np.ndarray]) -> Program | None:
        for shapes, program in self._plain_traces.items():
            pairs = (pair for dims, x in zip(shapes, arrays, strict=True) for pair in zip(dims, x.shape, strict=True))
            if all(isinstance(dim, str) or dim == length for dim, length in pairs):
                return program
        return None

    def _plain_trace(self, call: Call, arrays: Sequence[np.ndarray]) -> Program:
        try:
            return self.program(call, arrays, [array.shape for array in arrays])
        except TraceError as error:  # only the branch for export compiles
            raise NotImplementedError("the model cannot be run op by op") from error

    def program(self, call: Call, arrays: Sequence[np.ndarray], shapes: Sequence[tuple[int | str, ...]]) -> Program:
        program = tracing.trace(self.target, call, arrays, shapes)
        if not flag.was_seen():
            self._plain_traces[tuple(shapes)] = program
        return program

    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        inputs = [lowering.input(dtypes.of(array), dims) for array, dims in zip(arrays, axes.shapes, strict=True)]
        outputs = lower_program(lowering, self.program(call, arrays, axes.shapes), inputs)
        if len(outputs) != len(self._names):
            raise TraceError(f"the model returns {len(self._names)} tensors, and its MindIR {len(outputs)}")
        return Trace(outputs, self._names, axes)


def _results(result: Any) -> Results:
    return Results(*flat_outputs(result, _as_array))


def _as_array(leaf: Any) -> np.ndarray | None:
    if isinstance(leaf, ms.Tensor):
        return tensors.to_array(leaf).copy()  # it may be a view of a weight
    if isinstance(leaf, float):
        return np.asarray(leaf, np.float32)
    return np.asarray(leaf) if isinstance(leaf, int | np.ndarray | np.generic) else None
