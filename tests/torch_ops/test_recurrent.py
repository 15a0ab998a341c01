import warnings

import pytest
import torch
from support import check_torch, i64, op_counts, rnd
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

import onnxport

FREE = {0: {0: "a", 1: "b"}}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("LSTM", {"num_layers": 2, "bidirectional": True, "batch_first": True, "dropout": 0.5}),
        ("GRU", {"num_layers": 2, "bidirectional": True}),
        ("GRU", {"bias": False}),
        ("RNN", {"nonlinearity": "relu", "bidirectional": True}),
    ],
)
def test_layers_are_onnx_operators_at_any_batch_and_time(kind, options):
    layer = getattr(nn, kind)(3, 4, **options).eval()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = check_torch(layer, rnd(2, 5, 3), more=[[rnd(1, 1, 3)], [rnd(7, 3, 3)]], dynamic=FREE)
    assert op_counts(result)[kind] == layer.num_layers
    assert not [warning for warning in caught if "_flat_weights" in str(warning.message)]
    assert torch._VF.lstm is torch.lstm


def test_an_empty_batch():
    check_torch(nn.LSTM(3, 4), rnd(5, 2, 3), more=[[rnd(5, 0, 3)]], dynamic=FREE)
    check_torch(nn.GRU(3, 4), rnd(5, 2, 3), more=[[rnd(5, 0, 3)]], dynamic=FREE)
    check_torch(nn.RNN(3, 4), rnd(5, 2, 3), more=[[rnd(5, 0, 3)]], dynamic=FREE)


def test_initial_states_without_a_batch():
    layer = nn.LSTM(3, 4, num_layers=2, bidirectional=True)
    check_torch(lambda x, h, c: layer(x, (h, c)), rnd(5, 3), rnd(4, 4), rnd(4, 4, seed=1), dynamic={0: {0: "t"}})


@pytest.mark.parametrize(
    ("kind", "dtype", "options"),
    [("LSTM", "float32", {"proj_size": 2}), ("GRU", "float64", {}), ("RNN", "float64", {})],
)
def test_a_loop_remains_for_projections_and_float64(kind, dtype, options):
    layer = getattr(nn, kind)(3, 4, bidirectional=True, dtype=getattr(torch, dtype), **options)
    result = check_torch(layer, rnd(5, 2, 3, dtype=dtype), more=[[rnd(1, 3, 3, dtype=dtype)]], dynamic=FREE)
    assert op_counts(result)["Loop"] == 2


def test_cells():
    lstm, gru, plain = nn.LSTMCell(3, 4), nn.GRUCell(4, 4, bias=False), nn.RNNCell(4, 2, nonlinearity="relu")

    def model(x, h):
        h, c = lstm(x, lstm(x, (h, -h)))
        return plain(gru(h, c))

    result = check_torch(model, rnd(2, 3), rnd(2, 4), dynamic={0: {0: "b"}, 1: {0: "b"}})
    assert [op_counts(result)[kind] for kind in ("LSTM", "GRU", "RNN")] == [2, 1, 1]


def test_a_program_that_was_exported_earlier():
    layer, x = nn.GRU(3, 4, batch_first=True).eval(), torch.from_numpy(rnd(2, 5, 3))
    with warnings.catch_warnings(action="ignore"):
        result = onnxport.export(torch.export.export(layer, (x,)))
    assert op_counts(result)["GRU"] == 1
    torch.testing.assert_close(torch.from_numpy(result(x.numpy())[0]), layer(x)[0])


def check_packed(model):
    more = [[rnd(4, 6, 3), i64([1, 4, 2, 4])], [rnd(1, 1, 3), i64([1])]]
    return check_torch(model, rnd(3, 5, 3), i64([2, 5, 3]), more=more, dynamic={**FREE, 1: {0: "a"}})


@pytest.mark.parametrize(("kind", "options"), [("LSTM", {}), ("GRU", {}), ("RNN", {}), ("LSTM", {"proj_size": 2})])
def test_packed_sequences(kind, options):
    layer = getattr(nn, kind)(3, 4, bidirectional=True, **options)

    def model(x, lengths):
        outputs, state = layer(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        return pad_packed_sequence(outputs, batch_first=True, padding_value=-9), state

    assert op_counts(check_packed(model))["Loop" if options else kind]


def test_packed_data_that_the_model_changes():
    first, second = nn.GRU(3, 4), nn.LSTM(4, 3)

    def model(x, lengths):
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        hidden = first(packed, x[:, :1, :1].expand(-1, -1, 4).transpose(0, 1))[0]
        hidden.data.mul_(2)
        outputs = second(hidden)[0]
        outputs = PackedSequence(outputs.data.relu(), *outputs[1:])
        return x + pad_packed_sequence(outputs, batch_first=True, total_length=x.shape[1])[0], packed.batch_sizes

    check_packed(model)
