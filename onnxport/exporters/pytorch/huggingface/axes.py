"""The dynamic axes that the conventional names of inputs imply."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from unittest import mock

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.functions import Mod, PythonMod

from onnxport import dtypes, origin
from onnxport.errors import TraceError
from onnxport.exporters.model import Trace
from onnxport.exporters.pytorch.huggingface import cache
from onnxport.exporters.pytorch.huggingface.examples import Example
from onnxport.signature.axes import Axis, Sizes
from onnxport.signature.call import Spec

_MAX_TERMS = 1000

ALONG_SEQUENCE = frozenset("attention_mask bbox input_ids inputs_embeds position_ids token_type_ids".split())


def _axis_names(name: str, rank: int, has_past: bool) -> dict[int, str]:
    if cache.is_past(name):
        return {0: "batch", rank - 2: "past_sequence"}
    if name == "attention_mask" and has_past:
        return {0: "batch", rank - 1: "past_sequence + sequence"}
    if name.removeprefix("decoder_") in ALONG_SEQUENCE or (name == "input_values" and rank == 2):
        return {0: "batch", 1: "decoder_sequence" if name.startswith("decoder_") else "sequence"}
    return {0: "batch"}


def specs_of(example: Example, varying: Mapping[str, Mapping[int, str]], limits: Mapping[str, Axis]) -> dict[str, Spec]:
    """An axis whose length differs from that of its namesake gets its own name, unless it is a 1 that broadcasts."""
    has_past, specs = any(map(cache.is_past, example)), {}
    lengths: dict[str, int] = {}
    for name, array in example.items():
        names = _axis_names(name, array.ndim, has_past) | dict(varying.get(name, {}))
        dims: list[int | Axis] = list(array.shape)
        for place, length in enumerate(array.shape):
            if place in names and lengths.setdefault(names[place], length) == length:
                dims[place] = limits.get(names[place]) or Axis(names[place])
            elif place in names and length != 1:
                dims[place] = Axis(f"{name}_{names[place]}")
        specs[name] = Spec(name, dtypes.of(array), dims, array)
    return specs


def limits_before(failing: Sizes, trace: Trace) -> dict[str, Axis]:
    """The ranges of the sequences that a trace holds for, where a probe outside them has failed."""
    example, limits = trace.axes.example, {}
    for name in failing.keys() & {"sequence", "decoder_sequence"}:
        axis = trace.axes.free[name]
        if failing[name] == 1 < example[name] and all(n == example[x] for x, n in failing.items() if x != name):
            limits[name] = replace(axis, min=2)
        guards = [guard for guard in trace.guards if name in guard.axes and guard.holds(example)]
        for length in range(example[name], failing[name]):
            if not all(guard.holds({**example, name: length + 1}) for guard in guards):
                if length > example[name]:
                    limits[name] = replace(axis, max=length)
                break
    return limits


@contextmanager
def giving_up_early() -> Iterator[None]:
    """Ends a trace at the first sign that it holds for some sizes only. With padding to whole windows at every layer,
    it would otherwise take minutes."""
    decide, evaluate = torch.SymBool.__bool__, ShapeEnv.evaluate_expr

    def decide_unless_remainder(condition: torch.SymBool) -> bool:
        caller = sys._getframe(1)
        line = origin.user_line([(caller.f_code.co_filename, caller.f_lineno)])
        if line and condition.node.expr.has(Mod, PythonMod):
            raise TraceError(f"the code at {line} tests whether a size divides evenly")
        return decide(condition)

    def evaluate_unless_long(env: ShapeEnv, *args: Any, **kwargs: Any) -> Any:
        if any(True for _ in itertools.islice(sympy.preorder_traversal(args[0]), _MAX_TERMS, None)):
            raise TraceError("the formulas for its inner sizes grow too long")
        return evaluate(env, *args, **kwargs)

    with (
        mock.patch.object(torch.SymBool, "__bool__", decide_unless_remainder),
        mock.patch.object(ShapeEnv, "evaluate_expr", evaluate_unless_long),
    ):
        yield
