"""Small MindSpore models for check_mindspore.py. The first axis of every input is the batch."""

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, nn, ops

CASES = {}
"""For each name: a function that builds the model, and one that makes its inputs for a batch size."""


def values(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def floats(*shape, scale=1):
    return lambda batch, seed: values(batch, *shape, seed=seed) * scale


def halves(*shape):
    return lambda batch, seed: np.round(values(batch, *shape, seed=seed) * 6) / 2


def integers(*shape, low=0, high=5):
    return lambda batch, seed: np.random.default_rng(seed).integers(low, high, (batch, *shape)).astype(np.int32)


def add(name, build, *makers):
    CASES[name] = lambda: randomized(build()), lambda batch: [make(batch, seed) for seed, make in enumerate(makers)]


def randomized(cell):
    """So that no bias is 0 and no scale is 1."""
    for seed, (name, weight) in enumerate(cell.parameters_and_names()):
        if weight.dtype == ms.float32:
            drawn = np.round(values(*weight.shape, seed=seed) * 12) / 32
            weight.set_data(Tensor(np.abs(drawn) + 0.5 if "variance" in name else drawn))
    return cell


class Function(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *inputs):
        return self.function(*inputs)


class Each(nn.Cell):
    def __init__(self, layers):
        super().__init__()
        self.layers = nn.CellList(layers)

    def construct(self, *inputs):
        results = ()
        for layer in self.layers:
            results += (layer(*inputs),)
        return results


def case(*makers):
    return lambda function: add(function.__name__, lambda: Function(function), *makers)


def layers(*makers):
    return lambda function: add(function.__name__, lambda: Each(function()), *makers)


W3, W5, W35, W53 = (Tensor(values(*shape)) for shape in [(3,), (5,), (3, 5), (5, 3)])
ON, OFF = Tensor(2.5, ms.float32), Tensor(-1, ms.float32)


# The operator families that MindSpore Lite tests on devices


@case(floats(3, 2, 5), floats(3, 5))
def transpose(x, y):
    return x.transpose(0, 3, 1, 2), x.transpose(0, 2, 3, 1), x.swapaxes(1, 2), y.T, ops.transpose(y, (1, 0, -1))


@case(floats(), floats(5), floats(3, 5), floats(3, 4, 5))
def strided_slice(a, b, c, d):
    masked = ops.StridedSlice(begin_mask=1, end_mask=5, shrink_axis_mask=2)(
        d, (0, 1, 1, 4), (0, 2, 0, 0), (1, 1, 2, -2)
    )
    return a[::2], b[:, 1:4], c[:, -2:, ::2], d[:, 1:, :3:2, ::-1], d[:, 1], d[..., None, -1], masked


@case(floats(3, 4, 5))
def slice_and_shape(x):
    return ops.slice(x, (0, 1, 0, 2), (-1, 2, 3, -1)), ops.TensorShape()(x), x.shape[0]


@case(floats(7))
def split(x):
    tripled = ops.concat([x, x * 2, x * 3])
    return ops.Split(0, 3)(tripled), ops.split(x, [2, 4, 1], 1), ops.unstack(x[:, :2], 1)


@case(floats(3, 4, 5), floats(3, 4))
def reshape(x, y):
    return x.reshape(x.shape[0], 60), x.reshape(-1, 2, 5, 6), y.reshape(y.shape[0] * 3, -1), ops.flatten(x)


@case(floats(), floats(3), floats(2, 3, 4))
def pad(a, b, c):
    constant = ops.pad(a, (1, 2)), ops.Pad(((1, 0), (2, 3)))(b), ops.pad(c, (1, 2, 0, 1, 1, 1), value=1.5)
    return constant, ops.pad(c, (2, 1, 0, 2), "reflect"), ops.pad(c, (2, 1, 0, 2), "replicate")


@case(floats(16, 2, 4), floats(12, 4, 2))
def depth_and_space(x, y):
    return ops.DepthToSpace(2)(x), ops.DepthToSpace(2)(y), ops.SpaceToDepth(2)(x), ops.SpaceToDepth(2)(y[:, :3])


@case(floats(3, 3, 4))
def space_to_batch(x):
    return ops.space_to_batch_nd(x, [2, 2], [[1, 0], [2, 2]])


@case(floats(36, 2, 3))
def batch_to_space(x):
    x = x.reshape(-1, 1, 2, 3)
    return ops.batch_to_space_nd(x, [2, 2], [[0, 1], [2, 1]]), ops.batch_to_space_nd(x, [3, 3], [[1, 2], [0, 3]])


@case(floats(5), floats(3, 2, 5))
def softmax(x, y):
    return ops.softmax(x, 1), ops.softmax(y, 1), ops.softmax(y, 3), ops.log_softmax(y, 1)


@case(floats(3, 2, 5, scale=5))
def scale(x):
    return ops.bias_add(x * W3.reshape(3, 1, 1), W3), ops.relu6(x * W5 + W5)


@case(floats(2, 3, 5))
def resize(x):
    return (
        ops.interpolate(x, (5, 7), mode="bilinear"),
        ops.interpolate(x, (5, 4), mode="bilinear", align_corners=True),
        ops.ResizeBilinearV2()(x, (4, 7)),
        ops.interpolate(x, (7, 4), mode="nearest"),
        ops.ResizeNearestNeighbor((5, 8), align_corners=True)(x),
        ops.interpolate(x, (5, 7), mode="bicubic"),
    )


@layers(floats(9, scale=4))
def activation():
    return [nn.ReLU(), nn.ReLU6(), nn.HSigmoid(), nn.HSwish()]


@case(halves(9))
def rounding(x):
    return ops.round(x), ops.floor(x), ops.ceil(x), ops.trunc(x), ops.sign(x)


@case(floats(3, 5, scale=4), floats(3, 5))
def arithmetic(x, y):
    return x + y, x * 1.5, x - W5, ops.relu6(x - y[:, :1]), x / y, ops.floor_mod(x, y), x % W5, 2 - x, x / 3, x // y


@layers(floats(4, 5, 6))
def conv2d():
    return [
        nn.Conv2d(4, 3, (2, 3), stride=2),
        nn.Conv2d(4, 2, 3, pad_mode="valid", has_bias=True),
        nn.Conv2d(4, 2, 2, stride=(1, 2), pad_mode="pad", padding=(1, 0, 2, 1), dilation=(2, 1), group=2),
    ]


@layers(floats(4, 3, 2))
def conv2d_transpose():
    return [
        nn.Conv2dTranspose(4, 3, 3, stride=2),
        nn.Conv2dTranspose(4, 2, (2, 3), stride=(3, 2), pad_mode="valid", has_bias=True),
        nn.Conv2dTranspose(4, 2, 3, stride=2, pad_mode="pad", padding=(1, 0, 2, 1), dilation=(2, 1)),
    ]


@layers(floats(3, 5, 4))
def depthwise_conv2d():
    return [nn.Conv2d(3, 3, 3, group=3), nn.Conv2d(3, 6, (2, 3), group=3, pad_mode="valid")]


@case(floats(5), floats(2, 5), floats(2, 4, 5))
def full_connection(a, b, c):
    return ops.dense(a, W35, W3), ops.dense(b, W35, W3), ops.dense(c, W35), ops.dense(b, a)


@case(floats(5), floats(2, 5), floats(2, 4, 5))
def matmul(a, b, c):
    transposed = ops.MatMul(transpose_a=True)(a, a), ops.BatchMatMul(transpose_b=True)(c, c)
    return a @ W53, ops.matmul(b, W53), ops.bmm(b, b.swapaxes(1, 2)), c @ W53, transposed


@layers(floats(3, 5))
def layer_norm():
    return [nn.LayerNorm((5,)), nn.LayerNorm((3, 5), 1, 1, epsilon=1e-2), nn.LayerNorm((5,), 1, 2)]


@case(integers(low=-1), integers(2), integers(2, 3), integers(2, 1, 3))
def one_hot(a, b, c, d):
    results = ()
    for x in (a, b, c, d):
        for axis in range(-1, x.ndim):
            results += (ops.one_hot(x, 4, ON, OFF, axis),)
    return results


@layers(floats(3, 5, 6))
def pooling():
    return [
        nn.MaxPool2d(2, 2),
        nn.MaxPool2d((3, 2), 2, "same"),
        nn.MaxPool2d(3, 2, "pad", padding=1),
        nn.AvgPool2d((2, 3), (1, 2)),
        nn.AvgPool2d(3, 2, "same"),
        nn.AvgPool2d(3, 2, "pad", padding=1),
    ]


@case(floats(3, 2, 5))
def reduce(x):
    means = x.mean((1, 2)), ops.mean(x, (2, 3), True), ops.ReduceMean()(x, 3)
    return means, x.sum((1, 2)), ops.sum(x, (2, 3), True), ops.ReduceSum()(x, -1), x.sum(), x.mean()


# Whole models


class Residual(nn.Cell):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.body = nn.SequentialCell(
            nn.Conv2d(inputs, outputs, 3, stride, "pad", 1),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3),
            nn.BatchNorm2d(outputs),
        )
        self.skip = nn.Identity()
        if stride > 1:
            self.skip = nn.SequentialCell(nn.Conv2d(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs))

    def construct(self, x):
        y = self.body(x)
        y += self.skip(x)
        return ops.relu(y)


def resnet(widths=(4, 6), depth=1, classes=5):
    stages = [nn.Conv2d(3, widths[0], 7, 2, "pad", 3), nn.BatchNorm2d(widths[0]), nn.ReLU(), nn.MaxPool2d(3, 2, "same")]
    for before, width in zip((widths[0], *widths), widths, strict=False):
        stages.append(Residual(before, width, 1 if before == width else 2))
        stages += [Residual(width, width, 1) for _ in range(depth - 1)]
    return nn.SequentialCell(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(widths[-1], classes))


class Encoder(nn.Cell):
    def __init__(self, width=8, heads=2, depth=2):
        super().__init__()
        self.embedding = nn.Embedding(5, width)
        layer = nn.TransformerEncoderLayer(width, heads, 2 * width, activation="gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, depth)

    def construct(self, tokens):
        return self.encoder(self.embedding(tokens), src_key_padding_mask=tokens == 0)


add("resnet", resnet, floats(3, 14, 11))
add("transformer_encoder", Encoder, integers(6))


# The other layers of mindspore.nn


@layers(floats(4, 3, scale=3))
def more_activations():
    smooth = [nn.Sigmoid(), nn.GELU(), nn.GELU(False), nn.FastGelu(), nn.SiLU(), nn.Mish(), nn.Softsign()]
    bent = [nn.ELU(), nn.CELU(0.7), nn.SeLU(), nn.LeakyReLU(0.3), nn.PReLU(4), nn.Hardtanh(-1, 2), nn.Threshold(1, 3)]
    shrinking = [nn.SoftShrink(0.7), nn.HShrink(0.7)]
    return [*smooth, *bent, *shrinking, nn.LogSigmoid(), nn.Softmin(), nn.GLU(1), nn.Dropout(p=0.5)]


@layers(floats(9))
def tanh():
    return [nn.Tanh(), nn.Tanhshrink()]


@layers(floats(4, 7))
def layers_1d():
    convolutions = [nn.Conv1d(4, 3, 3, 2, has_bias=True), nn.Conv1dTranspose(4, 2, 3, 2)]
    return [*convolutions, nn.MaxPool1d(3, 2), nn.AvgPool1d(3, 2), nn.BatchNorm1d(4), nn.Dense(7, 3, activation="relu")]


@layers(floats(2, 3, 4, 5))
def layers_3d():
    convolutions = [nn.Conv3d(2, 3, 2, (1, 2, 2), has_bias=True), nn.Conv3d(2, 1, 2, 1, "pad", (1, 0, 0, 1, 2, 1))]
    return [*convolutions, nn.MaxPool3d(2, 2), nn.AvgPool3d(2, (1, 2, 2)), nn.BatchNorm3d(2)]


@layers(floats(2, 2, 3, 2))
def conv3d_transpose():
    return [nn.Conv3dTranspose(2, 1, 3, 2), nn.Conv3dTranspose(2, 2, 2, 2, "pad", 1, output_padding=1)]


@layers(floats(4, 3, 5))
def normalization():
    return [nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.LRN(1, 1.5, 0.3, 0.6)]


@layers(floats(2, 5, 6))
def adaptive_pooling():
    return [nn.AdaptiveAvgPool2d((3, 4)), nn.AdaptiveAvgPool2d((None, 2)), nn.AdaptiveMaxPool2d((2, 4))]


@layers(floats(4, 2, 4))
def image_layers():
    pads = [nn.ZeroPad2d((1, 0, 2, 1)), nn.ReflectionPad2d((1, 2, 1, 0)), nn.ReplicationPad2d((1, 2, 1, 0))]
    mirrored = nn.Pad(((0, 0), (0, 0), (1, 2), (2, 0)), "SYMMETRIC")
    return [*pads, mirrored, nn.PixelShuffle(2), nn.PixelUnshuffle(2), nn.Upsample((4, 8))]


add("lstm", lambda: nn.LSTM(3, 2, 2, batch_first=True, bidirectional=True), floats(4, 3))
add("gru", lambda: nn.GRU(3, 2, batch_first=True), floats(4, 3))
add("rnn", lambda: nn.RNN(3, 2, batch_first=True, bidirectional=True), floats(4, 3))


# Functions


@case(floats(5), floats(5))
def elementwise(x, y):
    size = x.abs() + 0.1
    powers = x.exp(), size.log(), size.sqrt(), size.rsqrt(), x.square(), size**y, x**3, -x, size.log1p(), x.expm1()
    curves = x.sin(), x.cos(), x.atan(), x.sinh(), x.erf(), ops.erfc(x), ops.atan2(x, y), ops.softplus(x), 1 / size
    return powers, curves, ops.maximum(x, y), ops.minimum(x, y), ops.clamp(x, -0.5, 0.2), ops.addn([x, y, x])


@case(halves(5), integers(5, low=-9, high=9))
def logic(x, n):
    tests = x > 0, x >= n, x < 1, n <= 2, x == n, n != 0, ops.logical_and(x > 0, n > 0), ops.logical_not(x > 0)
    chosen = ops.where(x > n, x, 0.5), ops.masked_fill(x, n > 0, -3.0), ops.isnan(x), ops.isfinite(x)
    return tests, chosen, n // 4, n % -4, n / 4, n * 0.5, n + 1, x.astype(ms.int32), n.astype(ms.bool_), n & 5


@case(floats(3, 5))
def statistics(x):
    extremes = ops.max(x, 1), ops.min(x, -1, True), x.amax((1, 2)), x.max(), x.argmax(1), ops.argmin(x, 2)
    moments = ops.var(x, 1), ops.std(x, 2, 1), ops.logsumexp(x, 1), ops.L2Normalize(1)(x), ops.norm(x, dim=1)
    return extremes, moments, x.prod(1), (x > 0).any(1), (x > 0).all(), x.cumsum(1), ops.topk(x, 2), ops.sort(x, 1)


@case(floats(3, 5), integers(3, 2, high=3))
def indexing(x, n):
    taken = ops.gather(x, n, 2), ops.gather_elements(x, 2, n), ops.gather_nd(W35, n), W53[n]
    return (
        taken,
        ops.tril(x),
        ops.triu(x, 1),
        ops.flip(x, (1, 2)),
        ops.tensor_scatter_elements(x, n[..., :1], x[..., :1], 2),
    )


@case(floats(1, 5))
def shaping(x):
    batch = x.shape[0]
    made = ops.zeros((batch, 2)), ops.ones_like(x), ops.zeros_like(x), ops.full((batch + 1,), 3.0), ops.arange(batch)
    joined = ops.stack([x, -x], -1), ops.cat([x, x], 2), ops.tile(x, (2, 1, 2)), ops.broadcast_to(x, (-1, 3, 5))
    return made, joined, x.squeeze(1), x.unsqueeze(-1), x.view(-1), x / batch, x.repeat_interleave(2, 2)


@case(floats(3, 5))
def mint_functions(x):
    joined = mint.cat([x, x], 1), mint.permute(x, (2, 0, 1)), mint.add(x, x, alpha=2), mint.sub(x, 1.5)
    return joined, mint.mean(x, 1), mint.sum(x, 2), mint.matmul(x, W53), mint.nn.functional.softmax(x, 1)


@case(floats(5), integers(5, low=-9, high=9))
def more_elementwise(x, n):
    unit = ops.sin(x)
    curves = unit.acos(), unit.asin(), x.tan(), x.cosh(), x.asinh(), (unit / 2).atanh(), ops.log2(x * x), ops.Rint()(x)
    quotients = ops.div(x, 0.3, rounding_mode="trunc"), ops.fmod(x, 0.7), ops.DivNoNan()(x, x.round()), x // 0.3
    bits = n | 3, n ^ 5, ~(n > 0), ops.logical_or(n > 2, x > 0), ops.isinf(x), n.abs(), n**2, 2.0**x
    return curves, quotients, bits, ops.SquaredDifference()(x, unit), ops.clamp(x, unit), ops.lerp(x, unit, 0.3)


@case(floats(3, 5), integers(2, high=3))
def more_indexing(x, n):
    rows, zeros = n.reshape(-1, 1)[:1], ops.zeros_like(W35)
    scattered = ops.tensor_scatter_add(zeros, rows, x[:1, 0]), ops.scatter_nd(rows, x[:1, 0], (3, 5))
    parts = ops.chunk(x, 2, 2), ops.narrow(x, 2, 1, 3), ops.index_select(x, 1, n[0]), x[-1], x[: x.shape[0] - 1]
    return scattered, parts, ops.nonzero(x > 0), ops.cumprod(x, 2), ops.gather(x, n, 1, 1), x.flatten(start_dim=1)


@case(floats(2, 4, 6))
def more_images(x):
    pools = ops.max_pool2d(x, 3, 2, 1, ceil_mode=True), ops.avg_pool2d(x, 3, 2, 1, True, False)
    line = ops.interpolate(x[:, 0], 9, mode="linear"), ops.interpolate(x[:, 0], 9, mode="nearest")
    return pools, line, ops.pad(x, (1, 2, 1, 0), "circular"), ops.interpolate(x, (2, 4), mode="area")


@case(floats(2, 4, 5))
def sampling(x):
    return ops.grid_sample(x, x[..., :2], padding_mode="border"), ops.unfold(x, 2, padding=1, stride=2)


@layers(floats(5), floats(5))
def losses():
    return [nn.MSELoss(), nn.L1Loss("sum"), nn.HuberLoss("none"), nn.CrossEntropyLoss()]


@layers(floats(3, 4))
def cells():
    return [nn.AdaptiveAvgPool1d(2), nn.AdaptiveMaxPool1d(2), nn.Unflatten(2, (2, 2)), nn.LPPool1d(2, 2), nn.Flatten()]


@layers(floats(3, 8), floats(2, 8))
def transformer():
    return [nn.Transformer(8, 2, 1, 1, 6, batch_first=True)]


@case(floats(3))
def branches(x):
    y = x * 2 if x.sum() > 0 else x - W3
    if x.shape[0] > 2:
        y = y + 1
    return y


@case(floats(3))
def loop(x):
    count = Tensor(0, ms.int32)
    while x.abs().sum() < 50 and count < 9:
        x = x * 2 + W3
        count = count + 1
    return x, count


@case(floats(3))
def in_place(x):
    y = x * 2
    alias, before = y, y + 0
    y += W3
    y *= 3
    if x.sum() > 0:
        before -= 1
    return alias, before, x * 2


@case(floats(3))
def loop_over_batch(x):
    total = ops.zeros_like(x[0])
    for i in range(x.shape[0]):
        total = ops.tanh(total + x[i])
    return total


# What must be refused


class Counter(nn.Cell):
    def __init__(self):
        super().__init__()
        self.total = ms.Parameter(W3, "total")

    def construct(self, x):
        ops.assign(self.total, self.total + 1)
        return x + self.total


def special(x):
    return ops.bessel_j1(x) + ops.bessel_y0(x)


add("refused_state", Counter, floats(3))
add("refused_ops", lambda: nn.SequentialCell(nn.ReLU(), Function(special)), floats(3))
