"""A model with its example, its input names and its dynamic axes settled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxport import arrays as boundary
from onnxport import dtypes
from onnxport.errors import ExportError, UsageError
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Model, Results, Trace
from onnxport.flag import exporting
from onnxport.origin import describe
from onnxport.roundtrip.reference import Rejected, Watcher
from onnxport.signature import axes as axes_module
from onnxport.signature import call as calls
from onnxport.signature import made_up
from onnxport.signature.axes import Axes, Axis
from onnxport.signature.guards import Guard


def _is_telling(result: np.ndarray) -> bool:
    """An input that is too small for the model's windows leaves nothing, or the mean of nothing."""
    return bool(result.size) and (result.dtype.kind != "f" or bool(np.isfinite(result).any()))


class Subject:
    """Arrays here are the framework's: a complex tensor is complex. `reference` speaks the file's form."""

    def __init__(self, model: Model, inputs: Any) -> None:
        self.model = model
        self.is_made_up = False
        self.example: list[np.ndarray]
        self.results: list[np.ndarray]
        self.output_names: list[str] = []
        if inputs is None:
            self._from_signature()
        else:
            self.call, self.example = self._bind(inputs)
            self.results = self._accepted(self.example, "the example")

    def _to_array(self, leaf: Any) -> np.ndarray | None:
        return np.asarray(leaf) if isinstance(leaf, np.ndarray | np.generic) else self.model.to_array(leaf)

    def _declared(self, given: calls.Arguments | None) -> calls.Arguments | None:
        return self.model.declared(given)

    def _call_of(self, declared: calls.Arguments) -> calls.Call:
        return calls.from_specs(declared)

    def _run_model(self, arrays: Sequence[np.ndarray], watcher: Watcher | None, times: int) -> Results:
        return self.model.run(self.call, arrays, watcher, times)

    def trace(self, lowering: Lowering, axes: Axes, negotiable: bool) -> Trace:
        return self.model.trace(lowering, self.call, self.example, axes, negotiable)

    def guards(self, axes: Axes) -> list[Guard]:
        return self.model.guards(self.call, self.example, axes)

    def _bind(self, inputs: Any) -> tuple[calls.Call, list[np.ndarray]]:
        given = calls.arguments(inputs, self.model.function)
        declared = self._declared(given)
        if declared is None:
            call, arrays = calls.from_example(given, self.model.function, self._to_array)
            if call.constants and not arrays:
                raise UsageError("the inputs hold no tensor. Pass NumPy arrays or the framework's tensors, not lists")
        else:
            call, arrays = calls.from_both(declared, inputs, self._to_array)
        return call, [boundary.plain(array) for array in arrays]

    def _from_signature(self) -> None:
        declared = self._declared(None)
        if declared is None:
            raise UsageError(
                "the model does not declare the shapes of its inputs, so give an example: export(model, inputs), "
                "or on the command line --example FILE.npz or a factory that returns (model, inputs)"
            )
        if shapeless := [spec.name for spec in calls.from_specs(declared).specs if spec.dims is None]:
            raise UsageError(
                f"the model declares no shape for {', '.join(shapeless)}, so give an example (--example FILE.npz), or "
                f"the shapes, as in --inputs '{shapeless[0]}[-1,28,28,3]' (input_tensors=)"
            )
        self.call = self._call_of(declared)
        self.is_made_up = any(spec.example is None for spec in self.call.specs)
        failures, accepted = [], None
        for example in made_up.examples(self.call.specs, self.model.too_short):
            try:
                accepted = example, self.run(example)
            except Rejected as rejection:
                failures.append(rejection)
            if accepted and all(map(_is_telling, accepted[1])):
                break
        if accepted is None:
            raise UsageError(f"the model rejects inputs made up from its signature: {failures[0]}. Give an example")
        self.example, self.results = accepted

    def _declared_axes(self) -> list[dict[int, Axis]]:
        declared = [
            {i: dim for i, dim in enumerate(spec.dims or ()) if isinstance(dim, Axis)} for spec in self.call.specs
        ]
        return declared or [{} for _ in self.call.names]

    def run(self, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> list[np.ndarray]:
        try:
            with exporting(False):
                names, results = self._run_model(arrays, watcher, times)
        except ExportError:
            raise
        except Exception as error:
            raise Rejected(describe(error)) from error
        self.output_names = self.output_names or names
        return list(map(boundary.plain, results))

    def _accepted(self, arrays: Sequence[np.ndarray], what: str) -> list[np.ndarray]:
        try:
            return self.run(arrays)
        except Rejected as rejection:
            shown = ", ".join(
                f"{n}: {dtypes.word(dtypes.of(a))}{list(a.shape)}" for n, a in zip(self.call.names, arrays, strict=True)
            )
            message = (
                f"the model rejects {what} ({shown}): {rejection}\nPass inputs with the shapes and dtypes that it takes"
            )
            raise UsageError(message) from rejection.__cause__

    def reference(self, arrays: Sequence[np.ndarray], watcher: Watcher | None = None) -> list[np.ndarray]:
        native = [boundary.from_file(array, like.dtype) for array, like in zip(arrays, self.example, strict=True)]
        return [boundary.to_file(result) for result in self.run(native, watcher)]

    def sample(self, inputs: Any, what: str) -> list[np.ndarray]:
        """More inputs, in the order and the dtypes of the example."""
        call, arrays = self._bind(inputs)
        if sorted(call.names) == sorted(self.call.names):
            arrays = (
                [arrays[call.names.index(name)] for name in self.call.names]
                if call.names != self.call.names
                else arrays
            )
        if len(arrays) != len(self.example) or repr(call.constants) != repr(self.call.constants):
            raise UsageError(
                f"{what} is not shaped like the example, which has the tensors {', '.join(self.call.names)}"
            )
        rows = zip(self.call.names, self.example, arrays, strict=True)
        return [calls.Spec(name, dtypes.of(like), None).fit(array) for name, like, array in rows]

    def axes(self, dynamic: Any, names: Sequence[str]) -> Axes:
        """`names` are the inputs' names in the file. `dynamic` may also use the model's own."""
        shapes = [array.shape for array in self.example]
        if dynamic is None or (dynamic == "auto" and self.call.specs and self.model.declares_firmly):
            chosen = self._declared_axes()
        elif dynamic == "auto":
            chosen = self._axes_by_trial(names)
        else:
            chosen = axes_module.parse(dynamic, list(zip(names, self.call.names, strict=True)), list(map(len, shapes)))
            for spec, axes in zip(self.call.specs if self.model.declares_firmly else (), chosen, strict=False):
                for place, axis in axes.items():
                    dim = axis if spec.dims is None else spec.dims[place]
                    if isinstance(dim, int):
                        raise UsageError(f"axis {place} of {spec.name!r} cannot be dynamic: the model declares {spec}")
                    axes[place] = axis if axis.is_bounded else Axis(axis.name, dim.min, dim.max)
        return Axes.of(names, shapes, chosen)

    def _axes_by_trial(self, names: Sequence[str]) -> list[dict[int, Axis]]:
        """Every axis that the model lets change: alone, or else together with axes of the same length."""
        chosen = self._declared_axes()
        lengths = {(i, place): n for i, array in enumerate(self.example) for place, n in enumerate(array.shape)}
        for (i, place), length in lengths.items():
            if place in chosen[i]:
                continue
            equal = [spot for spot, n in lengths.items() if n == length and spot[1] not in chosen[spot[0]]]
            groups = [[spot for spot in equal if spot[1] == place], equal]
            groups = [[(i, place)], *groups] if length > 1 else [groups[0], [(i, place)]]  # length 1 broadcasts alone
            for group in dict.fromkeys(map(tuple, groups)):
                if any(self._accepts(group, size) for size in {2 * length, length + 1} - {0}):
                    is_first = place == 0 and not any(0 in axes for axes in chosen)
                    for j, at in group:
                        chosen[j][at] = Axis("batch" if is_first else f"{names[i]}_{place}")
                    break
        return chosen

    def _accepts(self, spots: Sequence[tuple[int, int]], size: int) -> bool:
        shapes = [[size if (i, at) in spots else n for at, n in enumerate(a.shape)] for i, a in enumerate(self.example)]
        try:
            return bool(
                self.run([boundary.resized(array, shape) for array, shape in zip(self.example, shapes, strict=True)])
            )
        except Rejected:
            return False
