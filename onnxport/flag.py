"""The `onnx_export` flag, as model code sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class _Export:
    seen = False


_EXPORT: ContextVar[_Export | None] = ContextVar("onnx_export", default=None)


def is_exporting() -> bool:
    """True while onnxport traces a model for export, and false while it runs the model as the reference."""
    export = _EXPORT.get()
    if export:
        export.seen = True
    return export is not None


def is_on() -> bool:
    """The flag, for onnxport's own use where it does not change the trace."""
    return _EXPORT.get() is not None


def was_seen() -> bool:
    """Whether the flag is on and the model has read it, so that the trace may differ from a plain one."""
    export = _EXPORT.get()
    return export is not None and export.seen


@contextmanager
def exporting(on: bool) -> Iterator[None]:
    """Set the flag for the current thread."""
    token = _EXPORT.set(_Export() if on else None)
    try:
        yield
    finally:
        _EXPORT.reset(token)
