"""Small models with the kinds of op that exporters get wrong. Each factory returns a model, an example and its axes."""

import numpy as np


def _rng():
    return np.random.default_rng(0)


def _module(forward, **layers):
    import torch

    model = type("Model", (torch.nn.Module,), {"forward": forward})()
    for name, layer in layers.items():
        model.add_module(name, layer)
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if tensor.dim() == 1:
                tensor.copy_(
                    torch.rand_like(tensor) + 0.5 if "var" in name or "weight" in name else torch.randn_like(tensor) / 4
                )
    return model.eval()


def torch_cnn():
    import torch
    import torch.nn.functional as F
    from torch import nn

    def forward(self, image):
        x = F.pad(image, (1, 2, 2, 1), mode="reflect")
        x = self.stem(x)
        x = F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)
        x = x + self.block(x)
        x = F.max_pool2d(x, 3, 2, 1)
        x = F.interpolate(x, (6, 6), mode="bilinear")
        x = self.norm(x)
        x = x.flatten(1)
        return self.head(x)

    torch.manual_seed(0)
    stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU6())
    block = nn.Sequential(
        nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.Hardswish(), nn.Conv2d(8, 8, 3, padding=1), nn.ReLU()
    )
    model = _module(forward, stem=stem, block=block, norm=nn.GroupNorm(2, 8), head=nn.Linear(288, 10))
    return model, (_rng().standard_normal((2, 3, 12, 12), np.float32),), {0: {0: "batch"}}


def torch_encoder():
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=32,
        initializer_range=0.2,
    )
    ids = _rng().integers(0, 99, (2, 8))
    return transformers.BertModel(config).eval(), {"input_ids": ids, "attention_mask": np.ones_like(ids)}, None


def torch_pooling():
    import torch
    from torch import nn

    def forward(self, frames, lengths):
        x = self.conv(frames.transpose(1, 2))
        x = x.transpose(1, 2)
        kept = -(-lengths // 3)
        mask = torch.arange(x.shape[1]) < kept[:, None]
        x = self.norm(x)
        scores = self.score(x)
        scores = scores.masked_fill(~mask[..., None], -1e4)
        weights = scores.softmax(1)
        pooled = (x * weights).sum(1)
        running = x.cumsum(1)
        scaled = pooled / x.shape[1] ** 0.5
        return scaled, running, kept

    torch.manual_seed(0)
    model = _module(forward, conv=nn.Conv1d(4, 6, 3, 3, 1), norm=nn.LayerNorm(6), score=nn.Linear(6, 6))
    example = (_rng().standard_normal((2, 9, 4), np.float32), np.array([9, 9]))
    return model, example, {0: {0: "batch", 1: "time"}, 1: {0: "batch"}}


def torch_graph_network():
    import torch
    from torch import nn

    def forward(self, nodes, source, target):
        x = nodes
        for layer in self.layers:
            messages = layer(x[source])
            messages = messages.relu()
            total = torch.zeros_like(x).index_add(0, target, messages)
            peak = x.scatter_reduce(0, target[:, None].expand(-1, 4), messages, "amax")
            x = total + peak
            x = x.clamp(-6, 6)
        return x.log_softmax(1)

    torch.manual_seed(0)
    model = _module(forward, layers=nn.ModuleList(nn.Linear(4, 4) for _ in range(3)))
    example = (_rng().standard_normal((5, 4), np.float32), np.arange(4), np.arange(1, 5))
    return model, example, {0: {0: "nodes"}, 1: {0: "edges"}, 2: {0: "edges"}}


def torch_arithmetic():
    import torch

    def forward(self, a, b, x):
        quotient = a // b
        rest = a % b
        bucket = quotient // 7
        cell = torch.floor(x * 4)
        nearest = torch.round(x * 2)
        phase = x % 1.5
        safe = torch.where(x > 0, x, 1.0)
        return bucket + rest, cell + nearest, phase, safe.log()

    example = (np.array([9, 14, 20, 70]), np.array([4, 4, 6, 2]), np.array([0.3, 1.1, 2.2, 0.6], np.float32))
    return _module(forward), example, {i: {0: "n"} for i in range(3)}


def _randomised(model):
    rng = _rng()
    for weight in model.weights:
        if len(weight.shape) == 1:
            is_scale = weight.name in ("gamma", "moving_variance")
            weight.assign(rng.uniform(0.5, 1.5, weight.shape) if is_scale else rng.normal(0, 0.25, weight.shape))
    return model


def keras_cnn():
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    image = keras.Input((16, 16, 3))
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(8, 3, 2, "same")(image)))
    for _ in range(2):
        y = layers.Activation("hard_swish")(layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(x)))
        gate = layers.Conv2D(8, 1, activation="hard_sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
        x = layers.Add()([x, layers.Conv2D(8, 1, activation="relu")(layers.Multiply()([y, gate]))])
    x = layers.AveragePooling2D(3, 2, "same")(layers.Conv2DTranspose(4, 3, 2, "same")(x))
    x = layers.MaxPooling2D(2)(layers.ZeroPadding2D(((0, 1), (1, 0)))(x))
    model = keras.Model(image, layers.Dense(10, activation="softmax")(layers.Flatten()(x)))
    return _randomised(model), (_rng().standard_normal((2, 16, 16, 3), np.float32),), None


def keras_encoder():
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    tokens, mask = keras.Input((None,), dtype="int32", name="tokens"), keras.Input((None,), dtype="bool", name="mask")
    x = layers.Embedding(99, 16)(tokens)
    for _ in range(2):
        x = layers.LayerNormalization(epsilon=1e-5)(x)
        x = layers.Add()([x, layers.MultiHeadAttention(2, 8)(x, x, attention_mask=mask[:, None, :])])
        x = layers.Add()([x, layers.Dense(16)(layers.Dense(16, activation="gelu")(x))])
    example = (_rng().integers(0, 99, (2, 8), np.int32), np.ones((2, 8), bool))
    return _randomised(keras.Model([tokens, mask], x)), example, {i: {0: "batch", 1: "time"} for i in range(2)}


def tensorflow_counting():
    import tensorflow as tf

    def model(values, places, lengths):
        frames = -(-lengths // 3)
        rest = lengths % 4
        totals = tf.scatter_nd(places[:, None], values, [6, 3])
        sums = tf.math.unsorted_segment_sum(values * values, places, 6)
        padded = tf.pad(values, [[1, 0], [0, 1]], constant_values=-1)
        mean = tf.reduce_mean(padded, 0)
        shares = tf.nn.softmax(values, 1)
        cells = values // 0.5
        return frames + rest, totals + sums, mean, shares, cells

    values = np.abs(_rng().standard_normal((4, 3), np.float32))
    return (
        model,
        (values, np.array([0, 1, 3, 5], np.int32), np.array([3, 6, 9, 12], np.int32)),
        {i: {0: "n"} for i in range(3)},
    )


ALL = [
    "torch_cnn",
    "torch_encoder",
    "torch_pooling",
    "torch_graph_network",
    "torch_arithmetic",
    "keras_cnn",
    "keras_encoder",
    "tensorflow_counting",
]
