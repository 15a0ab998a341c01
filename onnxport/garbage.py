"""Keeps Python's garbage collector off the objects that were there before an export, and seldom on the new ones."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_THRESHOLDS = (20_000, 20, 50)
"""A graph is many small objects that all stay alive, so looking for garbage among them as often as usual finds none."""


@contextmanager
def only_new_objects() -> Iterator[None]:
    """A framework has a million objects alive. Tracing would make the collector walk them all, again and again."""
    with ExitStack() as stack:
        if not gc.get_freeze_count():  # else the program sees to the collector itself, or another export does
            stack.callback(gc.set_threshold, *gc.get_threshold())
            stack.callback(gc.unfreeze)
            gc.set_threshold(*_THRESHOLDS)
            gc.freeze()
        yield
