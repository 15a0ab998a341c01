"""Tensors that a graph writes to in place, as `x += y` does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from onnxport.patterns.graph import NoPattern, Value
from onnxport.signature import trees


@dataclass
class Memory:
    """What a tensor shares with its views."""

    graph: Any
    """The ONNX graph or body that it belongs to."""
    weight: str = ""
    writes: int = 0


class Held:
    """A tensor's present value. It goes out of date when its memory is written through another tensor."""

    def __init__(self, value: Value, memory: Memory) -> None:
        self._value, self.memory, self._writes = value, memory, memory.writes

    def read(self) -> Value:
        if self._writes != self.memory.writes:
            raise NoPattern("a tensor is read after a write to it through a view, or in a branch or a loop")
        return self._value

    def snapshot(self) -> Held:
        return Held(self.read(), Memory(self.memory.graph, self.memory.weight))

    def view(self, value: Value) -> Held:
        return Held(value, self.memory)

    def write(self, value: Value, graph: Any) -> Held:
        self.spoil()
        if graph is not self.memory.graph:
            raise NoPattern("a branch or a loop writes in place to a constant. Write x = x + y for x += y")
        self._value, self._writes = value, self.memory.writes
        return self

    def spoil(self) -> None:
        if self.memory.weight:
            raise NoPattern(f"the model writes to {self.memory.weight}, and a file has no state")
        self.memory.writes += 1


def contents(tree: Any) -> Any:
    return trees.mapped(tree, lambda leaf: leaf.read() if isinstance(leaf, Held) else leaf)


def written(originals: Any, copies: Any) -> Iterator[Held]:
    """The tensors whose copies, on which a branch or a loop works, were written to."""
    for (_, original), (_, copy) in zip(trees.leaves(originals), trees.leaves(copies), strict=True):
        if isinstance(original, Held) and copy.memory.writes:
            yield original
