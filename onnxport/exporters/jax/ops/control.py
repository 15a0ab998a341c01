"""Branches and loops. Their bodies arrive as functions from values to a list of values."""

from __future__ import annotations

from collections.abc import Sequence

from onnxport.exporters.jax.ops.table import RULES
from onnxport.patterns import control, indexing, reductions, shapes
from onnxport.patterns.control import Body
from onnxport.patterns.graph import Builder, Size, Value


@RULES("cond")
def cond(
    op: Builder,
    index: Value,
    *operands: Value,
    branches: Sequence[Body],
    branches_platforms: Sequence[object] | None = None,
) -> list[Value]:
    def choose(number: int) -> Sequence[Value]:
        if number == len(branches) - 1:
            return branches[number](*operands)
        return control.cond(
            op, op.Equal(index, number), lambda: branches[number](*operands), lambda: choose(number + 1)
        )

    return list(choose(0))


@RULES("platform_index")
def platform_index(op: Builder, platforms: Sequence[Sequence[str] | None]) -> int:
    """The branch for a CPU, or else the default."""
    return next(i for i, names in enumerate(platforms) if names is None or "cpu" in names)


@RULES("while")
def while_(
    op: Builder, *operands: Value, cond_jaxpr: Body, body_jaxpr: Body, cond_nconsts: int, body_nconsts: int
) -> list[Value]:
    """Under `vmap` the test has an answer for each item, and an item that has ended keeps its state."""
    for_test, for_body = operands[:cond_nconsts], operands[cond_nconsts : cond_nconsts + body_nconsts]

    def test(*state: Value) -> Value:
        return cond_jaxpr(*for_test, *state)[0]

    def step(*state: Value) -> Sequence[Value]:
        goes_on, after = test(*state), body_jaxpr(*for_body, *state)
        if goes_on.rank == 0:
            return after
        pairs = zip(after, state, strict=True)
        return [op.Where(shapes.unsqueeze(op, goes_on, range(goes_on.rank, new.rank)), new, old) for new, old in pairs]

    return control.while_loop(
        op, lambda *state: reductions.any_of(op, test(*state)), step, operands[cond_nconsts + body_nconsts :]
    )


@RULES("scan")
def scan(
    op: Builder, *operands: Value, jaxpr: Body, length: Size, reverse: bool, num_consts: int, num_carry: int
) -> list[Value]:
    fixed, state, rows = operands[:num_consts], operands[num_consts:][:num_carry], operands[num_consts + num_carry :]

    def step(i: Value, *now: Value) -> Sequence[Value]:
        return jaxpr(*fixed, *now, *(op.Gather(x, -1 - i if reverse else i) for x in rows))

    results = control.repeat(op, length, step, state)
    return [*results[:num_carry], *(indexing.flip(op, stack, [0] * reverse) for stack in results[num_carry:])]
