"""Dtypes that onnxruntime has no exact kernel for."""

import numpy as np
import pytest
import tensorflow as tf
import torch
import torch.nn.functional as F
from support import INTEGERS, check_tf, check_torch, i32, i64, rnd

HUGE = 2**62 + 1


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_ops(dtype):
    def model(a, b):
        return (
            tf.where(a > b, a, b),
            tf.maximum(a, b),
            tf.reduce_max(a, 0),
            tf.reduce_sum(a, 1),
            tf.cumsum(a),
            tf.nn.relu(a),
            tf.argmin(a, 1),
        )

    limits = np.iinfo(dtype)
    extremes = np.array([[limits.max, limits.min, 1], [limits.max - 1, 0, limits.max]], dtype)
    check_tf(model, rnd(2, 3, dtype=dtype), rnd(2, 3, dtype=dtype, seed=1), more=[(extremes, extremes[::-1])])


def test_bool_ops():
    def model(a, b, c):
        return torch.where(a, b, c), a + b, a * b, a.amax(0), a.sum(), a > b, a.tril(), a.cumsum(0), a.sort(stable=True)

    check_torch(model, *(rnd(3, 4, dtype="bool", seed=i) for i in range(3)))


@pytest.mark.parametrize("dynamic", [None, {0: {0: "n"}}])
def test_huge_integers_keep_every_bit(dynamic):
    result = check_torch(
        lambda x: (x.sum(), x.prod(), x**3, x ** x.clamp(0, 39)),
        i64([3, 5, 2]),
        dynamic=dynamic,
        more=[[i64([HUGE, 1, 39])]],
    )
    assert [y.item() for y in result(i64([HUGE, 1, 1]))[:2]] == [HUGE + 2, HUGE]
    check_tf(
        lambda x: (tf.reduce_sum(x), tf.reduce_prod(x)),
        i32([1, 2, 3]),
        dynamic=dynamic,
        more=[[i32([2**31 - 1, 2, 7])]],
    )


def test_integer_layers():
    kernel, dense = torch.from_numpy(rnd(4, 1, 2, 3, dtype="int64")), torch.from_numpy(rnd(3, 5, dtype="int64"))

    def model(x):
        return (
            F.conv2d(x, kernel, None, 2, 1, 1, 4),
            F.linear(x[0, 0], dense, dense[:, 0]),
            F.max_pool2d(x, 2),
            F.pixel_shuffle(x, 2),
        )

    check_torch(model, rnd(1, 4, 6, 5, dtype="int64"))


FLOAT64 = [
    *(torch.erf, torch.erfc, torch.tan, torch.atan, torch.asin, torch.acos, torch.sinh, torch.cosh, torch.asinh),
    *(torch.acosh, torch.atanh, torch.expm1, torch.log1p, F.gelu, F.elu, F.selu, F.softplus, F.mish, F.leaky_relu),
    *(F.hardswish, F.hardsigmoid, F.logsigmoid),
]


@pytest.mark.parametrize("function", FLOAT64, ids=lambda function: function.__name__)
def test_float64_functions_have_all_their_digits(function):
    sizes = np.concatenate([np.logspace(-12, 1.3, 150), [0, 1]])
    x = np.concatenate([sizes, -sizes])
    result = check_torch(lambda x: function(x), x)
    want = function(torch.from_numpy(x)).numpy()
    np.testing.assert_allclose(
        result(x), want, rtol=1e-12, atol=1e-15 * (function in (F.gelu, F.hardswish, F.hardsigmoid)) * 20
    )
    assert not result.report.notes


def test_float64_layers_are_not_narrowed():
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(4, 6, 3, 2, 1, groups=2), nn.AvgPool2d(2, 1, 1), nn.GroupNorm(2, 6), nn.MaxPool2d(2), nn.LayerNorm(2)
    )
    result = check_torch(model.double().eval(), rnd(2, 4, 7, 7, dtype="float64"), dynamic={0: {0: "b", 2: "h"}})
    assert not result.report.notes


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sixteen_bit_models(dtype):
    from onnxport.exporters.pytorch.tensors import to_array

    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU(), torch.nn.LayerNorm(8), torch.nn.Softmax(1))
    check_torch(model.to(dtype), to_array(torch.from_numpy(rnd(3, 8)).to(dtype)))
