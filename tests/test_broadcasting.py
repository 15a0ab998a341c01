"""expand_dims, squeeze and broadcast on scalars, at negative axes, and beside axes of length 0."""

import numpy as np
import pytest
import tensorflow as tf
import torch
from support import check_tf, check_torch, f32, rnd

import onnxport

HISTORY = {0: {0: "batch", 1: "beam", 2: "time"}}
HISTORIES = [[rnd(2, 3, 0)], [rnd(2, 3, 4)], [rnd(0, 3, 2)], [rnd(1, 1, 1)], [rnd(2, 0, 0)]]


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
def test_scalars(dtype):
    x = rnd(dtype=dtype)
    check_torch(lambda x: (x.unsqueeze(0), x.unsqueeze(-1), x.squeeze(), x.squeeze(0), x.squeeze(-1)), x, exact=True)
    check_torch(lambda x: (x.expand(2, 3), x.expand(0), x.expand(2, 0), x.expand(()), x[None].squeeze()), x, exact=True)
    check_tf(lambda x: (tf.expand_dims(x, 0), tf.expand_dims(x, -1), tf.squeeze(x), tf.squeeze(x[None])), x, exact=True)
    check_tf(lambda x: [tf.broadcast_to(x, shape) for shape in ([2, 3], [0], [2, 0], [])], x, exact=True)


@pytest.mark.parametrize("shape", [(2, 1, 3), (2, 3, 0), (0, 1, 0)])
def test_every_axis(shape):
    axes, ones = range(-4, 4), [axis for axis in range(-3, 3) if shape[axis] == 1]
    check_torch(
        lambda x: [x.unsqueeze(a) for a in axes] + [x.squeeze(a) for a in range(-3, 3)] + [x.squeeze()], rnd(*shape)
    )
    check_tf(
        lambda x: [tf.expand_dims(x, a) for a in axes] + [tf.squeeze(x, a) for a in ones] + [tf.squeeze(x)], rnd(*shape)
    )


def torch_history(x):
    batch, beam, time = x.shape
    step = x.new_ones(batch, beam, 1)
    return (
        x.unsqueeze(-1).expand(-1, -1, -1, 2),
        x.unsqueeze(1).expand(batch, 2, beam, time),
        x.unsqueeze(-2).squeeze(-2),
        step.expand(batch, beam, time),
        x.reshape(batch * beam, time),
        x.reshape(time, batch, beam),
        x.flatten(1),
        torch.cat([x, step], -1),
        x + step,
    )


def tf_history(x):
    batch, beam, time = tf.unstack(tf.shape(x))
    step = tf.ones([batch, beam, 1])
    return (
        tf.broadcast_to(tf.expand_dims(x, -1), [batch, beam, time, 2]),
        tf.tile(x[:, None], [1, 2, 1, 1]),
        tf.squeeze(tf.expand_dims(x, -2), -2),
        tf.broadcast_to(step, tf.shape(x)),
        tf.reshape(x, [batch * beam, time]),
        tf.reshape(x, [time, batch, beam]),
        tf.concat([x, step], -1),
        x + step,
    )


@pytest.mark.parametrize(("check", "model"), [(check_torch, torch_history), (check_tf, tf_history)])
@pytest.mark.parametrize("time", [0, 4])
def test_an_empty_history(check, model, time):
    check(model, rnd(2, 3, time), exact=True)
    check(model, rnd(2, 3, time), dynamic=HISTORY, more=HISTORIES, exact=True)


def test_a_zero_in_a_new_shape_is_a_length():
    assert check_torch(lambda x: x.reshape(0, 5), rnd(3, 0))(rnd(3, 0)).shape == (0, 5)
    assert check_tf(lambda x: tf.reshape(x, [0, 5]), rnd(3, 0))(rnd(3, 0)).shape == (0, 5)
    reshaped = check_tf(lambda x, shape: tf.reshape(x, shape), rnd(3, 0), np.array([0, 7], np.int32))
    assert reshaped(rnd(3, 0), np.array([0, 2], np.int32)).shape == (0, 2)


def test_broadcasting_a_dynamic_one_to_zero():
    dynamic = {0: {0: "a"}, 1: {0: "b"}}
    more = [(f32([2]), f32([])), (f32([]), f32([2])), (f32([2]), f32([1, 3]))]
    check_tf(
        lambda a, b: tf.broadcast_to(a, tf.broadcast_dynamic_shape(tf.shape(a), tf.shape(b))),
        rnd(3),
        rnd(3),
        dynamic=dynamic,
        more=more,
    )


def test_a_squeeze_whose_rank_depends_on_the_size_is_right_or_refused():
    check_tf(lambda x: tf.squeeze(x), rnd(2, 1), dynamic={0: {0: "b"}}, more=[[rnd(1, 1)]])
    with pytest.raises(onnxport.RoundTripError, match=r"Axis\('b', min=2\)"):
        check_torch(lambda x: x.squeeze(), rnd(2, 1), dynamic={0: {0: "b"}})
