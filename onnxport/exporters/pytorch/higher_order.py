"""torch.cond, while_loop and scan in plain Python, for the reference run.

PyTorch compiles these even in eager mode, and without the compiler it loses nested operands and results. As Python
they also show each op of a body to a watcher.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch._higher_order_ops import utils
from torch.utils import _pytree

Body = Callable[..., Any]


def _cond(test: Any, if_true: Body, if_false: Body, operands: Sequence[Any]) -> Any:
    return (if_true if test else if_false)(*operands)


def _while_loop(test: Body, body: Body, leaves: Sequence[Any], _: Any) -> Any:
    state = _pytree.tree_unflatten(leaves, inspect.getclosurevars(body).nonlocals["in_spec"])[0]
    while test(*_pytree.tree_leaves(state)):
        state = body(*_pytree.tree_leaves(state))
    return state


def _scan(body: Body, state: Any, inputs: Sequence[torch.Tensor]) -> Any:
    outputs = []
    for rows in zip(*inputs, strict=True):
        state, output = body(*_pytree.tree_leaves(state), *rows)
        outputs.append(output)
    return state, _pytree.tree_map(lambda *rows: None if rows[0] is None else torch.stack(rows), *outputs)


_BY_WRAPPER: dict[str, Body] = {
    "_cond_op_wrapper": _cond,
    "_while_loop_op_wrapper": _while_loop,
    "run_flattened_scan": _scan,
}


@contextmanager
def as_python() -> Iterator[None]:
    compile_and_call = utils._hop_compile_and_call

    def call(wrapper: Body, args: Sequence[Any], *more: Any, **options: Any) -> Any:
        plain = _BY_WRAPPER.get(wrapper.__name__)
        return plain(*args) if plain else compile_and_call(wrapper, args, *more, **options)

    with mock.patch.object(utils, "_hop_compile_and_call", call):
        yield
