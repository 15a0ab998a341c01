"""Pad in every mode and dtype, with negative and run-time amounts."""

import numpy as np
import pytest
import tensorflow as tf
import torch.nn.functional as F
from support import FLOATS, INTEGERS, check_tf, check_torch, f32, i32, i64, rnd

from onnxport.patterns import padding
from onnxport.patterns.graph import Builder

DTYPES = ["bool", *INTEGERS, *FLOATS]
TORCH_MODES = ["constant", "reflect", "replicate", "circular"]


def fill_for(dtype):
    return True if dtype == "bool" else -1.5 if "float" in dtype else min(np.iinfo(dtype).max, 2**53 + 1)


def accepts(function, *inputs):
    try:
        function(*inputs)
    except (NotImplementedError, RuntimeError, tf.errors.OpError):
        return False
    return True


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("opset", [18, 20])
def test_pytorch_dtypes(dtype, opset):
    import torch

    x = rnd(2, 3, 4, dtype=dtype)
    modes = [mode for mode in TORCH_MODES if accepts(F.pad, torch.from_numpy(x), (1, 1), mode)]

    def pads(x):
        filled = torch.constant_pad_nd(x, (1, 2), fill_for(dtype))
        return filled, *(F.pad(x, amounts, mode) for mode in modes for amounts in ((1, 2, 2, 0), (3, -1, -1, 1)))

    check_torch(pads, x, exact=True, opset=opset)


@pytest.mark.parametrize("dtype", DTYPES)
def test_tensorflow_dtypes(dtype):
    x = rnd(3, 4, dtype=dtype)
    modes = [mode for mode in ("REFLECT", "SYMMETRIC") if accepts(tf.pad, x, [[1, 1], [0, 0]], mode)]

    def pads(x):
        filled = tf.pad(x, [[1, 0], [1, 2]], constant_values=tf.constant(fill_for(dtype), dtype))
        return filled, tf.pad(x, [[0, 1], [1, 0]]), *(tf.pad(x, [[2, 1], [0, 3]], mode) for mode in modes)

    check_tf(pads, x, exact=True)


def test_a_huge_fill_survives():
    import torch

    huge = 2**53 + 1
    assert check_tf(lambda x: tf.pad(x, [[1, 0]], constant_values=tf.constant(huge)), i64([1]))(i64([5])).tolist() == [
        huge,
        5,
    ]
    assert check_torch(lambda x: torch.constant_pad_nd(x, (1, 0), huge), i64([1]))(i64([5])).tolist() == [huge, 5]


@pytest.mark.parametrize("mode", ["CONSTANT", "REFLECT", "SYMMETRIC"])
def test_tensorflow_amounts_from_an_input(mode):
    more = [(rnd(3, 4), i32(amounts)) for amounts in ([[0, 0], [0, 0]], [[2, 2], [3, 0]])]
    check_tf(lambda x, amounts: tf.pad(x, amounts, mode), rnd(3, 4), i32([[1, 0], [2, 1]]), more=more, exact=True)


def test_tensorflow_fill_from_an_input():
    check_tf(
        lambda x, fill: tf.pad(x, [[1, 1]], constant_values=fill), i64([1]), i64(0), more=[(i64([1]), i64(2**53 + 1))]
    )


@pytest.mark.parametrize("mode", TORCH_MODES)
def test_pytorch_amounts_from_sizes(mode):
    more = [[rnd(1, 2, n)] for n in (4, 5, 6, 13)]
    check_torch(
        lambda x: F.pad(x, (1, -x.shape[2] % 4), mode), rnd(1, 2, 7), dynamic={0: {2: "t"}}, more=more, exact=True
    )


def test_pytorch_pads_or_crops_to_a_length():
    check_torch(
        lambda x: F.pad(x, (0, 6 - x.shape[0])),
        rnd(4),
        dynamic={0: {0: "t"}},
        more=[[rnd(n)] for n in (1, 6, 9)],
        exact=True,
    )


def test_pytorch_amounts_from_a_tensor():
    more = [(f32([1, 2, 3]), i64(n)) for n in (0, 4, -1)]
    check_torch(lambda x, n: F.pad(x, (n.item(), 1), value=7), f32([1, 2, 3]), i64(2), more=more, exact=True)


def test_padding_nothing():
    check_torch(lambda x: (F.pad(x, (1, 2), value=3), F.pad(x, (0, 0, 1, 1))), rnd(2, 0), exact=True)
    check_tf(lambda x: (tf.pad(x, [[0, 0], [1, 2]]), tf.pad(x, [[1, 1], [0, 0]], "SYMMETRIC")), rnd(2, 0), exact=True)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "wrap"])
def test_the_pattern_repeats_as_numpy_does(mode):
    rng = np.random.default_rng(0)
    for _ in range(50):
        op, x = Builder(20), np.arange(rng.integers(1, 5))
        before, after = (int(n) for n in rng.integers(len(x), 12, 2))
        padded = padding.pad(op, op.constant(x), [(before, after)], mode)
        np.testing.assert_array_equal(padded.array, np.pad(x, (before, after), mode))
