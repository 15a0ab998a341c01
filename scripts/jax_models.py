"""Flax models for the benchmark and the tests."""

import jax
import numpy as np
from flax import nnx


class Block(nnx.Module):
    def __init__(self, width, rngs):
        self.attention = nnx.MultiHeadAttention(4, width, decode=False, rngs=rngs)
        self.up, self.down = nnx.Linear(width, 4 * width, rngs=rngs), nnx.Linear(4 * width, width, rngs=rngs)
        self.first, self.second = nnx.LayerNorm(width, rngs=rngs), nnx.LayerNorm(width, rngs=rngs)

    def __call__(self, x):
        x = self.first(x + self.attention(x))
        return self.second(x + self.down(nnx.gelu(self.up(x))))


def flax_transformer(layers=6, width=256):
    rngs = nnx.Rngs(0)
    model = nnx.Sequential(nnx.Embed(8000, width, rngs=rngs), *(Block(width, rngs) for _ in range(layers)))
    return model, np.random.default_rng(0).integers(0, 8000, (2, 32), np.int32)


class Residual(nnx.Module):
    def __init__(self, width, stride, rngs):
        def conv(size, stride):
            return nnx.Conv(width, width, (size, size), stride, use_bias=False, rngs=rngs)

        self.body = nnx.Sequential(
            conv(3, stride), nnx.BatchNorm(width, rngs=rngs), nnx.relu, conv(3, 1), nnx.BatchNorm(width, rngs=rngs)
        )
        self.shortcut = conv(1, stride)

    def __call__(self, x):
        return jax.nn.relu(self.body(x) + self.shortcut(x))


class ResNet(nnx.Module):
    def __init__(self, blocks, width, rngs):
        self.stem = nnx.Conv(3, width, (7, 7), 2, rngs=rngs)
        self.blocks = nnx.Sequential(*(Residual(width, 1 + i % 2, rngs) for i in range(blocks)))
        self.head = nnx.Linear(width, 10, rngs=rngs)

    def __call__(self, image):
        x = nnx.max_pool(nnx.relu(self.stem(image)), (3, 3), (2, 2), "SAME")
        return self.head(self.blocks(x).mean((1, 2)))


def flax_resnet(blocks=8, width=64, size=128):
    return ResNet(blocks, width, nnx.Rngs(0)), np.random.default_rng(0).standard_normal((2, size, size, 3), np.float32)


def flax_one_op():
    return lambda x: jax.nn.relu(x), np.linspace(-1, 1, 16, dtype=np.float32).reshape(2, 8)
