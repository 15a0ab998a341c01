"""External data, with protobuf's limit lowered so that small models pass it; narrow and tied weights."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from support import assert_same, check_torch, rnd, run_torch
from torch import nn

import onnxport
from onnxport.files import writing


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(writing, "MAX_INLINE_BYTES", 50_000)


def dense(seed=0, width=600):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Linear(width, width)).eval()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_computes(path, model):
    onnx.checker.check_model(path)
    x = rnd(3, 4, seed=1)
    assert_same(onnxruntime.InferenceSession(path).run(None, {"input": x})[0], run_torch(model, [x])[0])


def test_weights_past_the_limit_go_to_a_second_file(tmp_path, low_limit):
    (tmp_path / "first").mkdir()
    onnxport.export(dense(), rnd(3, 4), tmp_path / "first/model.onnx")
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    files = contents(moved)
    assert files.keys() == {"model.onnx", "model.onnx.data"}
    assert len(files["model.onnx"]) < 2000
    assert_computes(moved / "model.onnx", dense())
    largest = max(onnx.load(moved / "model.onnx", load_external_data=False).graph.initializer, key=lambda t: t.dims[:])
    assert int(onnx.external_data_helper.ExternalDataInfo(largest).offset) % 2**16 == 0


def test_model_within_the_limit_is_one_file(tmp_path, low_limit):
    onnxport.export(dense(width=40), rnd(3, 4), tmp_path / "model.onnx")
    assert contents(tmp_path).keys() == {"model.onnx"}


def test_export_replaces_both_files(tmp_path, low_limit):
    for seed in (0, 1):
        onnxport.export(dense(seed), rnd(3, 4), tmp_path / "model.onnx")
    assert contents(tmp_path).keys() == {"model.onnx", "model.onnx.data"}
    assert_computes(tmp_path / "model.onnx", dense(1))


def disagreeing(monkeypatch):
    model = dense(1)
    return lambda x: model(x) + onnxport.is_exporting()


def with_full_disk(monkeypatch):
    def fail(file, array):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "_write_array", fail)
    return dense(1)


def interrupted_between_the_files(monkeypatch):
    path_type = type(writing.Path())
    replace = path_type.replace

    def interrupt(source, target):
        if target.suffix == ".onnx":
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(path_type, "replace", interrupt)
    return dense(1)


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("failing", [disagreeing, with_full_disk, interrupted_between_the_files])
def test_failed_export_changes_no_file(tmp_path, low_limit, monkeypatch, failing, exists):
    if exists:
        onnxport.export(dense(), rnd(3, 4), tmp_path / "model.onnx")
    before = contents(tmp_path)
    with pytest.raises((onnxport.ExportError, KeyboardInterrupt)):
        onnxport.export(failing(monkeypatch), rnd(3, 4), tmp_path / "model.onnx")
    assert contents(tmp_path) == before


def test_held_result_is_saved_under_any_name(tmp_path, low_limit):
    result = onnxport.export(dense(), rnd(3, 4))
    result.save(tmp_path / "other.onnx")
    result.save(tmp_path / "other.onnx")
    assert contents(tmp_path).keys() == {"other.onnx", "other.onnx.data"}
    assert_computes(tmp_path / "other.onnx", dense())
    assert sum(len(tensor.raw_data) for tensor in result.to_proto().graph.initializer) > 600 * 600 * 4
    assert onnxport.verify(dense(), tmp_path / "other.onnx", rnd(3, 4)).ok


def test_weights_that_a_branch_uses(tmp_path, low_limit):
    first, second = dense(0), dense(1)

    def model(x):
        return torch.cond(x.sum() > 0, lambda x: first(x), lambda x: second(x), (x,))

    check_torch(model, rnd(3, 4), more=[[-rnd(3, 4)]], path=tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").stat().st_size < 5000


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.head = nn.Embedding(2000, 32), nn.LayerNorm(32), nn.Linear(32, 2000, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, ids):
        return self.head(self.norm(self.embed(ids)))


@pytest.mark.parametrize("shape", [(5,), (2, 5)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_tied_weight_is_stored_once_in_its_own_dtype(tmp_path, dtype, shape):
    torch.manual_seed(0)
    model, ids = Tied().to(dtype).eval(), np.random.default_rng(0).integers(0, 2000, shape)
    result = check_torch(model, ids, path=tmp_path / "model.onnx")
    assert result.outputs[0].dtype == str(dtype).removeprefix("torch.")
    assert 1 < (tmp_path / "model.onnx").stat().st_size / model.embed.weight.nbytes < 1.05
