"""`export`: its options, its result and its errors."""

import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
import tensorflow as tf
import torch
from support import check_tf, check_torch, op_counts, rnd
from torch import nn

import onnxport
from onnxport import RoundTripError, UnsupportedOpError, UsageError, dtypes
from onnxport.registry import USER_RULES


@torch.library.custom_op("mylib::warp", mutates_args=())
def warp(x: torch.Tensor, strength: float = 2.0, clamp: bool = False) -> torch.Tensor:
    return x * strength + 1


warp.register_fake(lambda x, strength=2.0, clamp=False: torch.empty_like(x))


@torch.library.custom_op("mylib::blur", mutates_args=())
def blur(x: torch.Tensor) -> torch.Tensor:
    return x / 2


blur.register_fake(torch.empty_like)


@pytest.fixture(autouse=True)
def no_rules_left():
    yield
    USER_RULES.clear()


class Stem(nn.Module):
    def forward(self, x):
        return warp(warp(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.ModuleDict({"stem": Stem()})

    def forward(self, x):
        blur(x)  # its result goes unused
        return blur(self.backbone["stem"](x).half())


def test_every_op_without_a_pattern_is_listed_at_once(tmp_path):
    with pytest.raises(UnsupportedOpError) as caught:
        onnxport.export(Net(), torch.ones(2, 3), tmp_path / "m.onnx", dynamic={0: {0: "b"}})
    stem, net = Stem.forward.__code__.co_firstlineno + 1, Net.forward.__code__.co_firstlineno + 2
    assert str(caught.value).splitlines() == [
        "2 ops have no ONNX pattern",
        f"  mylib::warp (float32[b,3])   in backbone.stem   test_api.py:{stem}  (2 uses)",
        f"  mylib::blur (float16[b,3])   test_api.py:{net}",
        "Add one with @onnxport.register: see docs/custom-ops.md",
    ]
    assert not list(tmp_path.iterdir())


def test_the_same_in_tensorflow():
    def model(x):
        with tf.name_scope("head"):
            return tf.strings.to_hash_bucket_strong(tf.io.encode_base64(x), 5, [1, 2])

    with pytest.raises(UnsupportedOpError) as caught:
        onnxport.export(model, tf.constant(["a"]))
    assert f"EncodeBase64 (string[1])   in head   test_api.py:{model.__code__.co_firstlineno + 2}" in str(caught.value)
    assert "StringToHashBucketStrong" in str(caught.value)


@pytest.mark.parametrize("key", ["mylib::warp", warp, torch.ops.mylib.warp, torch.ops.mylib.warp.default])
def test_register_adds_an_op(key):
    onnxport.register(key)(lambda op, x, strength: x * strength + 1)
    assert op_counts(check_torch(lambda x: warp(x, 3.0), rnd(4))) == {"Mul": 1, "Add": 1}


def test_an_argument_that_a_rule_does_not_read_is_refused():
    onnxport.register("mylib::warp")(lambda op, x, strength: x * strength + 1)
    with pytest.raises(UnsupportedOpError, match="clamp=True is not implemented"):
        check_torch(lambda x: warp(x, clamp=True), rnd(4))


def test_register_replaces_an_op_and_the_result_is_checked():
    onnxport.register("LeakyRelu")(lambda op, x, alpha: op.Max(x, x * alpha))
    assert op_counts(check_tf(lambda x: tf.nn.leaky_relu(x, 0.1), rnd(4))) == {"Mul": 1, "Max": 1}
    with pytest.raises(RoundTripError):
        check_tf(lambda x: tf.nn.leaky_relu(x, 1.5), rnd(4))
    onnxport.register("LeakyRelu")(lambda op, x: op.Cast(x, to=dtypes.INT32))
    with pytest.raises(UnsupportedOpError, match=r"gives int32\[4\], and the op float32\[4\]"):
        check_tf(lambda x: tf.nn.leaky_relu(x), rnd(4))


def test_with_the_flag_off_nothing_is_written(tmp_path):
    seen = []

    def model(x):
        seen.append(onnxport.is_exporting())
        return {"y": warp(x.relu()).relu()}

    found = onnxport.export(model, torch.ones(2), tmp_path / "m.onnx", onnx_export=False)
    assert not any(seen) and not list(tmp_path.iterdir())
    assert [str(x) for x in found.inputs + found.outputs] == ["x: float32[2]", "y: float32[2]"]
    assert found.op_counts == {"aten::relu": 2, "mylib::warp": 1}
    assert [use.op for use in found.unsupported] == ["mylib::warp"]


def test_the_flag_is_on_only_in_the_trace_and_only_in_its_thread():
    elsewhere = []

    def model(x):
        thread = threading.Thread(target=lambda: elsewhere.append(onnxport.is_exporting()))
        thread.start()
        thread.join()
        return x * 2 + 1 if onnxport.is_exporting() else warp(x)

    assert op_counts(check_torch(model, rnd(3))) == {"Mul": 1, "Add": 1}
    assert not any(elsewhere) and not onnxport.is_exporting()


@pytest.mark.parametrize(("opset", "ir_version"), [(18, 8), (19, 9), (20, 9), (21, 10), (22, 10), (23, 11)])
def test_each_opset(opset, ir_version):
    layer = nn.Sequential(
        nn.Conv1d(4, 4, 3, padding=1, padding_mode="circular"), nn.AvgPool1d(2), nn.RMSNorm(3), nn.GELU()
    )
    for result in (
        check_torch(layer, rnd(2, 4, 6), opset=opset),
        check_tf(lambda x: tf.nn.gelu(x) // 0.3, rnd(5), opset=opset),
    ):
        proto = result.to_proto()
        onnx.checker.check_model(proto, full_check=True)
        assert ([(o.domain, o.version) for o in proto.opset_import], proto.ir_version) == ([("", opset)], ir_version)


def test_inputs_and_outputs_are_flat_in_order_used_or_not():
    def model(batch, unused, scale=1):
        return {"z": [batch["b"], None, batch["b"]], "a": batch["a"][1] * scale, "n": torch.tensor(7)}

    inputs = {"unused": rnd(1), "batch": {"b": rnd(2), "a": (rnd(3), rnd(4))}, "scale": 3}
    result = onnxport.export(model, inputs, framework="torch")
    assert [x.name for x in result.inputs] == ["unused", "batch.b", "batch.a.0", "batch.a.1"]
    assert [x.name for x in result.outputs] == ["z.0", "z.2", "a", "n"]
    np.testing.assert_array_equal(result(rnd(1), rnd(2), rnd(3), rnd(4))[2], rnd(4) * 3)


def test_chosen_names():
    result = check_torch(
        lambda a, b: (a, a - b),
        rnd(2),
        rnd(2),
        input_names=["p", "sub"],
        output_names=["q", "const"],
        dynamic={"p": {0: "n"}, "b": {0: "n"}},
    )
    np.testing.assert_array_equal(result(sub=rnd(3), p=rnd(3))[1], np.zeros(3))
    assert [x.name for x in result.inputs + result.outputs] == ["p", "sub", "q", "const"]


def test_a_result_without_a_path_is_held_until_it_is_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = onnxport.export(torch.neg, torch.ones(2))
    assert result.path is None and not list(tmp_path.iterdir())
    assert result.save("m.onnx") == result.path and onnx.load("m.onnx") == result.to_proto()


def test_the_same_model_gives_the_same_bytes_in_another_process_and_no_local_path(tmp_path):
    code = (
        "import runpy, sys, onnxport; model, x = runpy.run_path('examples/classifier.py')['build']();"
        "onnxport.export(model, x, sys.argv[1], dynamic={0: {0: 'batch', 2: 'h', 3: 'w'}}, validate=False)"
    )
    for name in "ab":
        subprocess.run([sys.executable, "-c", code, tmp_path / name], check=True)
    content = (tmp_path / "a").read_bytes()
    assert content == (tmp_path / "b").read_bytes() and b".py" not in content and b"examples" not in content


def test_without_validation_the_report_says_so():
    report = onnxport.export(torch.neg, torch.ones(2), validate=False).report
    assert not report.validated and str(report) == "the file was not validated"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opset": 17}, "18"),
        ({"opset": 24}, "23"),
        ({"rtol": -1}, "rtol must be"),
        ({"atol": float("nan")}, "atol must be"),
        ({"input_names": ["a", "b"]}, "one name for each of the 1 inputs"),
        ({"input_names": ["a"], "output_names": ["a"]}, "repeats 'a'"),
        ({"framework": "caffe"}, "must be one of"),
        ({"samples": torch.ones(2)}, "must be a list"),
        ({"validate": False, "thorough": True}, "validate=False turns off"),
        ({"path": "/"}, "is a folder"),
        ({"path": "no/such/folder/m.onnx"}, "does not exist"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(UsageError, match=message):
        onnxport.export(torch.neg, torch.ones(2), **options)


def test_an_unknown_option():
    with pytest.raises(TypeError, match=r"no option 'dynamic_axes'\. Did you mean 'dynamic'"):
        onnxport.export(torch.neg, torch.ones(2), dynamic_axes={})


def test_bad_models_and_inputs():
    with pytest.raises(UsageError, match="cannot tell the framework"):
        onnxport.export(lambda x: x, rnd(2))
    with pytest.raises(UsageError, match="give an example"):
        onnxport.export(nn.Linear(3, 2))
    with pytest.raises(UsageError, match=r"rejects the example \(input: float32\[1, 4\]\)"):
        onnxport.export(nn.Linear(3, 2), rnd(1, 4))
    with pytest.raises(UsageError, match="weights and no model"):
        onnxport.export(nn.Linear(3, 2).state_dict(), rnd(1, 3))
    with pytest.raises(onnxport.TraceError, match="'output_1' is a str"):
        onnxport.export(lambda x: (x, "label"), torch.ones(1))


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("Actual: (tensor(float)) , expected: (tensor(double))", "Actual: (float32) , expected: (float64)"),
        ("Inferred elem type differs from existing elem type: (7) vs (1)", "type: (int64) vs (float32)"),
        ("Input was expected to have tensor type 10. Got elem_type=6", "type float16. Got elem_type=int32"),
        ("(op_type:Add) differ in dimension 0: (7) vs (1)", "(7) vs (1)"),
    ],
)
def test_relayed_messages_spell_dtypes_as_words(said, meant):
    assert dtypes.spell(said).endswith(meant)
