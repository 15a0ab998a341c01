"""Has MindSpore compile a model to MindIR, in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mindspore as ms
import numpy as np
from mindspore.graph._parse.resources import convert_object_map
from mindspore.graph.api import _cell_graph_executor as compiler

from onnxport import flag
from onnxport.errors import TraceError
from onnxport.exporters.mindspore import mindir, tensors
from onnxport.origin import describe, user_line
from onnxport.signature.call import Call


class _Position(int):
    pass


def _plan(tree: Any) -> tuple[Any, ...]:
    """Nested arguments as constants that MindSpore's compiler can follow."""
    if isinstance(tree, _Position):
        return "tensor", int(tree)
    if isinstance(tree, dict):
        return "dict", tuple(map(_plan, tree.values())), tuple(tree)
    if isinstance(tree, tuple | list):
        return "list" if isinstance(tree, list) else "tuple", tuple(map(_plan, tree))
    return "constant", tree


def _filled(plan: Any, inputs: Any) -> Any:
    if plan[0] == "tensor":
        return inputs[plan[1]]
    if plan[0] == "constant":
        return plan[1]
    items = [_filled(item, inputs) for item in plan[1]]
    if plan[0] == "dict":
        return {plan[2][i]: items[i] for i in range(len(items))}
    return items if plan[0] == "list" else tuple(items)


class _Flat(ms.nn.Cell):
    """Takes flat inputs. The compiler caches by cell, so no trace passes between this one and the model."""

    def __init__(self, model: Any, call: Call) -> None:
        super().__init__(auto_prefix=False)
        self.onnxport_model = model  # see mindir.WRAPPED
        self.positional, self.keywords = map(_plan, call.fill(list(map(_Position, range(len(call.names))))))

    def construct(self, *inputs: Any) -> Any:
        return self.onnxport_model(*_filled(self.positional, inputs), **_filled(self.keywords, inputs))


@contextmanager
def flag_readable() -> Iterator[None]:
    """The compiler parses the source of what a model calls. This makes it call `is_exporting` instead."""
    convert_object_map[flag.is_exporting] = ms.ops.constexpr(flag.is_exporting, reuse_result=False)
    try:
        yield
    finally:
        convert_object_map.pop(flag.is_exporting, None)


@contextmanager
def _without_python_fallback() -> Iterator[None]:
    level = ms.get_context("jit_syntax_level")
    ms.set_context(jit_syntax_level=ms.STRICT)
    try:
        yield
    finally:
        ms.set_context(jit_syntax_level=level)


def trace(model: Any, call: Call, arrays: Sequence[np.ndarray], shapes: Sequence[Sequence[Any]]) -> mindir.Program:
    cell, inputs = _Flat(model, call), list(map(tensors.symbolic, arrays, shapes))
    try:
        with _without_python_fallback():
            phase, _ = compiler.compile(cell, *inputs, phase="export.mindir", do_convert=False)
            data = compiler._get_func_graph_proto(cell, phase, "mind_ir")
    except Exception as error:
        raise TraceError(
            f"MindSpore cannot compile the model to MindIR: {describe(error)}{_line(error)}\n"
            "Use only what its graph mode takes, or choose another branch under onnxport.is_exporting()"
        ) from error
    weights = compiler._graph_executor.get_params(phase)
    return mindir.read(data, {name: tensors.to_array(weight) for name, weight in weights.items()})


def _line(error: Exception) -> str:
    """The compiler runs none of the model's code, so only its message has the model's lines."""
    frames = [(file, int(line)) for file, line in re.findall(r"In file ([^\n:]+):(\d+)", str(error))]
    return f" ({line})" if (line := user_line(frames)) else ""
