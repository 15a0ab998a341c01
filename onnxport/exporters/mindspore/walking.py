"""MindIR's own structure: tuples, calls, closures and branches. Rewriting and watching both follow it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxport.exporters.mindspore.mindir import ORDER, Graph, Node, Primitive, Program


class Closure:
    def __init__(self, graph: Graph, bound: Sequence[Any] = ()) -> None:
        self.graph, self.bound = graph, bound


class Choice:
    """One of two closures."""

    def __init__(self, test: Any, if_true: Closure, if_false: Closure) -> None:
        self.test, self.if_true, self.if_false = test, if_true, if_false


def _partial(closure: Closure, *more: Any) -> Closure:
    return Closure(closure.graph, (*closure.bound, *more))


def _as_tuple(*items: Any) -> tuple[Any, ...]:
    return items


_STRUCTURE: dict[str, Callable[..., Any]] = {
    "Depend": lambda *operands: operands[0],
    "UpdateState": lambda *effects: ORDER,
    "MakeTuple": _as_tuple,
    "MakeList": _as_tuple,
    "make_list": _as_tuple,
    "ListToTuple": tuple,
    "TupleToList": tuple,
    "Partial": _partial,
    "Switch": Choice,
    "SequenceAdd": lambda *parts: sum(parts, ()),
}
_ITEM = ("TupleGetItem", "ListGetItem", "RealTupleGetItem")


class Walker(ABC):
    def __init__(self, program: Program) -> None:
        self.program = program
        self._constants: dict[str, Any] = {}

    @abstractmethod
    def tensor(self, array: np.ndarray, label: str) -> Any:
        """A weight or a constant."""

    @abstractmethod
    def apply(self, node: Node, primitive: Primitive, operands: list[Any]) -> Any: ...

    @abstractmethod
    def choose(self, node: Node, choice: Choice, arguments: Sequence[Any]) -> Any: ...

    def load(self, tensor: Any) -> Any:
        """What a tensor that may be written to holds now."""
        return tensor

    def call(self, closure: Closure, arguments: Sequence[Any]) -> Any:
        return self.evaluate(closure.graph.nodes, self.bind(closure, arguments), closure.graph.output)

    def bind(self, closure: Closure, arguments: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(closure.graph.inputs, (*closure.bound, *arguments), strict=True))

    def evaluate(self, nodes: Sequence[Node], values: dict[str, Any], output: str) -> Any:
        for node in nodes:
            values[node.name] = self._node(node, [self._read(values, name) for name in node.inputs], values)
        return self._read(values, output)

    def _read(self, values: dict[str, Any], name: str) -> Any:
        if name in values:
            return values[name]
        if name not in self._constants:
            self._constants[name] = self.own(self.program.constants[name], self.program.labels.get(name, ""))
        return self._constants[name]

    def own(self, value: Any, label: str = "") -> Any:
        if isinstance(value, np.ndarray):
            return self.tensor(value, label)
        if isinstance(value, Graph):
            return Closure(value)
        return tuple(self.own(item, label) for item in value) if type(value) is tuple else value

    def _node(self, node: Node, operands: list[Any], values: dict[str, Any]) -> Any:
        if isinstance(node.callee, str):
            callee = self._read(values, node.callee)
            return self.choose(node, callee, operands) if isinstance(callee, Choice) else self.call(callee, operands)
        if node.callee.name == "Load":
            return self.load(operands[0])
        if node.callee.name in _STRUCTURE:
            return _STRUCTURE[node.callee.name](*operands)
        if node.callee.name in _ITEM and isinstance(operands[0], tuple) and isinstance(operands[1], int):
            return operands[0][operands[1]]
        return self.apply(node, node.callee, operands)
