"""Rewrites that users add. They take precedence over the built-in op tables."""

from collections.abc import Callable
from typing import Any, TypeVar

from onnxport.errors import UsageError

Rule = Callable[..., Any]
R = TypeVar("R", bound=Rule)

USER_RULES: dict[str, Rule] = {}


def register(op: object) -> Callable[[R], R]:
    """Add or replace the rewrite of one framework op.

    `op` is a TensorFlow op type (`"Erfinv"`), or a PyTorch operator or its name (`"mylib::warp"`,
    `"aten::add.Tensor"`). The function gets the graph builder, then the op's inputs and attributes.
    """
    name = op if isinstance(op, str) else _pytorch_name(op)

    def add(rule: R) -> R:
        USER_RULES[name] = rule
        return rule

    return add


def _pytorch_name(op: Any) -> str:
    for attribute in ("_qualified_op_name", "_qualname", "_name"):  # overload packet, custom op, overload
        name = getattr(op, attribute, None)
        if isinstance(name, str) and "::" in name:
            return name
    raise UsageError(f'register needs the name of an op, as in @onnxport.register("mylib::warp"), not {op!r}')
