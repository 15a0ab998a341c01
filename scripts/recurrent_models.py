"""Recurrent models for the benchmark. Each is a factory, so `onnxport convert` takes it too."""

import numpy as np


def keras_recurrent(width=256):
    import keras

    keras.utils.set_random_seed(0)
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    x = keras.layers.Embedding(8000, width // 2, mask_zero=True)(tokens)
    x = keras.layers.Bidirectional(keras.layers.LSTM(width, return_sequences=True))(x)
    model = keras.Model(tokens, keras.layers.GRU(width)(x))
    ids = np.random.default_rng(0).integers(1, 8000, (2, 64), np.int32)
    ids[1, 48:] = 0
    return model, ids


KERAS = ["keras_recurrent"]
