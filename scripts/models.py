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


def _image_model(name, class_name="AutoModelForImageClassification"):
    import torch

    pixels = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    return _pretrained(name, class_name), {"pixel_values": pixels}


def minilm():
    return _text_model("sentence-transformers/all-MiniLM-L6-v2")


def bert():
    return _text_model("google-bert/bert-base-uncased")


def gpt2():
    model, inputs = _text_model("openai-community/gpt2")
    model.config.use_cache = False
    return model, inputs


def distilbert():
    return _text_model("distilbert/distilbert-base-uncased")


def dinov2():
    return _image_model("facebook/dinov2-small", "AutoModel")


def resnet():
    return _image_model("microsoft/resnet-50")


def vit():
    return _image_model("google/vit-base-patch16-224")


def wav2vec2():
    import torch

    sound = torch.randn(2, 16000, generator=torch.Generator().manual_seed(0))
    return _pretrained("facebook/wav2vec2-base-960h", "AutoModelForCTC"), {"input_values": sound}


def unet(widths=(32, 64, 128, 256)):
    """Plain PyTorch, so nothing has imported its compiler yet."""
    import torch
    from torch import nn

    def block(inputs, outputs):
        convs = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
        return nn.Sequential(*(layer for conv in convs for layer in (conv, nn.GroupNorm(8, outputs), nn.SiLU())))

    class Level(nn.Module):
        def __init__(self, inputs, width, *deeper):
            super().__init__()
            self.down = block(inputs, width)
            self.inner, self.up = (Level(width, *deeper), block(width + deeper[0], width)) if deeper else (None, None)

        def forward(self, x):
            x = self.down(x)
            if self.inner is None:
                return x
            below = nn.functional.interpolate(self.inner(nn.functional.max_pool2d(x, 2)), scale_factor=2)
            return self.up(torch.cat([x, below], 1))

    torch.manual_seed(0)
    return Level(3, *widths).eval(), {"x": torch.randn(2, 3, 64, 64)}


def one_op():
    import torch

    return torch.nn.ReLU().eval(), {"input": torch.randn(2, 8)}


def large(layers=48, width=4096):
    """3.2 GB."""
    import torch

    torch.manual_seed(0)
    pairs = ((torch.nn.Linear(width, width), torch.nn.LayerNorm(width)) for _ in range(layers))
    model = torch.nn.Sequential(*(layer for pair in pairs for layer in pair))
    return model.eval().requires_grad_(False), {"input": torch.randn(2, width)}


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


def keras_densenet():
    return _application("DenseNet121")


def keras_inception():
    return _application("InceptionV3")


def keras_one_op():
    import keras

    return keras.Sequential([keras.Input((8,)), keras.layers.ReLU()]), np.linspace(-1, 1, 16, dtype="f").reshape(2, 8)


def keras_large(layers=48, width=4096):
    """3.2 GB."""
    import keras

    keras.utils.set_random_seed(0)
    pairs = ((keras.layers.Dense(width), keras.layers.LayerNormalization()) for _ in range(layers))
    model = keras.Sequential([keras.Input((width,)), *(layer for pair in pairs for layer in pair)])
    return model, np.random.default_rng(0).standard_normal((2, width), np.float32)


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
