"""Walks an FX graph, and rewrites each node by its rule or its decomposition."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node
from torch.utils import _pytree

from onnxport import dtypes
from onnxport.errors import TraceError
from onnxport.exporters.lowering import Lowering, OpTable, Option, has_complex, invoke, parameters
from onnxport.exporters.pytorch import decomposing, mutation, symbols, tensors
from onnxport.exporters.pytorch.ops import COMPLEX_RULES, RULES
from onnxport.origin import Origin, describe
from onnxport.patterns import complex
from onnxport.patterns.graph import NoPattern, Type, Value
from onnxport.registry import USER_RULES, Rule

_NO_EFFECT_ON_VALUES = frozenset({"device", "layout", "pin_memory", "memory_format", "non_blocking", "requires_grad"})
_ADDED_BY_A_PASS = "_empty_nn_module_stack_from_metadata_hook"
_OUR_ROOT = re.compile(r"^roots\.\d+\.?")


def lower_program(lowering: Lowering, program: ExportedProgram, inputs: Sequence[Any]) -> list[Any]:
    """The values of a program's results."""
    if mutation.needs_functionalizing(program.graph_module):
        try:
            program = program.run_decompositions({})
        except Exception as error:
            raise TraceError(f"PyTorch cannot rewrite the model's in-place ops: {describe(error)}") from error
    walker, given, placeholders = _Walker(lowering), iter(inputs), []
    walker.symbols.name_inputs(program, inputs)
    weights = {**program.state_dict, **program.constants}
    for spec in program.graph_signature.input_specs:
        if spec.kind == InputKind.USER_INPUT:
            placeholders.append(next(given))
        else:
            placeholders.append(walker.constant(weights.get(spec.target or ""), _OUR_ROOT.sub("", spec.target or "")))
    results = zip(walker.walk(program.graph_module, placeholders), program.graph_signature.output_specs, strict=True)
    return [
        lowering.op.tensor(r) if isinstance(r, int | float) else r
        for r, spec in results
        if spec.kind == OutputKind.USER_OUTPUT
    ]


class _Walker:
    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.op, self.symbols = lowering, lowering.op, symbols.Symbols()
        self.traces = decomposing.Traces()
        self.decomposing: list[Any] = []

    def constant(self, thing: Any, label: str = "") -> Any:
        return complex.constant(self.op, tensors.to_array(thing), label) if isinstance(thing, torch.Tensor) else thing

    def walk(self, module: GraphModule, inputs: Sequence[Any], origin: Origin | None = None) -> Any:
        """`origin` is that of the op which `module` is the decomposition of."""
        values: dict[Node, Any] = dict(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))
        for node in module.graph.nodes:
            if node.op == "get_attr":
                thing = operator.attrgetter(node.target)(module)
                is_body = isinstance(thing, GraphModule)
                values[node] = functools.partial(self._body, thing, origin) if is_body else self.constant(thing)
            elif node.op == "call_function" and node.users:
                values[node] = self._call(node, values, origin)
        return torch.fx.map_arg(module.graph.output_node().args[0], values.__getitem__)

    def _body(self, module: GraphModule, origin: Origin | None, *inputs: Any) -> list[Any]:
        """A branch or loop body. What it learns about sizes does not hold outside."""
        known = dict(self.symbols.names)
        try:
            return _pytree.tree_leaves(self.walk(module, inputs, origin))
        finally:
            self.symbols.names = known

    def _call(self, node: Node, values: dict[Node, Any], outer: Origin | None) -> Any:
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
        if node.target is operator.getitem:
            return args[0][args[1]]
        target = node.target
        if getattr(target, "_schema", None) and target._schema.is_mutable:
            target = mutation.functional_twin(target)
        fakes, structure = _pytree.tree_flatten(node.meta.get("val"))
        if len(fakes) == 1 and isinstance(known := symbols.expression(fakes[0]), int | float):
            return known if structure.is_leaf() else [known]
        expected = [self._type(fake) for fake in fakes if fake is not None]
        origin, (name, *_) = outer or _origin(node), _names(target)
        rule = _rule(target, COMPLEX_RULES if has_complex((args, kwargs), expected) else RULES)
        decompositions = decomposing.decompositions(target)
        if target is not node.target and mutation.changes_dtype(node, target):
            rule, decompositions = None, [mutation.stored_in_own_dtype(target)]
        attempts: list[Callable[[], Any]] = [
            functools.partial(self._decompose, node, values, origin, function) for function in decompositions
        ]
        if rule:
            attempts.insert(0, lambda: self._apply(rule, target, args, kwargs))
        if outer:
            results = self.lowering.attempt(
                origin, (args, kwargs), expected, attempts, f"it needs {name.split('.')[0]}"
            )
        else:
            results = self.lowering.apply(origin, (args, kwargs), expected, *attempts)
        remaining = iter(results)
        flat = [None if fake is None else self._learn(fake, next(remaining)) for fake in fakes]
        return _pytree.tree_unflatten(flat, structure)

    def _type(self, fake: Any) -> Type:
        if isinstance(fake, torch.Tensor):
            return Type(tensors.dtype_of(fake.dtype), self.symbols.dims(fake.shape))
        is_bool, is_float = isinstance(fake, bool | torch.SymBool), isinstance(fake, float | torch.SymFloat)
        return Type(dtypes.BOOL if is_bool else dtypes.FLOAT64 if is_float else dtypes.INT64, ())

    def _learn(self, fake: Any, value: Value) -> Any:
        if isinstance(fake, torch.Tensor):
            self.symbols.learn(fake.shape, value.dims)
            return value
        value.meta["is_python_number"] = not value.is_constant
        return value if value.scalar is None else value.scalar

    def _apply(self, rule: Rule, target: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if not isinstance(target, torch._ops.OpOverload):
            return rule(self.op, *args, **kwargs)
        accepted, operands, options = parameters(rule), [], []
        for position, (option, keyword_only) in enumerate(_bind(target, args, kwargs)):
            if not keyword_only and (position < len(accepted.positional) or accepted.takes_more_positional):
                operands.append(option.value)
            else:
                options.append(option)
        return invoke(self.op, rule, operands, options)

    def _decompose(self, node: Node, values: dict[Node, Any], origin: Origin, decomposition: Any) -> list[Any]:
        if self.decomposing.count(decomposition) > 1 or len(self.decomposing) > 16:
            raise NoPattern("")
        self.decomposing.append(decomposition)
        try:
            inputs = [values[source] for source in node.all_input_nodes]
            results = _pytree.tree_leaves(self.walk(self.traces.of(node, decomposition), inputs, origin))
            return [result for result in results if result is not None]
        finally:
            self.decomposing.pop()


def _names(target: Any) -> list[str]:
    """What a rule for an op may be registered as, most specific first."""
    if isinstance(target, torch._ops.OpOverload):
        return [f"{target._schema.name}.{target._overloadname}", target._schema.name]
    namespace = "higher_order" if isinstance(target, torch._ops.HigherOrderOperator) else "python"
    return [f"{namespace}::{target.__name__}"]


def _rule(target: Any, table: OpTable) -> Rule | None:
    names = _names(target)
    candidates = [*map(USER_RULES.get, names), *(table.get(name.removeprefix("aten::")) for name in names)]
    return next(filter(None, candidates), None)


def _bind(target: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Iterator[tuple[Option, bool]]:
    """Each of an op's arguments, given or not, and whether it is keyword-only."""
    for position, parameter in enumerate(target._schema.arguments):
        value = args[position] if position < len(args) else kwargs.get(parameter.name, parameter.default_value)
        is_default = (
            parameter.has_default_value()
            and not isinstance(value, Value | complex.Complex)
            and value == parameter.default_value
        )
        value = tensors.dtype_of(value) if isinstance(value, torch.dtype) else value
        # The result's dtype is checked, so a rule may take it from `op.expected`.
        unread = is_default or parameter.name in _NO_EFFECT_ON_VALUES or parameter.name == "dtype"
        yield Option(parameter.name, list(value) if isinstance(value, list) else value, unread), parameter.kwarg_only


def _origin(node: Node) -> Origin:
    if _ADDED_BY_A_PASS in node.meta.get("nn_module_stack", {}):
        return Origin(_names(node.target)[-1])
    modules = list(node.meta.get("nn_module_stack", {}).values())
    stack = node.meta.get("stack_trace") or ""
    return Origin(
        _names(node.target)[-1],
        _OUR_ROOT.sub("", modules[-1][0]) if modules else "",
        lambda: [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', stack)],
    )
