"""`verify`, on files that onnxport did not write."""

import json
import re

import onnx
import pytest
import torch
from support import rnd

import onnxport
from onnxport import UsageError


@pytest.fixture
def file(tmp_path):
    def save(signature, body):
        onnx.save(
            onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["": 13]> g {signature} {{ {body} }}'),
            tmp_path / "m.onnx",
        )
        return tmp_path / "m.onnx"

    return save


def difference(a, b):
    return a - b


EXAMPLE = (torch.tensor([1.0, 2.0]), torch.tensor([5.0, 3.0]))


def test_inputs_match_by_name_and_else_by_order(file):
    assert onnxport.verify(difference, file("(float[2] b, float[2] a) => (float[2] y)", "y = Sub(a, b)"), EXAMPLE).ok
    assert onnxport.verify(
        difference, file('(float[2] "b:0", float[2] "a:0") => (float[2] y)', 'y = Sub("a:0", "b:0")'), EXAMPLE
    ).ok
    assert onnxport.verify(difference, file("(float[2] p, float[2] q) => (float[2] y)", "y = Sub(p, q)"), EXAMPLE).ok
    assert not onnxport.verify(
        difference, file("(float[2] p, float[2] q) => (float[2] y)", "y = Sub(q, p)"), EXAMPLE
    ).ok


def test_outputs_match_by_name(file):
    path = file("(float[2] a, float[2] b) => (float[2] less, float[2] more)", "less = Sub(a, b) more = Add(a, b)")
    assert onnxport.verify(lambda a, b: {"more": a + b, "less": a - b}, path, EXAMPLE).ok


def test_an_input_that_the_file_dropped_is_still_varied(file):
    path = file("(float[2] a) => (float[2] y)", "y = Identity(a)")
    assert onnxport.verify(lambda a, b: a.clone(), path, EXAMPLE).ok
    assert not onnxport.verify(lambda a, b: a * (b > 0), path, EXAMPLE).ok


def test_another_interface_is_a_disagreement(file):
    report = onnxport.verify(
        lambda a, b: (a, b), file("(float[2] a, float[2] b) => (float[2] y)", "y = Sub(a, b)"), EXAMPLE
    )
    assert not report.ok and "the file has the outputs y, and the model output_0, output_1" in str(report)
    report = onnxport.verify(difference, file("(double[2] a, double[2] b) => (double[2] y)", "y = Sub(a, b)"), EXAMPLE)
    assert not report.ok and re.search("float32.*float64", report.explain()) and "double" not in report.explain()


def test_the_axes_that_the_file_claims_are_probed(file):
    body = "two = Constant<value_float = 2.0>() s = ReduceSum<keepdims = 0>(x) y = Div(s, two)"
    assert onnxport.verify(torch.mean, file("(float[2] x) => (float y)", body), EXAMPLE[0]).ok
    assert not onnxport.verify(torch.mean, file("(float[n] x) => (float y)", body), EXAMPLE[0]).ok
    assert not onnxport.verify(torch.mean, file("(float[?] x) => (float y)", body), EXAMPLE[0]).ok


def test_the_model_s_guards_are_probed(file):
    path = file("(float[n] x) => (float[n] y)", "y = Neg(x)")
    report = onnxport.verify(lambda x: x if x.shape[0] == 500 else -x, path, EXAMPLE[0])
    assert report.probes[-1].sizes == {"n": 500} and not report.ok


def test_a_file_that_does_not_load_is_a_disagreement(file):
    report = onnxport.verify(torch.erf, file("(double[2] x) => (double[2] y)", "y = Erf(x)"), torch.ones(2).double())
    assert not report.ok and "onnxruntime cannot load the file" in report.explain()


@pytest.mark.parametrize("keep", [0, 30])
def test_an_unreadable_file_is_an_error(file, keep):
    path = file("(float[2] a, float[2] b) => (float[2] y)", "y = Sub(a, b)")
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(UsageError, match="truncated"):
        onnxport.verify(difference, path, EXAMPLE)
    with pytest.raises(UsageError, match="No such file"):
        onnxport.verify(difference, path.with_name("none.onnx"), EXAMPLE)


def test_external_data(tmp_path):
    layer = torch.nn.Linear(40, 40)
    proto = onnxport.export(layer, rnd(1, 40)).to_proto()
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    report = onnxport.verify(layer, tmp_path / "m.onnx", rnd(1, 40), inner_values=True)
    assert report.ok and report.inner_values


def test_a_provider_that_is_not_there_is_an_error(file):
    path = file("(float[2] a, float[2] b) => (float[2] y)", "y = Sub(a, b)")
    assert onnxport.verify(difference, path, EXAMPLE, provider="cpu").provider == "CPUExecutionProvider"
    with pytest.raises(UsageError, match=r"VitisAIExecutionProvider is not available.*CPUExecutionProvider"):
        onnxport.verify(difference, path, EXAMPLE, provider="VitisAIExecutionProvider")


def test_the_report_as_a_table_as_json_and_as_a_page(file, tmp_path):
    path = file('(float[2] a, float[2] b) => (float[2] "<i>y")', 's = Sub(a, b) "<i>y" = Sqrt(s)')
    report = onnxport.verify(difference, path, EXAMPLE)
    assert re.search(r"probe +output +error +tolerance +result\nexample +<i>y +- +\S+ +disagrees", str(report))
    report.save(tmp_path / "r.json")
    data = json.loads((tmp_path / "r.json").read_text())
    assert (data["format_version"], data["ok"], data["probes"][0]["outputs"][0]["ok"]) == (1, False, False)
    report.save(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "&lt;i&gt;y" in page and "<i>" not in page and "<svg" in page
    assert not re.search("<script|src=|href=|url\\(", page)
