"""tf2onnx's command line under `onnxport convert`, and the same options in the API."""

import importlib.util
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
import typer
from commands import Converted, refusal, run
from support import assert_same, op_counts, rnd, with_random_weights

import onnxport
from onnxport.cli import tf2onnx
from onnxport.cli.commands import app

IMAGES, SHIFT = rnd(5, 7, 6, 3), rnd(5, 1, 1, 16)


def nchw(array):
    return np.ascontiguousarray(np.transpose(array, (0, 3, 1, 2)))


class Several(tf.Module):
    def __init__(self):
        self.weight = tf.Variable(rnd(3, 2))

    @tf.function
    def __call__(self, x):
        return tf.tanh(tf.matmul(tf.cast(x, tf.float32), self.weight, name="product"))

    @tf.function(input_signature=[tf.TensorSpec([None], name="b"), tf.TensorSpec([None], name="a")])
    def pair(self, b, a):
        return {"sum": a + b, "difference": b - a}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flags")
    image, shift = keras.Input((None, None, 3), name="image"), keras.Input((1, 1, 16), name="shift")
    maps = keras.layers.Conv2D(16, 3, activation="relu", name="maps")(image)
    pooled = keras.layers.GlobalMaxPooling2D(name="pooled")(maps + shift)
    model = with_random_weights(keras.Model([image, shift], [maps, pooled]))
    model.save(folder / "model.keras")
    several = Several()
    floats = several.__call__.get_concrete_function(tf.TensorSpec([None, 3]))
    several.__call__.get_concrete_function(tf.TensorSpec([2, 3], tf.int32))
    tf.saved_model.save(several, str(folder / "several"), {"floats": floats, "pair": several.pair})
    return folder, model, *(result.numpy() for result in model([IMAGES, SHIFT]))


def test_order_shapes_names_and_layout(saved, tmp_path):
    folder, _, maps, pooled = saved
    selecting = "--inputs shift:0,image:0[-1,7,6,3] --outputs pooled,maps --inputs-as-nchw image:0".split()
    naming = "--rename-inputs s,x --rename-outputs p,m --outputs-as-nchw m --opset 18".split()
    file = Converted(tmp_path, "--keras", folder / "model.keras", *selecting, *naming)
    assert file.inputs == {"s": ["batch", 1, 1, 16], "x": ["image_batch", 3, 7, 6]}
    assert list(file.outputs) == ["p", "m"]
    for got, want in zip(file(SHIFT, nchw(IMAGES)), [pooled, nchw(maps)], strict=True):
        assert_same(got, want)
    assert run("verify", folder / "model.keras", file.path, *selecting, "--outputs-as-nchw", "maps").status == 0
    assert run("verify", folder / "model.keras", file.path, *selecting).status == 1


def test_channels_first_leaves_no_transpose(saved):
    _, model, maps, _ = saved
    example = {"shift": SHIFT[:2], "image": IMAGES[:2, :5]}
    result = onnxport.export(
        model, example, samples=[[IMAGES, SHIFT]], output_tensors="maps", inputs_as_nchw="image", outputs_as_nchw="maps"
    )
    assert op_counts(result) == {"Conv": 1, "Relu": 1}
    assert_same(result(image=nchw(IMAGES), shift=SHIFT), nchw(maps))


def test_tensor_specs_are_a_signature(saved):
    _, model, _, pooled = saved
    specs = (tf.TensorSpec([None, 7, 6, 3], name="pixels"), tf.TensorSpec([5, 1, 1, 16]))
    result = onnxport.export(model, specs)
    assert list(map(str, result.inputs)) == ["pixels: float32[batch, 7, 6, 3]", "shift: float32[5, 1, 1, 16]"]
    assert_same(result(IMAGES, SHIFT)[1], pooled)
    result = onnxport.export(tf.function(lambda n: -(-n // 3)), [tf.TensorSpec([None], tf.int64)])
    assert result(np.array([3, 7, 10])).tolist() == [1, 3, 4]


def test_signatures_and_concrete_functions(saved, tmp_path):
    source = ["--saved-model", saved[0] / "several"]
    assert "from: floats, pair" in refusal(tmp_path, *source)
    file = Converted(tmp_path, *source, "--tag", "serve", "--signature_def", "pair")
    assert (list(file.inputs), list(file.outputs)) == (["b", "a"], ["difference", "sum"])
    assert_same(file(rnd(3), rnd(3, seed=1))[0], rnd(3) - rnd(3, seed=1))
    shapes = [Converted(tmp_path, *source, "--concrete_function", n).inputs["x"] for n in (0, 1)]
    assert shapes == [["batch", 3], [2, 3]]
    assert "has 2 traces" in refusal(tmp_path, *source, "--concrete_function", 2)


def test_tensors_inside_a_signature(saved, tmp_path):
    source = [saved[0] / "several", "--signature_def", "floats", "--inputs", "x:0"]
    file = Converted(tmp_path, *source, "--outputs", "StatefulPartitionedCall/product:0,Identity:0")
    product = rnd(4, 3) @ rnd(3, 2)
    for got, want in zip(file(rnd(4, 3)), [product, np.tanh(product)], strict=True):
        assert_same(got, want)


def test_large_model(saved, tmp_path):
    folder, _, maps, _ = saved
    assert_same(Converted(tmp_path, folder / "model.keras", "--large_model")(IMAGES, SHIFT)[0], maps)
    assert (tmp_path / "converted.onnx.data").stat().st_size == 3 * 3 * 3 * 16 * 4
    assert run("convert", folder / "model.keras", "--large_model", "--output", tmp_path / "model.zip").status == 0
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    session = onnxruntime.InferenceSession(tmp_path / "unpacked/__MODEL_PROTO.onnx")
    assert_same(session.run(None, {"image": IMAGES, "shift": SHIFT})[0], maps)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--opset 13", "Pass 18"),
        ("--inputs image", "leaves out shift"),
        ("--inputs image[-1,7,6,4],shift", "the model declares float32[batch, image_1, image_2, 3]"),
        ("--inputs image[a],shift", "takes names such as x:0"),
        ("--outputs other", "outputs are maps, pooled"),
        ("--outputs-as-nchw pooled", "has 2 axes"),
        ("--inputs-as-nchw other", "inputs are image, shift"),
        ("--rename-inputs x", "one name for each of the 2 inputs"),
        ("--signature_def key", "only for the path of a SavedModel"),
        ("--tflite other.tflite", "Name one model"),
    ],
)
def test_mistakes(saved, tmp_path, flags, message):
    assert message in refusal(tmp_path, saved[0] / "model.keras", *flags.split())


def test_every_flag_of_tf2onnx_works_or_is_answered(tmp_path):
    source = Path(importlib.util.find_spec("tf2onnx").origin).with_name("convert.py").read_text()
    flags = set(re.findall(r'add_argument\("(--[\w-]+)"', source))
    ours = {flag for option in typer.main.get_command(app).commands["convert"].params for flag in option.opts}
    assert flags - ours == set(tf2onnx.INSTEAD)
    page = (Path(__file__).parents[1] / "docs/from-tf2onnx.md").read_text()
    assert not [flag for flag in flags if f"`{flag}" not in page]
    for flag, advice in tf2onnx.INSTEAD.items():
        assert advice in refusal(tmp_path, "--saved-model", "model", f"{flag}=value")


def test_one_word_changes_and_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "onnxport.convert", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "SavedModel" in done.stdout
    assert not re.findall(r"\| +(numpy|onnx|keras|tensorflow|torch)$", done.stderr, re.MULTILINE)
