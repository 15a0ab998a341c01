"""A PyTorch module or function, and an exported program."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.utils import _pytree

from onnxport import dtypes
from onnxport.errors import UsageError
from onnxport.exporters import frameworks
from onnxport.exporters.lowering import Lowering
from onnxport.exporters.model import Model, Results, Trace, flat_outputs
from onnxport.exporters.pytorch import fast_path, higher_order, state, symbols, tensors, tracing, watching
from onnxport.exporters.pytorch.graph import lower_program
from onnxport.roundtrip.reference import Watcher
from onnxport.signature import trees
from onnxport.signature.axes import Axes
from onnxport.signature.call import Arguments, Call, Spec
from onnxport.signature.guards import Guard


def wrap(model: Any) -> Model:
    if isinstance(model, ExportedProgram):
        return Program(model)
    if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        raise UsageError("TorchScript is not supported. Pass the module that it was made from, or an ExportedProgram")
    if not callable(model):
        raise UsageError(f"a {type(model).__name__} is no model: pass a module, a function or an ExportedProgram")
    while isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel) or hasattr(
        model, "_orig_mod"
    ):
        model = getattr(model, "_orig_mod", None) or model.module  # wrappers for speed, with the same results
    if any(cls.__name__ == "PreTrainedModel" for cls in type(model).__mro__):
        wrapped: Model = frameworks.part("pytorch", "huggingface").Pretrained(model)
        return wrapped
    return Module(model)


class Module(Model):
    framework = "pytorch"

    def __init__(self, target: Any) -> None:
        is_module = isinstance(target, torch.nn.Module)
        super().__init__(target.forward if is_module else target)
        self.target = target
        seen = [target] if is_module else [m for m in frameworks.reach(target) if isinstance(m, torch.nn.Module)]
        self.state = state.Borrowed(seen)
        weights = itertools.chain.from_iterable(itertools.chain(m.parameters(), m.buffers()) for m in seen)
        self.device = next((weight.device for weight in weights), None)

    def to_array(self, leaf: Any) -> np.ndarray | None:
        if not isinstance(leaf, torch.Tensor):
            return None
        self.device = self.device or leaf.device
        return tensors.to_array(leaf)

    def _tensors(self, arrays: Sequence[np.ndarray]) -> list[torch.Tensor]:
        return [tensors.to_tensor(array).to(self.device) for array in arrays]

    def borrowed(self) -> AbstractContextManager[object]:
        return self.state.for_inference(self.notes, self.device)

    @contextmanager
    def sharing_cores(self) -> Iterator[None]:
        """OpenMP is ten times slower once its threads must share cores."""
        threads = torch.get_num_threads()
        torch.set_num_threads(min(threads, max(1, (os.cpu_count() or 2) // 2)))
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def invoke(self, arguments: Arguments) -> Any:
        return self.target(*arguments.args, **arguments.kwargs)

    def flat(self, call: Call, inputs: Sequence[Any]) -> tuple[list[str], list[torch.Tensor]]:
        return flat_outputs(self.invoke(call.fill(inputs)), _as_tensor)

    def run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None = None, times: int = 1) -> Results:
        results = self._run(call, arrays, watcher, times)
        if watcher is None and fast_path.may_have_failed(self.state.paths, results.arrays):
            with fast_path.off():
                return self._run(call, arrays, None, times)
        return results

    def _run(self, call: Call, arrays: Sequence[np.ndarray], watcher: Watcher | None, times: int) -> Results:
        with (
            self.state.restored(self.changed_state),
            torch.compiler.set_stance("force_eager"),
            higher_order.as_python(),
        ):
            for _ in range(times):
                torch.default_generator.manual_seed(0)
                with self.state.journal:
                    inputs = [tensor.clone() for tensor in self._tensors(arrays)]  # the journal sees that they are new
                    with watching.observed(watcher, self.state.paths, inputs):
                        names, outputs = self.flat(call, inputs)
            return Results(names, [tensors.to_array(output).copy() for output in outputs])

    def _export(self, call: Call, arrays: Sequence[np.ndarray], axes: Axes) -> tuple[ExportedProgram, list[str]]:
        names_by_count: dict[int, list[str]] = {}  # traces at other sizes may have other numbers of results

        def flat(*inputs: torch.Tensor) -> list[torch.Tensor]:
            names, outputs = self.flat(call, inputs)
            names_by_count[len(names)] = names
            return outputs

        program = tracing.trace(flat, self.state, arrays, self._tensors, axes)
        return program, names_by_count[program.call_spec.out_spec.num_leaves]

    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        program, names = self._export(call, arrays, axes)
        assumptions = symbols.Assumptions(program, axes)
        if negotiable and (ones := assumptions.broadcast_axes()):
            return self.trace(lowering, call, arrays, axes.renamed(dict.fromkeys(ones, 1)), negotiable)
        axes = assumptions.settle(negotiable, self.notes)
        inputs = [lowering.input(dtypes.of(array), dims) for array, dims in zip(arrays, axes.shapes, strict=True)]
        outputs = lower_program(lowering, program, inputs)
        return Trace(outputs, names, axes, assumptions.guards())

    def guards(self, call: Call, arrays: Sequence[np.ndarray], axes: Axes) -> list[Guard]:
        return symbols.Assumptions(self._export(call, arrays, axes)[0], axes).guards()


def _as_tensor(leaf: Any) -> torch.Tensor | None:
    if isinstance(leaf, torch.Tensor):
        return leaf
    for kinds, dtype in (
        (bool | torch.SymBool, torch.bool),
        (int | torch.SymInt, torch.int64),
        (float | torch.SymFloat, torch.float64),
    ):
        if isinstance(leaf, kinds):
            return torch.full((), leaf, dtype=dtype)
    return None


def _is_training_op(node: torch.fx.Node) -> bool:
    """Dropout that drops, or batch norm that updates its statistics."""
    schema = getattr(node.target, "_schema", None)
    given = dict(zip((parameter.name for parameter in schema.arguments), node.args, strict=False)) if schema else {}
    return bool((given.get("train") and given.get("p")) or (given.get("training") and given.get("running_mean")))


class Program(Module):
    """An ExportedProgram is a trace already, so the flag has no effect on it."""

    def __init__(self, program: ExportedProgram) -> None:
        super().__init__(program.module(check_guards=False))
        self.program = program
        self.state.sets_mode = False
        if any(map(_is_training_op, program.graph.nodes)):
            self.notes.append(
                "The program was traced in training mode, and the file computes as it does. "
                "For inference, call eval() on the model before torch.export.export."
            )

    def declared(self, given: Arguments | None) -> Arguments:
        examples = _pytree.tree_leaves(self.program.example_inputs) if self.program.example_inputs else []
        leaves = []
        for node, example in itertools.zip_longest(symbols.user_inputs(self.program), examples):
            value = node.meta["val"]
            if isinstance(value, torch.SymInt):
                raise UsageError(
                    f"the program's input {node.name!r} is a dynamic integer. Export it with a tensor there"
                )
            if isinstance(value, torch.Tensor):
                has_data = type(example) is torch.Tensor and not example.is_meta
                dims = symbols.declared_dims(self.program, value)
                value = Spec(
                    node.name, tensors.dtype_of(value.dtype), dims, tensors.to_array(example) if has_data else None
                )
            leaves.append(value)
        args, kwargs = _pytree.tree_unflatten(leaves, self.program.call_spec.in_spec)
        return Arguments(tuple(args), kwargs)

    def trace(
        self, lowering: Lowering, call: Call, arrays: Sequence[np.ndarray], axes: Axes, negotiable: bool
    ) -> Trace:
        values = [lowering.input(spec.dtype, dims) for spec, dims in zip(call.specs, axes.shapes, strict=True)]
        inputs = _pytree.tree_leaves(tuple(call.fill(values)))
        results = _pytree.tree_unflatten(lower_program(lowering, self.program, inputs), self.program.call_spec.out_spec)
        paths, outputs = zip(*trees.leaves(results), strict=True)
        return Trace(list(outputs), list(map(trees.output_name, paths)), axes)

    def guards(self, call: Call, arrays: Sequence[np.ndarray], axes: Axes) -> list[Guard]:
        return []
