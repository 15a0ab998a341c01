"""TFLite files, against the Keras model or the function that they were made from."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from commands import Converted, refusal
from keras import layers
from support import assert_same, i32, op_counts, rnd, with_random_weights

import onnxport

IMAGES = rnd(5, 8, 8, 3)


def converter(function, *specs):
    function = tf.function(function, input_signature=specs)
    return tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()], function)


def written(path, converter):
    path.write_bytes(converter.convert())
    return path


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    convolutions = [layers.Conv2D(4, 3, 2, "same", activation="relu6", name="stem"), layers.DepthwiseConv2D(3)]
    head = [layers.Activation("gelu"), layers.Flatten(), layers.Dense(5)]
    model = with_random_weights(keras.Sequential([keras.Input((8, 8, 3), name="image"), *convolutions, *head]))
    path = tmp_path_factory.mktemp("lite") / "model.bin"
    return written(path, tf.lite.TFLiteConverter.from_keras_model(model)), model


@pytest.mark.parametrize("opset", [18, 23])
def test_classifier(classifier, tmp_path, opset):
    path, model = classifier
    file = Converted(tmp_path, "--tflite", path, "--opset", opset)
    assert file.inputs == {"serving_default_image:0": ["batch", 8, 8, 3]}
    assert_same(file(IMAGES)[0], model(IMAGES).numpy())


def test_passes_run_and_the_bytes_repeat(classifier):
    path, model = classifier
    first, second = (onnxport.export(path, signature_def="serving_default", inputs_as_nchw="image") for _ in range(2))
    assert first.to_proto() == second.to_proto()
    assert op_counts(first) == {"Conv": 2, "Clip": 1, "Gelu": 1, "Reshape": 1, "Gemm": 1}
    assert_same(first(image=IMAGES.transpose(0, 3, 1, 2)), model(IMAGES).numpy())


def test_cut_inside(classifier, tmp_path):
    path, model = classifier
    details = tf.lite.Interpreter(str(path)).get_tensor_details()
    inner = next(tensor["name"] for tensor in details if tensor["shape_signature"].tolist() == [-1, 4, 4, 4])
    stem = onnxport.export(path, output_tensors=[inner])(IMAGES)
    assert_same(stem, model.layers[0](IMAGES).numpy())
    assert_same(onnxport.export(path, input_tensors=[inner])(stem), model(IMAGES).numpy())
    assert "has no tensor 'other'" in refusal(tmp_path, path, "--outputs", "other")


def test_truncated(classifier, tmp_path):
    content = classifier[0].read_bytes()
    for length in (20, len(content) // 2):
        (tmp_path / "model.tflite").write_bytes(content[:length])
        assert "truncated or damaged" in refusal(tmp_path, tmp_path / "model.tflite")


def test_signatures_division_and_control_flow(tmp_path):
    module = tf.Module()
    module.divide = tf.function(
        lambda a, b: {"quotient": a // b, "remainder": a % b}, input_signature=[tf.TensorSpec([None], tf.int32)] * 2
    )

    def repeat(x):
        y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y) + x), [0, x])[1]
        return {"y": tf.cond(tf.reduce_sum(x) > 0, lambda: y, lambda: -y)}

    module.repeat = tf.function(repeat, input_signature=[tf.TensorSpec([4])])
    tf.saved_model.save(module, str(tmp_path / "saved"), {"divide": module.divide, "repeat": module.repeat})
    path = written(tmp_path / "model.tflite", tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")))
    assert "from: divide, repeat" in refusal(tmp_path, path)
    a, b = i32([-7, 7, -7, 100001]), i32([2, -2, -2, 30000])
    for got, want in zip(onnxport.export(path, signature_def="divide")(a=a, b=b), divmod(a, b), strict=True):
        assert_same(got, want)
    result = onnxport.export(path, signature_def="repeat")
    for x in (rnd(4), -rnd(4)):
        assert_same(result(x), repeat(x)["y"].numpy())


def test_quantised_weights_need_a_stated_tolerance(tmp_path):
    weight = rnd(64, 32) / 8
    quantising = converter(lambda x: tf.tanh(tf.tanh(x) @ weight), tf.TensorSpec([None, 64]))
    quantising.optimizations = [tf.lite.Optimize.DEFAULT]
    path = written(tmp_path / "model.tflite", quantising)
    with pytest.raises(onnxport.RoundTripError) as refused:
        onnxport.export(path)
    assert "--atol" in " ".join(refused.value.report.notes)
    result = onnxport.export(path, atol=0.05)
    np.testing.assert_allclose(result(rnd(3, 64)), np.tanh(np.tanh(rnd(3, 64)) @ weight), atol=0.02)
    assert result.to_proto().ByteSize() < weight.nbytes / 2


def test_op_that_nobody_knows_is_listed(tmp_path):
    path = written(tmp_path / "model.tflite", converter(lambda x: tf.bitcast(x, tf.int32), tf.TensorSpec([3])))
    with pytest.raises(onnxport.UnsupportedOpError, match="TFL_BITCAST"):
        onnxport.export(path)
