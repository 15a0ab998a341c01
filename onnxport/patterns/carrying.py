"""Branches and loops over more than tensors: complex tensors, lists, and things such as variables that only pass by."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from onnxport import dtypes
from onnxport.patterns import control, lists, shapes
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, NoPattern, Value
from onnxport.patterns.lists import TensorList

Body = Callable[..., Sequence[Any]]


class _Fixed:
    """How one item gets across the edge of a body. This one is the same on both sides, so it need not."""

    def __init__(self, op: Builder, first: Any) -> None:
        self.op, self.first = op, first

    def parts(self, item: Any) -> list[Value]:
        return []

    def whole(self, parts: Iterator[Value]) -> Any:
        return self.first

    def admitting(self, item: Any) -> _Fixed:
        """A way that also serves `item`."""
        return self if item is self.first else _carried(self.op, self.first, item)


class _Tensor(_Fixed):
    def parts(self, item: Any) -> list[Value]:
        return [item.real, item.imag] if isinstance(item, Complex) else [item]

    def whole(self, parts: Iterator[Value]) -> Any:
        return Complex(next(parts), next(parts)) if isinstance(self.first, Complex) else next(parts)

    def admitting(self, item: Any) -> _Fixed:
        return self


class _List(_Fixed):
    """`first` is the form of the list."""

    def parts(self, item: Any) -> list[Value]:
        return lists.to_tensors(self.op, item, self.first)

    def whole(self, parts: Iterator[Value]) -> Any:
        count = 1 if self.first.element is None or self.first.is_uniform else 2
        return lists.from_tensors(self.op, [next(parts) for _ in range(count)], self.first)

    def admitting(self, item: Any) -> _Fixed:
        other = _carried(self.op, self.first, item)
        return self if other.first.element == self.first.element else other


class _Log(_Fixed):
    """A list that a loop only writes to. Its writes are stacked and made at the end: each would copy the list."""

    def __init__(self, op: Builder, first: TensorList, grows: bool) -> None:
        super().__init__(op, first)
        self.grows, self.watch = grows, lists.Watch()

    def parts(self, item: Any) -> list[Value]:
        return [self.op.tensor(item.length, dtypes.INT64)] if self.grows else []

    def whole(self, parts: Iterator[Value]) -> Any:
        length = next(parts) if self.grows else self.first.length
        return TensorList(self.first.dtype, length, self.first.element, watch=self.watch)

    def admitting(self, item: Any) -> _Fixed:
        is_log = isinstance(item, TensorList) and item.watch is self.watch and not self.watch.was_read
        if not is_log or len({value.dims for _, value in item.writes}) != 1:
            return _carried(self.op, self.first, item)
        return self if self.grows or item.length == self.first.length else _Log(self.op, self.first, grows=True)

    def entries(self, item: TensorList) -> list[Value]:
        """The places and the values that one round writes."""
        indices, values = zip(*item.writes, strict=True)
        return [self.op.tensor(indices, dtypes.INT64), shapes.stack(self.op, values)]

    def replayed(self, last: TensorList, stacks: Iterator[Value]) -> TensorList:
        indices, values = (shapes.flatten(self.op, next(stacks), 0, 1) for _ in range(2))
        return lists.write_all(self.op, replace(self.first, length=last.length), indices, values)


def _carried(op: Builder, a: Any, b: Any) -> _Fixed:
    if isinstance(a, TensorList) and isinstance(b, TensorList):
        return _List(op, lists.common_form(a, b))
    if isinstance(a, Value | Complex) and type(a) is type(b):
        return _Tensor(op, a)
    maker = next((item.producer() for item in (a, b) if isinstance(item, Value)), None)
    if maker is not None:
        raise NoPattern(f"it passes on the result of {maker.origin}, which is no tensor")  # type: ignore[attr-defined]
    raise NoPattern("which variable, table or other object it passes on is only known at run time")


def _parts(ways: Sequence[_Fixed], items: Sequence[Any]) -> list[Value]:
    return [part for way, item in zip(ways, items, strict=True) for part in way.parts(item)]


def _wholes(ways: Sequence[_Fixed], parts: Sequence[Value]) -> list[Any]:
    remaining = iter(parts)
    return [way.whole(remaining) for way in ways]


def cond(op: Builder, predicate: Value, if_true: Body, if_false: Body) -> list[Any]:
    if predicate.scalar is not None:
        return list(if_true() if predicate.scalar else if_false())
    origin, graphs, results = op.origin, [], []
    for branch in (if_true, if_false):
        with op.subgraph() as graph:
            graphs.append(graph)
            results.append(branch())
    op.origin = origin
    ways = [_Fixed(op, a).admitting(b) for a, b in zip(*results, strict=True)]
    endings = [functools.partial(_parts, ways, items) for items in results]
    return _wholes(ways, control.choose(op, predicate, graphs, endings))


def switch(op: Builder, index: Value, branches: Sequence[Body]) -> list[Any]:
    """The branch at `index`, or the last one if there is none. Halving keeps the nesting shallow."""
    index = op.Where(op.Less(index, 0), len(branches) - 1, index)

    def among(first: int, stop: int) -> list[Any]:
        if stop - first == 1:
            return list(branches[first]())
        middle = (first + stop) // 2
        return cond(op, op.Less(index, middle), lambda: among(first, middle), lambda: among(middle, stop))

    return among(0, len(branches))


class _Revised(Exception):
    """A loop's body did more than was assumed of it."""


def while_loop(op: Builder, go_on: Callable[..., Value], body: Body, state: Sequence[Any]) -> list[Any]:
    """Assume that the body changes nothing, and build it again with what it does change until that holds."""
    origin, ways = op.origin, [_Fixed(op, item) for item in state]
    while True:
        op.origin = origin
        with contextlib.suppress(_Revised):
            return _loop(op, go_on, body, state, ways)


def _loop(op: Builder, go_on: Callable[..., Value], body: Body, state: Sequence[Any], ways: list[_Fixed]) -> list[Any]:
    origin, start = op.origin, _parts(ways, state)

    def revise(revised: Sequence[_Fixed]) -> None:
        if ways != revised:
            ways[:] = revised
            raise _Revised

    def test(*parts: Value) -> Value:
        items = _wholes(ways, parts)
        result = go_on(*items)
        was_read = [isinstance(way, _Log) and way.watch.was_read for way in ways]
        revise([way.admitting(item) if read else way for way, item, read in zip(ways, items, was_read, strict=True)])
        return result

    def step(_: Value, *parts: Value) -> list[Value]:
        after = body(*_wholes(ways, parts))
        op.origin = origin
        revise([_after_round(way, item) for way, item in zip(ways, after, strict=True)])
        logs = {i: way.entries(after[i]) for i, way in enumerate(ways) if isinstance(way, _Log)}
        known = control.outer_lengths(op, op.graph, start) if logs else {}
        varying = [i for i, (_, values) in logs.items() if not control.is_steady(values, known)]
        revise([_carried(op, state[i], after[i]) if i in varying else way for i, way in enumerate(ways)])
        return [*_parts(ways, after), *(entry for entries in logs.values() for entry in entries)]

    results = control.loop(op, None, test, step, start)
    stacks = iter(results[len(start) :])
    last = zip(ways, _wholes(ways, results), strict=True)
    return [way.replayed(item, stacks) if isinstance(way, _Log) else item for way, item in last]


def _after_round(way: _Fixed, item: Any) -> _Fixed:
    if type(way) is _Fixed and isinstance(way.first, TensorList) and item is not way.first:
        return _Log(way.op, way.first, grows=False)
    return way.admitting(item)
