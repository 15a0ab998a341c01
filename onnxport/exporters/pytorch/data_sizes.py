"""Sizes that a model reads from a tensor, such as `lengths.max()`. `torch.export` knows nothing about their values."""

from __future__ import annotations

import itertools
import math
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree

from onnxport import origin
from onnxport.exporters.pytorch import questions

_SIZES = (2, 3, 64, 1001, 2**20)
_MAX_SYMBOLS = 4


def _answer_from_two_up(env: ShapeEnv, question: Any) -> bool | None:
    """The answer, if the question is about sizes and tells only 0 and 1 from the rest."""
    symbols = list(question.free_symbols)
    ranges = [env.var_to_range[symbol] for symbol in symbols]
    is_condition = question.is_Boolean or question.is_Relational
    if not is_condition or len(symbols) > _MAX_SYMBOLS or any(r.lower < 0 or r.upper < 2 for r in ranges):
        return None
    trials = itertools.product(_SIZES, repeat=len(symbols))
    answers = {bool(question.subs(dict(zip(symbols, sizes, strict=True)))) for sizes in trials}
    return answers.pop() if len(answers) == 1 else None


class _AsInputSizes(TorchFunctionMode):
    """Operators ask whether a size is 0 or 1, to choose a layout or a kernel. They get the answer that they get for
    a dynamic axis. The model's own code gets none, since its branch would be fixed in the file."""

    def __init__(self) -> None:
        super().__init__()
        self.answered: list[Exception] | None = None
        """The questions of the operator that is running. None while the model's own code is."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        answered = self.answered = []
        try:
            result = func(*args, **(kwargs or {}))
        finally:
            self.answered = None
        if answered and not all(isinstance(x, torch.Tensor | None) for x in _pytree.tree_leaves(result)):
            raise answered[0]
        return result

    def _answer(self, env: ShapeEnv, question: Any, error: Exception) -> bool | None:
        if self.answered is None or (answer := _answer_from_two_up(env, env.replace(question))) is None:
            return None
        self.answered.append(error)
        return answer

    @contextmanager
    def answering(self) -> Iterator[None]:
        with questions.answered_by(self._answer), self:
            yield


class _IntType(type):
    def __instancecheck__(cls, thing: Any) -> bool:
        return isinstance(thing, int | torch.SymInt)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], torch.Tensor):
            return args[0].to(torch.int64).item()
        is_symbolic = len(args) == 1 and isinstance(args[0], torch.SymInt | torch.SymFloat)
        return torch.sym_int(args[0]) if is_symbolic else int(*args, **kwargs)


class _Int(int, metaclass=_IntType):
    """Stands in for `int` in a module of the model, and keeps a symbolic number symbolic."""


@contextmanager
def _symbolic_products() -> Iterator[None]:
    original = np.prod

    def product(sizes: Any, *args: Any, **kwargs: Any) -> Any:
        is_symbolic = isinstance(sizes, tuple | list) and any(isinstance(size, torch.SymInt) for size in sizes)
        return math.prod(sizes) if is_symbolic and not args and not kwargs else original(sizes, *args, **kwargs)

    with mock.patch.object(np, "prod", product):
        yield


@contextmanager
def _without_returnn_cache() -> Iterator[None]:
    """Its keys are the lengths' values, which a trace does not have, and it would keep the trace's tensors."""
    with ExitStack() as stack:
        if module := sys.modules.get("returnn.frontend._cache"):
            stack.enter_context(mock.patch.object(module.Cache, "get", lambda self, key, default=None: default))
            stack.enter_context(mock.patch.object(module.Cache, "set", lambda self, key, value: None))
        yield


class Remedies:
    """What a model needs for its sizes to stay symbolic. They slow a trace, so each waits for a failure."""

    def __init__(self) -> None:
        self.answers_operators = False
        self.namespaces: list[dict[str, Any]] = []
        """The globals of the modules that call `int` on a tensor."""

    def learn(self, error: GuardOnDataDependentSymNode) -> bool:
        """Whether there is a further remedy to try."""
        frames = reversed(list(traceback.walk_tb(error.__traceback__)))
        frame = next((frame for frame, line in frames if origin.user_line([(frame.f_code.co_filename, line)])), None)
        calls_int = frame is not None and "int" in frame.f_code.co_names and "int" not in frame.f_globals
        if frame and calls_int and not any(frame.f_globals is known for known in self.namespaces):
            self.namespaces.append(frame.f_globals)
        elif self.answers_operators:
            return False
        self.answers_operators = True
        return True

    @contextmanager
    def applied(self) -> Iterator[None]:
        with _symbolic_products(), _without_returnn_cache(), ExitStack() as stack:
            if self.answers_operators:
                stack.enter_context(_AsInputSizes().answering())
            for namespace in self.namespaces:
                namespace["int"] = _Int
                stack.callback(namespace.pop, "int")
            yield
