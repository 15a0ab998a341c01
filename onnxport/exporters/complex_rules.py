"""Makes rules for complex tensors from those for real ones."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from onnxport import dtypes
from onnxport.exporters.lowering import OpTable
from onnxport.patterns import complex
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Type
from onnxport.registry import Rule


@contextmanager
def expecting_parts(op: Builder) -> Iterator[None]:
    """While a rule for real tensors runs, it is told that the results are real."""
    expected = op.expected
    op.expected = [Type(dtypes.PARTS.get(dtype, dtype), dims) for dtype, dims in expected]
    try:
        yield
    finally:
        op.expected = expected


def _part(given: Any, name: str) -> Any:
    if type(given) in (list, tuple):
        return [_part(item, name) for item in given]
    return getattr(given, name) if isinstance(given, Complex) else given


def _promoted(op: Builder, given: Any) -> Any:
    if isinstance(given, list):
        return [_promoted(op, item) for item in given]
    return given if given is None else complex.of(op, given, op.expected[0].dtype)


def by_parts(rule: Rule, data: Sequence[int] = ()) -> Rule:
    """Run a linear rule once on the real parts and once on the imaginary ones.

    The operands at the positions in `data` are made complex first. A result that is not complex, such as a shape,
    is that of the real parts.
    """

    @functools.wraps(rule)
    def wrapper(op: Builder, *operands: Any, **options: Any) -> list[Any]:
        given = [_promoted(op, x) if position in data else x for position, x in enumerate(operands)]
        with expecting_parts(op):
            runs = [rule(op, *_part(given, name), **options) for name in ("real", "imag")]
        reals, imags = (run if type(run) in (list, tuple) else [run] for run in runs)
        rows = zip(reals, imags, op.expected, strict=True)
        return [_joined(op, real, imag) if wanted.dtype in dtypes.PARTS else real for real, imag, wanted in rows]

    return wrapper


def _joined(op: Builder, real: Any, imag: Any) -> Complex:
    return Complex(real, op.declare(imag, real.known_dims))


def derive(table: OpTable, real_rules: OpTable, names: str, data: Sequence[int] = ()) -> None:
    """Add `by_parts` of the named ops to `table`, with all the overloads that have a rule."""
    wanted = set(names.split())
    for name, rule in real_rules.items():
        if name in wanted or name.partition(".")[0] in wanted:
            table.setdefault(name, by_parts(rule, data))
