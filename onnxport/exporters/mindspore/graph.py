"""Walks a MindIR graph, and rewrites each primitive by its rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.errors import UnsupportedOp, UnsupportedOpError
from onnxport.exporters.lowering import Lowering, Option, has_complex, invoke
from onnxport.exporters.mindspore import flow
from onnxport.exporters.mindspore.memory import Held, Memory, contents, written
from onnxport.exporters.mindspore.mindir import NO_TENSOR, ORDER, Graph, Node, Number, Primitive, Program
from onnxport.exporters.mindspore.ops import RULES
from onnxport.exporters.mindspore.ops.numbers import ON_NUMBERS
from onnxport.exporters.mindspore.walking import Choice, Closure, Walker
from onnxport.patterns import control
from onnxport.patterns.graph import NoPattern, Type, Value
from onnxport.registry import USER_RULES
from onnxport.signature import trees

_NO_EFFECT_ON_VALUES = frozenset(
    "input_names output_names primitive_target variable_length_inputs side_effect_mem side_effect_hidden "
    "side_effect_backprop_mem cust_aicpu max_length is_load dst_type DstT SrcT".split()
)
_ONLY_REPORT = frozenset("Print JoinedStr TensorDump ScalarSummary TensorSummary HistogramSummary".split())


def lower_program(lowering: Lowering, program: Program, inputs: Sequence[Value]) -> list[Any]:
    walker = _Lowerer(lowering, program)
    try:
        result = contents(walker.call(Closure(program.main), list(map(walker.hold, inputs))))
    except NoPattern as refusal:  # in the graph's structure, so that nothing after it can be read
        origin = lowering.op.origin
        raise UnsupportedOpError([UnsupportedOp(origin.op, "", origin.scope, "", str(refusal))]) from None
    return [lowering.op.tensor(leaf) for _, leaf in trees.leaves(result)]


class _Again:
    """The call that starts the next round of a loop."""

    def __init__(self, state: Sequence[Any]) -> None:
        self.state = state


class _Lowerer(Walker):
    def __init__(self, lowering: Lowering, program: Program) -> None:
        super().__init__(program)
        self.lowering, self.op = lowering, lowering.op
        self.main = self.op.graph
        self.loops: list[Graph] = []
        """The first graph of each loop that is being built."""

    def tensor(self, array: np.ndarray, label: str) -> Held:
        return Held(self.op.constant(array, label=label), Memory(self.main, label))

    def hold(self, leaf: Any) -> Any:
        return Held(leaf, Memory(self.op.graph)) if isinstance(leaf, Value) else leaf

    def load(self, held: Any) -> Any:
        return held.snapshot() if isinstance(held, Held) else held

    def apply(self, node: Node, primitive: Primitive, operands: list[Any]) -> Any:
        name, self.op.origin = primitive.name, node.origin
        if name in _ONLY_REPORT:
            return None
        given = contents([operand for operand in operands if operand is not ORDER])
        if name in ON_NUMBERS and not any(isinstance(leaf, Value) for _, leaf in trees.leaves(given)):
            return ON_NUMBERS[name](*given)
        results = self._rewrite(node, primitive, given)
        if name.endswith("View"):
            held = [operands[0].view(result) for result in results]
        elif name.startswith(("Inplace", "Assign")) or primitive.attributes.get("side_effect_mem"):
            return operands[0].write(results[0], self.op.graph)
        else:
            held = trees.mapped(results, self.hold)
        return tuple(held) if isinstance(node.type, list) else held[0]

    def _rewrite(self, node: Node, primitive: Primitive, operands: list[Any]) -> list[Any]:
        rule = USER_RULES.get(primitive.name) or RULES.get(primitive.name)
        types = node.type if isinstance(node.type, list) else [node.type]
        expected = [_expected(type_, is_rewritten=rule is not None) for type_ in types]
        attributes = primitive.attributes if primitive.has_options else {}
        options = [
            Option(name, contents(self.own(value)), name in _NO_EFFECT_ON_VALUES) for name, value in attributes.items()
        ]

        def attempt() -> Any:
            if rule is None or has_complex(operands, expected):
                raise NoPattern("complex numbers are not implemented" if rule else "")
            result = invoke(self.op, rule, operands, options)
            return result if isinstance(node.type, list) else [result]

        results = self.lowering.apply(node.origin, operands, expected, attempt)
        return [
            result.scalar if isinstance(type_, Number) and result.is_constant else result
            for type_, result in zip(types, results, strict=True)
        ]

    def choose(self, node: Node, choice: Choice, arguments: Sequence[Any]) -> Any:
        """A branch that raises is left out: the file need not take what the model rejects."""
        test = contents(choice.test)
        known = test.scalar if isinstance(test, Value) else test
        if known is None and flow.raises(choice.if_true.graph) != flow.raises(choice.if_false.graph):
            known = flow.raises(choice.if_false.graph)
        if known is not None:
            return self.call(choice.if_true if known else choice.if_false, arguments)
        returned, overwritten = list[Any](), list[Held]()

        def branch(closure: Closure) -> list[Value]:
            given = [*closure.bound, *arguments]
            copies = trees.mapped(contents(given), self.hold)
            returned.append(contents(self.call(Closure(closure.graph), copies)))
            if isinstance(returned[-1], _Again):
                raise NoPattern("break and continue are not implemented")
            overwritten.extend(written(given, copies))
            return self._carried(returned[-1])

        self.op.origin = node.origin
        results = control.cond(self.op, test, lambda: branch(choice.if_true), lambda: branch(choice.if_false))
        for held in overwritten:
            held.spoil()
        return self._with_carried(returned[0], results)

    def call(self, closure: Closure, arguments: Sequence[Any]) -> Any:
        graph, given = closure.graph, [*closure.bound, *arguments]
        if any(graph is first for first in self.loops):
            return _Again(given)
        if not flow.leads_to(self.program, graph, graph, self.loops):
            return super().call(closure, arguments)
        return self._loop(Closure(graph), given)

    def _loop(self, head: Closure, state: Sequence[Any]) -> Any:
        """A loop is a graph that chooses between the body, which ends in a call of that graph, and what follows."""
        before, last = flow.split_at_choice(head.graph)
        overwritten: list[Held] = []

        def choice_at(given: Sequence[Any]) -> tuple[Any, Closure, Closure]:
            choice = self.evaluate(before, self.bind(head, given), last)
            test = self.op.cast(self.op.tensor(contents(choice.test)), dtypes.BOOL)
            if flow.leads_to(self.program, choice.if_true.graph, head.graph, self.loops):
                return test, choice.if_true, choice.if_false
            return self.op.Not(test), choice.if_false, choice.if_true

        def body(*values: Value) -> list[Value]:
            copies = self._with_carried(state, values)
            again = self.call(choice_at(copies)[1], ())
            if not isinstance(again, _Again):
                raise NoPattern("a loop that is left from its middle is not implemented")
            overwritten.extend(written(state, copies))
            return self._carried(contents(again.state))

        self.loops.append(head.graph)
        final = control.while_loop(
            self.op,
            lambda *values: choice_at(self._with_carried(state, values))[0],
            body,
            self._carried(contents(state)),
        )
        rest = choice_at(self._with_carried(state, final))[2]
        self.loops.pop()
        for held in overwritten:
            held.spoil()
        return self.call(rest, ())

    def _carried(self, tree: Any) -> list[Value]:
        return [self.op.tensor(leaf) for _, leaf in trees.leaves(tree) if isinstance(leaf, Value | int | float)]

    def _with_carried(self, tree: Any, values: Sequence[Value]) -> Any:
        rest = iter(values)
        return trees.mapped(
            tree, lambda leaf: self.hold(next(rest)) if isinstance(leaf, Held | Value | int | float) else leaf
        )


def _expected(type_: Any, is_rewritten: bool) -> Type:
    """MindSpore's partly dynamic shapes are sometimes wrong, as for SpaceToDepth, so no rule is held to them."""
    if isinstance(type_, list):
        return NO_TENSOR
    is_partial = type_.dims is not None and None in type_.dims
    return Type(type_.dtype, None if is_partial and is_rewritten else type_.dims)
