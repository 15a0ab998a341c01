"""Reads a jaxpr: the body that an equation only calls, and its place in the model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jax.extend.core import Literal

from onnxport.exporters.jax.modules import PATH
from onnxport.origin import Origin

_CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "call": "call_jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}


def callee(equation: Any, operands: Sequence[Any]) -> tuple[Any, Sequence[Any]] | None:
    """The jaxpr that an equation runs once, with its arguments. A custom derivative does not change the values."""
    name = equation.primitive.name
    if name == "custom_linear_solve":
        counts = equation.params["const_lengths"]
        start = counts.matvec + counts.vecmat
        return equation.params["jaxprs"].solve, [*operands[start : start + counts.solve], *operands[sum(counts) :]]
    return (equation.params[_CALLS[name]], operands) if name in _CALLS else None


def origin(equation: Any, outer: Origin) -> Origin:
    """`outer` is the origin of the call or the loop that holds the equation."""
    names = (entry.name for entry in equation.source_info.name_stack.stack if type(entry).__name__ == "Scope")
    scope = "/".join(filter(None, [outer.scope, *names])).rpartition(PATH)[2]

    def frames() -> Iterator[tuple[str, int | None]]:
        yield from outer.frames()
        if traceback := equation.source_info.traceback:
            yield from ((frame.file_name, frame.line_num) for frame in reversed(traceback.frames))

    return Origin(equation.primitive.name, scope, frames)


def evaluate(
    jaxpr: Any,
    inputs: Sequence[Any],
    outer: Origin,
    constant: Callable[[Any, Any], Any],
    apply: Callable[..., Sequence[Any]],
) -> list[Any]:
    """Run through a jaxpr and what it calls, with `constant(value, aval)` and `apply(equation, operands, origin)`."""
    bare = getattr(jaxpr, "jaxpr", jaxpr)
    values = {var: constant(x, var.aval) for var, x in zip(bare.constvars, getattr(jaxpr, "consts", ()), strict=True)}
    values.update(zip(bare.invars, inputs, strict=True))

    def read(var: Any) -> Any:
        return constant(var.val, var.aval) if isinstance(var, Literal) else values[var]

    for equation in bare.eqns:
        operands, place = list(map(read, equation.invars)), origin(equation, outer)
        called = callee(equation, operands)
        results = evaluate(*called, place, constant, apply) if called else apply(equation, operands, place)
        values.update(zip(equation.outvars, results, strict=True))
    return list(map(read, bare.outvars))


def bind(equation: Any, operands: Sequence[Any]) -> list[Any]:
    """Run one equation."""
    results = equation.primitive.bind(*operands, **equation.primitive.get_bind_params(equation.params))
    return list(results) if equation.primitive.multiple_results else [results]
