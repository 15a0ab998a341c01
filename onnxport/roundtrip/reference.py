"""What the round trip needs from the original model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from onnxport.origin import Origin

INPUT = Origin("input")


class Rejected(Exception):
    """The framework itself does not accept these inputs."""


class Watcher(Protocol):
    """Sees each `INPUT`, then each tensor that an op computes. The tensors are numbered from 0, in this order."""

    shuffles_ties: bool
    """Asks ops that promise no order among equal elements to use another than their usual one."""

    def __call__(self, origin: Origin, sources: Sequence[int], value: np.ndarray) -> np.ndarray | None:
        """`sources` numbers the tensors that the op read. A returned array takes the place of `value`."""


class Reference(Protocol):
    """The model, run by its framework with the flag off. Arrays are as the file takes and gives them."""

    def __call__(self, arrays: Sequence[np.ndarray], watcher: Watcher | None = None) -> list[np.ndarray]: ...
