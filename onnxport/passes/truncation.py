"""Where a float is cut to a whole number, its last bit shows in the result. That bit is then worth a slower formula."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.passes.rewriting import Rule
from onnxport.patterns import arithmetic
from onnxport.patterns.graph import Builder, Node, Value, schemas

_MAX_STEPS = 4


def _is_truncated(value: Value) -> bool:
    values = {value}
    for _ in range(_MAX_STEPS):
        users = {user for each in values for user in each.users if user.op_type in schemas.ELEMENTWISE}
        if any(user.op_type in ("Floor", "Ceil") or user.results[0].dtype in dtypes.INTEGERS for user in users):
            return True
        values = {user.results[0] for user in users if user.results[0].is_float}
    return False


def _rsqrt(op: Builder, node: Node) -> Value | None:
    """A root and a division round twice, so that 1 / sqrt(1 + 1e-7) is 1, and not just below it."""
    result, root = node.results[0], node.operands[0].made_by("Sqrt")
    if not root or not result.meta.get(arithmetic.ROUNDS_ONCE) or result.dtype != dtypes.FLOAT32:
        return None
    if not _is_truncated(result):
        return None
    return op.cast(arithmetic.rsqrt(op, op.cast(root.operands[0], dtypes.FLOAT64)), result.dtype)


RULES: list[Rule] = [(["Reciprocal"], _rsqrt)]
