"""A child process that answers requests, so that a crash or a hang in it is a finding and not the end."""

from __future__ import annotations

import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


class Failed(Exception):
    """The request raised an error."""


class Died(Failed):
    """The process crashed or was killed."""


class TimedOut(Died):
    """The process did not answer in time, and was stopped."""


class Process:
    """Runs `module`, which calls `serve`. Requests are answered in order, and the next can be sent at any time."""

    def __init__(self, module: str, title: str, environment: dict[str, str] | None = None) -> None:
        self.module, self.title, self.environment = module, title, environment or {}
        self._process: subprocess.Popen[bytes] | None = None
        self._replies = queue.SimpleQueue[Any]()
        self._unanswered = 0
        self._folder = ""
        self._sender: ThreadPoolExecutor | None = None
        self._unsent: list[Future[None]] = []

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start(self) -> None:
        if self._process is not None:
            return
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", self.module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), **self.environment},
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
        assert self._process and self._process.stdin
        with suppress(OSError):  # it has died, which the reply will say
            pickle.dump((method, arguments), self._process.stdin, protocol=5)
            self._process.stdin.flush()

    def guard(self, folder: str) -> None:
        """Have the child remove `folder` if this process is killed, as nobody else then can."""
        self._folder = folder
        if self._process:
            self._write("guard", folder)

    def send(self, method: str, *arguments: Any) -> None:
        self.start()
        if self._sender:
            self._unsent.append(self._sender.submit(self._write, method, *arguments))
        else:
            self._write(method, *arguments)
        self._unanswered += 1

    @contextmanager
    def after(self, job: Callable[[], None]) -> Iterator[None]:
        """Do `job` in a thread, and hold requests back until it is done. `receive` or the block raises its error."""
        try:
            with ThreadPoolExecutor(1) as self._sender:
                self._unsent = [self._sender.submit(job)]
                yield
                self._finish_sending()
        finally:
            self._sender, self._unsent = None, []

    def _finish_sending(self) -> None:
        while self._unsent:
            self._unsent.pop(0).result()

    def receive(self, timeout: float) -> Any:
        self._finish_sending()
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            self.stop()
            raise TimedOut(f"{self.title} did not finish in {timeout:g} s, and was stopped") from None
        if reply is None:
            raise Died(self._cause_of_death(self.stop()))
        self._unanswered -= 1
        succeeded, answer = reply
        if not succeeded:
            raise Failed(answer)
        return answer

    def drop_pending(self) -> None:
        """Give up on the requests that are under way. If they do not end at once, the process is replaced."""
        while self._unanswered:
            with suppress(Failed):
                self.receive(0.5)

    def kill(self) -> None:
        """End the process and those that it started. Any thread may call this."""
        if process := self._process:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()

    def stop(self) -> int:
        self.kill()
        process, self._process, self._unanswered = self._process, None, 0
        if process is None:
            return 0
        with suppress(OSError):
            assert process.stdin
            process.stdin.close()
        return process.wait()

    def _cause_of_death(self, status: int) -> str:
        name = next((s.name for s in signal.Signals if s == -status), f"exit status {status}")
        if name == "SIGKILL":
            return f"{self.title} was killed, most likely for lack of memory"
        return f"{self.title} crashed ({name})"


def serve(server: object) -> None:
    """Answer requests with the methods of `server`, and end when the parent does."""
    source, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(OSError):  # out of memory, Linux should kill this process and not its parent
        Path("/proc/self/oom_score_adj").write_text("1000")
    requests = queue.SimpleQueue[Any]()

    def listen() -> None:
        folder = ""
        try:
            while True:
                method, arguments = pickle.load(source)
                if method == "guard":
                    (folder,) = arguments
                else:
                    requests.put((method, arguments))
        finally:
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
            os._exit(0)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    while True:
        method, arguments = requests.get()
        try:
            reply = (True, getattr(server, method)(*arguments))
        except Exception as error:
            reply = (False, str(error) or type(error).__name__)
        try:
            pickle.dump(reply, replies, protocol=5)
            replies.flush()
        except OSError:
            listener.join()
