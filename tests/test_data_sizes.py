"""Sizes that a model reads from its tensors stay dynamic, and a branch on one is still refused."""

import numpy as np
import pytest
import torch
from support import check_torch, i32, rnd
from torch.nn import functional

import onnxport

DYNAMIC = {0: {0: "batch", 1: "time"}, 1: {0: "batch"}}


def batch(*lengths, time=None):
    return rnd(len(lengths), time or max(lengths), 4), i32(lengths)


def test_int_of_the_longest_length():
    def masked(x, lengths):
        longest = int(lengths.max())
        assert isinstance(longest, int)
        return x[:, :longest] * (torch.arange(longest) < lengths[:, None]).unsqueeze(-1)

    more = [batch(1), batch(2, 5, time=9), batch(30, 1, 7, 4)]
    check_torch(masked, *batch(6, 2, 4), more=more, dynamic=DYNAMIC)
    assert "int" not in globals()


def test_operators_on_a_size_from_a_tensor():
    def pooled(x, lengths):
        return functional.max_pool2d(x.reshape(-1, 1, lengths.max(), 4), (1, 2))

    check_torch(pooled, *batch(6, 2, 4), more=[batch(1), batch(3, 11)], dynamic=DYNAMIC)


def test_numpy_product_of_a_shape():
    def rows(x, lengths):
        return x.reshape(np.prod(x.shape[:2]), 4), lengths

    check_torch(rows, *batch(6, 2, 4), more=[batch(1), batch(3, 11)], dynamic=DYNAMIC)


@pytest.mark.parametrize(
    "is_long",
    [lambda n: int(n) > 3, lambda n: torch.zeros(n).shape[0] > 1, lambda n: bool(n), lambda n: len(range(int(n)))],
)
def test_branch_on_such_a_size_is_refused(is_long):
    def model(x, lengths):
        longest = lengths.max()
        pooled = functional.max_pool2d(x.reshape(-1, 1, longest, 4), (1, 2))
        return pooled if is_long(longest) else -pooled

    with pytest.raises(onnxport.TraceError, match=r"test_data_sizes.py:\d+ depends on the value"):
        onnxport.export(model, batch(6, 2, 4), dynamic=DYNAMIC, framework="pytorch")


class Framed(torch.nn.Module):
    """Pads to whole frames with tensor arithmetic, as audio codecs do."""

    def __init__(self):
        super().__init__()
        self.register_buffer("stride", torch.tensor(4))
        self.overlap = self.stride // 2

    def forward(self, x):
        frames = torch.ceil((x.shape[1] - self.overlap) / self.stride + 1).to(torch.int64) - 1
        padded = functional.pad(x, (0, frames * self.stride + self.overlap - x.shape[1]))
        return padded * self.gain(padded)

    def gain(self, padded):
        return 2 if padded.shape[1] > 1 else 3


def test_size_from_constant_buffers_may_be_tested():
    check_torch(Framed(), rnd(2, 21), more=[(rnd(2, n),) for n in (2, 3, 6, 7, 100)], dynamic={0: {1: "time"}})


def test_other_side_of_a_test_of_such_a_size_is_probed():
    class Branching(Framed):
        def gain(self, padded):
            return 2 if self.stride * padded.shape[1] < 900 else 3

    with pytest.raises(onnxport.RoundTripError, match=r"test_data_sizes.py:\d+"):
        onnxport.export(Branching(), rnd(2, 21), dynamic={0: {1: "time"}})


def test_counter_that_the_model_advances_is_no_constant():
    class Counting(Framed):
        def forward(self, x):
            self.stride += 1
            return x[:, : int(self.stride)]

    with pytest.raises(onnxport.TraceError, match="keeps state"):
        onnxport.export(Counting(), rnd(2, 21))


def test_calls_that_differ_only_in_a_buffers_value():
    class Padded(torch.nn.Module):
        def __init__(self, amount):
            super().__init__()
            self.register_buffer("amount", torch.tensor(amount))

        def forward(self, x):
            return functional.pad(x, (0, self.amount))

    one, two = Padded(1), Padded(2)
    check_torch(lambda x: (one(x), two(x)), rnd(2, 5), more=[(rnd(2, 9),)], dynamic={0: {1: "time"}})
