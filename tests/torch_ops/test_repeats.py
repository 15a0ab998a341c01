"""A trace copies the nodes of a call that it has seen. Calls that only look alike must stay apart."""

import pytest
import torch
from support import check_torch, i64, rnd
from torch import nn
from torch.nn import functional

import onnxport


def operands(x, y):
    return x * x, x * y, y * y, y * x, x - y, y - x


def scalars(x, y):
    whole = x.long()
    return whole * 2, whole * 2.0, whole + True, whole + 1, torch.copysign(x, 0.0), torch.copysign(y, -0.0)


def in_place(x, y):
    a, b = x + 1, y + 1
    for _ in range(3):
        a.mul_(b)
        b.mul_(a.tanh())
    return a, b


def through_views(x, y):
    a, b = x + 1, y + 1
    for each in (a, b, a):
        each[:, 1:].add_(each[:, :1].clone())
        each[0] = each[-1] * 2
    return a, b


def several_results(x, y):
    return [part * 2 for each in (x, y) for part in (*each.chunk(2, 1), *each.transpose(0, 1).unbind(0))]


def sizes_from_values(x, y):
    return x[x > 0].sum(), y[y > 0].sum(), (x > 0).nonzero(), (y > 0).nonzero()


def with_and_without_gradients(x, y):
    with torch.no_grad():
        first = x.reshape(x.shape[0] * 2, 2)
    with torch.enable_grad():
        return first + y.reshape(x.shape[0] * 2, 2)


@pytest.mark.parametrize(
    "model",
    [operands, scalars, in_place, through_views, several_results, sizes_from_values, with_and_without_gradients],
)
def test_calls_that_look_alike(model):
    more = [(rnd(rows, 4, seed=2), rnd(rows, 4, seed=3)) for rows in (1, 7)]
    check_torch(model, rnd(3, 4), rnd(3, 4, seed=1), more=more, dynamic={0: {0: "n"}, 1: {0: "n"}})


def test_size_is_read_anew_after_a_repeated_write():
    def model(lengths):
        longest, ranges = lengths.max(), []
        for _ in range(3):
            longest += 1
            ranges.append(torch.arange(longest.item()))
        return ranges

    check_torch(model, i64([2, 3]), more=[(i64([7, 1]),)])


def test_each_repeat_has_its_own_place():
    model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(3)))
    names = [node.name for node in onnxport.export(model, rnd(2, 4)).to_proto().graph.node]
    assert [name.partition("/")[0] for name in names] == ["0", "1", "2"]


@pytest.mark.parametrize(
    "layer", [nn.Linear(4, 2), nn.LayerNorm(4), nn.BatchNorm1d(4), lambda x: functional.layer_norm(x, (4,))]
)
def test_layer_still_fixes_its_axis(layer):
    with pytest.raises(onnxport.TraceError, match="fixes it at 4"):
        onnxport.export(layer, rnd(3, 4), dynamic={0: {1: "width"}}, framework="pytorch")
