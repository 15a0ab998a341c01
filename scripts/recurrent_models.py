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


def keras_tagger(width=128):
    """With a layer of the user's own."""
    import keras

    class Gate(keras.layers.Dense):
        def call(self, x):
            return x * keras.ops.sigmoid(super().call(x))

    keras.utils.set_random_seed(0)
    frames = keras.Input((None, 40), name="frames")
    x = keras.layers.Conv1D(width, 3, padding="same")(frames)
    for _ in range(2):
        x = keras.layers.LSTM(width, return_sequences=True)(Gate(width)(x))
    return keras.Model(frames, keras.layers.Dense(30)(x)), np.random.default_rng(0).standard_normal((2, 50, 40), "f")
