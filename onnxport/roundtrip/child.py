"""What runs in the worker process."""

from __future__ import annotations

from typing import Any

from onnxport.processes import serve
from onnxport.roundtrip import runtime, sketches


class _Server:
    session: Any = None

    def load(self, path: str, provider: str, level: str, suffix: bytes, content: bytes, weights: int) -> None:
        self.session = None
        self.session = runtime.open_session(path, provider, level, suffix, content, weights)

    def unload(self) -> None:
        self.session = None

    def run(self, feeds: Any, names: Any) -> Any:
        return runtime.run(self.session, feeds, names)

    def sketch(self, feeds: Any, names: Any, keep_whole: bool) -> Any:
        return [sketches.sketch(array, keep_whole) for array in self.run(feeds, names)]


if __name__ == "__main__":
    serve(_Server())
