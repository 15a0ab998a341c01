"""The operator families that devices are tested on, with a dynamic batch."""

import jax
import jax.numpy as jnp
import pytest
from flax import linen
from jax import lax, nn
from support import check_jax, i32, rnd

K, DEPTHWISE, DENSE, B5, B3 = rnd(3, 2, 3, 5), rnd(3, 3, 1, 6), rnd(3, 5), rnd(5), rnd(3)
IMAGE, NHWC = (2, 5, 7, 3), ("NHWC", "HWIO", "NHWC")


def conv(x, kernel, strides, padding, **options):
    return lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=NHWC, **options)


def depth_to_space(x, block):
    n, h, w, c = x.shape
    return x.reshape(n, h, w, block, block, -1).swapaxes(2, 3).reshape(n, h * block, w * block, c // block**2)


def space_to_depth(x, block):
    n, h, w, c = x.shape
    return x.reshape(n, h // block, block, w // block, block, c).swapaxes(2, 3).reshape(n, h // block, w // block, -1)


def space_to_batch(x):
    n, h, w, c = (x := jnp.pad(x, [(0, 0), (1, 0), (1, 2), (0, 0)])).shape
    return x.reshape(n, h // 2, 2, w // 2, 2, c).transpose(2, 4, 0, 1, 3, 5).reshape(4 * n, h // 2, w // 2, c)


def batch_to_space(x, block):
    n, h, w, c = x.shape
    x = jnp.concatenate([x * i for i in range(block * block)]).reshape(block, block, n, h, w, c)
    return x.transpose(2, 3, 0, 4, 1, 5).reshape(n, h * block, w * block, c)[:, 1:, :-2]


CASES = {
    "transpose": (lambda x: [x.transpose(p) for p in ((0, 3, 1, 2), (0, 2, 3, 1), (0, 2, 1, 3))], IMAGE),
    "transpose 3": (lambda x: (x.T, x.swapaxes(0, 1)), (2, 5, 3)),
    "strided slice": (
        lambda x: (x[::2, 0, 0, 0], x[:, 1::2, 0, 0], x[..., ::-2], x[:, -2, ::2], x[:, 1:, 1:6:2]),
        IMAGE,
    ),
    "slice and shape": (
        lambda x: (lax.slice(x, (0, 1, 2, 0), (x.shape[0], 4, 6, 2)), jnp.array(x.shape), x.size),
        IMAGE,
    ),
    "split": (lambda x: jnp.split(jnp.concatenate([x, 2 * x, -x]), 3), IMAGE),
    "reshape": (lambda x: (x.reshape(x.shape[0], -1), x.reshape(-1, 7, 3, 5), x[0].reshape(-1, 3)), IMAGE),
    "pad": (
        lambda x: (
            jnp.pad(x[:, 0, 0, 0], (2, 1)),
            jnp.pad(x[:, 0, 0], [(2, 1), (0, 3)]),
            jnp.pad(x, 1, constant_values=-3),
        ),
        IMAGE,
    ),
    "pad modes": (
        lambda x: [jnp.pad(x, [(0, 0), (2, 7)], mode) for mode in ("reflect", "symmetric", "edge", "wrap")],
        (2, 5),
    ),
    "depth to space": (lambda x: (depth_to_space(x, 2), depth_to_space(x, 3)), (2, 3, 2, 36)),
    "space to depth": (lambda x: (space_to_depth(x, 2), space_to_depth(x[..., :3], 3)), (2, 6, 12, 4)),
    "space to batch": (space_to_batch, (1, 5, 7, 3)),
    "batch to space": (lambda x: (batch_to_space(x, 2), batch_to_space(x, 3)), IMAGE),
    "softmax": (lambda x: (nn.softmax(x[:, 0, 0], 1), nn.softmax(x, 1), nn.softmax(x, 3), nn.log_softmax(x)), IMAGE),
    "scale": (lambda x: (nn.relu6(x * 4 * B5[:, None, None] + 1), nn.relu6(x * 4 * B3 + B3)), IMAGE),
    "resize": (lambda x: [jax.image.resize(x, (x.shape[0], 8, 4, 3), m) for m in ("bilinear", "nearest")], IMAGE),
    "resize aligned": (
        lambda x: jax.image.scale_and_translate(
            x, (x.shape[0], 9, 13, 3), (1, 2), jnp.full(2, 2.0), jnp.full(2, -0.5), "linear"
        ),
        IMAGE,
    ),
    "activations": (lambda x: [f(x * 4) for f in (nn.relu, nn.relu6, nn.hard_sigmoid, nn.hard_swish)], IMAGE),
    "round": (lambda x: (jnp.round(x), lax.round(x)), IMAGE),
    "arithmetic": (
        lambda a, b: (a + a, a * -1.5, a - b, nn.relu6(4 * a - b), a / b, a % b, a // b),
        IMAGE,
        (2, 1, 7, 1),
    ),
    "conv": (lambda x: (conv(x, K, (2, 1), "VALID"), conv(x, K, (2, 2), "SAME") + B5), IMAGE),
    "conv transpose": (lambda x: [lax.conv_transpose(x, K, (2, 3), p) for p in ("SAME", "VALID")], (1, 5, 7, 3)),
    "depthwise": (lambda x: [conv(x, DEPTHWISE, (2, 1), p, feature_group_count=3) for p in ("SAME", "VALID")], IMAGE),
    "dense": (lambda x, w: (x[:, 0, 0] @ DENSE + B5, x[:, 0] @ DENSE, x @ DENSE, x @ w.T), IMAGE, (2, 3)),
    "matmul": (lambda a, b: (a @ b, a[:, 0] @ b[:, 0]), IMAGE, (2, 1, 3, 4)),
    "layer norm": (lambda x: linen.LayerNorm().apply({"params": {"scale": B3, "bias": -B3}}, x), IMAGE),
    "pool": (
        lambda x: [f(x, (3, 2), (2, 2), p) for f in (linen.avg_pool, linen.max_pool) for p in ("SAME", "VALID")],
        IMAGE,
    ),
    "reduce": (lambda x: [f(x, axes) for f in (jnp.mean, jnp.sum) for axes in ((1, 2), (2, 3), 3)], IMAGE),
}


@pytest.mark.parametrize("name", CASES)
def test_family(name):
    function, *shapes = CASES[name]
    inputs = [rnd(*shape, seed=i) for i, shape in enumerate(shapes)]
    check_jax(jax.jit(function), *inputs, dynamic={i: {0: "batch"} for i in range(len(shapes))})


def test_one_hot_on_every_axis():
    def one_hot(ids):
        return [
            nn.one_hot(ids[(..., *[0] * (4 - rank))], 5, axis=axis) for rank in range(1, 5) for axis in range(rank + 1)
        ]

    check_jax(jax.jit(one_hot), i32(rnd(2, 3, 1, 4, dtype="uint8") % 7) - 1, dynamic={0: {0: "batch"}})
