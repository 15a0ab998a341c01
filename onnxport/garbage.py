"""Keeps Python's garbage collector off the objects that were there before an export."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def only_new_objects() -> Iterator[None]:
    """A framework has a million objects alive. Tracing would make the collector walk them all, again and again."""
    if gc.get_freeze_count():  # the program does this itself
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
