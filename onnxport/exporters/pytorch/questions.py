"""A trace stops at a question about a tensor's value, unless someone else can answer it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv


def answered_by(answer: Callable[[ShapeEnv, Any, Exception], bool | None]) -> AbstractContextManager[object]:
    """`answer` gets the question and PyTorch's error, which stands if it gives None."""
    evaluate = ShapeEnv.evaluate_expr

    def evaluate_or_ask(env: ShapeEnv, question: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return evaluate(env, question, *args, **kwargs)
        except GuardOnDataDependentSymNode as error:
            if (given := answer(env, question, error)) is None:
                raise
            return given

    return mock.patch.object(ShapeEnv, "evaluate_expr", evaluate_or_ask)
