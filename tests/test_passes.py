"""The graph is the one that an expert would write, and is still right."""

import keras
import pytest
import tensorflow as tf
import torch
from keras import layers
from support import check_tf, check_torch, op_counts, rnd, with_random_weights
from torch import nn

BATCH = {0: {0: "batch"}}


def keras_graph(shape, build, **options):
    x = keras.Input(shape)
    model = with_random_weights(keras.Model(x, build(x)))
    return op_counts(check_tf(model, rnd(2, *shape), more=[[rnd(3, *shape)]], **options))


def with_statistics(model):
    for name, tensor in model.state_dict().items():
        if tensor.dim() == 1:
            tensor.copy_(torch.rand_like(tensor) + 0.5 if "var" in name else torch.randn_like(tensor))
    return model.eval()


@pytest.mark.parametrize(
    ("layer", "norm", "shape", "expected"),
    [
        (nn.Conv2d(3, 6, 3, bias=False), nn.BatchNorm2d(6), (2, 3, 5, 5), "Conv"),
        (nn.Conv1d(90, 90, 3, groups=3), nn.BatchNorm1d(90), (2, 90, 5), "Conv"),
        (nn.ConvTranspose2d(4, 6, 3, 2, groups=2), nn.BatchNorm2d(6), (2, 4, 3, 3), "ConvTranspose"),
        (nn.Linear(80, 70), nn.BatchNorm1d(70), (2, 80), "Gemm"),
    ],
)
def test_pytorch_batch_norm_is_folded(layer, norm, shape, expected):
    assert op_counts(check_torch(with_statistics(nn.Sequential(layer, norm)), rnd(*shape), dynamic=BATCH)) == {
        expected: 1
    }


def test_batch_norm_is_not_folded_into_a_result_that_is_also_used():
    conv, norm = nn.Conv2d(3, 3, 1), with_statistics(nn.BatchNorm2d(3))
    assert op_counts(check_torch(lambda x: norm(y := conv(x)) + y, rnd(1, 3, 2, 2)))["Conv"] == 1


def test_a_channels_last_network_has_transposes_only_at_its_edges():
    def build(x):
        x = layers.ZeroPadding2D(1)(layers.Rescaling(0.5, 1)(x))
        x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(8, 3, 2)(x)))
        y = layers.Activation("hard_swish")(layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(x)))
        gate = layers.Dense(8, activation="hard_sigmoid")(layers.GlobalAveragePooling2D()(y))
        x = layers.Concatenate()([x + y * layers.Reshape((1, 1, 8))(gate), layers.MaxPooling2D(3, 1, "same")(y)])
        x = layers.UpSampling2D(interpolation="bilinear")(layers.Cropping2D(1)(x))
        return layers.PReLU(shared_axes=[1, 2])(layers.Conv2DTranspose(4, 3, 2)(layers.UpSampling2D()(x)))

    counts = keras_graph((9, 11, 3), build)
    assert counts["Transpose"] == 2 and counts["HardSwish"] == counts["HardSigmoid"] == 1
    assert not {"Pad", "BatchNormalization", "Sqrt", "Sub"} & counts.keys()


def test_flatten_and_dense_take_up_the_last_transpose():
    counts = keras_graph((6, 7, 3), lambda x: layers.Dense(5)(layers.Flatten()(layers.Conv2D(4, 3)(x))))
    assert counts == {"Transpose": 1, "Conv": 1, "Reshape": 1, "Gemm": 1}


def test_one_dimensional_convolutions_stay_one_dimensional():
    def build(x):
        x = layers.BatchNormalization()(layers.Conv1D(4, 3, padding="causal")(x))
        return layers.Conv1D(2, 3, strides=2)(layers.MaxPooling1D()(layers.ReLU()(x)))

    assert keras_graph((12, 3), build) == {"Transpose": 2, "Conv": 2, "Relu": 1, "MaxPool": 1}


@pytest.mark.parametrize("approximate", [False, True])
def test_layer_norm_and_gelu_are_recovered(approximate):
    counts = keras_graph((5, 8), lambda x: keras.ops.gelu(layers.LayerNormalization()(x), approximate))
    assert counts == {"LayerNormalization": 1, "Gelu": 1}


def test_the_same_from_pytorch_code():
    scale, bias = torch.randn(8), torch.randn(8)

    def model(x):
        centred = x - x.mean(-1, keepdim=True)
        x = scale * (centred / torch.sqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-6)) + bias
        return 0.5 * x * (1.0 + torch.tanh(0.7978845608028654 * (x + 0.044715 * torch.pow(x, 3.0))))

    assert op_counts(check_torch(model, rnd(2, 5, 8))) == {"LayerNormalization": 1, "Gelu": 1}


def test_what_only_looks_like_them_is_left_alone():
    def model(x):
        centred = x - x.mean(0, keepdim=True)
        return centred / torch.sqrt((centred * centred).mean(0, keepdim=True) + 1e-6), x * 0.5 * (
            1 + torch.erf(x * 0.7)
        )

    assert not {"LayerNormalization", "Gelu"} & op_counts(check_torch(model, rnd(4, 4))).keys()


def test_shape_arithmetic_is_folded():
    def heads_tf(x):
        shape = tf.shape(x)
        return tf.reshape(x, [shape[0], shape[1], 4, shape[2] // 4]) * tf.cast(shape[2], x.dtype)

    def heads_torch(x):
        return x.view(*x.shape[:2], -1, x.shape[2] // 4) * x.shape[2]

    for check, model in ((check_tf, heads_tf), (check_torch, heads_torch)):
        result = check(model, rnd(2, 3, 8), dynamic={0: {0: "b", 1: "t"}}, more=[[rnd(5, 1, 8)]])
        assert op_counts(result) == {"Reshape": 1, "Mul": 1}
        assert result.outputs[0].shape == ["b", "t", 4, 2]


def test_nothing_is_dead_or_repeated():
    weight = torch.randn(100, 100)

    def model(x):
        (x @ weight).cos()
        return x.exp() + x.exp() * torch.ones(1).sqrt()

    result = check_torch(model, rnd(100))
    assert op_counts(result) == {"Exp": 1, "Add": 1} and not result.to_proto().graph.initializer


def test_a_long_chain_needs_no_recursion():
    def model(x):
        for _ in range(700):
            x = tf.transpose(tf.sin(x))
        return x

    assert op_counts(check_tf(model, rnd(2, 3), validate=False))["Sin"] == 700


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("pool", [layers.MaxPooling2D, layers.AveragePooling2D])
def test_zeros_around_a_pool_stay_zeros(pool, relu):
    def build(x):
        x = layers.Conv2D(3, 1, activation="relu" if relu else None)(x)
        return pool(3, 2, "same")(layers.ZeroPadding2D(1)(x))

    assert keras_graph((6, 7, 3), build)["Transpose"] == 2


def test_batch_norm_before_its_convolution_is_one_node():
    stack = keras.layers.BatchNormalization(), keras.layers.ReLU(), keras.layers.Conv2D(2, 3)
    model = with_random_weights(keras.Sequential([keras.Input((6, 6, 4)), keras.layers.AveragePooling2D(2), *stack]))
    counts = op_counts(check_tf(model, rnd(2, 6, 6, 4), more=[(rnd(3, 6, 6, 4),)]))
    assert (counts["Conv"], counts["Mul"], counts["Add"]) == (2, 0, 0)
