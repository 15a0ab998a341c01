"""Results whose shape depends on the values of the input."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import check_torch, f32, i64, rnd

MASKED = {
    "nonzero": lambda x: (x > 0).nonzero(),
    "where": lambda x: x[torch.where(x > 0)],
    "elements": lambda x: x[x > 0] * 2,
    "rows": lambda x: x[x[:, 0] > 0].softmax(1),
    "columns": lambda x: x[:, x[0] > 0].sum(1),
    "two masks": lambda x: torch.cat([x[x > 0], x[x < -1]]),
    "the same op twice": lambda x: torch.cat([torch.argwhere(x > 0), torch.argwhere(x > 1)]),
    "sorted": lambda x: x[x > 0].sort(descending=True).values,
    "mean": lambda x: x[x > 0].mean(),
    "running": lambda x: x[x > 0].cumprod(0),
    "product": lambda x: x[x[:, 0] > 0] @ x.T,
    "scatter": lambda x: x.masked_scatter(x > 0, x.flip(0)),
    "count as a length": lambda x: torch.ones((x > 0).sum().item(), 2),
    "count as a stop": lambda x: x.flatten()[: (x > 0).sum()],
    "count as a range": lambda x: torch.arange((x > 0).sum()),
    "count as a pad": lambda x: F.pad(x, (0, (x > 0).sum().item())),
    "count as k": lambda x: x.flatten().topk((x > 0).sum().item()).values,
    "counts as repeats": lambda x: x.repeat_interleave((x > 0).sum(1), dim=0),
    "float item": lambda x: x * x.max().item(),
    "padded nonzero": lambda x: torch.nonzero_static(x > 0, size=4),
}


@pytest.mark.parametrize("name", MASKED)
def test_with_some_none_and_all(name):
    more = [[rnd(5, 3)], [-np.abs(rnd(2, 3))], [np.abs(rnd(1, 3))]]
    check_torch(MASKED[name], rnd(4, 3), more=more, dynamic={0: {0: "rows"}})


@pytest.mark.parametrize("unique", [torch.unique, torch.unique_consecutive])
@pytest.mark.parametrize("dim", [None, 0, -1])
def test_unique(unique, dim):
    x, other = f32([[2, 2, -1], [2, 2, -1], [0, 0, 5], [-3, 2, -1]]), f32([[1, 1, 1]])

    def model(x):
        return unique(x, return_inverse=True, return_counts=True, dim=dim), unique(x.long(), dim=dim)

    check_torch(model, x, more=[[other]], dynamic={0: {0: "rows"}})


def test_unique_of_nothing_and_of_nan():
    more = [[f32([])], [f32([np.nan, np.inf, 1, np.nan, 1])]]
    check_torch(lambda x: x.unique(return_counts=True), f32([3, 1, 3]), more=more, dynamic={0: {0: "n"}})


def test_bincount_and_one_hot_grow_with_the_values():
    def model(ids):
        return ids.bincount(), ids.bincount(ids * 0.5, minlength=6), F.one_hot(ids)

    check_torch(model, i64([1, 3, 1]), more=[[i64([9, 0, 0])], [i64([0, 0, 0])]])


def test_positions_held_in_tensors():
    def model(x, at):
        return x.narrow(0, at[0], 2), x.tensor_split(at), x.split([at[0].item(), 6 - at[0].item()])

    check_torch(model, rnd(6, 2), i64([1, 4]), more=[[rnd(6, 2), i64([3, 3])]])


def test_comparisons_that_return_a_python_bool():
    def model(a, b):
        return torch.equal(a, b), a.allclose(b, atol=0.1)

    check_torch(model, f32([1, 2]), f32([1, 2]), more=[[f32([1, 2]), f32([1, n])] for n in (2.05, 3)])
