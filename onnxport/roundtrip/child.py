"""The worker process. It answers pickled requests on its standard streams, and ends when its parent does."""

from __future__ import annotations

import os
import pickle
import queue
import shutil
import sys
import threading
from typing import Any

from onnxport.roundtrip import runtime, sketches


class _Server:
    session: Any = None

    def load(self, path: str, provider: str, level: str, suffix: bytes, content: bytes) -> None:
        self.session = None
        half = max(1, (os.cpu_count() or 2) // 2)  # the framework runs at the same time
        self.session = runtime.open_session(path, provider, level, suffix, content, threads=half)

    def unload(self) -> None:
        self.session = None

    def run(self, feeds: Any, names: Any) -> Any:
        return runtime.run(self.session, feeds, names)

    def sketch(self, feeds: Any, names: Any, keep_whole: bool) -> Any:
        return [sketches.sketch(array, keep_whole) for array in self.run(feeds, names)]


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    server, requests = _Server(), queue.SimpleQueue[Any]()

    def listen() -> None:
        folder = ""  # holds a file that has not passed yet: if the parent is killed, nobody else can remove it
        try:
            while True:
                method, arguments = pickle.load(sys.stdin.buffer)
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


if __name__ == "__main__":
    main()
