"""Each kind of PyTorch model exports, a bad source gets one clear message, and the caller's model is left alone."""

import copy
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from support import assert_same, check_torch, op_counts, rnd, run_torch
from torch import nn
from torch.export import Dim

import onnxport

BATCH = {0: {0: "batch"}}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def small():
    return nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(0.5), nn.Linear(6, 2))


def tensor(*shape, seed=0):
    return torch.from_numpy(rnd(*shape, seed=seed))


def names(tensors):
    return [each.name for each in tensors]


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(4, 3)

    def forward(self, pair, *, extra, scale=2):
        y = self.dense(pair[0] - pair[1]) * scale
        return {"sum": y + extra["bias"], "parts": (y, pair[1].flip(0))}


def nested_inputs(batch):
    return ([tensor(batch, 4), tensor(batch, 4, seed=1)],), {"extra": {"bias": tensor(3)}, "scale": 3}


def assert_like_nested(result, model, batch):
    (pair,), kwargs = nested_inputs(batch)
    with torch.no_grad():
        want = model(pair, **kwargs)
    for got, wanted in zip(result(*pair, kwargs["extra"]["bias"]), [want["sum"], *want["parts"]], strict=True):
        assert_same(got, wanted.numpy())


def test_module():
    result = check_torch(small().eval(), rnd(3, 4), more=[[rnd(1, 4)], [rnd(9, 4)]], dynamic=BATCH)
    assert (names(result.inputs), names(result.outputs), result.report.notes) == (["input"], ["output"], [])


def test_function_takes_the_framework_of_its_inputs():
    result = onnxport.export(lambda a, b: (a - b, a.sum()), (tensor(3, 2), tensor(2)))
    assert names(result.inputs + result.outputs) == ["a", "b", "output_0", "output_1"]
    assert_same(result(rnd(3, 2), rnd(2))[0], rnd(3, 2) - rnd(2))


def test_function_that_closes_over_a_module():
    model = small()
    result = onnxport.export(lambda x: model(x).softmax(-1), rnd(3, 4), dynamic=BATCH)
    assert model.training
    assert_same(result(rnd(5, 4)), run_torch(lambda x: model.eval()(x).softmax(-1), [rnd(5, 4)])[0])


def test_module_with_keywords_and_nested_values():
    model, ((pair,), kwargs) = Nested(), nested_inputs(3)
    result = onnxport.export(model, {"pair": pair, **kwargs}, dynamic={0: {0: "n"}, 1: {0: "n"}})
    assert names(result.inputs) == ["pair.0", "pair.1", "extra.bias"]
    assert names(result.outputs) == ["sum", "parts.0", "parts.1"]
    assert_like_nested(result, model, 7)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("dynamic", [False, True])
def test_exported_program_needs_no_inputs(tmp_path, saved, dynamic):
    model, n = Nested().eval(), {0: Dim("n")}
    shapes = {"pair": [n, n], "extra": {"bias": None}, "scale": None} if dynamic else None
    source = torch.export.export(model, *nested_inputs(3), dynamic_shapes=shapes)
    if saved:
        torch.export.save(source, tmp_path / "model.pt2")
        source = tmp_path / "model.pt2"
    result = onnxport.export(source)
    assert names(result.outputs) == ["sum", "parts.0", "parts.1"]
    assert isinstance(result.inputs[0].shape[0], str) == dynamic
    for batch in (1, 3, 8) if dynamic else (3,):
        assert_like_nested(result, model, batch)


def test_exported_program_with_an_example():
    model = small().eval()
    program = torch.export.export(model, (tensor(3, 4),), dynamic_shapes=({0: Dim("n", max=16)},))
    result = onnxport.export(program, rnd(5, 4))
    assert_same(result(rnd(16, 4)), run_torch(model, [rnd(16, 4)])[0])
    with pytest.raises(Exception, match=r"must be in 0\.\.16"):
        result(rnd(17, 4))


def test_exported_program_with_tied_axes():
    class Interleaved(nn.Module):
        def forward(self, x, y):
            return x + y[::2] - y[1::2]

    n = Dim("n")
    program = torch.export.export(Interleaved(), (tensor(3), tensor(6)), dynamic_shapes=({0: n}, {0: 2 * n}))
    assert_same(onnxport.export(program)(rnd(5), rnd(10)), rnd(5) + rnd(10)[::2] - rnd(10)[1::2])


def test_program_traced_in_training_mode_gets_a_note():
    program = torch.export.export(small(), (tensor(3, 4),))
    assert "traced in training mode" in onnxport.export(program).report.notes[0]
    assert not onnxport.export(torch.export.export(small().eval(), (tensor(3, 4),))).report.notes


def refusal(source, inputs=None, **options):
    with pytest.raises(onnxport.UsageError) as caught:
        onnxport.export(source, inputs, **options)
    assert len(str(caught.value).splitlines()) <= 2
    return str(caught.value)


def test_truncated_files(tmp_path):
    torch.export.save(torch.export.export(small().eval(), (tensor(3, 4),)), tmp_path / "model.pt2")
    torch.save(small().state_dict(), tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    for path in (tmp_path / "model.pt2", tmp_path / "old.pt"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        assert "truncated or damaged" in refusal(path)


def test_bare_state_dict(tmp_path):
    torch.save(small().state_dict(), tmp_path / "weights.pt")
    assert "state_dict" in refusal(tmp_path / "weights.pt", rnd(3, 4))
    assert "holds weights and no model" in refusal(small().state_dict(), rnd(3, 4))


class Marker:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("save", [torch.save, lambda model, path: path.write_bytes(pickle.dumps(model))])
def test_pickled_module_runs_no_code_unless_trusted(tmp_path, save):
    model = small()
    model.marker = Marker(tmp_path / "ran")
    save(model, tmp_path / "model.pt")
    assert "--trust-code" in refusal(tmp_path / "model.pt", rnd(3, 4))
    assert not (tmp_path / "ran").exists()


def test_pickled_module_exports_when_trusted(tmp_path):
    model = small().eval()
    torch.save(model, tmp_path / "model.pt")
    result = onnxport.export(tmp_path / "model.pt", rnd(3, 4), trust_code=True)
    assert_same(result(rnd(3, 4, seed=1)), run_torch(model, [rnd(3, 4, seed=1)])[0])


def test_wrong_input_shape():
    assert "rejects the example (input: float32[3, 5])" in refusal(small(), rnd(3, 5))
    program = torch.export.export(small().eval(), (tensor(3, 4),))
    assert "is float32[3, 5], and the model takes float32[3, 4]" in refusal(program, rnd(3, 5))


def test_module_without_an_example():
    assert "give an example" in refusal(small())


class Bookkeeper(nn.Module):
    """Writes state that it never reads."""

    def __init__(self, fails):
        super().__init__()
        self.layers, self.fails, self.calls, self.seen, self.by_rank = small(), fails, 0, [], {}
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        self.steps += 1
        self.last = x
        self.seen.append(x)
        self.by_rank[x.dim()] = x
        torch.rand(2), random.random(), np.random.rand()
        return self.layers(x) if not self.fails or x.sum() > 0 else -self.layers(x)


def snapshot(model):
    return {
        "modes": [module.training for module in model.modules()],
        "weights": {name: (value.data_ptr(), value.tolist()) for name, value in model.state_dict().items()},
        "gradients": [(id(weight), weight.requires_grad, weight.grad) for weight in model.parameters()],
        "attributes": (sorted(vars(model)), model.calls, list(model.seen), dict(model.by_rank)),
        "random": (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
        "settings": (torch.get_num_threads(), torch.is_grad_enabled(), torch.backends.mha.get_fastpath_enabled()),
    }


@pytest.mark.parametrize("fails", [False, True])
def test_model_comes_back_unchanged(fails):
    model, threads = Bookkeeper(fails), torch.get_num_threads()
    model.layers[2].eval()
    model.layers[0].bias.requires_grad_(False)
    torch.set_num_threads(3)
    try:
        before = snapshot(model)
        if fails:
            with pytest.raises(onnxport.TraceError, match="depends on the value"):
                onnxport.export(model, rnd(3, 4))
        else:
            onnxport.export(model, rnd(3, 4), dynamic=BATCH)
        assert snapshot(model) == before
    finally:
        torch.set_num_threads(threads)


def test_example_is_not_written_to():
    x = tensor(3)
    onnxport.export(lambda x: x.add_(1) * 2, x)
    assert_same(x.numpy(), rnd(3), exact=True)


def test_training_mode_is_exported_as_eval_with_a_note():
    model = small()
    result = onnxport.export(model, rnd(3, 4))
    assert "training mode" in result.report.notes[0]
    assert_same(result(rnd(3, 4, seed=1)), run_torch(copy.deepcopy(model).eval(), [rnd(3, 4, seed=1)])[0])


class Stateful(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.count, self.history = step, 0, []
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        return self.step(self, x)


def in_place(self, x):
    return self.total.add_(x) * 2


def reassigned(self, x):
    self.total = self.total + x
    return self.total


def counted(self, x):
    self.count += 1
    return x * self.count


def appended(self, x):
    self.history.append(x)
    return sum(self.history)


@pytest.mark.parametrize(
    ("step", "name"), [(in_place, "total"), (reassigned, "total"), (counted, "count"), (appended, "history")]
)
def test_model_that_reads_what_it_changes_is_refused(step, name):
    model = Stateful(step)
    with pytest.raises(onnxport.TraceError, match=f"keeps state between calls: it changes {name}"):
        onnxport.export(model, rnd(3))
    assert (model.total.tolist(), model.count, model.history) == ([0, 0, 0], 0, [])


def padded(batch, length):
    lengths = length - np.arange(batch) % length
    return rnd(batch, length, 8), np.arange(length) >= lengths[:, None]


PADDED = {"dynamic": {0: {0: "batch", 1: "time"}, 1: {0: "batch", 1: "time"}}, "more": [padded(1, 1), padded(4, 9)]}


def later_steps(x):
    return torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)


@pytest.mark.parametrize("need_weights", [False, True])
def test_multihead_attention_with_masks(need_weights):
    layer = nn.MultiheadAttention(8, 2, batch_first=True).eval()

    def attend(x, padding):
        return layer(x, x, x, key_padding_mask=padding, attn_mask=later_steps(x), need_weights=need_weights)

    check_torch(attend, *padded(3, 5), **PADDED)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("norm_first", [False, True])
def test_transformer_encoder_with_masks(causal, norm_first):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=norm_first)
    encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(8), enable_nested_tensor=not norm_first).eval()

    def encode(x, padding):
        return encoder(x, mask=later_steps(x) if causal else None, src_key_padding_mask=padding)

    check_torch(encode, *padded(3, 5), **PADDED)


def test_branch_for_export_is_traced_and_the_other_is_the_reference():
    def model(x):
        return x.abs() if onnxport.is_exporting() else torch.from_numpy(np.abs(x.numpy()))

    assert op_counts(check_torch(model, rnd(3, 4))) == {"Abs": 1}
    assert not onnxport.is_exporting()


def test_branch_for_export_that_differs_is_refused():
    with pytest.raises(onnxport.RoundTripError):
        onnxport.export(lambda x: x.relu() if onnxport.is_exporting() else x.abs(), tensor(3, 4).abs())


def test_automatic_axes_keep_the_examples_number_of_results():
    result = check_torch(lambda x: x.unbind(0), rnd(3, 4), more=[[rnd(3, 9)]], dynamic="auto")
    assert len(result.outputs) == 3


def test_automatic_axes_leave_a_length_that_broadcasts():
    check_torch(torch.nn.functional.cosine_similarity, rnd(2, 1, 3), rnd(2, 2, 3), dynamic="auto")
