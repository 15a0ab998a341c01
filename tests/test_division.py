"""Floor division and floor mod, exact in both frameworks."""

import itertools

import numpy as np
import pytest
import torch
from support import FLOATS, INTEGERS, check_tf, check_torch, f32, i32, i64, op_counts

FRAMEWORKS = pytest.mark.parametrize("check", [check_torch, check_tf])
ANY_LENGTH = {0: {0: "n"}, 1: {0: "n"}}


def divide(a, b):
    return a // b, a % b


def edge_pairs(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = {low, low + 1, -7, -3, -2, -1, 0, 1, 2, 3, 7, high // 2, high // 2 + 2, high - 1, high}
    rng = np.random.default_rng(0)
    values = [n for n in edges if low <= n] + rng.integers(low, high, 12, dtype).tolist()
    return [(a, b) for a, b in itertools.product(values, values) if b and (a, b) != (low, -1)]


@pytest.mark.parametrize(
    ("check", "dtype"), [*((check_torch, d) for d in INTEGERS[:5]), *((check_tf, d) for d in INTEGERS)]
)
def test_integers_of_every_width_and_sign(check, dtype):
    pairs = edge_pairs(dtype)
    result = check(divide, np.array([9, 14], dtype), np.array([4, 4], dtype), dynamic=ANY_LENGTH)
    quotient, remainder = result(*np.array(pairs, dtype).T)
    assert list(zip(quotient.tolist(), remainder.tolist(), strict=True)) == [divmod(a, b) for a, b in pairs]
    casts = [a.i for node in result.to_proto().graph.node if node.op_type == "Cast" for a in node.attribute]
    assert not {1, 10, 11} & set(casts), "no detour through a float"


@FRAMEWORKS
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_lowest_integer_over_minus_one_does_not_kill_the_runtime(check, dtype):
    low = np.iinfo(dtype).min
    result = check(divide, np.array([9], dtype), np.array([4], dtype))
    assert [x.item() for x in result(np.array([low], dtype), np.array([-1], dtype))] == [low, 0]


@FRAMEWORKS
def test_constant_divisors(check):
    assert check(lambda a: a // 2, i32([4]))(i32([-7])).tolist() == [-4]
    assert check(lambda a: a // -2, i32([4]))(i32([7])).tolist() == [-4]
    assert check(lambda a: a // 30000, i32([4]))(i32([100001])).tolist() == [3]
    assert check(lambda a: a // 3, i64([4]))(i64([2**62 + 1])).tolist() == [(2**62 + 1) // 3]
    assert check(lambda n: -(-n // 3), i32([1, 2, 3]))(i32([3, 7, 10])).tolist() == [1, 3, 4]


@pytest.mark.parametrize(("check", "tenths"), [(check_torch, 9), (check_tf, 10)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_framework_keeps_its_own_float_rule(check, tenths, dtype):
    result = check(lambda a, b: a // b, np.array([5], dtype), np.array([2], dtype))
    assert result(np.array([1.0], dtype), np.array([0.1], dtype)).tolist() == [tenths]


def test_tensorflow_floats_are_div_and_floor():
    assert op_counts(check_tf(lambda a, b: a // b, f32([5]), f32([2]))) == {"Div": 1, "Floor": 1}


@FRAMEWORKS
@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_at_the_edges(check, dtype):
    values = [-np.inf, -2047, -7.5, -3, -1, -0.1, 0, 0.1, 0.3, 1, 2, 3, 6, 7.5, 1000, np.inf, np.nan]
    values += (np.random.default_rng(1).standard_normal(40) * 30).tolist()
    a, b = np.array(list(itertools.product(values, values)), dtype).T
    check(divide, np.array([5, 1], dtype), np.array([2, 3], dtype), dynamic=ANY_LENGTH, more=[(a, b)], exact=True)


def test_pytorch_rounding_modes_and_mixed_dtypes():
    def modes(a, b):
        divided = [torch.div(a, b, rounding_mode=mode) for mode in ("floor", "trunc", None)]
        return *divided, torch.fmod(a, b), a // 2.5, 7 // b, -7 % b, a.to(torch.int8) // b

    check_torch(modes, i64([-7, 7, -8, 0]), i64([2, -2, -4, 5]), exact=True)


@FRAMEWORKS
def test_sizes_divide_as_python_does(check):
    def lengths(x):
        import tensorflow as tf

        n = x.shape[0] if check is check_torch else tf.shape(x)[0]
        return -(-n // 3), (n - 5) // 2, (n - 5) % 3

    more = [[np.zeros(n, np.float32)] for n in (1, 3, 10)]
    if check is check_torch:
        result = check_torch(
            lambda x: [torch.full((), n) for n in lengths(x)], f32([0] * 7), dynamic={0: {0: "n"}}, more=more
        )
    else:
        result = check_tf(lengths, f32([0] * 7), dynamic={0: {0: "n"}}, more=more)
    assert [x.item() for x in result(f32([0, 0]))] == [1, -2, 0]
