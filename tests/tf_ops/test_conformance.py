"""The operator families that devices are tested on, with a static and a dynamic batch."""

import keras
import pytest
import tensorflow as tf
from support import check_batches, check_tf, f32, i32, rnd, with_random_weights

K, DEPTHWISE, UP, DENSE, B5, B3 = rnd(3, 2, 3, 5), rnd(3, 3, 3, 2), rnd(3, 2, 4, 3), rnd(3, 5), rnd(5), rnd(3)
IMAGE = (2, 5, 7, 3)


def conv_transpose(x, padding, size):
    return tf.nn.conv2d_transpose(x, UP, [tf.shape(x)[0], *size, 4], 2, padding)


def batch_to_space(x, block, crops):
    return tf.batch_to_space(tf.concat([x * i for i in range(block * block)], 0), [block, block], crops)


CASES = {
    "transpose to nchw": (lambda x: tf.transpose(x, [0, 3, 1, 2]), IMAGE),
    "transpose to nhwc": (lambda x: tf.transpose(x, [0, 2, 3, 1]), IMAGE),
    "transpose to nwhc": (lambda x: tf.transpose(x, [0, 2, 1, 3]), IMAGE),
    "transpose to cwn": (lambda x: tf.transpose(x), (2, 5, 3)),
    "transpose to wnc": (lambda x: tf.transpose(x, [1, 0, 2]), (2, 5, 3)),
    "strided slice 1": (lambda x: (x[::2], x[::-2], x[-4::-1], x[:-9:-1]), (7,)),
    "strided slice 2": (lambda x: x[:, 1::2], (3, 7)),
    "strided slice 3": (lambda x: x[..., None, -1:0:-2, :2], (2, 5, 3)),
    "strided slice 4": (lambda x: x[::2, 1:, ::2, 1:6:2], IMAGE),
    "strided slice 4 to 3": (lambda x: x[:, -2, ::2], IMAGE),
    "slice": (lambda x: tf.slice(x, [0, 1, 2, 0], [-1, 3, 4, 2]), IMAGE),
    "shape": (lambda x: (tf.shape(x), tf.size(x), tf.rank(x)), IMAGE),
    "split": (lambda x: tf.split(tf.concat([x, 2 * x, -x], 0), 3), IMAGE),
    "split by sizes": (lambda x: tf.split(tf.concat([x, x, x + 1], 0), [1, -1, 2]), IMAGE),
    "reshape 4 to 2": (lambda x: tf.reshape(x, [tf.shape(x)[0], -1]), IMAGE),
    "reshape 4 to 4": (lambda x: tf.reshape(x, [-1, 7, 3, 5]), IMAGE),
    "reshape 3 to 2": (lambda x: tf.reshape(x, [-1, 3]), (2, 5, 3)),
    "pad 1": (lambda x: tf.pad(x, [[2, 1]], constant_values=-3), (5,)),
    "pad 2": (lambda x: tf.pad(x, [[2, 1], [0, 3]]), (2, 5)),
    "pad 4": (lambda x: tf.pad(x, [[2, 1], [0, 3], [1, 1], [1, 0]]), IMAGE),
    "depth to space aligned": (lambda x: tf.nn.depth_to_space(x, 2), (2, 3, 5, 16)),
    "depth to space unaligned": (lambda x: tf.nn.depth_to_space(x, 3), (2, 3, 2, 27)),
    "space to depth aligned": (lambda x: tf.nn.space_to_depth(x, 2), (2, 6, 4, 4)),
    "space to depth unaligned": (lambda x: tf.nn.space_to_depth(x, 3), (2, 6, 9, 5)),
    "space to batch": (lambda x: tf.space_to_batch(x, [2, 2], [[1, 0], [1, 2]]), (1, 5, 7, 3)),
    "batch to space 2": (lambda x: batch_to_space(x, 2, [[1, 0], [0, 3]]), IMAGE),
    "batch to space 3": (lambda x: batch_to_space(x, 3, [[2, 1], [0, 0]]), IMAGE),
    "softmax 2": (lambda x: tf.nn.softmax(x, 1), (1, 7)),
    "softmax 4 axis 1": (lambda x: tf.nn.softmax(x, 1), IMAGE),
    "softmax 4 axis 3": (lambda x: tf.nn.softmax(x, 3), IMAGE),
    "scale axis 1": (lambda x: tf.nn.relu6(x * 4 * B5[:, None, None] + B5[:, None, None]), IMAGE),
    "scale axis 3": (lambda x: tf.nn.relu6(x * 4 * B3 + B3), IMAGE),
    "resize bilinear": (lambda x: tf.image.resize(x, (8, 4)), IMAGE),
    "resize bilinear legacy": (lambda x: tf.compat.v1.image.resize_bilinear(x, (8, 4)), IMAGE),
    "resize aligned": (lambda x: tf.compat.v1.image.resize_bilinear(x, (9, 10), align_corners=True), IMAGE),
    "resize nearest": (lambda x: tf.image.resize(x, (11, 3), "nearest"), IMAGE),
    "resize nearest aligned": (lambda x: tf.compat.v1.image.resize_nearest_neighbor(x, (9, 4), True), IMAGE),
    "resize nearest twice": (lambda x: tf.image.resize(x, (10, 14), "nearest"), IMAGE),
    "activations": (
        lambda x: [getattr(keras.ops, f)(x * 4) for f in ("relu", "relu6", "hard_sigmoid", "hard_swish")],
        IMAGE,
    ),
    "round": (lambda x: tf.round(x * 2), IMAGE),
    "add": (lambda a, b: a + b, IMAGE, IMAGE),
    "scalar multiply": (lambda x: x * -1.5, IMAGE),
    "broadcast subtract": (lambda a, b: (a - b, tf.nn.relu6(4 * a - b)), IMAGE, (2, 1, 7, 1)),
    "divide": (lambda a, b: a / b, IMAGE, IMAGE),
    "floor mod": (lambda a, b, c: (a % b, a % c), IMAGE, IMAGE, (2, 5, 1, 1)),
    "conv": (lambda x: tf.nn.conv2d(x, K, [2, 1], "VALID"), IMAGE),
    "conv with bias": (lambda x: tf.nn.bias_add(tf.nn.conv2d(x, K, 2, "SAME"), B5), IMAGE),
    "conv dilated": (lambda x: tf.nn.conv2d(x, K, 1, [[0, 0], [1, 2], [0, 1], [0, 0]], dilations=2), IMAGE),
    "conv 1d": (lambda x: tf.nn.conv1d(x, K[:, 0], 2, "SAME"), (2, 8, 3)),
    "conv transpose same": (lambda x: conv_transpose(x, "SAME", (10, 13)), (1, 5, 7, 3)),
    "conv transpose valid": (lambda x: conv_transpose(x, "VALID", (12, 14)), IMAGE),
    "depthwise": (lambda x: tf.nn.depthwise_conv2d(x, DEPTHWISE, [1, 1, 1, 1], "VALID"), IMAGE),
    "depthwise padded": (lambda x: tf.nn.depthwise_conv2d(x, DEPTHWISE, [1, 2, 2, 1], "SAME"), IMAGE),
    "depthwise dilated": (lambda x: tf.nn.depthwise_conv2d(x, DEPTHWISE, [1] * 4, "SAME", dilations=[2, 2]), IMAGE),
    "dense 2": (lambda x: x @ DENSE + B5, (2, 3)),
    "dense 3": (lambda x: tf.tensordot(x, DENSE, 1), (2, 7, 3)),
    "dense 4": (lambda x: tf.einsum("...i,ij->...j", x, DENSE) + B5, IMAGE),
    "dense with input weights": (lambda x, w: tf.tensordot(x, w, [[2], [1]]), (2, 3, 7), (2, 7)),
    "matmul 2": (lambda a, b: tf.matmul(a, b, transpose_b=True), (2, 7), (2, 7)),
    "matmul 3": (lambda a, b: tf.matmul(a, b, adjoint_a=True), (2, 7, 3), (2, 7, 5)),
    "matmul 4": (lambda a, b: a @ b, IMAGE, (2, 1, 3, 4)),
    "average pool": (lambda x: tf.nn.avg_pool2d(x, (3, 2), 2, "SAME"), (1, 5, 7, 3)),
    "average pool valid": (lambda x: tf.nn.avg_pool2d(x, (3, 2), 1, "VALID"), IMAGE),
    "max pool": (lambda x: tf.nn.max_pool2d(x, (3, 2), 2, "SAME"), (1, 5, 7, 4)),
    "max pool valid": (lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"), IMAGE),
    "reduce": (lambda x: [f(x, axes) for f in (tf.reduce_mean, tf.reduce_sum) for axes in ((1, 2), (2, 3), 3)], IMAGE),
}


@pytest.mark.parametrize("name", CASES)
def test_family(name):
    function, *shapes = CASES[name]
    check_batches(check_tf, function, shapes)


@pytest.mark.parametrize("axis", [-1, [2, 3], 1])
def test_layer_norm(axis):
    model = with_random_weights(keras.Sequential([keras.Input(IMAGE[1:]), keras.layers.LayerNormalization(axis)]))
    check_batches(check_tf, lambda x: model(x), [IMAGE])


def test_round_sends_halves_to_even():
    assert check_tf(lambda x: tf.round(x), f32([0.5] * 5))(f32([0.5, 1.5, 2.5, -0.5, -1.5])).tolist() == [
        0,
        2,
        2,
        0,
        -2,
    ]


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_one_hot_on_every_axis(rank):
    def one_hot(ids):
        return [tf.one_hot(ids, 5, 2.0, -1.0, axis) for axis in range(-1, rank + 1)]

    ids = i32(rnd(*(2, 3, 1, 4)[:rank], dtype="uint8") % 7) - 1
    check_tf(one_hot, ids)
    check_tf(one_hot, ids, dynamic={0: {0: "batch"}}, more=[[ids[:1]]])


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_windows_at_dynamic_sizes(padding):
    def layers(x):
        return tf.nn.conv2d(x, K, 2, padding), tf.nn.avg_pool2d(x, 3, 2, padding), tf.nn.max_pool2d(x, 2, 3, padding)

    more = [[rnd(1, h, w, 3)] for h, w in ((3, 4), (8, 9), (10, 6))]
    check_tf(layers, rnd(1, 5, 7, 3), dynamic={0: {1: "h", 2: "w"}}, more=more)
