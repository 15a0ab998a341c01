"""TensorFlow 1's control flow. It has no bodies: Switch and Enter lead values in, and Merge and Exit lead them out.

Each operation runs under some guards: the loops that hold it, and the sides of the branches. A body is all that its
results need under one more guard.
"""

from __future__ import annotations

import functools
import graphlib
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from onnxport import dtypes
from onnxport.errors import TraceError
from onnxport.patterns import carrying
from onnxport.patterns.graph import Builder

OP_TYPES = frozenset({"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"})

Values = ChainMap[str, list[Any]]
"""The results of each operation, by its name."""

Construct = Callable[[Any, list[Any], Callable[[], list[Any]]], list[Any]]
"""Builds the given tensors by a function. The operation gives them their place in the model."""


class _Guard(NamedTuple):
    name: str
    """Of a predicate's tensor, or of a loop's frame."""
    side: int | None = None


def is_used(graph: Any) -> bool:
    return any(operation.type in OP_TYPES for operation in graph.get_operations())


def _is_loop_merge(operation: Any) -> bool:
    return operation.type == "Merge" and any(x.op.type == "NextIteration" for x in operation.inputs)


def _input_from(operation: Any, op_type: str) -> Any:
    return next(x for x in operation.inputs if x.op.type == op_type)


def _frame(enter: Any) -> _Guard:
    return _Guard(enter.get_attr("frame_name").decode())


def _source(tensor: Any) -> Any:
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


class Dataflow:
    def __init__(self, op: Builder, graph: Any, lower: Callable[[Any, list[Any]], list[Any]], construct: Construct):
        self.op, self.lower, self.construct = op, lower, construct
        listed = graph.get_operations()
        self.merges: dict[_Guard, list[Any]] = defaultdict(list)
        self.switches: dict[Any, list[Any]] = defaultdict(list)
        self.enters: dict[_Guard, list[Any]] = defaultdict(list)
        for operation in listed:
            if operation.type == "Enter":
                self.enters[_frame(operation)].append(operation)
            elif _is_loop_merge(operation):
                self.merges[_frame(_input_from(operation, "Enter").op)].append(operation)
            elif operation.type == "Switch" and operation.inputs[1].op.type == "LoopCond":
                self.switches[operation.inputs[0].op].append(operation)
        self.needs = {operation: self._needs(operation) for operation in listed}
        self.guards: dict[Any, frozenset[_Guard]] = {}
        self.predicates: dict[str, Any] = {}
        self.depths: dict[Any, int] = {}
        """How many Merges and Exits lead up to an operation. Those of one depth do not need each other."""
        try:
            order = list(graphlib.TopologicalSorter(self.needs).static_order())
        except graphlib.CycleError as error:
            raise TraceError(f"the graph has a cycle through {error.args[1][0].name} that is no while loop") from None
        for operation in order:
            self.guards[operation] = self._guards_of(operation)
            is_join = operation.type == "Exit" or (operation.type == "Merge" and not _is_loop_merge(operation))
            self.depths[operation] = is_join + max((self.depths[need] for need in self.needs[operation]), default=0)
        self.places = {operation: place for place, operation in enumerate(sorted(order, key=self.depths.__getitem__))}

    def _loop_of(self, exit_: Any) -> _Guard:
        merge = _source(exit_.inputs[0]).op.inputs[0].op
        return _frame(_input_from(merge, "Enter").op)

    def _needs(self, operation: Any) -> list[Any]:
        if _is_loop_merge(operation):
            return self.enters[_frame(_input_from(operation, "Enter").op)]
        needs = [*(x.op for x in operation.inputs), *operation.control_inputs]
        if operation.type == "Exit":
            needs += (_input_from(merge, "NextIteration").op for merge in self.merges[self._loop_of(operation)])
        return needs

    def _guards_after(self, operation: Any, output: int | None = None) -> frozenset[_Guard]:
        guards = self.guards[operation]
        if operation.type == "Enter":
            return guards | {_frame(operation)}
        if operation.type == "Switch" and output is not None and operation.inputs[1].op.type != "LoopCond":
            predicate = _source(operation.inputs[1])
            self.predicates[predicate.name] = predicate
            return guards | {_Guard(predicate.name, output)}
        return guards

    def _guards_of(self, operation: Any) -> frozenset[_Guard]:
        if _is_loop_merge(operation):
            return frozenset().union(*map(self._guards_after, self.needs[operation]))
        inputs = [self._guards_after(x.op, x.value_index) for x in operation.inputs]
        if operation.type == "Merge":
            return frozenset.intersection(*inputs)
        guards = frozenset[_Guard]().union(*inputs, *map(self._guards_after, operation.control_inputs))
        return guards - {self._loop_of(operation)} if operation.type == "Exit" else guards

    def evaluate(self, tensors: Sequence[Any], values: Values, active: frozenset[_Guard] = frozenset()) -> list[Any]:
        """What is under further guards is left to the Merge or the Exit that ends them."""
        pending = [each for each in self._missing((x.op for x in tensors), values) if self.guards[each] <= active]
        for operation in pending:
            if operation.name in values:
                continue
            if operation.type in ("Merge", "Exit"):
                peers = [each for each in pending if self._join_of(each) == self._join_of(operation)]
                join = self._branch if operation.type == "Merge" else self._loop
                build = functools.partial(join, peers, values, active)
                results = iter(self.construct(operation, [x for peer in peers for x in peer.outputs], build))
                values.update((peer.name, [next(results) for _ in peer.outputs]) for peer in peers)
            elif operation.type in OP_TYPES:
                values[operation.name] = self._read(operation.inputs[:1], values) * len(operation.outputs)
            else:
                values[operation.name] = self.lower(operation, self._read(operation.inputs, values))
        return self._read(tensors, values)

    def _missing(self, operations: Iterable[Any], values: Values) -> list[Any]:
        """These and all that they need, in order, as far as they have no value yet."""
        found, pending = set(), list(operations)
        while pending:
            operation = pending.pop()
            if operation not in found and operation.name not in values:
                found.add(operation)
                pending += self.needs[operation]
        return sorted(found, key=self.places.__getitem__)

    def _read(self, tensors: Iterable[Any], values: Values) -> list[Any]:
        try:
            return [values[x.op.name][x.value_index] for x in tensors]
        except KeyError as error:
            raise TraceError(f"{error} is inside a branch or a loop, and is used outside of it") from None

    def _join_of(self, operation: Any) -> Any:
        """Equal for the operations that end one If or one Loop."""
        if operation.type == "Exit":
            return self._loop_of(operation)
        return (self._sides(operation)[0], self.depths[operation]) if operation.type == "Merge" else None

    def _sides(self, merge: Any) -> tuple[str, list[int]]:
        """The predicate that chooses between a Merge's inputs, and the input for false and for true."""
        guards = [self._guards_after(x.op, x.value_index) for x in merge.inputs]
        for name, side in sorted(guards[0] - self.guards[merge], key=str) if len(guards) == 2 else ():
            if side is not None and _Guard(name, 1 - side) in guards[1]:
                return name, [side, 1 - side]
        raise TraceError(f"{merge.name} merges values that are not the two sides of one Switch")

    def _branch(self, merges: Sequence[Any], values: Values, active: frozenset[_Guard]) -> list[Any]:
        name, _ = self._sides(merges[0])

        def body(side: int) -> list[Any]:
            chosen = [self._sides(merge)[1][side] for merge in merges]
            tensors = [merge.inputs[i] for merge, i in zip(merges, chosen, strict=True)]
            results = self.evaluate(tensors, values.new_child(), active | {_Guard(name, side)})
            is_read = [bool(merge.outputs[1].consumers()) for merge in merges]
            places = [self.op.constant(i * read, dtypes.INT32) for i, read in zip(chosen, is_read, strict=True)]
            return [item for pair in zip(results, places, strict=True) for item in pair]

        (predicate,) = self._read([self.predicates[name]], values)
        return carrying.cond(self.op, predicate, lambda: body(1), lambda: body(0))

    def _loop(self, exits: Sequence[Any], values: Values, active: frozenset[_Guard]) -> list[Any]:
        frame = self._loop_of(exits[0])
        merges, ends = self.merges[frame], [_source(each.inputs[0]).op for each in exits]

        def inside(tensors: Sequence[Any], *state: Any) -> list[Any]:
            known = values.new_child()
            for merge, item in zip(merges, state, strict=True):
                known.update((operation.name, [item, item]) for operation in (merge, *self.switches[merge]))
            return self.evaluate(tensors, known, active | {frame})

        last = carrying.while_loop(
            self.op,
            lambda *state: inside([ends[0].inputs[1]], *state)[0],
            functools.partial(inside, [_input_from(merge, "NextIteration") for merge in merges]),
            self._read([_input_from(merge, "Enter") for merge in merges], values),
        )
        return [last[merges.index(switch.inputs[0].op)] for switch in ends]
