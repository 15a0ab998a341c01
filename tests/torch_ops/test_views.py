"""Writes through views, and reads by strides."""

import pytest
import torch
from support import check_batches, check_torch, i64, rnd

import onnxport


def after(write):
    def model(x):
        out = x * 1
        write(out, x)
        return out, out.sum(1)

    return model


def assign(target, index, value):
    target[index] = value


WRITES = {
    "column": lambda out, x: out[:, 0].mul_(10),
    "stepped slice": lambda out, x: out[:, 1::2].add_(x[:, :2]),
    "transposed": lambda out, x: out.transpose(1, 2)[:, 1].zero_(),
    "flattened": lambda out, x: out.view(-1)[::3].neg_(),
    "diagonal": lambda out, x: out.diagonal(1, 1, 2).fill_(7),
    "chunk": lambda out, x: out.chunk(2, 1)[1].clamp_(min=0),
    "unbound": lambda out, x: out.unbind(2)[3].copy_(x[:, :, 0]),
    "narrowed": lambda out, x: out.narrow(2, 1, 2).unsqueeze(0).exp_(),
    "ends": lambda out, x: (out[-1:].zero_(), out[:, -1].neg_(), out[:, 3:1].fill_(5), out[:, -9:2].mul_(2)),
    "mask in a view": lambda out, x: assign(out[:, 1], x[:, 0] > 0, 0),
    "masked update": lambda out, x: assign(out, x > 0, out[x > 0] * 2),
    "indices in a view": lambda out, x: assign(out[:, 1:], (slice(None), [2, 0]), x[:, :2]),
    "out argument": lambda out, x: torch.add(x[:, 0], 1, out=out[:, 2]),
    "integer into float": lambda out, x: assign(out, (..., -1), x[..., 0].long()),
    "wider operand": lambda out, x: out.add_(x.double() / 3),
    "in-place comparison": lambda out, x: out.gt_(0),
    "in-place transpose": lambda out, x: out.transpose_(1, 2),
}


@pytest.mark.parametrize("name", WRITES)
def test_write_is_seen_through_the_base(name):
    check_batches(check_torch, after(WRITES[name]), [(2, 4, 5)])


def test_write_to_the_base_is_seen_through_an_earlier_view():
    def model(x):
        out = x + 1
        row = out[0]
        before = row.clone()
        out.mul_(2)
        return row, before

    check_torch(model, rnd(2, 3))


def test_write_to_an_input_is_seen_later():
    check_torch(lambda x: (x[0].relu_(), x.sum(0)), rnd(2, 3))


def test_write_through_windows():
    check_torch(after(lambda out, x: out.unfold(1, 2, 2)[..., 0].fill_(3)), rnd(2, 4, 5))


def test_in_place_op_computes_in_the_wider_dtype():
    check_torch(lambda x, y: x.clone().div_(y * 1e5), rnd(6, dtype="float16") * 1000, rnd(6))


def test_fill_diagonal():
    check_torch(lambda x: x.clone().fill_diagonal_(9), rnd(3, 4))


def test_overlapping_frames_at_any_length():
    def frames(x):
        return x.as_strided((x.shape[0], (x.shape[1] - 4) // 2 + 1, 4), (x.stride(0), 2, 1))

    check_torch(frames, rnd(2, 10), more=[[rnd(3, 15)]], dynamic={0: {0: "batch", 1: "time"}})


def test_strides_count_in_memory_order():
    x = i64(range(24)).reshape(2, 3, 4)
    check_torch(lambda x: x.permute(2, 0, 1).as_strided((3, 2), (5, 1), 2), x)
    check_torch(lambda x: [x[1].as_strided((2, 2), (3, 1)), x[1].as_strided((2,), (1,), 14)], x)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda x: x[1].as_strided((4,), (1,), 0), "outside its input"),
        (lambda x: x[:, :2].as_strided((4,), (1,)), "gaps"),
    ],
)
def test_strides_that_leave_the_input_are_refused(model, cause):
    with pytest.raises(onnxport.UnsupportedOpError, match=f"(?s)aten::as_strided.*{cause}"):
        onnxport.export(model, torch.ones(3, 4))


def test_view_as_another_dtype():
    def model(x):
        return x.view(torch.int32), x.view(torch.uint8), x.view(torch.int64)

    check_batches(check_torch, model, [(3, 4)])
    check_torch(lambda x: torch.hash_tensor(x, 0), rnd(3, 4))
