"""Tests of a tensor's value that only check it: an `assert`, or an `if` that only raises, warns or prints.

No result depends on them, so the trace takes the way on which all is well.
"""

from __future__ import annotations

import ast
import functools
import linecache
import re
import sys
from contextlib import AbstractContextManager
from typing import Any

from onnxport import origin
from onnxport.exporters.pytorch import questions

_MESSAGE = re.compile(r"print|(\w+\.)*(warnings|_?log\w*|LOG\w*)\.(debug|info|warn\w*|error)")


def _only_tells(statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and bool(_MESSAGE.fullmatch(ast.unparse(call.func)))


def _always_raises(body: list[ast.stmt]) -> bool:
    leaving = ast.Return | ast.Break | ast.Continue | ast.Yield
    return isinstance(body[-1], ast.Raise) and not any(isinstance(n, leaving) for s in body for n in ast.walk(s))


def _only_checks(statement: ast.If) -> bool:
    return not statement.orelse and (_always_raises(statement.body) or all(map(_only_tells, statement.body)))


def _wanted(test: ast.expr, outcome: bool) -> set[bool]:
    """What the parts of `test` that may read a tensor should give, for it to have this `outcome`."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _wanted(test.operand, not outcome)
    if isinstance(test, ast.BoolOp):
        return set().union(*(_wanted(part, outcome) for part in test.values))
    return set() if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is | ast.IsNot) else {outcome}


class _Source:
    def __init__(self, text: str) -> None:
        self.answers: dict[int, bool] = {}
        """By line."""
        self.caught: set[int] = set()
        """The lines whose errors the code may go on from. A check below one is a branch like any other."""
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Assert) or (isinstance(node, ast.If) and _only_checks(node)):
                wanted = _wanted(node.test, isinstance(node, ast.Assert))
                if len(wanted) == 1 and not any(isinstance(part, ast.NamedExpr) for part in ast.walk(node.test)):
                    self.answers |= dict.fromkeys(_lines(node, node.test), wanted.pop())
            elif _may_catch(node):
                self.caught.update(_lines(node, node))


def _lines(first: Any, last: Any) -> range:
    return range(first.lineno, last.end_lineno + 1)


def _may_catch(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return any("suppress" in ast.unparse(item) for item in node.items)
    return isinstance(node, ast.Try) and not all(_always_raises(handler.body) for handler in node.handlers)


_parsed = functools.lru_cache(maxsize=32)(_Source)


def _answer(env: Any, question: Any, error: Exception) -> bool | None:
    if not (question.is_Boolean or question.is_Relational):
        return None
    stack = [(_parsed("".join(linecache.getlines(file))), line) for file, line in origin.user_frames(sys._getframe())]
    if not stack or any(line in source.caught for source, line in stack):
        return None
    return stack[0][0].answers.get(stack[0][1])


def passed() -> AbstractContextManager[object]:
    return questions.answered_by(_answer)
