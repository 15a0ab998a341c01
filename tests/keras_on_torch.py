"""Run by test_keras_models.py with KERAS_BACKEND=torch, in a process of its own: Keras chooses its backend once."""

import sys

import keras
from keras import layers
from support import assert_same, i32, op_counts, rnd, with_random_weights

import onnxport


def check(source, model, inputs):
    result = onnxport.export(source)
    got = result(inputs)
    wanted = keras.tree.flatten(model(inputs))
    for array, want in zip(got if isinstance(got, tuple) else [got], wanted, strict=True):
        assert_same(array, want.detach().numpy())
    return result


def saved_classifier(path):
    body = [layers.Conv2D(4, 3, padding="same"), layers.BatchNormalization(), layers.Dropout(0.5), layers.Flatten()]
    model = with_random_weights(keras.Sequential([keras.Input((4, 4, 2), name="image"), *body, layers.Dense(3)]))
    model.save(path)
    result = check(path, model, rnd(5, 4, 4, 2))
    assert str(result.inputs[0]) == "image: float32[batch, 4, 4, 2]"
    assert not result.report.notes


def masked_tagger():
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(layers.Embedding(9, 4, mask_zero=True)(ids))
    last = layers.GRU(2, go_backwards=True, name="last")(x)
    model = with_random_weights(keras.Model({"ids": ids}, [layers.Dense(2, name="tags")(x), last]))
    result = check(model, model, {"ids": i32([[3, 0, 5, 1, 0], [0, 0, 2, 8, 7], [4, 0, 0, 0, 0]])})
    assert [tensor.name for tensor in result.outputs] == ["tags", "last"]
    assert (op_counts(result)["LSTM"], op_counts(result)["GRU"]) == (1, 1)


sys.modules["tensorflow"] = None  # as if it were not installed
with onnxport.keep_worker():
    saved_classifier(sys.argv[1])
    masked_tagger()
