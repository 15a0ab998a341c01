"""Runs jobs in worker processes, so that a crash, a hang or a model's memory use fails that model alone."""

from __future__ import annotations

import os
import queue
import re
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from onnxport.gate.jobs import Job, Outcome
from onnxport.origin import user_line
from onnxport.processes import Failed, Process, TimedOut

_MAX_GROWTH_MB = 200
"""Frameworks keep memory for each model. A worker that has grown by this much since its last import is replaced."""

_MODULES_OF_A_LIBRARY = 100


class Runner:
    """One worker process."""

    def __init__(self) -> None:
        self._process = Process("onnxport.gate.child", "the model's process")
        self._settled_mb, self._modules = 0.0, 0

    def run(self, job: Job) -> Outcome:
        start = time.monotonic()
        scratch = tempfile.TemporaryDirectory(prefix="onnxport-", ignore_cleanup_errors=True)
        with scratch as folder, self._watching(job.memory_mb) as exceeded:
            try:
                self._count_modules()  # a new worker's start is not on the model's time
                self._process.send("check", job, Path(folder))
                outcome: Outcome = self._process.receive(job.timeout)
            except Failed as failure:
                cause = f"the model used more than {job.memory_mb:g} MB" if exceeded.is_set() else str(failure)
                cause += _place(Path(folder, "stack"))
                outcome = Outcome(job.name, "timed out" if isinstance(failure, TimedOut) else "crashed", cause)
        outcome.seconds = time.monotonic() - start
        if outcome.status == "crashed" or self._has_grown():
            self.stop()
        return outcome

    def _memory_mb(self) -> float:
        with suppress(psutil.Error):
            if pid := self._process.pid:
                worker = psutil.Process(pid)
                return float(sum(p.memory_info().rss for p in (worker, *worker.children(recursive=True)))) / 1e6
        return 0

    def _count_modules(self) -> int:
        self._process.send("count_modules")
        return int(self._process.receive(120))

    def _has_grown(self) -> bool:
        if not self._process.pid:
            return False
        with suppress(Failed):
            if (modules := self._count_modules()) > self._modules + _MODULES_OF_A_LIBRARY:
                self._settled_mb, self._modules = self._memory_mb(), modules
        return self._memory_mb() > self._settled_mb + _MAX_GROWTH_MB

    @contextmanager
    def _watching(self, limit_mb: float | None) -> Iterator[threading.Event]:
        done, exceeded = threading.Event(), threading.Event()

        def watch() -> None:
            while limit_mb and not done.wait(0.05):
                if self._memory_mb() > limit_mb:
                    exceeded.set()
                    self._process.kill()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield exceeded
        finally:
            done.set()
            watcher.join()

    def kill(self) -> None:
        self._process.kill()

    def stop(self) -> None:
        self._process.stop()
        self._settled_mb, self._modules = 0, 0


def _place(stack: Path) -> str:
    """The model's line in the last stack that faulthandler wrote, which is the main thread's, innermost call first."""
    text = stack.read_text(errors="replace").rpartition("most recent call first")[2] if stack.exists() else ""
    line = user_line([(file, int(number)) for file, number in re.findall(r'File "(.*)", line (\d+)', text)][::-1])
    return line and f" at {line}"


def default_workers() -> int:
    """One for each core, but at most four: each holds the frameworks, which is about a gigabyte."""
    return min(os.cpu_count() or 1, 4)


def run_here(jobs: Sequence[Job], workers: int, started: Callable[[Job], None]) -> Generator[Outcome, None, None]:
    """The outcomes as they come."""
    runners, idle = [Runner() for _ in range(workers)], queue.LifoQueue[Runner]()
    for runner in runners:
        idle.put(runner)

    def run(job: Job) -> Outcome:
        runner = idle.get()
        try:
            started(job)
            return runner.run(job)
        finally:
            idle.put(runner)

    pool = ThreadPoolExecutor(workers)
    try:
        yield from (future.result() for future in as_completed([pool.submit(run, job) for job in jobs]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for runner in runners:
            runner.kill()
        pool.shutdown()
        for runner in runners:
            runner.stop()
