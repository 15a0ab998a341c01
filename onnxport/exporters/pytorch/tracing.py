"""Captures a model as a graph of ATen ops with symbolic sizes, through `torch.export`."""

from __future__ import annotations

import io
import itertools
import logging
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.fx.experimental import _config
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.fx.proxy import TracerBase

from onnxport import arrays as boundary
from onnxport import origin
from onnxport.errors import ExportError, TraceError
from onnxport.exporters.lowering import check_size
from onnxport.exporters.pytorch import (
    fast_path,
    input_checks,
    recurrent,
    repeats,
    shortcuts,
    size_tensors,
    substitutes,
    transformers_substitutes,
)
from onnxport.exporters.pytorch.data_sizes import Remedies
from onnxport.exporters.pytorch.state import Borrowed
from onnxport.exporters.pytorch.symbols import TESTED, Assumptions
from onnxport.signature.axes import Axes, length_of


class _Flat(torch.nn.Module):
    def __init__(self, function: Callable[..., Any], roots: Sequence[torch.nn.Module], axes: Axes) -> None:
        super().__init__()
        self.function, self.roots, self.training = function, torch.nn.ModuleList(roots), False
        self.roots.training = False
        self.axes = axes

    def forward(self, *inputs: torch.Tensor) -> Any:
        named = [
            pair for dims, x in zip(self.axes.shapes, inputs, strict=True) for pair in zip(dims, x.shape, strict=True)
        ]
        sizes = {dim: size for dim, size in reversed(named) if dim in self.axes.free}
        for dim, size in named:
            if isinstance(dim, str):  # so that PyTorch knows what the axes' names say
                torch._check(size == length_of(dim, sizes))
        return self.function(*inputs)


def trace(
    function: Callable[..., Any],
    state: Borrowed,
    arrays: Sequence[np.ndarray],
    to_tensors: Callable[[Sequence[np.ndarray]], list[torch.Tensor]],
    axes: Axes,
) -> ExportedProgram:
    """At the first sizes that leave the axes free. If none do, at the first that the model accepts."""
    dynamic = tuple(
        {i: torch.export.Dim.AUTO for i, dim in enumerate(dims) if isinstance(dim, str)} for dims in axes.shapes
    )

    remedies, formulas = Remedies(), size_tensors.Formulas(state.paths)

    def remedied(*inputs: torch.Tensor) -> Any:
        with input_checks.passed(), formulas.known(), remedies.applied(), repeats.Repeats():
            return function(*inputs)

    def export(shapes: Sequence[Sequence[int]]) -> ExportedProgram:
        example = to_tensors([boundary.resized(array, shape) for array, shape in zip(arrays, shapes, strict=True)])
        is_small = any(shape[i] < 2 for shape, places in zip(shapes, dynamic, strict=True) for i in places)
        try:
            with (
                state.restored(set()),
                _quiet(),
                _recording_places(),
                fast_path.imitated(),
                shortcuts.taken(),
                recurrent.whole_layers(),
                substitutes.traceable(),
                transformers_substitutes.traceable(),
                _config.patch(backed_size_oblivious=is_small),
            ):
                module = _Flat(remedied, state.roots, axes)
                return torch.export.export(module, tuple(example), dynamic_shapes=(dynamic,) if any(dynamic) else None)
        except GuardOnDataDependentSymNode as error:
            if not remedies.learn(error):
                raise
        return export(shapes)

    programs, errors = [], []
    for shapes in _shapes_to_try(axes):
        try:
            programs.append(export(shapes))
        except Exception as error:
            errors.append(error)
            if isinstance(error, GuardOnDataDependentSymNode | ExportError):
                break
        else:
            is_alike = programs[-1].call_spec.out_spec == programs[0].call_spec.out_spec
            if is_alike and not Assumptions(programs[-1], axes).ties_axes:
                return programs[-1]
    if programs:
        return programs[0]
    raise _explained(errors[-1]) from errors[-1]


def _shapes_to_try(axes: Axes) -> Iterator[list[tuple[int, ...]]]:
    """PyTorch fixes a length of 0 or 1, also one that it derives, and ties lengths that happen to be equal."""
    small, large = dict(axes.example), dict(axes.example)
    for name, axis in axes.free.items():
        for sizes, least in ((small, 2), (large, 2 * max(axes.example[name], 4))):
            if sizes[name] < least:
                unused = next(size for size in itertools.count(least) if size not in sizes.values())
                sizes[name] = min(unused, axis.max or unused)
    grown = {name: max(size, 2) if name in axes.free else size for name, size in axes.example.items()}
    candidates = [axes.at(sizes) for sizes in (small, grown, large, axes.example) if axes.allows(sizes)]
    return (shapes for i, shapes in enumerate(candidates) if shapes not in candidates[:i])


def _explained(error: Exception) -> ExportError:
    if isinstance(error, ExportError):
        return type(error)(*error.args)
    if isinstance(error, GuardOnDataDependentSymNode):
        line = origin.user_line(origin.frames_of(error)) or "an unknown line"
        return TraceError(
            f"Python code at {line} depends on the value of a "
            "tensor, so a trace would hold for the example only.\nWrite a branch as torch.where(test, a, b) or "
            "torch.cond(test, f, g, operands), and a loop as torch.while_loop. If the test always comes out the same, "
            "state that with torch._check, or skip it under onnxport.is_exporting()"
        )
    return TraceError(
        f"PyTorch cannot trace the model: {origin.describe(error)}\n"
        "Give that code a branch that only uses tensor ops, under onnxport.is_exporting()"
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """A failing trace logs and prints its partial graph. The error says what matters."""
    logger = logging.getLogger("torch.fx.experimental.symbolic_shapes")
    with mock.patch.object(logger, "disabled", True), redirect_stderr(io.StringIO()):
        yield


@contextmanager
def _recording_places() -> Iterator[None]:
    """Note the model's line for each node and guard. PyTorch notes only lines in a `forward`, and only for nodes."""
    create_node, get_place = TracerBase.create_node, ShapeEnv._get_sloc

    def create_node_with_line(*args: Any, **kwargs: Any) -> torch.fx.Node:
        node = create_node(*args, **kwargs)
        check_size(len(node.graph.nodes))
        if node.op == "call_function" and (frame := origin.user_frame(sys._getframe())):
            node.meta["stack_trace"] = 'File "{}", line {}, in forward\n    '.format(*frame)
        return node

    def get_place_with_line(*args: Any, **kwargs: Any) -> Any:
        frame = origin.user_frame(sys._getframe())
        callees = (
            f
            for f, _ in traceback.walk_stack(sys._getframe())
            if f.f_back and (f.f_back.f_code.co_filename, f.f_back.f_lineno) == frame
        )
        is_tested = any(
            "__bool__" in (callee.f_code.co_name, getattr(callee.f_locals.get("func"), "__name__", ""))
            for callee in callees
        )
        return type(get_place(*args, **kwargs))(TESTED * is_tested, origin.user_line([frame] if frame else []))

    with (
        mock.patch.object(TracerBase, "create_node", create_node_with_line),
        mock.patch.object(ShapeEnv, "_get_sloc", get_place_with_line),
    ):
        yield
