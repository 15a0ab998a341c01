"""What counts as agreement: tight at any scale, and no false alarm where rounding decides."""

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import torch
from support import rnd
from torch import nn

import onnxport
from onnxport import RoundTripError
from onnxport.registry import USER_RULES
from onnxport.roundtrip.comparison import Difference, Tolerance


def agrees(got, want, **stated):
    return Difference("y", np.asarray(got), np.asarray(want), Tolerance(**stated)).result().ok


@pytest.mark.parametrize("scale", [1e-20, 1e-8, 1, 1e8, 1e20])
@pytest.mark.parametrize("shape", [(), (3,), (40, 50)])
def test_one_percent_is_caught_at_every_scale(scale, shape):
    want = rnd(*shape) * np.float32(scale)
    assert agrees(want * np.float32(1 + 3e-6), want)
    assert not agrees(want * np.float32(1.01), want)


def test_one_percent_is_caught_in_float16_and_far_less_in_float64():
    assert not agrees(rnd(50, dtype="float16") * np.float16(1.01), rnd(50, dtype="float16"))
    assert not agrees(rnd(50, dtype="float64").astype(np.float32).astype(np.float64), rnd(50, dtype="float64"))


def test_an_offset_or_an_outlier_does_not_hide_the_signal():
    signal = rnd(200)
    assert not agrees(1000 + signal * np.float32(1.01), 1000 + signal)
    masked = np.where(np.arange(200) % 10, signal, np.float32(-1e9))
    assert not agrees(np.where(masked > -1e8, masked * np.float32(1.01), masked), masked)


@pytest.mark.parametrize(
    ("got", "want"),
    [
        (np.int64([2**62]), np.int64([2**62 + 1])),
        (np.int32([1]), np.int64([1])),
        (np.float32([[1]]), np.float32([1])),
        (np.array([True]), np.array([False])),
        (np.array(["a"], object), np.array(["A"], object)),
        (np.float32([np.nan, 1]), np.float32([1, np.nan])),
        (np.float32([3.4e38]), np.float32([np.inf])),
        (np.float32([-np.inf]), np.float32([np.inf])),
    ],
)
def test_what_must_be_exact(got, want):
    assert agrees(want, want)
    assert not agrees(got, want, rtol=0.5, atol=10)


def test_stated_tolerances_mean_what_they_do_in_numpy():
    assert agrees(np.float32([101.4]), np.float32([100]), rtol=0.01, atol=0.5)
    assert not agrees(np.float32([101.6]), np.float32([100]), rtol=0.01, atol=0.5)
    with pytest.raises(RoundTripError):
        onnxport.export(nn.Linear(300, 300), torch.randn(9, 300), rtol=0, atol=0)


class Twins(nn.Module):
    """Pairs of classes whose scores are equal but for the order in which they are summed."""

    def __init__(self):
        super().__init__()
        half = torch.randn(8, 200)
        self.weight = nn.Parameter(torch.cat([half, half.flip(1)]))

    def forward(self, x):
        scores = (x + x.flip(1)) @ self.weight.T
        return scores.argmax(1), *scores.topk(3), (scores[:, :8] / scores[:, 8:]).floor()


@pytest.mark.parametrize("seed", range(4))
def test_rounding_that_flips_an_argmax_a_tie_or_a_floor_is_no_fault(seed):
    torch.manual_seed(seed)
    report = onnxport.export(Twins(), torch.randn(16, 200), seed=seed).report
    assert "unstable" in {probe.status for probe in report.probes}


def test_the_same_in_tensorflow():
    half = rnd(200, 8)
    weight = np.concatenate([half, half[::-1]], 1)

    def model(x):
        scores = (x + x[:, ::-1]) @ weight
        return tf.argmax(scores, 1), *tf.math.top_k(scores, 3)

    assert onnxport.export(model, tf.constant(rnd(16, 200))).report.ok


def test_ties_whose_order_pytorch_leaves_open():
    for x in (torch.randn(3, 40), torch.randint(0, 3, (3, 40))):
        assert onnxport.export(lambda x: (x.topk(20), x.sort(descending=True)), x).report.ok


def test_an_ill_conditioned_model_is_no_fault_and_an_error_in_it_still_is():
    weight = torch.randn(100, 5)

    def cancelling(x):
        factor = 1.5 if onnxport.is_exporting() and is_faulty else 1
        return (x + 1000) @ weight - 1000 * weight.sum(0) + x[:, :5] * factor

    is_faulty = False
    assert onnxport.export(cancelling, torch.randn(4, 100)).report.ok
    is_faulty = True
    with pytest.raises(RoundTripError):
        onnxport.export(cancelling, torch.randn(4, 100))


def test_mixed_precision_is_no_fault():
    model = nn.Sequential(nn.Linear(30, 30), nn.Tanh(), nn.Linear(30, 4)).half()
    assert onnxport.export(lambda x: model(x.half()).float(), torch.randn(3, 30)).report.ok


def test_a_random_op_is_named_and_the_other_outputs_are_compared():
    def model(x):
        return x + torch.randn_like(x), x * (3 if onnxport.is_exporting() and is_faulty else 2)

    is_faulty = False
    assert any("aten::randn_like" in note for note in onnxport.export(model, torch.ones(3)).report.notes)
    is_faulty = True
    with pytest.raises(RoundTripError, match="output_1"):
        onnxport.export(model, torch.ones(3))


def test_float64_in_float32_is_named(monkeypatch):
    monkeypatch.setitem(USER_RULES, "aten::relu", lambda op, x: op.ThresholdedRelu(x, alpha=0.0))
    (note,) = onnxport.export(lambda x: x.relu(), torch.randn(5, dtype=torch.float64)).report.notes
    assert note.startswith("onnxruntime has no float64 ThresholdedRelu, so aten::relu at test_comparison.py")


@pytest.fixture(scope="module")
def numb(tmp_path_factory):
    """A classifier whose output is 1/10 whatever the input, and its file."""
    keras.utils.set_random_seed(0)
    faint = keras.initializers.RandomNormal(stddev=1e-3, seed=0)
    hidden = [
        keras.layers.Conv2D(4 + i, 3, activation="relu", kernel_initializer=faint, name=f"conv{i}") for i in range(9)
    ]
    head = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(10, activation="softmax")]
    model = keras.Sequential([keras.Input((20, 20, 3)), *hidden, *head])
    return model, onnxport.export(model, path=tmp_path_factory.mktemp("numb") / "m.onnx")


def test_inner_values_are_compared_where_outputs_barely_respond(numb, tmp_path):
    model, result = numb
    assert result.report.probes[-1].name == "inner values" and result.report.ok
    proto = result.to_proto()
    weight = next(t for t in proto.graph.initializer if "conv4" in t.name and len(t.dims) == 4)
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight)[::-1].copy(), weight.name))
    onnx.save(proto, tmp_path / "m.onnx")
    report = onnxport.verify(model, tmp_path / "m.onnx")
    assert [probe.name for probe in report.probes if not probe.ok] == ["inner values"]
    assert (report.fault.op, report.fault.scope.split("/")[1]) == ("Conv2D", "conv4")


def test_a_file_that_returns_a_constant_does_not_pass_for_it(numb, tmp_path):
    text = """<ir_version: 9, opset_import: ["": 20]> g (float[1,20,20,3] x) => (float[1,10] y) {
        y = Constant <value = float[1,10] {0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1}> () }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    assert not onnxport.verify(numb[0], tmp_path / "m.onnx", rnd(1, 20, 20, 3)).ok


def test_a_single_value_that_cancels_is_no_fault():
    x = np.array([0.1, 0.7, -0.3, 0.2, -0.7] * 5, np.float32)
    for seed in range(5):
        shuffled = np.random.default_rng(seed).permutation(x)
        assert onnxport.export(lambda x: (x.mean(), x.sum()), torch.tensor(shuffled)).report.ok


def test_one_percent_in_a_tiny_output_is_not_excused():
    weight = torch.randn(30, 1) * 1e-8
    with pytest.raises(RoundTripError):
        onnxport.export(lambda x: (x @ weight).sum() * (1.01 if onnxport.is_exporting() else 1), torch.randn(1, 30))


def test_an_overflow_just_before_the_largest_number_is_no_fault():
    assert onnxport.export(torch.cosh, torch.tensor([89.2, 1, 2] * 8)).report.ok


def test_the_lowest_number_as_a_mask_excuses_nothing():
    def model(x, mask):
        weights = (x + mask).softmax(1)
        return weights * (mask > -1e30) if onnxport.is_exporting() else weights

    with pytest.raises(RoundTripError, match="probe: example"):
        onnxport.export(model, (torch.randn(2, 3), torch.tensor([[torch.finfo().min], [0]])))


def test_a_cast_that_the_framework_leaves_undefined_is_no_fault():
    assert onnxport.export(lambda x: tf.cast(x * 255, tf.uint8), tf.constant(np.abs(rnd(5, 37)) % 1)).report.ok


def test_an_undefined_cast_must_still_agree_on_the_example():
    def model(x):
        return (x.clamp(min=0) if onnxport.is_exporting() else x).to(torch.uint8)

    with pytest.raises(RoundTripError, match="probe: example"):
        onnxport.export(model, torch.tensor([-1.0, 3.0]))


def test_a_kernel_that_hands_an_empty_batch_back_is_no_fault():
    report = onnxport.export(torch.nn.PixelUnshuffle(2), torch.randn(2, 1, 4, 4), dynamic={0: {0: "batch"}}).report
    assert [probe.sizes for probe in report.probes if probe.status == "skipped"] == [{"batch": 0}]


def test_a_nearly_singular_probe_is_no_fault_and_a_wrong_inverse_is():
    matrices = torch.randn(8, 4, 4)
    assert onnxport.export(torch.linalg.inv, matrices).report.ok
    with pytest.raises(RoundTripError):
        onnxport.export(lambda a: torch.linalg.inv(a.mT if onnxport.is_exporting() else a), matrices)


def test_the_coarse_tanh_of_a_plain_recurrent_layer_is_no_fault():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((None, 16)), keras.layers.SimpleRNN(16, return_sequences=True)])
    assert onnxport.export(model, rnd(2, 9, 16) * np.float32(1e-3), dynamic={}).report.ok
