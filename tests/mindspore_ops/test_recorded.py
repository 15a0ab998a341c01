"""MindIR files against the results that MindSpore gave for them. `scripts/check_mindspore.py --record` writes both."""

import io
import lzma
import re
from pathlib import Path

import numpy as np
import pytest
from support import assert_same, op_counts

import onnxport
from onnxport import dtypes
from onnxport.exporters import formats
from onnxport.exporters.mindspore import messages, mindir
from onnxport.exporters.mindspore.graph import lower_program
from onnxport.exporters.model import Model, Results, Trace
from onnxport.registry import USER_RULES
from onnxport.signature.call import Arguments

RECORDED = Path(__file__).parent / "recorded"
NAMES = sorted(path.name.partition(".")[0] for path in RECORDED.glob("*.mindir.xz"))


def unpacked(name, folder):
    path = folder / f"{name}.mindir"
    path.write_bytes(lzma.decompress((RECORDED / f"{name}.mindir.xz").read_bytes()))
    return path


class Recorded(Model):
    """Takes MindSpore's place, for the batch sizes that were recorded."""

    framework = "mindspore"

    def __init__(self, name, folder):
        super().__init__(None)
        self.program = mindir.load(unpacked(name, folder))
        self.arrays = np.load(io.BytesIO(lzma.decompress((RECORDED / f"{name}.npz.xz").read_bytes())))

    def at(self, batch, kind):
        return tuple(self.arrays[key] for key in self.arrays if key.startswith(f"{batch}.{kind}"))

    def to_array(self, leaf):
        return None

    def declared(self, given):
        return Arguments(tuple(self.program.specs()), {})

    def run(self, call, arrays, watcher=None, times=1):
        results = self.at(len(arrays[0]), "result")
        return Results(["output"] * len(results), list(results))

    def trace(self, lowering, call, arrays, axes, negotiable):
        inputs = [lowering.input(dtypes.of(array), dims) for array, dims in zip(arrays, axes.shapes, strict=True)]
        outputs = lower_program(lowering, self.program, inputs)
        return Trace(outputs, ["output"] * len(outputs), axes)

    def export(self, **options):
        return onnxport.export(self, self.at(3, "input"), validate=False, **options)

    def check(self, result, batch):
        got = result(*self.at(batch, "input"))
        for pair in zip(got if isinstance(got, tuple) else [got], self.at(batch, "result"), strict=True):
            assert_same(*pair)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("refused")])
def test_agrees_with_a_fixed_and_a_dynamic_batch(name, tmp_path):
    model = Recorded(name, tmp_path)
    model.check(model.export(dynamic={}), 3)
    result = model.export()
    model.check(result, 3)
    model.check(result, 1)


def test_batch_norm_folds_into_the_convolutions(tmp_path):
    counts = op_counts(Recorded("resnet", tmp_path).export())
    assert counts["Conv"] == 6
    assert not counts["Mul"]


def test_ops_without_a_rule_are_listed_with_their_layer(tmp_path):
    with pytest.raises(onnxport.UnsupportedOpError) as refusal:
        Recorded("refused_ops", tmp_path).export()
    assert re.search(r"BesselJ1 \(float32\[batch,3\]\) +in 1", str(refusal.value))
    assert "BesselY0" in str(refusal.value)


def test_a_write_to_a_weight_is_refused(tmp_path):
    with pytest.raises(onnxport.UnsupportedOpError, match="writes to total"):
        Recorded("refused_state", tmp_path).export()


def test_a_registered_rule_replaces_ours(tmp_path, monkeypatch):
    monkeypatch.setitem(USER_RULES, "ReLU", lambda op, x: op.Where(op.Less(x, 0), 0, x))
    model = Recorded("activation", tmp_path)
    result = model.export()
    assert op_counts(result)["Where"] == 1
    model.check(result, 1)


def test_a_file_is_told_from_a_graphdef_and_a_cut_one_is_refused(tmp_path):
    path = unpacked("resnet", tmp_path)
    assert formats.recognise(path)[0] == formats.MINDIR
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(onnxport.UsageError, match="truncated or damaged"):
        mindir.load(path)


def test_weights_are_read_from_files_in_the_same_folder_only(tmp_path):
    (tmp_path / "model").mkdir()
    path = unpacked("layer_norm", tmp_path / "model")
    model, whole = messages.parse(path.read_bytes()), mindir.load(path)
    weight = model.graph.parameters[0]
    for file in (tmp_path / "data", tmp_path / "model" / "data"):
        file.write_bytes(bytes(64) + weight.data + bytes(8))
    weight.external.location, weight.external.offset, weight.external.length = "data", 64, len(weight.data)
    weight.ClearField("data")
    path.write_bytes(model.SerializeToString())
    np.testing.assert_array_equal(mindir.load(path).constants[weight.name], whole.constants[weight.name])
    weight.external.location = "../data"
    path.write_bytes(model.SerializeToString())
    with pytest.raises(onnxport.UsageError, match="no file in the model's folder"):
        mindir.load(path)
