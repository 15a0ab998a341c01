"""Where in the user's model something happened."""

from __future__ import annotations

import functools
import itertools
import os
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from types import FrameType

Frames = Iterable[tuple[str, int | None]]
"""File names and line numbers, outermost call first."""

_NOT_THE_MODEL = re.compile(
    r"-packages/(torch|tensorflow|keras|tf_keras|jax|flax|equinox|mindspore|numpy|sympy|_pytest|pluggy|typer|click)/"
    r"|/lib/python[\d.]+/(?!(site|dist)-packages)|^<(?!stdin|string|ipython)|__autograph_generated"
)
_PACKAGE = os.path.dirname(__file__) + os.sep
_ENTRY = _PACKAGE + "api.py"


@dataclass(frozen=True)
class Origin:
    """A framework op, the module or layer that holds it, and the call stack that reached it."""

    op: str = ""
    scope: str = ""
    frames: Callable[[], Frames] = field(default=tuple, compare=False)
    """Called only when a message needs the line: stacks are slow to read."""

    @property
    def line(self) -> str:
        return user_line(self.frames())

    def __str__(self) -> str:
        line = self.line
        return " ".join(filter(None, [self.op, self.scope and f"in {self.scope}", line and f"at {line}"]))


@functools.cache
def _is_model_code(file: str) -> bool:
    return not file.startswith(_PACKAGE) and not _NOT_THE_MODEL.search(file.replace(os.sep, "/"))


def user_line(frames: Frames) -> str:
    """`model.py:41`, for the innermost frame of model code. Those outside the call of onnxport are the caller's."""
    inside = itertools.takewhile(lambda frame: frame[0] != _ENTRY, reversed(list(frames)))
    return next((f"{os.path.basename(file)}:{line}" for file, line in inside if _is_model_code(file)), "")


def user_frames(innermost: FrameType) -> Iterator[tuple[str, int]]:
    """The model code in a live call stack, going outward."""
    frame: FrameType | None = innermost
    while frame and (file := frame.f_code.co_filename) != _ENTRY:
        if _is_model_code(file):
            yield file, frame.f_lineno
        frame = frame.f_back


def user_frame(innermost: FrameType) -> tuple[str, int] | None:
    return next(user_frames(innermost), None)


def frames_of(error: BaseException) -> Frames:
    return [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]


def describe(error: BaseException) -> str:
    """A framework's exception on one short line, with the line of the model that raised it."""
    text = re.sub(r"\x1b\[[\d;]*m|\{\{.*?\}\}", "", str(error))
    text = re.split(r"\n\s*(?:Arguments received|Call arguments|The following call raised|For more info)", text)[0]
    text = " ".join(text.split())
    line = user_line(frames_of(error))
    return f"{type(error).__name__}: {text[:400]}" + (f" ({line})" if line else "")
