"""A model seen through a selection: chosen inputs and outputs in a chosen order, some with their channels first."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.errors import UsageError
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Model, Results, Trace
from onnxport.exporters.selection import Selection, Shape, bare
from onnxport.exporters.subject import Subject
from onnxport.patterns.graph import Value
from onnxport.roundtrip.reference import Watcher
from onnxport.signature import trees
from onnxport.signature.axes import Axes
from onnxport.signature.call import Arguments, Call, Spec
from onnxport.signature.declaring import Declarer
from onnxport.signature.guards import Guard

_TO_NCHW, _TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


class Arranged(Subject):
    """The user's example and samples are as the model takes them. All else is as the file has it."""

    def __init__(
        self,
        model: Model,
        inputs: Any,
        selection: Selection,
        input_names: Sequence[str] | None,
        output_names: Sequence[str] | None,
    ) -> None:
        self.selection, self._new_input_names, self._new_output_names = selection, input_names, output_names
        self._turned: set[str] = set()
        """The inputs that have their channels first in the file."""
        super().__init__(model, inputs)

    def _declared(self, given: Arguments | None) -> Arguments | None:
        declared, chosen = self.model.declared(given), self.selection.input_tensors
        if declared is None and any(shape is not None for shape in chosen.values()):
            raise UsageError("the model declares no inputs whose shapes could be set. Give an example, and --dynamic")
        if declared is None or not chosen:
            return declared
        specs = [leaf for _, leaf in trees.leaves(declared) if isinstance(leaf, Spec)]
        declarer, order = Declarer(), self._input_order([spec.name for spec in specs])
        rows = zip(order, chosen.items(), strict=True)
        changed = {specs[i]: _reshaped(specs[i], name, shape, declarer) for i, (name, shape) in rows}
        return trees.mapped(declared, lambda leaf: changed[leaf] if isinstance(leaf, Spec) else leaf)

    def _input_order(self, names: Sequence[str]) -> list[int]:
        order = _positions(self.selection.input_tensors or names, names, None, "--inputs", "input")
        if left_out := [name for position, name in enumerate(names) if position not in order]:
            raise UsageError(f"--inputs must name every input of the model, and leaves out {', '.join(left_out)}")
        return order

    def _call_of(self, declared: Arguments) -> Call:
        call = super()._call_of(declared)
        call = call.reordered(self._input_order(call.names))
        return self._channels_first(call, [len(spec.dims or ()) for spec in call.specs])

    def _bind(self, inputs: Any) -> tuple[Call, list[np.ndarray]]:
        call, arrays = super()._bind(inputs)
        order = self._input_order(call.names)
        arrays = [arrays[position] for position in order]
        call = self._channels_first(call.reordered(order), [array.ndim for array in arrays])
        return call, _transposed(arrays, self._turned_in(call), _TO_NCHW)

    def _channels_first(self, call: Call, ranks: Sequence[int]) -> Call:
        wanted = self._turned or self.selection.inputs_as_nchw
        aliases = None if self._turned else self._new_input_names
        turned = _positions(wanted, call.names, aliases, "--inputs-as-nchw", "input")
        for position in turned:
            _require_image(call.names[position], ranks[position])
        self._turned = {call.names[position] for position in turned}
        specs = [_turned_spec(spec) if spec.name in self._turned else spec for spec in call.specs]
        return dataclasses.replace(call, specs=specs)

    def _turned_in(self, call: Call) -> list[int]:
        return [position for position, name in enumerate(call.names) if name in self._turned]

    def _outputs(self, names: Sequence[str], values: Sequence[Any]) -> tuple[list[str], list[Any], list[int]]:
        """The names and values of the chosen outputs, and the positions of those to turn."""
        chosen = list(self.selection.output_tensors or names)
        values = [values[position] for position in _positions(chosen, names, None, "--outputs", "output")]
        turned = _positions(
            self.selection.outputs_as_nchw, chosen, self._new_output_names, "--outputs-as-nchw", "output"
        )
        return chosen, values, turned

    def _run_model(self, arrays: Sequence[np.ndarray], watcher: Watcher | None, times: int) -> Results:
        own = _transposed(arrays, self._turned_in(self.call), _TO_NHWC)
        names, results, turned = self._outputs(*super()._run_model(own, watcher, times))
        for position in turned:
            _require_image(names[position], results[position].ndim)
            if results[position].dtype.kind == "c":
                raise UsageError(f"{names[position]!r} is complex, and --outputs-as-nchw is for real images")
        return Results(names, _transposed(results, turned, _TO_NCHW))

    def trace(self, lowering: Lowering, axes: Axes, negotiable: bool) -> Trace:
        turned = self._turned_in(self.call)
        example, own_axes = _transposed(self.example, turned, _TO_NHWC), _turned_axes(axes, turned, _TO_NHWC)
        trace = self.model.trace(_TurningInputs(lowering, turned), self.call, example, own_axes, negotiable)
        names, outputs, turned_outputs = self._outputs(trace.names, trace.outputs)
        for position in turned_outputs:
            outputs[position] = lowering.op.Transpose(outputs[position], perm=_TO_NCHW)
        return dataclasses.replace(trace, outputs=outputs, names=names, axes=_turned_axes(trace.axes, turned, _TO_NCHW))

    def guards(self, axes: Axes) -> list[Guard]:
        turned = self._turned_in(self.call)
        example = _transposed(self.example, turned, _TO_NHWC)
        return self.model.guards(self.call, example, _turned_axes(axes, turned, _TO_NHWC))


class _TurningInputs(Lowering):
    """Builds the same graph as another lowering, but some of the file's inputs have their channels first."""

    def __init__(self, lowering: Lowering, turned: Collection[int]) -> None:
        vars(self).update(vars(lowering))
        self._plain, self._turned = lowering, turned

    def input(self, dtype: dtypes.DType, dims: Sequence[int | str]) -> Any:
        if len(self.op.graph.inputs) not in self._turned:
            return self._plain.input(dtype, dims)
        x = self._plain.input(dtype, [dims[axis] for axis in _TO_NCHW])
        if not isinstance(x, Value):
            raise UsageError("--inputs-as-nchw is for real images, and names a complex input")
        return self.op.Transpose(x, perm=_TO_NHWC)


def _positions(
    wanted: Collection[str], names: Sequence[str], aliases: Sequence[str] | None, option: str, kind: str
) -> list[int]:
    if list(wanted) == list(names):
        return list(range(len(names)))
    known = {bare(name): i for listed in (aliases or (), names) for i, name in enumerate(listed[: len(names)])}
    if unknown := [name for name in wanted if bare(name) not in known]:
        raise UsageError(f"{option} names {unknown[0]!r}, and the model's {kind}s are {', '.join(names)}")
    positions = [known[bare(name)] for name in wanted]
    if len(set(positions)) < len(positions):
        raise UsageError(f"{option} names one {kind} twice: {', '.join(wanted)}")
    return positions


def _require_image(name: str, rank: int) -> None:
    if rank != 4:
        raise UsageError(f"{name!r} has {rank} axes, so it cannot be NCHW. Name only tensors with 4 axes")


def _reshaped(spec: Spec, name: str, shape: Shape | None, declarer: Declarer) -> Spec:
    """A shape may fix what the model leaves open, and not the reverse."""
    own = None if spec.dims is None else [dim if isinstance(dim, int) else None for dim in spec.dims]
    fits = own is None or shape is None or len(own) == len(shape)
    if not fits or any(old not in (None, new) for old, new in zip(own or (), shape or (), strict=False)):
        shown = ",".join(str(-1 if n is None else n) for n in shape or ())
        raise UsageError(f"input {name!r} cannot have the shape [{shown}]: the model declares {spec}")
    return declarer.spec(name, spec.dtype, own if shape is None else shape)


def _turned_spec(spec: Spec) -> Spec:
    dims = spec.dims and [spec.dims[axis] for axis in _TO_NCHW]
    example = None if spec.example is None else spec.example.transpose(_TO_NCHW)
    return Spec(spec.name, spec.dtype, dims, example, spec.values)


def _transposed(arrays: Sequence[np.ndarray], positions: Collection[int], perm: list[int]) -> list[np.ndarray]:
    return [np.ascontiguousarray(a.transpose(perm)) if i in positions else a for i, a in enumerate(arrays)]


def _turned_axes(axes: Axes, positions: Collection[int], perm: list[int]) -> Axes:
    shapes = [tuple(dims[axis] for axis in perm) if i in positions else dims for i, dims in enumerate(axes.shapes)]
    return dataclasses.replace(axes, shapes=shapes)
