"""Faults that the example does not show, put into a rule, must each be caught by a probe."""

import numpy as np
import pytest
import tensorflow as tf
import torch
from support import check_torch, f32, i32, i64, rnd

import onnxport
from onnxport import RoundTripError, UsageError
from onnxport.patterns import division, scatter
from onnxport.registry import USER_RULES
from onnxport.signature.axes import Axes
from onnxport.signature.guards import Guard, turns


@pytest.fixture
def replace():
    yield lambda name, rule: onnxport.register(name)(rule)
    USER_RULES.clear()


def refusal(model, *inputs, **options):
    with pytest.raises(RoundTripError) as caught:
        onnxport.export(model, inputs, framework=options.pop("framework", "torch"), **options)
    report = caught.value.report
    assert report.probes[0].status == "agrees", "the example hides the fault"
    return report


FAULTS = {
    "truncating division": (
        "aten::floor_divide",
        division.trunc_div,
        lambda a, b: a // b,
        (i64([9, 14, 20]), i64([4, 4, 6])),
    ),
    "division through floats": (
        "aten::floor_divide",
        lambda op, a, b: op.cast(op.Floor(op.Cast(a, to=11) / b), a.dtype),
        lambda a: a // 3,
        (i64([9, 14, 20]),),
    ),
    "halves rounded up": ("aten::round", lambda op, x: op.Floor(x + 0.5), torch.round, (f32([0.2, 1.7, 3.1]),)),
    "last of equal maxima": (
        "aten::argmax",
        lambda op, x, dim, keep: op.ArgMax(x, axis=dim, keepdims=0, select_last_index=1),
        lambda x: x.argmax(1),
        (rnd(2, 4),),
    ),
    "overwrite for accumulate": (
        "aten::index_add",
        lambda op, x, dim, at, v: scatter.put_slices(op, x, at, op.Gather(x, at) + v, dim),
        lambda x, at, v: x.index_add(0, at, v),
        (rnd(3), i64([0, 1, 2]), rnd(3, seed=1)),
    ),
    "no upper clip": ("aten::relu6", lambda op, x: op.Relu(x), torch.nn.functional.relu6, (rnd(5),)),
    "zero over zero": ("aten::sign", lambda op, x: x / op.Abs(x), torch.sign, (rnd(5),)),
    "dropped mask": (
        "aten::masked_fill",
        lambda op, x, mask, value: x,
        lambda x, mask: x.masked_fill(mask == 0, -9.0),
        (rnd(2, 4), np.ones((2, 4), np.int64)),
    ),
    "wrong epsilon": (
        "aten::layer_norm",
        lambda op, x, *_: op.LayerNormalization(x, np.ones(16), epsilon=1e-12),
        lambda x: torch.nn.functional.layer_norm(x, (16,)),
        (rnd(2, 16),),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_fault_beside_the_example(replace, name, seed):
    op, rule, model, inputs = FAULTS[name]
    replace(op, rule)
    assert refusal(model, *inputs, seed=seed).fault.op.startswith("aten::")


def test_a_row_that_is_all_masked(replace):
    def attention(op, q, k, v, mask, *_):
        scores = op.MatMul(q, op.Transpose(k, perm=[0, 2, 1])) / 2
        return op.MatMul(op.Softmax(op.Where(mask, scores, -1e9)), v)

    replace("aten::scaled_dot_product_attention", attention)
    refusal(
        lambda q, m: torch.nn.functional.scaled_dot_product_attention(q, q, q, m),
        rnd(1, 3, 4),
        np.ones((1, 3, 3), bool),
    )


def test_an_index_that_the_framework_takes_outside_the_table(replace):
    replace("OneHot", lambda op, ids, depth, on, off: op.Gather(np.eye(3, dtype=np.float32), ids))
    refusal(lambda ids: tf.one_hot(ids, 3), i32([0, 2]), framework="tf")


def test_a_frozen_size(replace):
    replace("aten::mean", lambda op, x, dims: op.ReduceSum(x, dims, keepdims=0) / 4)
    assert refusal(lambda x: x.mean(0), rnd(4, 3), dynamic={0: {0: "n"}}).probes[-1].sizes["n"] != 4


def test_independent_axes_take_different_sizes(replace):
    replace("aten::outer", lambda op, a, b: op.Unsqueeze(a, [1]) * op.Slice(b, [0], op.Shape(a)))
    refusal(torch.outer, rnd(3), rnd(3, seed=1), dynamic={0: {0: "a"}, 1: {0: "b"}})


def test_samples_are_probes(replace):
    replace("aten::clamp", lambda op, x, low, high: x)
    report = refusal(lambda x: x.clamp(max=1e9), rnd(3), samples=[f32([1, 2, 2e9])])
    assert report.probes[-1].name == "sample 1"


def test_only_thorough_tries_nan(replace):
    replace("aten::amax", lambda op, x, dims: op.ReduceMax(x, dims, keepdims=0))
    result = onnxport.export(lambda x: x.amax(1), torch.randn(9, 3))
    assert "NaN and infinity in the inputs" in result.report.not_tried
    assert refusal(lambda x: x.amax(1), rnd(9, 3), thorough=True).probes[-1].name == "NaN and infinity"


def test_each_axis_is_tried_at_one_at_an_odd_size_and_far_above():
    report = check_torch(lambda x: x * 2, rnd(4, 6), dynamic={0: {0: "a", 1: "b"}}).report
    for name, example in (("a", 4), ("b", 6)):
        sizes = {probe.sizes[name] for probe in report.probes}
        assert 1 in sizes and any(size % 2 and size > 1 for size in sizes) and max(sizes) > 2 * example


def test_a_costly_model_gets_few_probes_and_all_styles():
    layer = torch.nn.Linear(2000, 2000)
    report = onnxport.export(layer, torch.randn(2, 2000), dynamic={0: {0: "batch"}}).report
    assert [(probe.name, probe.sizes["batch"]) for probe in report.probes] == [
        ("example", 2),
        ("fresh values", 1),
        ("a style in each row", 5),
    ]


def test_domains_are_inferred_from_the_graph():
    table = torch.randn(11, 2)

    def model(ids, attention_mask, lengths, divisor, energy):
        valid = torch.arange(ids.shape[1]) < lengths[:, None]
        return table[ids] * (attention_mask * valid)[..., None], lengths // divisor, energy.log()

    inputs = (i64([[1, 2, 3]] * 2), np.ones((2, 3), np.int64), i64([3, 2]), i64([5, 7]), f32([1, 2]))
    report = check_torch(model, *inputs, dynamic={0: {1: "time"}, 1: {1: "time"}}).report
    assert list(report.domains.values()) == ["indices below 11", "mask", "lengths up to time", "divisors", "positive"]


def test_a_stated_domain_is_kept():
    seen = []

    def model(x, n):
        if not onnxport.is_exporting():
            seen.append((x.min().item(), x.max().item(), n.min().item(), n.max().item()))
        return x * n

    onnxport.export(model, (torch.tensor([0.2, 0.4]), torch.tensor([3, 4])), domains={"x": (0, 1), 1: (2, 9)})
    lowest, highest = np.min(seen, 0), np.max(seen, 0)
    assert (lowest[0], highest[1], lowest[2], highest[3]) == (0, 1, 2, 9)


@pytest.mark.parametrize(("domain", "message"), [((5, 9), "not within"), ("masks", "one of"), ((1,), "low, high")])
def test_a_bad_domain(domain, message):
    with pytest.raises(UsageError, match=message):
        onnxport.export(torch.neg, torch.ones(2), domains={0: domain})


def test_a_probe_that_the_model_rejects_is_skipped_and_counted():
    result = check_torch(lambda x: x.unfold(0, 3, 1), rnd(5), dynamic={0: {0: "n"}})
    skipped = [probe for probe in result.report.probes if probe.status == "skipped"]
    assert result.report.skipped == len(skipped) and {"n": 1} in [probe.sizes for probe in skipped]


def test_an_input_that_sets_a_size_or_ends_a_loop_stays_small():
    result = check_torch(lambda n: torch.arange(n.item()), i64(4))
    assert result.report.domains == {"n": "from 2 to 6"}


def test_the_same_seed_gives_the_same_report():
    reports = [onnxport.export(torch.exp, torch.ones(40), seed=seed).report.probes for seed in (3, 3, 4)]
    assert reports[0] == reports[1] != reports[2]


@pytest.mark.parametrize("is_tested", [False, True])
def test_only_the_models_own_test_stretches_the_batch_with_the_sequence(is_tested):
    axes = Axes.of(["x"], [(2, 2000)], [{0: onnxport.Axis("batch"), 1: onnxport.Axis("time")}])
    guard = Guard("", "", ("batch", "time"), lambda sizes: sizes["batch"] * (sizes["time"] // 400) > 0, is_tested)
    assert [turn.axes for turn in turns(guard, axes)].count(("batch", "time")) == is_tested
