"""Each kind of TensorFlow model, live and saved, with what goes wrong in loading one."""

import collections
import random
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from commands import Converted, refusal, run
from support import assert_same, f32, op_counts, rnd, with_random_weights

import onnxport


def names(tensors):
    return [tensor.name for tensor in tensors]


def two_way():
    """Neither its inputs nor its outputs are in alphabetical order."""
    wide, narrow = keras.Input((4,), name="wide"), keras.Input((2,), name="narrow")
    hidden = keras.layers.Dense(3, activation="tanh")(keras.layers.Concatenate()([wide, narrow]))
    hidden = keras.layers.Dropout(0.5)(keras.layers.BatchNormalization()(hidden))
    outputs = [keras.layers.Dense(2, name="score")(hidden), keras.layers.Dense(1, name="gate")(hidden)]
    return with_random_weights(keras.Model([wide, narrow], outputs))


class Affine(tf.Module):
    def __init__(self):
        self.weight = tf.Variable(rnd(3, 2), name="weight")

    @tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([], tf.int32)])
    def __call__(self, x, count):
        return {"y": x @ self.weight, "half": count // 2}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("saved"), two_way()
    model.save(folder / "model.keras")
    model.save(folder / "model.h5")
    model.save(folder / "unzipped", zipped=False)
    model.save_weights(folder / "only.weights.h5")
    model.export(str(folder / "exported"), verbose=False)
    tf.saved_model.save(Affine(), str(folder / "module"))
    tf.train.Checkpoint(Affine()).write(str(folder / "objects"))
    return folder, model


def test_keras_model_needs_no_inputs():
    model = two_way()
    result = onnxport.export(model)
    assert list(map(str, result.inputs)) == ["wide: float32[batch, 4]", "narrow: float32[narrow_batch, 2]"]
    assert names(result.outputs) == ["score", "gate"]
    inputs = [rnd(5, 4), rnd(5, 2)]
    for got, want in zip(result(*inputs), model(inputs), strict=True):
        assert_same(got, want.numpy())


@pytest.mark.parametrize("name", ["model.keras", "model.h5", "unzipped"])
def test_keras_files(saved, tmp_path, name):
    folder, model = saved
    file, inputs = Converted(tmp_path, folder / name), [rnd(5, 4), rnd(5, 2)]
    assert (list(file.inputs), list(file.outputs)) == (["wide", "narrow"], ["score", "gate"])
    for got, want in zip(file(*inputs), model(inputs), strict=True):
        assert_same(got, want.numpy())
    assert onnxport.verify(folder / name, file.path).ok


def test_the_content_decides_and_not_the_suffix(saved, tmp_path):
    for name in ("model.keras", "model.h5"):
        (tmp_path / "model.bin").write_bytes((saved[0] / name).read_bytes())
        assert names(onnxport.export(tmp_path / "model.bin", onnx_export=False).outputs) == ["score", "gate"]


def test_saved_model_from_keras(saved, tmp_path):
    folder, model = saved
    file, inputs = Converted(tmp_path, folder / "exported"), [rnd(5, 4), rnd(5, 2)]
    assert list(file.inputs) == ["wide", "narrow"]
    for got, want in zip(file(*inputs), model(inputs), strict=True):
        assert_same(got, want.numpy())


@pytest.mark.parametrize("form", ["module", "function", "concrete", "path", "loaded"])
def test_forms_of_a_module(saved, form):
    module, path = Affine(), saved[0] / "module"
    model = {
        "module": lambda: module,
        "function": lambda: module.__call__,
        "concrete": module.__call__.get_concrete_function,
        "path": lambda: path,
        "loaded": lambda: tf.saved_model.load(str(path)),
    }[form]()
    result = onnxport.export(model)
    assert list(map(str, result.inputs)) == ["x: float32[batch, 3]", "count: int32[]"]
    got = dict(zip(names(result.outputs), result(rnd(4, 3), np.int32(-7)), strict=True))
    assert_same(got["y"], rnd(4, 3) @ rnd(3, 2))
    assert got["half"] == -4


def test_plain_function_keeps_the_order_of_its_example_and_results():
    def function(b, a, scale=1):
        return {"z": tf.nn.relu(b) * scale, "k": (a, a + b)}

    result = onnxport.export(function, {"a": tf.constant(rnd(2)), "b": tf.constant(rnd(3, 2)), "scale": 3})
    assert (names(result.inputs), names(result.outputs)) == (["a", "b"], ["z", "k.0", "k.1"])
    assert_same(result(f32([1, 2]), -rnd(3, 2))[0], np.maximum(-rnd(3, 2), 0) * 3)


def test_factory_on_the_command_line(tmp_path):
    (tmp_path / "doubling.py").write_text(
        "import tensorflow as tf\n"
        "def plain():\n    return (lambda x: 2 * x), tf.ones([2, 3])\n"
        "def signed():\n    return tf.function(lambda x: 2 * x, input_signature=[tf.TensorSpec([None, 3])])\n"
    )
    assert Converted(tmp_path, tmp_path / "doubling.py:plain").inputs == {"x": [2, 3]}
    file = Converted(tmp_path, tmp_path / "doubling.py:signed")
    assert_same(file(rnd(5, 3))[0], 2 * rnd(5, 3))
    assert run("verify", tmp_path / "doubling.py:signed", file.path).status == 0
    assert "Every op has an ONNX pattern" in run("inspect", tmp_path / "doubling.py:signed").out


def test_function_without_a_signature_asks_for_an_example():
    with pytest.raises(onnxport.UsageError, match="give an example"):
        onnxport.export(tf.function(lambda x: x + 1))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.keras", "does not exist"),
        ("only.weights.h5", "only weights"),
        ("objects", "only weights"),
        ("objects.index", "only weights"),
    ],
)
def test_what_is_no_model(saved, tmp_path, name, message):
    assert message in refusal(tmp_path, saved[0] / name)


@pytest.mark.parametrize(
    ("source", "part"),
    [
        ("model.keras", ""),
        ("model.h5", ""),
        ("module", "saved_model.pb"),
        ("module", "variables/variables.data-00000-of-00001"),
        ("module", "variables/variables.index"),
    ],
)
def test_truncated_files(saved, tmp_path, source, part):
    copy = tmp_path / source
    (shutil.copytree if part else shutil.copyfile)(saved[0] / source, copy)
    content = (copy / part).read_bytes()
    (copy / part).write_bytes(content[: len(content) // 20])
    assert "truncated or damaged" in refusal(tmp_path, copy)


def test_wrong_input_shape(saved, tmp_path):
    np.savez(tmp_path / "example.npz", wide=rnd(2, 5), narrow=rnd(2, 2))
    message = refusal(tmp_path, saved[0] / "model.keras", "--example", tmp_path / "example.npz")
    assert "'wide' is float32[2, 5], and the model takes float32[batch, 4]" in message


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_lambda_needs_trust(tmp_path, suffix):
    path = tmp_path / f"model{suffix}"
    keras.Sequential([keras.Input((3,)), keras.layers.Lambda(lambda x: x * 3, output_shape=(3,))]).save(path)
    assert "--trust-code" in refusal(tmp_path, path)
    assert_same(Converted(tmp_path, path, "--trust-code")(rnd(4, 3))[0], rnd(4, 3) * 3)
    assert "--trust-code" in refusal(tmp_path, path)


def test_custom_layer_in_a_file_asks_for_its_code(tmp_path):
    class Twice(keras.Layer):
        def call(self, x):
            return 2 * x

    keras.Sequential([keras.Input((3,)), Twice()]).save(tmp_path / "model.keras")
    assert "uses Twice, whose code is not in the file" in refusal(tmp_path, tmp_path / "model.keras")


def test_keras_model_comes_back_unchanged():
    x = keras.Input((3,))
    normed = keras.layers.BatchNormalization()(x, training=True)
    model = keras.Model(x, keras.layers.Dropout(0.5)(normed))

    def state():
        arrays = [*(variable.numpy() for variable in model.variables), np.random.get_state()[1]]
        return [array.tolist() for array in arrays], random.getstate(), tf.get_logger().level

    before = state()
    onnxport.export(model)
    assert state() == before


def test_random_streams_go_on_as_if_there_was_no_export():
    generator = tf.random.Generator.from_seed(1)

    def noisy(x):
        return x + tf.random.normal([2]) + generator.normal([2])

    def draw(between):
        tf.random.set_seed(3)
        generator.reset_from_seed(1)
        noisy(0.0)
        between()
        return noisy(0.0).numpy().tolist()

    assert draw(lambda: onnxport.export(noisy, tf.ones(2), onnx_export=False)) == draw(lambda: None)


class Counter(tf.Module):
    def __init__(self, reads):
        self.calls, self.reads = tf.Variable(0.0, name="calls"), reads

    def __call__(self, x):
        self.calls.assign_add(1.0)
        return x * self.calls if self.reads else x * 2


def hidden(model):
    """Calls the model from where no search of a closure finds it."""
    box = collections.deque([model])
    return lambda x: box[0](x)


@pytest.mark.parametrize("wrap", [lambda model: model, tf.function, hidden, lambda model: hidden(tf.function(model))])
def test_state(wrap):
    written, read = Counter(reads=False), Counter(reads=True)
    assert_same(onnxport.export(wrap(written), tf.ones(2))(rnd(2)), 2 * rnd(2))
    with pytest.raises(onnxport.TraceError, match="keeps state between calls: it changes calls"):
        onnxport.export(wrap(read), tf.ones(2))
    assert written.calls == read.calls == 0


def test_stateful_keras_layer_is_refused():
    model = keras.Sequential([keras.Input((4, 3), batch_size=2), keras.layers.SimpleRNN(2, stateful=True, unroll=True)])
    with pytest.raises(onnxport.TraceError, match="keeps state"):
        onnxport.export(model)
    assert not model.layers[0].states[0].numpy().any()


def branching(other):
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def function(x):
        return other(x) if onnxport.is_exporting() else x + x

    return function


@pytest.mark.parametrize("called_before", [False, True])
@pytest.mark.parametrize("nested", [False, True])
def test_traces_do_not_pass_between_the_flags_states(called_before, nested):
    def exported(function):
        model = tf.function(lambda x: function(x), input_signature=function.input_signature) if nested else function
        if called_before:
            model(f32([1]))
        return onnxport.export(model)

    assert op_counts(exported(branching(lambda x: x * 2))) == {"Mul": 1}
    wrong = branching(lambda x: x * 3)
    with pytest.raises(onnxport.RoundTripError):
        exported(wrong)
    assert wrong(f32([1])).numpy() == [2]


def test_branch_in_a_keras_layer_does_not_reach_predict():
    class Wrong(keras.Layer):
        def call(self, x):
            return x * (3 if onnxport.is_exporting() else 2)

    model = keras.Sequential([keras.Input((1,)), Wrong()])
    with pytest.raises(onnxport.RoundTripError):
        onnxport.export(model)
    assert model.predict_on_batch(f32([[1]])) == [[2]]
