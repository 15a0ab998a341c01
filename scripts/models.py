"""The models that the benchmark and the fault injection use. Each is a factory, so `onnxport convert` takes it too."""

import numpy as np


def _pretrained(name, class_name):
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, class_name).from_pretrained(name).eval()


def _text_model(name):
    import torch

    ids = torch.randint(1000, 20000, (2, 16), generator=torch.Generator().manual_seed(0))
    return _pretrained(name, "AutoModel"), {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def _image_model(name):
    import torch

    pixels = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    return _pretrained(name, "AutoModelForImageClassification"), {"pixel_values": pixels}


def minilm():
    return _text_model("sentence-transformers/all-MiniLM-L6-v2")


def bert():
    return _text_model("google-bert/bert-base-uncased")


def resnet():
    return _image_model("microsoft/resnet-50")


def vit():
    return _image_model("google/vit-base-patch16-224")


def _application(name):
    import keras

    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, input_shape=(224, 224, 3))
    return model, np.random.default_rng(0).uniform(0, 255, (1, 224, 224, 3)).astype(np.float32)


def keras_resnet():
    return _application("ResNet50")


def keras_mobilenet():
    return _application("MobileNetV3Large")


def keras_efficientnet():
    return _application("EfficientNetB0")


def keras_convnext():
    return _application("ConvNeXtTiny")


def keras_transformer(layers=6, width=256):
    import keras

    keras.utils.set_random_seed(0)
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    x = keras.layers.Embedding(8000, width)(tokens)
    for _ in range(layers):
        x = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(4, width // 4)(x, x))
        hidden = keras.layers.Dense(4 * width, activation="gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dense(width)(hidden))
    return keras.Model(tokens, x), np.random.default_rng(0).integers(0, 8000, (2, 32), np.int32)


PYTORCH = ["minilm", "bert", "resnet"]
KERAS = ["keras_resnet", "keras_mobilenet", "keras_efficientnet", "keras_convnext", "keras_transformer"]
