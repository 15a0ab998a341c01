"""Making, copying and converting tensors."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.pytorch.ops.table import RULES, result_dtype, to_result
from onnxport.patterns import indexing, random, shapes
from onnxport.patterns.graph import Builder, Size, Value


def _full(op: Builder, shape: list[Size], value: Any) -> Value:
    return shapes.fill(op, shape, to_result(op, value))


def _random_integers(op: Builder, low: Size, high: Size, shape: list[Size]) -> Value:
    return to_result(op, random.integers(op, shape, op.tensor(low), op.tensor(high)))


RULES.add(
    {
        "alias clone contiguous detach detach_copy lift_fresh lift_fresh_copy alias_copy positive "
        "resolve_conj resolve_neg prims::clone prims::view_of": lambda op, x: x,
        "to _to_copy type_as prims::convert_element_type": lambda op, x, *_, copy=False: to_result(op, x),
        "copy": lambda op, x, source: shapes.broadcast_to(op, to_result(op, source), op.shape(x)),
        "scalar_tensor": to_result,
        "full": _full,
        "zeros empty": lambda op, shape: _full(op, shape, 0),
        "empty_strided empty_permuted": lambda op, shape, _: _full(op, shape, 0),
        "ones": lambda op, shape: _full(op, shape, 1),
        "full_like fill": lambda op, x, value: _full(op, op.shape(x), value),
        "zeros_like empty_like zero": lambda op, x: _full(op, op.shape(x), 0),
        "ones_like": lambda op, x: _full(op, op.shape(x), 1),
        "new_full": lambda op, x, shape, value: _full(op, shape, value),
        "new_zeros new_empty": lambda op, x, shape: _full(op, shape, 0),
        "new_ones": lambda op, x, shape: _full(op, shape, 1),
        "arange.default": lambda op, stop: shapes.arange(op, 0, stop, 1, result_dtype(op)),
        "arange.start arange.start_step": lambda op, start, stop, step=1: shapes.arange(
            op, start, stop, step, result_dtype(op)
        ),
        "prims::iota": lambda op, n, *, start, step: to_result(op, shapes.arange(op, 0, n) * step + start),
        "eye": lambda op, rows, columns=None: to_result(
            op, indexing.eye(op, rows, rows if columns is None else columns)
        ),
        "rand": lambda op, shape: random.uniform(op, shape, result_dtype(op)),
        "randn": lambda op, shape: random.normal(op, shape, result_dtype(op)),
        "rand_like": lambda op, x: random.uniform(op, op.shape(x), result_dtype(op)),
        "randn_like": lambda op, x: random.normal(op, op.shape(x), result_dtype(op)),
        "uniform": lambda op, x, low, high: random.uniform(op, op.shape(x), x.dtype) * (high - low) + low,
        "normal_functional": lambda op, x, mean, std: random.normal(op, op.shape(x), x.dtype) * std + mean,
        "bernoulli.default": lambda op, p: to_result(op, op.Less(random.uniform(op, op.shape(p), p.dtype), p)),
        "randint.default": lambda op, high, shape: _random_integers(op, 0, high, shape),
        "randint.low": _random_integers,
    }
)
