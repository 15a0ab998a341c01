"""onnxruntime in a process of its own, so that a crash or a hang in it is a finding and not the end."""

from __future__ import annotations

import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any


class Failed(Exception):
    """onnxruntime raised an error."""


class Died(Failed):
    """The process crashed, was killed or did not answer in time."""


_KEPT: ContextVar[Worker | None] = ContextVar("worker", default=None)


class Worker:
    """Requests are answered in order, so the next can be sent while one is being worked on."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._replies = queue.SimpleQueue[Any]()
        self._unanswered = 0
        self._folder = ""

    def start(self) -> None:
        if self._process is not None:
            return
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", "onnxport.roundtrip.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        self._replies = replies = queue.SimpleQueue[Any]()

        def listen() -> None:
            assert process.stdout
            with process.stdout, suppress(Exception):  # until the stream ends, at whatever byte
                while True:
                    replies.put(pickle.load(process.stdout))
            replies.put(None)

        threading.Thread(target=listen, daemon=True).start()
        self.guard(self._folder)

    def _write(self, method: str, *arguments: Any) -> None:
        self.start()
        assert self._process and self._process.stdin
        with suppress(OSError):  # it has died, which the reply will say
            pickle.dump((method, arguments), self._process.stdin, protocol=5)
            self._process.stdin.flush()

    def guard(self, folder: str) -> None:
        """Have `folder` removed if this process dies."""
        self._folder = folder
        if folder:
            self._write("guard", folder)

    def send(self, method: str, *arguments: Any) -> None:
        self._write(method, *arguments)
        self._unanswered += 1

    def receive(self, timeout: float) -> Any:
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            self.stop()
            raise Died(
                f"onnxruntime did not finish in {timeout:g} s, and was stopped (timeout= sets the limit)"
            ) from None
        if reply is None:
            raise Died(_cause_of_death(self.stop()))
        self._unanswered -= 1
        succeeded, answer = reply
        if not succeeded:
            raise Failed(_plain(answer))
        return answer

    def drop_pending(self) -> None:
        """Give up on the requests that are under way. If they do not end at once, the process is replaced."""
        while self._unanswered:
            with suppress(Failed):
                self.receive(0.5)

    def release(self) -> None:
        """Let go of the file, and stay ready for another."""
        self._folder = ""
        self.drop_pending()
        if self._process is not None:
            self._write("guard", "")
            self.send("unload")
            self.drop_pending()

    def stop(self) -> int:
        process, self._process, self._unanswered = self._process, None, 0
        if process is None:
            return 0
        process.kill()
        with suppress(OSError):
            assert process.stdin
            process.stdin.close()
        return process.wait()


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "onnxruntime's process was killed, most likely for lack of memory"
    name = next((s.name for s in signal.Signals if s == -status), f"exit status {status}")
    return f"onnxruntime crashed ({name})"


def _plain(message: str) -> str:
    """Without onnxruntime's codes, C++ signatures and build paths."""
    message = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed:", "", message)
    message = re.sub(
        r"\S+\.(?:cc|h|cpp):\d+ (?:[^(]*onnxruntime::[^(]*\(.*?\)(?: const)?(?: \[with .*?\])?|\w+) ", "", message
    )
    return " ".join(message.split())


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
