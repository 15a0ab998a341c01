"""A file in the worker, called with the model's inputs in the model's order."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.processes import Failed
from onnxport.roundtrip import inner
from onnxport.roundtrip.onnx_file import OnnxFile
from onnxport.roundtrip.worker import Worker

_WEIGHTS_PER_SECOND = 2e6
"""Loading gets more time for larger files."""


@dataclass
class Session:
    worker: Worker
    file: OnnxFile
    inputs: Sequence[str | None]
    """The file's name for each input of the model. None if the file lacks it."""
    outputs: Sequence[str]
    provider: str
    timeout: float

    def feeds(self, arrays: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        return {name: array for name, array in zip(self.inputs, arrays, strict=True) if name}

    def begin_load(self, level: str = "all", suffix: bytes = b"", content: bytes = b"") -> None:
        self.worker.drop_pending()
        self.worker.send("load", str(self.file.path), self.provider, level, suffix, content, self.file.weight_count)

    def end_load(self) -> None:
        self._receive(max(self.timeout, 60) + self.file.weight_count / _WEIGHTS_PER_SECOND)

    def begin_run(self, arrays: Sequence[np.ndarray]) -> None:
        self.worker.send("run", self.feeds(arrays), list(self.outputs))

    def end_run(self) -> list[Any]:
        return list(self._receive(self.timeout))

    def run_at(self, level: str, arrays: Sequence[np.ndarray]) -> list[Any]:
        self.begin_load(level)
        self.end_load()
        self.begin_run(arrays)
        return self.end_run()

    def steps(
        self, probes: Sequence[Sequence[np.ndarray]], keep_whole: bool, without: Collection[str] = ()
    ) -> Iterator[list[inner.Step]]:
        """The inner values on each probe, `without` some. The worker starts now, and the iterator waits for it."""
        names, suffix = inner.exposing(self.file, without)
        self.begin_load("none", suffix, self.file.serialized_without(without) if without else b"")
        for arrays in probes:
            self.worker.send("sketch", self.feeds(arrays), names, keep_whole)

        def results() -> Iterator[list[inner.Step]]:
            self.end_load()
            for arrays in probes:
                sketches = dict(zip(names, self._receive(self.timeout), strict=False))
                yield inner.file_steps(self.file, self.feeds(arrays), sketches, keep_whole)

        return results()

    def _receive(self, timeout: float) -> Any:
        try:
            return self.worker.receive(timeout)
        except Failed as failure:
            raise type(failure)(_plain(str(failure)).replace(str(self.file.path.parent), ".")) from None


def _plain(message: str) -> str:
    """Without onnxruntime's codes, C++ signatures and build paths."""
    message = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed:", "", message)
    signature = r"[^(]*onnxruntime::[^(]*\(.*?\)(?: const)?(?: \[with .*?\])?"
    return dtypes.spell(" ".join(re.sub(rf"\S+\.(?:cc|h|cpp):\d+ (?:{signature}|\w+) ", "", message).split()))
