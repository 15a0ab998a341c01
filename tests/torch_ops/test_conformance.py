"""The operator families that devices are tested on, with a static and a dynamic batch."""

import pytest
import torch
import torch.nn.functional as F
from support import check_batches, check_torch, f32, i64, rnd


def weight(*shape):
    return torch.from_numpy(rnd(*shape, seed=9))


def space_to_batch(x):
    n, c, h, w = (x := F.pad(x, (1, 0, 0, 1))).shape
    return x.reshape(n, c, h // 2, 2, w // 2, 2).permute(3, 5, 0, 1, 2, 4).reshape(n * 4, c, h // 2, w // 2)


def batch_to_space(x, block):
    n, c, h, w = (x := x.repeat(block * block, 1, 1, 1) * 2).shape
    x = x.reshape(block, block, -1, c, h, w).permute(2, 3, 4, 0, 5, 1)
    return x.reshape(n // block**2, c, h * block, w * block)[..., 1:, :-2]


K, DEPTHWISE, B5, B3, B7 = weight(5, 3, 3, 2), weight(6, 1, 3, 3), weight(5), weight(3), weight(7)
UP, DENSE = weight(3, 5, 3, 2), weight(5, 7)
IMAGE = (2, 3, 5, 7)

CASES = {
    "transpose to nchw": (lambda x: x.permute(0, 3, 1, 2), IMAGE),
    "transpose to nhwc": (lambda x: x.permute(0, 2, 3, 1), IMAGE),
    "transpose to nwhc": (lambda x: x.transpose(1, 2), IMAGE),
    "transpose to cwn": (lambda x: x.permute(2, 1, 0), (2, 5, 3)),
    "transpose to wnc": (lambda x: x.permute(1, 0, 2), (2, 5, 3)),
    "strided slice 1": (lambda x: x[::2], (7,)),
    "strided slice 2": (lambda x: x[:, 1::2], (3, 7)),
    "strided slice 3": (lambda x: x[:, -4:-1:2, :2], (2, 5, 3)),
    "strided slice 4": (lambda x: x[::2, 1:, ::2, 1:6:2], IMAGE),
    "strided slice 4 to 3": (lambda x: x[:, 1, ::2], IMAGE),
    "slice": (lambda x: x.narrow(2, 1, 3).narrow(3, 2, 4), IMAGE),
    "shape": (lambda x: (x.shape[0], x.shape[3], x.numel()), IMAGE),
    "split": (lambda x: torch.cat([x, 2 * x, -x]).chunk(3), IMAGE),
    "split by sizes": (lambda x: torch.cat([x, x, x + 1]).split([1, x.shape[0], 2 * x.shape[0] - 1]), IMAGE),
    "reshape 4 to 2": (lambda x: x.reshape(x.shape[0], -1), IMAGE),
    "reshape 4 to 4": (lambda x: x.reshape(-1, 7, 3, 5), IMAGE),
    "reshape 3 to 2": (lambda x: x.reshape(-1, 3), (2, 5, 3)),
    "pad 1": (lambda x: F.pad(x, (2, 1), value=-3), (5,)),
    "pad 2": (lambda x: F.pad(x, (2, 1, 0, 3)), (2, 5)),
    "pad 4": (lambda x: F.pad(x, (2, 1, 0, 3, 1, 1, 1, 0)), IMAGE),
    "depth to space aligned": (lambda x: F.pixel_shuffle(x, 2), (2, 16, 3, 5)),
    "depth to space unaligned": (lambda x: F.pixel_shuffle(x, 3), (2, 27, 3, 2)),
    "space to depth aligned": (lambda x: F.pixel_unshuffle(x, 2), (2, 4, 6, 4)),
    "space to depth unaligned": (lambda x: F.pixel_unshuffle(x, 3), (2, 5, 6, 9)),
    "space to batch": (space_to_batch, IMAGE),
    "batch to space 2": (lambda x: batch_to_space(x, 2), IMAGE),
    "batch to space 3": (lambda x: batch_to_space(x, 3), IMAGE),
    "softmax 2": (lambda x: x.softmax(1), (1, 7)),
    "softmax 4 axis 1": (lambda x: x.softmax(1), IMAGE),
    "softmax 4 axis 3": (lambda x: x.softmax(3), IMAGE),
    "scale axis 1": (lambda x: F.relu6(x * 4 * B3[:, None, None] + B3[:, None, None]), IMAGE),
    "scale axis 3": (lambda x: F.relu6(x * 4 * B7 + B7), IMAGE),
    "resize bilinear": (lambda x: F.interpolate(x, (8, 4), mode="bilinear"), IMAGE),
    "resize bilinear by factor": (lambda x: F.interpolate(x, scale_factor=(1.7, 0.6), mode="bilinear"), IMAGE),
    "resize to one pixel": (lambda x: F.interpolate(x, (1, 1), mode="bilinear"), IMAGE),
    "resize aligned": (lambda x: F.interpolate(x, (9, 10), mode="bilinear", align_corners=True), IMAGE),
    "resize nearest": (lambda x: F.interpolate(x, (11, 3)), IMAGE),
    "resize nearest twice": (lambda x: F.interpolate(x, scale_factor=2), IMAGE),
    "activations": (lambda x: [f(x * 4) for f in (F.relu, F.relu6, F.hardsigmoid, F.hardswish)], IMAGE),
    "round": (lambda x: (x * 2).round(), IMAGE),
    "add": (lambda a, b: a + b, IMAGE, IMAGE),
    "scalar multiply": (lambda x: x * -1.5, IMAGE),
    "broadcast subtract": (lambda a, b: (a - b, F.relu6(4 * a - b)), IMAGE, (2, 1, 5, 1)),
    "divide": (lambda a, b: a / b, IMAGE, IMAGE),
    "floor mod": (lambda a, b, c: (a % b, a % c), IMAGE, IMAGE, (2, 3, 1, 1)),
    "conv": (lambda x: F.conv2d(x, K, stride=(2, 1), padding=(1, 0)), IMAGE),
    "conv with bias": (lambda x: F.conv2d(x, K, B5, padding="same", dilation=(1, 3)), IMAGE),
    "conv transpose": (lambda x: F.conv_transpose2d(x, UP, B5, 2, (1, 0), (0, 1)), (1, 3, 5, 7)),
    "depthwise": (lambda x: F.conv2d(x, DEPTHWISE, groups=3), IMAGE),
    "depthwise padded": (lambda x: F.conv2d(x, DEPTHWISE, padding=1, stride=2, groups=3), IMAGE),
    "dense 2": (lambda x: F.linear(x, DENSE, B5), (2, 7)),
    "dense 3": (lambda x: F.linear(x, DENSE), (2, 3, 7)),
    "dense 4": (lambda x: F.linear(x, DENSE, B5), IMAGE),
    "dense with input weights": (lambda x, w: F.linear(x, w), (2, 3, 7), (2, 7)),
    "matmul 2": (lambda a, b: a @ b.T, (2, 7), (2, 7)),
    "matmul 3": (torch.matmul, (2, 3, 7), (2, 7, 5)),
    "matmul 4": (torch.matmul, IMAGE, (2, 1, 7, 4)),
    "layer norm": (lambda x: F.layer_norm(x, (5, 7), DENSE, DENSE * 2, 1e-3), IMAGE),
    "average pool": (lambda x: F.avg_pool2d(x, (3, 2), 2, 1, count_include_pad=False), (1, 3, 5, 7)),
    "average pool rounded up": (lambda x: F.avg_pool2d(x, (3, 2), 3, 1, ceil_mode=True), IMAGE),
    "max pool": (lambda x: F.max_pool2d(x, (3, 2), 2, 1), (1, 4, 5, 7)),
    "max pool rounded up": (lambda x: F.max_pool2d(x, 2, ceil_mode=True, return_indices=True), IMAGE),
    "reduce": (lambda x: [f(x, axes) for f in (torch.mean, torch.sum) for axes in ((1, 2), (2, 3), 3)], IMAGE),
}


@pytest.mark.parametrize("name", CASES)
def test_family(name):
    function, *shapes = CASES[name]
    check_batches(check_torch, function, shapes)


def test_round_sends_halves_to_even():
    assert check_torch(torch.round, f32([0.5] * 5))(f32([0.5, 1.5, 2.5, -0.5, -1.5])).tolist() == [0, 2, 2, 0, -2]


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_one_hot_on_every_axis(rank):
    def one_hot(ids):
        return [F.one_hot(ids, 5).movedim(-1, axis) for axis in range(rank + 1)]

    ids = i64(rnd(*(2, 3, 1, 4)[:rank], dtype="uint8") % 5)
    check_torch(one_hot, ids)
    check_torch(one_hot, ids, dynamic={0: {0: "batch"}}, more=[[ids[:1]]])
