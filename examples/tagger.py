"""A small Keras sequence tagger with random weights. It declares its input, so it needs no example.

onnxport convert examples/tagger.py:build -o tagger.onnx
"""

import keras


def build():
    keras.utils.set_random_seed(0)
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    x = keras.layers.Embedding(1000, 32)(tokens)
    x = keras.layers.Conv1D(32, 3, padding="same", activation="gelu")(x)
    x = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(2, 16)(x, x))
    return keras.Model(tokens, keras.layers.Dense(9, activation="softmax", name="tags")(x))
