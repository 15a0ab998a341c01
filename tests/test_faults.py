"""Where a fault is, who caused it, and how to show it to others."""

import json
import os
import signal
import threading

import keras
import numpy as np
import onnx
import onnxruntime as ort
import psutil
import pytest
import torch
from support import i64, with_random_weights
from torch import nn

import onnxport
from onnxport import RoundTripError, UsageError
from onnxport.patterns import control, division
from onnxport.registry import USER_RULES
from onnxport.roundtrip.session import Session


@pytest.fixture(autouse=True)
def no_rules_left():
    yield
    USER_RULES.clear()


def refusal(*arguments, **options):
    with pytest.raises(RoundTripError) as caught:
        onnxport.export(*arguments, **options)
    return caught.value


class Subsample(nn.Module):
    def forward(self, lengths):
        return -(-lengths // 3)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(Subsample())

    def forward(self, lengths):
        return self.front(lengths + 3) * 2


def test_the_first_wrong_op_is_named_with_its_place_and_values(tmp_path):
    onnxport.register("aten::floor_divide")(lambda op, a, b: division.trunc_div(op, a, op.tensor(b)))
    error = refusal(Encoder(), i64([0, 4, 7]), reproducer=tmp_path / "fault")
    fault = error.report.fault
    line = f"test_faults.py:{Subsample.forward.__code__.co_firstlineno + 1}"
    assert (fault.culprit, fault.op, fault.scope, fault.line) == ("graph", "aten::floor_divide", "front.0", line)
    assert f"First wrong op: aten::floor_divide in front.0 at {line}\n  (int64[3]) -> int64[3]" in str(error)
    assert "at [1]: inputs -7: the model gives -3, the file -2" in str(error)

    folder = tmp_path / "fault"
    cut = onnx.load(folder / "model.onnx")
    given, expected = (onnx.load_tensor(folder / "test_data_set_0" / f"{kind}_0.pb") for kind in ("input", "output"))
    got = ort.InferenceSession(folder / "model.onnx").run(None, {given.name: onnx.numpy_helper.to_array(given)})
    assert [node.op_type for node in cut.graph.node] == ["Div"]
    assert (got[0].tolist(), onnx.numpy_helper.to_array(expected).tolist()) == ([-1, -2, -3], [-1, -3, -4])
    assert json.loads((folder / "fault.json").read_text())["format_version"] == 1


def test_a_reproducer_does_not_overwrite(tmp_path):
    (tmp_path / "model.onnx").write_text("mine")
    with pytest.raises(UsageError, match="new or empty folder"):
        onnxport.export(Encoder(), i64([1]), reproducer=tmp_path)


def test_a_fault_among_fused_and_transposed_layers():
    layers = keras.layers
    stack = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.LeakyReLU(0.3, name="leak"), layers.Conv2D(4, 3)]
    model = with_random_weights(keras.Sequential([keras.Input((8, 8, 3)), *stack], name="net"))
    onnxport.register("LeakyRelu")(lambda op, x, alpha: op.LeakyRelu(x, alpha=0.2))
    fault = refusal(model).report.fault
    assert (fault.op, fault.scope, fault.result) == ("LeakyRelu", "net/leak", "float32[2, 6, 6, 4]")
    element = fault.elements[0]
    assert (float(element.model), float(element.file)) == pytest.approx(
        [float(element.inputs[0]) * a for a in (0.3, 0.2)]
    )


def test_a_wrong_export_branch_is_placed_at_the_line_that_the_file_lacks():
    def model(x):
        if onnxport.is_exporting():
            return x.sigmoid() + 1
        return x.tanh() + 1

    fault = refusal(model, torch.randn(5)).report.fault
    assert (fault.op, fault.line) == ("aten::tanh", f"test_faults.py:{model.__code__.co_firstlineno + 3}")


def test_a_node_that_fails_at_run_time_is_placed():
    onnxport.register("aten::flatten")(
        lambda op, x, first, last: op.declare(op.Reshape(x, op.Shape(x, end=1) * 0 + 6), [None])
    )
    error = refusal(lambda x: x.exp().flatten(), torch.ones(2, 3), dynamic={0: {0: "n"}})
    assert error.report.probes[-1].status == "fails"
    assert error.report.fault.op == "aten::view" and error.report.fault.node.startswith("Reshape")


def test_the_optimiser_is_told_from_the_graph(monkeypatch):
    begin_load, end_run, levels = Session.begin_load, Session.end_run, []
    monkeypatch.setattr(
        Session, "begin_load", lambda self, level="all", *more: (levels.append(level), begin_load(self, level, *more))
    )
    monkeypatch.setattr(
        Session, "end_run", lambda self: [y + (levels[-1] in ("extended", "all")) for y in end_run(self)]
    )
    error = refusal(torch.neg, torch.ones(2))
    assert error.report.fault.culprit == "optimiser" and "from the level 'extended' on" in str(error)


def test_an_invalid_graph_is_refused_with_dtypes_in_words():
    onnxport.register("aten::neg")(lambda op, x: op.add_node("Add", [x, op.constant(1)], {}, [x.tensor_type])[0])
    error = refusal(torch.neg, torch.ones(2))
    assert "checker" in str(error) and "int64" in str(error) and error.report.fault.op == "aten::neg"


def workers():
    return [
        p for p in psutil.Process().children() if p.status() != "zombie" and "onnxport.roundtrip.child" in p.cmdline()
    ]


def forever(op, x):
    return control.while_loop(op, lambda y: op.Equal(op.ReduceMax(y), op.ReduceMax(y)), lambda y: [-y], [x])[0]


def test_a_hang_names_the_probe_and_leaves_no_process(tmp_path):
    onnxport.register("aten::neg")(forever)
    error = refusal(torch.neg, torch.ones(2), tmp_path / "m.onnx", timeout=1)
    assert "probe: example" in str(error) and "did not finish in 1 s" in str(error)
    assert not workers() and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cause", "words"), [(signal.SIGSEGV, "crashed (SIGSEGV)"), (signal.SIGKILL, "lack of memory")]
)
def test_a_crash_names_the_probe_and_leaves_no_process(monkeypatch, cause, words):
    end_load = Session.end_load

    def then_kill(session):
        end_load(session)
        threading.Timer(0.2, os.kill, (workers()[0].pid, cause)).start()

    monkeypatch.setattr(Session, "end_load", then_kill)
    onnxport.register("aten::neg")(forever)
    error = refusal(torch.neg, torch.ones(2))
    assert "probe: example" in str(error) and words in str(error) and error.report.fault.culprit == "runtime"
    assert not workers()


def test_a_crash_on_a_later_probe_names_that_probe(tmp_path):
    text = '<ir_version: 9, opset_import: ["": 20]> g (int32[1] a, int32[1] b) => (int32[1] y) { y = Div(a, b) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    inputs, fatal = (np.int32([6]), np.int32([3])), (np.int32([-(2**31)]), np.int32([-1]))
    report = onnxport.verify(
        lambda a, b: (a.long() // b).int(), tmp_path / "m.onnx", inputs, samples=[fatal], framework="torch"
    )
    assert [(probe.name, probe.status) for probe in report.probes] == [("example", "agrees"), ("sample 1", "fails")]
