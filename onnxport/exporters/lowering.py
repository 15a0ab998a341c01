"""Applies op tables to a traced graph, and keeps going past ops without a pattern so that all can be listed."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from onnxport import dtypes, passes
from onnxport.errors import ExportError, TraceError, UnsupportedOp
from onnxport.origin import Origin, describe, user_frames, user_line
from onnxport.patterns import complex, signs
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Node, NoPattern, Size, Type, Value
from onnxport.registry import Rule
from onnxport.signature import trees

R = TypeVar("R", bound=Rule)

OPAQUE = dtypes.DType.UNDEFINED
"""The dtype of what is no tensor, such as a variable. Rules pass a Python object for it."""

MAX_NODES = 500_000
_MISSING = "onnxport.missing"


def check_size(nodes: int) -> None:
    """Tracers call this as they go, so that an unrolled loop without an end is stopped."""
    if nodes > MAX_NODES:
        line = user_line(list(user_frames(sys._getframe()))[:1])
        raise TraceError(
            f"the model has more than {MAX_NODES:,} ops, which is onnxport's limit{line and f' (reached at {line})'}. "
            "A Python loop is traced round by round: write a long one with the framework's while_loop or scan"
        )


class OpTable(dict[str, Rule]):
    """A framework's rewrites, by op name. Several names may share a key, with spaces between them."""

    def __call__(self, names: str) -> Callable[[R], R]:
        def add(rule: R) -> R:
            self.add({names: rule})
            return rule

        return add

    def add(self, rules: Mapping[str, Rule], wrap: Callable[[Rule], Rule] = lambda rule: rule) -> None:
        for names, rule in rules.items():
            self.update(dict.fromkeys(names.split(), wrap(rule)))

    def rename(self, op_types: Mapping[str, str], wrap: Callable[[Rule], Rule] = lambda rule: rule) -> None:
        """Ops that are one ONNX operator under another name."""
        self.add({names: _operator(op_type) for names, op_type in op_types.items()}, wrap)


def known_now(sizes: Sequence[Size]) -> list[int]:
    """For an input such as an axis, which ONNX needs as an attribute."""
    known = [size for size in sizes if isinstance(size, int)]
    if len(known) < len(sizes):
        raise NoPattern("an axis or a block size is only known at run time")
    return known


def import_families(package: str, folders: Iterable[str]) -> None:
    for module in pkgutil.iter_modules(folders):
        importlib.import_module(f"{package}.{module.name}")


def _operator(op_type: str) -> Rule:
    return lambda op, *operands: op.emit(op_type, *operands)[0]


class Option(NamedTuple):
    """An op's attribute or argument."""

    name: str
    value: Any
    may_go_unread: bool
    """It has its default value, or cannot change the result."""


class Parameters(NamedTuple):
    positional: list[str]
    keywords: frozenset[str]
    takes_more_positional: bool
    takes_any_keyword: bool


@cache
def parameters(rule: Rule) -> Parameters:
    listed = list(inspect.signature(rule).parameters.values())[1:]
    kinds = {parameter.kind for parameter in listed}
    return Parameters(
        [p.name for p in listed if p.kind <= p.POSITIONAL_OR_KEYWORD],
        frozenset(p.name for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)),
        inspect.Parameter.VAR_POSITIONAL in kinds,
        inspect.Parameter.VAR_KEYWORD in kinds,
    )


def invoke(op: Builder, rule: Rule, operands: Sequence[Any], options: Iterable[Option]) -> Any:
    """Call a rule with the options that it names. One that it does not name is refused, never ignored."""
    accepted, keywords = parameters(rule), {}
    for name, value, may_go_unread in options:
        if (name in accepted.keywords or accepted.takes_any_keyword) and name not in accepted.positional[
            : len(operands)
        ]:
            keywords[name] = value
        elif not may_go_unread:
            raise NoPattern(f"{name}={'a tensor' if isinstance(value, Value) else repr(value)} is not implemented")
    return rule(op, *operands, **keywords)


class Lowering:
    def __init__(self, opset: int) -> None:
        self.op = Builder(opset)
        self.op_counts = Counter[str]()

    def input(self, dtype: dtypes.DType, dims: Sequence[int | str]) -> Any:
        if dtype in dtypes.PARTS:
            return complex.from_pairs(self.op, self.input(dtypes.PARTS[dtype], [*dims, 2]))
        return self.op.input(Type(dtype, tuple(dims)))

    def apply(self, origin: Origin, operands: Any, expected: Sequence[Type], *attempts: Callable[[], Any]) -> list[Any]:
        """One op of the model, by the first attempt that works. Without one, its results are marked as missing."""
        self.op_counts[origin.op] += 1
        check_size(len(self.op.graph))
        return self.attempt(origin, operands, expected, attempts)

    def attempt(
        self,
        origin: Origin,
        operands: Any,
        expected: Sequence[Type],
        attempts: Iterable[Callable[[], Any]],
        step: str = "",
    ) -> list[Any]:
        """As `apply`, for a `step` within an op."""
        reasons = []
        for attempt in attempts:
            self.op.origin, self.op.expected = origin, expected
            try:
                return self._checked(origin, operands, attempt(), expected)
            except NoPattern as refusal:
                reasons.append(str(refusal))
            except (ExportError, MemoryError):
                raise
            except Exception as error:
                reasons.append(f"its pattern failed on these operands: {describe(error)}")
        return self.missing(
            origin, operands, expected, ": ".join(filter(None, [step, next(filter(None, reasons), "")]))
        )

    def _checked(self, origin: Origin, operands: Any, built: Any, expected: Sequence[Type]) -> list[Any]:
        """Hold a rule's results to what the framework says. For one that it lacks, it gives None or a `NoPattern`."""
        results = list(built) if type(built) in (list, tuple) else [built]
        if len(results) > len(expected):
            raise NoPattern(f"its pattern gives {len(results)} results, and the op {len(expected)}")
        checked: list[Any] = []
        for position, wanted in enumerate(expected):
            result = results[position] if position < len(results) else None
            if result is None or isinstance(result, NoPattern):
                reason = str(result or f"its result number {position} is not implemented")
                checked += self.missing(origin, operands, [wanted], reason)
                continue
            if wanted.dtype == OPAQUE:
                checked.append(result)
                continue
            result = result if isinstance(result, Value | Complex) else self.op.tensor(result, wanted.dtype)
            if not _agree(result.tensor_type, wanted):
                raise NoPattern(f"its pattern gives {result.tensor_type}, and the op {wanted}")
            for part in _parts(result):
                self.op.declare(part, wanted.dims)
            checked.append(result)
        return checked

    def missing(self, origin: Origin, operands: Any, expected: Sequence[Type], reason: str) -> list[Any]:
        values = [leaf for _, leaf in trees.leaves(operands) if isinstance(leaf, Value | Complex)]
        shown = ", ".join(str(value.tensor_type) for value in values[:4]) + (", ..." if len(values) > 4 else "")
        use = UnsupportedOp(origin.op, shown, origin.scope, origin.line, dtypes.spell(reason))
        if not expected:
            return []
        types = [Type(dtypes.PARTS.get(dtype, dtype), dims) for dtype, dims in expected]
        parts = [part for value in values for part in _parts(value)]
        results = zip(self.op.add_node("Missing", parts, {"use": use}, types, domain=_MISSING), expected, strict=True)
        return [Complex(x, x) if wanted.dtype in dtypes.PARTS else x for x, wanted in results]

    def unsupported(self) -> list[UnsupportedOp]:
        """The ops without a pattern that the outputs depend on."""
        passes.drop_dead_nodes(self.op)
        uses = [cast(Node, node).attrs["use"] for node in self.op.graph.all_nodes() if node.domain == _MISSING]
        for mark in signs.unproven(self.op):
            origin, shown = mark.origin, str(Type(dtypes.FLOAT64, mark.results[0].dims)).removeprefix("float64")
            uses.append(UnsupportedOp(origin.op, f"vectors {shown}", origin.scope, origin.line, signs.REASON))
        return uses


def _parts(value: Value | Complex) -> list[Any]:
    return [value.real, value.imag] if isinstance(value, Complex) else [value]


def has_complex(operands: Any, expected: Sequence[Type]) -> bool:
    """Such an op is looked up in a table of its own."""
    if any(wanted.dtype in dtypes.PARTS for wanted in expected):
        return True
    return any(isinstance(leaf, Complex) for _, leaf in trees.leaves(operands))


def _agree(a: Type, b: Type) -> bool:
    if a.dtype != b.dtype or a.dims is None or b.dims is None:
        return a.dtype == b.dtype
    pairs = zip(a.dims, b.dims, strict=False)
    return len(a.dims) == len(b.dims) and all(x == y for x, y in pairs if isinstance(x, int) and isinstance(y, int))
