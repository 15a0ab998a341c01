"""The ways to write a Keras model."""

import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from support import assert_same, i32, rnd, with_random_weights

import onnxport


def shown(tensors):
    return list(map(str, tensors))


def functional(dtype=None):
    inputs = {"pixels": keras.Input((6, 6, 2), name="a"), "ids": keras.Input((3,), dtype="int32", name="b")}
    image = layers.Conv2D(4, 3, activation="relu", dtype=dtype)(inputs["pixels"])
    image = layers.GlobalAveragePooling2D(dtype=dtype)(layers.BatchNormalization(dtype=dtype)(image))
    words = layers.GlobalMaxPooling1D(dtype=dtype)(layers.Embedding(9, 4, dtype=dtype)(inputs["ids"]))
    joint = layers.LayerNormalization(dtype=dtype)(layers.Add(dtype=dtype)([image, words]))
    outputs = {"probs": layers.Softmax(dtype="float32")(joint), "features": joint}
    return with_random_weights(keras.Model(inputs, outputs))


class Subclassed(keras.Model):
    def __init__(self, dtype=None):
        super().__init__(dtype=dtype)
        self.embed, self.dense = layers.Embedding(9, 2, dtype=dtype), layers.Dense(3, "gelu", dtype=dtype)
        self.drop = layers.Dropout(0.5, dtype=dtype)

    def call(self, inputs, training=True):
        joint = keras.ops.mean(inputs["pixels"], (1, 2)) + keras.ops.sum(self.embed(inputs["ids"]), 1)
        return {"probs": self.drop(self.dense(joint), training=training), "features": joint}


def batch(size):
    return {"pixels": rnd(size, 6, 6, 2), "ids": i32(np.arange(3 * size).reshape(size, 3) % 9)}


def assert_agrees(result, model, inputs):
    want = model(inputs, training=False)
    for tensor, got in zip(result.outputs, result(inputs), strict=True):
        assert_same(got, np.asarray(want[tensor.name]))


@pytest.mark.parametrize("policy", [None, "mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("build", [functional, Subclassed])
def test_dict_inputs_and_mixed_precision(build, policy):
    keras.utils.set_random_seed(0)
    model = build(policy)
    dynamic = {name: {0: "batch"} for name in batch(2)}
    result = onnxport.export(model, batch(2), dynamic=dynamic)
    assert shown(result.inputs) == ["pixels: float32[batch, 6, 6, 2]", "ids: int32[batch, 3]"]
    assert [tensor.name for tensor in result.outputs] == ["probs", "features"]
    got, want = result(batch(5)), model(batch(5), training=False)
    assert got[1].dtype.name == (policy or "float32").removeprefix("mixed_")
    tolerance = {None: 1e-5, "mixed_float16": 1e-2, "mixed_bfloat16": 8e-2}[policy]
    for array, name in zip(got, want, strict=True):
        np.testing.assert_allclose(array.astype(float), np.asarray(want[name]).astype(float), tolerance, tolerance)


def test_functional_model_with_dicts_needs_no_example():
    model = functional()
    assert_agrees(onnxport.export(model), model, batch(3))


def test_built_subclass_needs_no_example():
    class Summing(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(2)

        def call(self, inputs):
            return {"sum": self.dense(inputs["left"]) + inputs["right"], "twice": 2 * inputs["right"]}

    model = Summing()
    model({"left": rnd(2, 3), "right": rnd(2, 2)})
    result = onnxport.export(model)
    assert "float32" in " ".join(result.report.notes)
    assert_agrees(result, model, {"left": rnd(5, 3), "right": rnd(5, 2)})


def test_sequential_model_built_by_its_first_call():
    model = keras.Sequential([layers.Dense(2)])
    with pytest.raises(onnxport.UsageError, match="give an example"):
        onnxport.export(model)
    model(rnd(4, 3))
    result = onnxport.export(model)
    assert_same(result(rnd(7, 3)), model(rnd(7, 3)).numpy())


@pytest.mark.parametrize("example", [None, rnd(4, 5, 3)])
def test_sequential_model_keeps_what_it_declares(example):
    def shape(model):
        return onnxport.export(model, example, onnx_export=False).inputs[0].shape

    assert shape(keras.Sequential([keras.Input((None, 3), name="x"), layers.Dense(2)])) == ["batch", "x_1", 3]
    assert shape(keras.Sequential([keras.Input((5, 3), batch_size=4), layers.Dense(2)])) == [4, 5, 3]
    built = keras.Sequential([layers.Dense(2)])
    built.build((None, 5, 3))
    assert shape(built) == ["batch", 5, 3]


def test_torch_backend(tmp_path):
    script = Path(__file__).with_name("keras_on_torch.py")
    command, environment = [sys.executable, script, tmp_path / "model.keras"], os.environ | {"KERAS_BACKEND": "torch"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_users_code_is_probed_eagerly():
    """In a graph the batch is None, so this branch would never be taken on either side."""

    def halved_if_single(x):
        return x / 2 if x.shape[0] == 1 else x

    for layer in (keras.layers.Lambda(halved_if_single), keras.layers.Dense(3, activation=halved_if_single)):
        with pytest.raises(onnxport.RoundTripError, match="batch=1"):
            onnxport.export(keras.Sequential([keras.Input((3,)), layer]), rnd(2, 3))


@pytest.mark.parametrize("has_own_layer", [False, True])
def test_recurrent_layers_are_checked_as_graphs(has_own_layer, tmp_path):
    own = [layers.Lambda(lambda x: x * 2)] * has_own_layer
    stack = keras.Input((None, 3)), *own, layers.Masking(), layers.GRU(4, return_sequences=True), layers.LSTM(2)
    model, x = with_random_weights(keras.Sequential(stack)), rnd(2, 5, 3)
    assert_same(onnxport.export(model, x)(rnd(3, 9, 3)), model(rnd(3, 9, 3)).numpy())
    onnxport.export(model, x, tmp_path / "m.onnx")
    model.layers[-1].cell.kernel.assign(model.layers[-1].cell.kernel * 1.1)
    report = onnxport.verify(model, tmp_path / "m.onnx", np.zeros_like(x))
    assert report.probes[0].ok
    assert not report.ok


def test_image_of_any_size_needs_no_example(tmp_path):
    """Small images leave the last convolution nothing to compute."""
    stack = [layers.Conv2D(2, 3, strides=2) for _ in range(3)]
    model = keras.Sequential([keras.Input((None, None, 3)), *stack, layers.GlobalAveragePooling2D()])
    result = onnxport.export(model, path=tmp_path / "m.onnx")
    assert_same(result(rnd(2, 40, 33, 3)), model(rnd(2, 40, 33, 3)).numpy())
    assert onnxport.verify(model, result.path).ok
