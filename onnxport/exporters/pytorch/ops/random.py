"""Random tensors."""

from __future__ import annotations

from typing import Any

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, result_dtype, to_dtype, to_result
from onnxport.patterns import cumulative, random, sorting
from onnxport.patterns.graph import Builder, Size, Value


def _integers(op: Builder, low: Size, high: Size, shape: list[Size]) -> Value:
    return to_result(op, random.integers(op, shape, op.tensor(low), op.tensor(high)))


@RULES("bernoulli")
def bernoulli(op: Builder, x: Value, chance: Any = None) -> Value:
    chance = to_dtype(op, x if chance is None else chance, dtypes.FLOAT32)
    return to_result(op, op.Less(random.uniform(op, op.shape(x), dtypes.FLOAT32), chance))


@RULES("multinomial")
def multinomial(op: Builder, weights: Value, count: Size, replacement: bool) -> Value:
    weights, shape = op.cast(weights, dtypes.FLOAT64), op.shape(weights)
    if not replacement:  # the first to arrive, if each waits an exponential time at the rate of its weight
        return sorting.top_k(op, weights / -op.Log(random.uniform(op, shape, weights.dtype)), count)[1]
    ends = cumulative.cumsum(op, weights, -1)
    draws = random.uniform(op, [*shape[:-1], count], weights.dtype) * op.Gather(ends, [-1], axis=-1)
    return sorting.search_sorted(op, ends, draws, right=True)


RULES.add(
    {
        "rand": lambda op, shape: random.uniform(op, shape, result_dtype(op)),
        "randn": lambda op, shape: random.normal(op, shape, result_dtype(op)),
        "rand_like": lambda op, x: random.uniform(op, op.shape(x), result_dtype(op)),
        "randn_like": lambda op, x: random.normal(op, op.shape(x), result_dtype(op)),
        "uniform": lambda op, x, low, high: random.uniform(op, op.shape(x), x.dtype) * (high - low) + low,
        "normal_functional": lambda op, x, mean, std: random.normal(op, op.shape(x), x.dtype) * std + mean,
        "prims::uniform": lambda op, shape, *, low, high, stride: (
            random.uniform(op, shape, result_dtype(op)) * (high - low) + low
        ),
        "prims::normal": lambda op, shape, *, mean, std: random.normal(op, shape, result_dtype(op)) * std + mean,
        "randint.default": lambda op, high, shape: _integers(op, 0, high, shape),
        "randint.low": _integers,
        "randint_like.default": lambda op, x, high: _integers(op, 0, high, op.shape(x)),
        "randint_like.low_dtype": lambda op, x, low, high: _integers(op, low, high, op.shape(x)),
        "randperm": lambda op, n: to_result(op, sorting.sort(op, random.uniform(op, [n], dtypes.FLOAT64))[1]),
    }
)
