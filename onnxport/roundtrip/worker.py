"""The process that onnxruntime runs in: some inputs kill it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from onnxport.processes import Process

_KEPT: ContextVar[Worker | None] = ContextVar("worker", default=None)

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=2097152",
}
"""Loading a file is mostly page faults, which huge pages save. The threshold gives each freed weight back at once."""


class Worker(Process):
    def __init__(self) -> None:
        super().__init__("onnxport.roundtrip.child", "onnxruntime", _ENVIRONMENT)

    def release(self) -> None:
        """Let go of the file, and stay ready for another."""
        self.drop_pending()
        self.guard("")
        if self.pid:
            self.send("unload")
            self.drop_pending()


@contextmanager
def running() -> Iterator[Worker]:
    """A worker for one export."""
    kept = _KEPT.get()
    worker = kept or Worker()
    try:
        yield worker
    finally:
        if kept:
            worker.release()
        else:
            worker.stop()


@contextmanager
def keep_worker() -> Iterator[None]:
    """Let the exports and checks inside the block share one onnxruntime process, which saves each its start."""
    worker = Worker()
    token = _KEPT.set(worker)
    try:
        yield
    finally:
        _KEPT.reset(token)
        worker.stop()
