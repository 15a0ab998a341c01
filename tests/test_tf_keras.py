"""Keras 2, as the package tf_keras."""

import numpy as np
import pytest
import tf_keras as keras
from commands import Converted, refusal
from support import assert_same, i32, rnd
from tf_keras import layers

import onnxport

INPUTS = [rnd(5, 6, 6, 2), i32(np.arange(15).reshape(5, 3) % 9)]


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    pixels, ids = keras.Input((6, 6, 2), name="pixels"), keras.Input((None,), dtype="int32", name="ids")
    image = layers.Flatten()(layers.BatchNormalization()(layers.Conv2D(2, 3, activation="relu")(pixels)))
    words = layers.LSTM(3, name="words")(layers.Embedding(9, 4, mask_zero=True)(ids))
    joint = layers.Dropout(0.5)(layers.Concatenate()([image, words * 2]))
    return keras.Model([pixels, ids], [words, layers.Dense(2, name="score")(joint)])


def test_functional(model):
    result = onnxport.export(model)
    assert [tensor.name for tensor in result.inputs + result.outputs] == ["pixels", "ids", "words", "score"]
    for got, want in zip(result(*INPUTS), model(INPUTS), strict=True):
        assert_same(got, want.numpy())


@pytest.mark.parametrize("name", ["model.h5", "model.keras", "saved"])
def test_files(model, tmp_path, name):
    model.save(str(tmp_path / name))
    file = Converted(tmp_path, tmp_path / name)
    assert list(file.inputs) == ["pixels", "ids"]
    assert_same(dict(zip(file.outputs, file(*INPUTS), strict=True))["score"], model(INPUTS)[1].numpy())


def test_mixed_precision():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((3,)), layers.Dense(4, "relu", dtype="mixed_float16")])
    assert_same(onnxport.export(model)(rnd(5, 3)), model(rnd(5, 3)).numpy())


def test_models_built_by_their_first_call():
    class Subclassed(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(2)

        def call(self, inputs):
            return self.dense(inputs["a"]) - inputs["b"]

    pair = {"a": rnd(5, 3), "b": rnd(5, 2)}
    for model, inputs in [(keras.Sequential([layers.Dense(2)]), rnd(5, 3)), (Subclassed(), pair)]:
        want = model(inputs).numpy()
        result = onnxport.export(model)
        assert result.inputs[0].shape == ["batch", 3]
        assert_same(result(inputs), want)


@pytest.mark.parametrize("name", ["model.h5", "model.keras"])
def test_lambda_needs_trust(tmp_path, name):
    keras.Sequential([keras.Input((3,)), layers.Lambda(lambda x: x * 3)]).save(str(tmp_path / name))
    assert "--trust-code" in refusal(tmp_path, tmp_path / name)
    assert_same(Converted(tmp_path, tmp_path / name, "--trust-code")(rnd(4, 3))[0], rnd(4, 3) * 3)
