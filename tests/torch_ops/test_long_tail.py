"""Order statistics, histograms, segments, losses and the ops of decomposed programs."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import FLOATS, check_batches, check_torch, f32, i64, rnd
from torch import nn

import onnxport

NAN, INF = np.nan, np.inf
AWKWARD = f32([[1, NAN, 3, INF, NAN], [2, 2, -INF, 2, 0], [NAN] * 5, [INF, NAN, -1, 5, 5]])
FILTERS = torch.from_numpy(rnd(2, 3, 4))


@pytest.mark.parametrize(
    "model",
    [
        lambda x: x.sort(stable=True),
        lambda x: x.sort(stable=True, descending=True),
        lambda x: x.median(1),
        lambda x: (x.nanmedian(1).values, x.nanmedian(), x.median()),
        lambda x: x.kthvalue(4, keepdim=True).values,
        lambda x: (x.cummax(1), x.cummin(0)),
        lambda x: x.logcumsumexp(1),
        lambda x: F.adaptive_max_pool1d(x, 3, return_indices=True),
    ],
)
@pytest.mark.parametrize("dynamic", [None, {0: {1: "n"}}])
def test_nan_infinity_and_ties(model, dynamic):
    check_torch(model, rnd(4, 5), more=[[AWKWARD]], dynamic=dynamic)


def test_mode_takes_the_smallest_of_the_most_frequent():
    check_torch(lambda x: x.mode(1), i64([[3, 1, 3, 1, 2], [2**62, 5, 2**62, 4, -1], [4, 3, 2, 1, 0]]))


def test_histograms_with_values_on_edges():
    def model(x):
        return (
            x.histc(4),
            x.histc(3, -1, 2),
            x.histogram(4, weight=x.abs() + 1, density=True),
            x.histogram(torch.tensor([-1.0, 0, 2])),
            torch.histogramdd(torch.stack([x, -x], 1), [2, 4], range=[-2, 2, -1, 1]),
        )

    check_torch(model, rnd(7), more=[[f32([-2, -1, 0, 0, 1, 2])], [f32([1, 1])]], dynamic={0: {0: "n"}})


@pytest.mark.parametrize("dtype", FLOATS)
def test_neighbours_and_exponents_are_exact(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.1, 1, 2 - info.eps, 4, info.max, INF, NAN]
    x = np.array([*sizes, *(-size for size in sizes)], dtype)
    check_torch(lambda x: (x.nextafter(x[:, None]), x.frexp()), x, exact=True)


def test_gcd_and_lcm():
    check_torch(lambda a, b: (a.gcd(b), a.lcm(b)), i64([0, -12, 2**61, 7, 0]), i64([5, 18, 3 * 2**40, -1, 0]))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_embedding_bag_with_empty_bags_and_padding(mode):
    torch.manual_seed(0)
    more = [[i64([2, 2, 0, 5, 1, 1]), i64([0, 0, 2, 3, 6])]]
    dynamic = {0: {0: "ids"}, 1: {0: "bags"}}
    model = nn.EmbeddingBag(6, 3, mode=mode, padding_idx=2).eval()
    check_torch(model, i64([1, 2, 4, 3]), i64([0, 3]), more=more, dynamic=dynamic)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min", "prod"])
def test_segments(reduce):
    def model(x, lengths):
        return torch.segment_reduce(x, reduce, lengths=lengths), torch.segment_reduce(
            x, reduce, lengths=lengths, initial=1
        )

    check_torch(model, rnd(5, 2), i64([1, 2, 2]), more=[[rnd(5, 2), i64([0, 5, 0])]])


@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax", "amin"])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_scatter_reductions_with_repeats(reduce, dtype):
    def model(x, index, source):
        return [x.scatter_reduce(0, index, source, reduce, include_self=own) for own in (True, False)]

    check_torch(model, rnd(4, dtype=dtype), i64([3, 0, 3, 3, 1]), rnd(5, dtype=dtype))


@pytest.mark.parametrize("joined", [False, True])
def test_ctc_loss_with_repeats_no_labels_and_too_few_frames(joined):
    def model(x, labels, frames, counts):
        return F.ctc_loss(x.log_softmax(2), labels, frames, counts, reduction="none")

    labels = i64([1, 1, 2, 3, 3]) if joined else i64([[1, 1, 2], [0, 0, 0], [3, 3, 0]])
    more = [[rnd(9, 3, 4), labels, i64([9, 1, 2]), i64([3, 0, 2])]]
    check_torch(model, rnd(6, 3, 4), labels, i64([6, 4, 5]), i64([3, 0, 2]), more=more, dynamic={0: {0: "time"}})


def test_class_losses():
    def model(x, target):
        return (
            F.cross_entropy(x, target[:, 0], ignore_index=1, label_smoothing=0.1),
            F.multilabel_margin_loss(x, target, reduction="none"),
            F.gaussian_nll_loss(x, target.float(), x * x, full=True),
        )

    check_torch(model, rnd(3, 3), i64([[2, -1, 1], [1, 0, 2], [0, 0, -1]]))


CASES = {
    "distances": (lambda x: (torch.cdist(x, x + 1), torch.cdist(x, -x, 1), F.pdist(x, 3)), (3, 4)),
    "bilinear": (lambda x: F.bilinear(x[:, :3], x, FILTERS), (3, 4)),
    "statistics": (lambda x: (torch.var_mean(x, 1), x.aminmax(dim=0), x.T.cov()), (3, 4)),
    "combinations": (lambda x: (torch.combinations(x), torch.combinations(x, 3, True)), (4,)),
    "rounding": (lambda x: x.round(decimals=1), (3, 4)),
    "even split": (lambda x: x.tensor_split(3), (5, 2)),
    "patches": (lambda x: F.fold(F.unfold(x, 2, padding=1), (4, 5), 2, padding=1), (2, 3, 4, 5)),
    "unpooling": (lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2), (2, 3, 4, 6)),
}


@pytest.mark.parametrize("name", CASES)
def test_family(name):
    function, shape = CASES[name]
    check_batches(check_torch, function, [shape])


def test_adaptive_pooling_at_dynamic_sizes():
    def model(x):
        return F.adaptive_max_pool2d(x, (3, 2), return_indices=True), F.adaptive_avg_pool2d(x, (2, 5))

    check_torch(model, rnd(1, 2, 6, 8), more=[[rnd(1, 2, 7, 3)], [rnd(1, 2, 2, 11)]], dynamic={0: {2: "h", 3: "w"}})


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_transposed_convolution_without_a_kernel_for_the_dtype(dtype):
    def model(x, weight):
        return F.conv_transpose2d(x, weight, None, (2, 3), (3, 0), (1, 0), 2, (1, 2))

    check_torch(model, rnd(1, 4, 5, 3, dtype=dtype), rnd(4, 3, 2, 3, dtype=dtype))


def test_convolution_with_a_dynamic_kernel():
    check_torch(F.conv1d, rnd(1, 2, 9), rnd(3, 2, 4), more=[[rnd(1, 2, 9), rnd(3, 2, 6)]], dynamic={1: {2: "taps"}})


def test_a_decomposed_program_keeps_its_norms_whole():
    torch.manual_seed(0)
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.LayerNorm(3), nn.AdaptiveMaxPool2d(2)
    model, x = nn.Sequential(*layers).eval(), torch.from_numpy(rnd(2, 2, 5, 5))
    result = onnxport.export(torch.export.export(model, (x,)).run_decompositions())
    np.testing.assert_allclose(result(x), model(x).detach(), atol=1e-5)
    op_types = {node.op_type for node in result.to_proto().graph.node}
    assert op_types >= {"LayerNormalization", "InstanceNormalization"}
