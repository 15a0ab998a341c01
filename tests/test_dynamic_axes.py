"""A dynamic axis is right for every size that the model takes, or the export is refused with the range that holds."""

import numpy as np
import pytest
import tensorflow as tf
import torch
from support import check_tf, check_torch, rnd

import onnxport
from onnxport import Axis, ExportError, RoundTripError, TraceError, UsageError


def shapes(tensors):
    return [tensor.shape for tensor in tensors]


def halved_above(limit):
    return lambda x: x * 0.5 if x.shape[0] > limit else x


@pytest.mark.parametrize("limit", [4, 100, 3000])
def test_a_branch_on_a_length_is_refused_with_its_line_and_range(limit):
    with pytest.raises(RoundTripError) as caught:
        check_torch(halved_above(limit), rnd(3), dynamic={0: {0: "n"}})
    line = halved_above.__code__.co_firstlineno + 1
    assert f"holds only while n <= {limit}, as tested at test_dynamic_axes.py:{line}" in str(caught.value)
    assert f"Axis('n', max={limit})" in str(caught.value)


@pytest.mark.parametrize("test", [lambda n: n < 3, lambda n: n == 1, lambda n: n == 37, lambda n: n % 50 == 0])
def test_both_sides_of_every_guard_are_probed(test):
    with pytest.raises(RoundTripError):
        check_torch(
            lambda x: torch.cat([x, x.new_ones(1)]) * (2 if test(x.shape[0]) else 1), rnd(6), dynamic={0: {0: "n"}}
        )


def test_a_guard_on_two_axes():
    with pytest.raises(RoundTripError, match="holds only while"):
        check_torch(lambda x: x * 2 if x.shape[0] * x.shape[1] > 900 else x, rnd(3, 4), dynamic={0: {0: "a", 1: "b"}})


def test_a_branch_that_changes_nothing_is_fine():
    check_torch(lambda x: x + x if x.shape[0] > 4 else x * 2, rnd(3), dynamic={0: {0: "n"}}, more=[[rnd(9)]])


@pytest.mark.parametrize(("check", "model"), [(check_torch, halved_above(4)), (check_tf, lambda x: x * 2)])
def test_outside_a_stated_range_the_file_fails(check, model):
    result = check(model, rnd(3), dynamic={0: {0: Axis("n", 2, 4)}}, more=[[rnd(2)], [rnd(4)]])
    for size in (1, 5):
        with pytest.raises(Exception, match=r"axis n must be in 2\.\.4"):
            result(rnd(size))


def test_verify_keeps_to_the_range_in_the_file(tmp_path):
    onnxport.export(halved_above(4), torch.ones(3), tmp_path / "m.onnx", dynamic={0: {0: Axis("n", max=4)}})
    assert onnxport.verify(halved_above(4), tmp_path / "m.onnx", torch.ones(3)).ok


def test_a_frozen_size_is_refused():
    with pytest.raises(TraceError, match=r"'n' cannot be dynamic: the model fixes it at 3 at test_dynamic_axes.py"):
        check_torch(lambda x: x / len(x), rnd(3), dynamic={0: {0: "n"}})
    with pytest.raises(ExportError, match=r"tf\.shape"):
        check_tf(lambda x: x / x.shape[0], rnd(3), dynamic={0: {0: "n"}})
    with pytest.raises(RoundTripError):
        check_tf(lambda x: x / (x.shape[0] or 3), rnd(3), dynamic={0: {0: "n"}})


def test_an_example_batch_of_one_stays_dynamic():
    layer = torch.nn.Linear(4, 2)
    result = check_torch(layer, rnd(1, 4), dynamic={"input": {0: "batch"}}, more=[[rnd(5, 4)]])
    assert shapes(result.inputs + result.outputs) == [["batch", 4], ["batch", 2]]


def test_auto_finds_the_axes_that_may_vary():
    weight = rnd(4, 2)
    result = check_torch(
        lambda x, m: x @ torch.tensor(weight) * m[..., None],
        rnd(1, 3, 4),
        rnd(1, 3),
        dynamic="auto",
        more=[[rnd(2, 5, 4), rnd(2, 5)]],
    )
    assert shapes(result.inputs) == [["batch", "x_1", 4], ["batch", "x_1"]]
    result = check_tf(lambda x: tf.tensordot(x, weight, 1), rnd(1, 3, 4), dynamic="auto", more=[[rnd(2, 5, 4)]])
    assert shapes(result.inputs) == [["batch", "x_1", 4]]


def test_an_axis_may_be_a_sum_of_others():
    dynamic = {0: {0: "past"}, 1: {0: "new"}, 2: {0: "past + new"}}
    result = check_torch(lambda a, b, m: torch.cat([a, b]) * m, rnd(3), rnd(2), rnd(5), dynamic=dynamic)
    assert result.report.skipped == 0
    np.testing.assert_array_equal(result(rnd(0), rnd(1), np.ones(1, np.float32)), rnd(1))


@pytest.mark.parametrize(
    ("dynamic", "message"),
    [
        ({"z": {0: "n"}}, "the inputs are 0 or 'a', 1 or 'b'"),
        ({0: {2: "n"}}, "has 2 axes, and no axis 2"),
        ({0: [0]}, "must map axes to names"),
        ({0: {0: 7}}, "needs a name"),
        ("all", '"auto" or a dict'),
        ({0: {0: "n", 1: "n"}}, "equal names mean equal sizes"),
        ({0: {0: Axis("n", min=5)}}, r"outside the axis's range 5\.\."),
        ({0: {0: "n + m"}}, "no axis is named 'n'"),
    ],
)
def test_bad_axes(dynamic, message):
    with pytest.raises(UsageError, match=message):
        check_torch(lambda a, b: a + b, rnd(2, 3), rnd(2, 3), dynamic=dynamic)


def test_a_sample_must_fit_the_axes():
    with pytest.raises(UsageError, match=r"sample 1 has shape \[5, 4\], and must be \[n, 3\]"):
        check_torch(torch.neg, rnd(2, 3), dynamic={0: {0: "n"}}, samples=[rnd(5, 4)])


@pytest.mark.parametrize("test", [lambda n: n > 100_000, lambda n: n == 100_001])
def test_a_guard_beyond_the_probes_is_checked_by_the_file(test):
    result = check_torch(lambda x: -x if test(x.shape[0]) else x, rnd(3), dynamic={0: {0: "n"}}, more=[[rnd(100_000)]])
    assert "fails at run time if n is above 100000" in result.report.notes[0]
    with pytest.raises(Exception, match=r"axis n must be in 0\.\.100000"):
        result(rnd(100_001))


def test_a_guard_on_an_area_is_probed_by_growing_both_axes():
    with pytest.raises(RoundTripError, match="holds only while"):
        check_torch(lambda x: -x if x.numel() > 10**6 else x, rnd(3, 4), dynamic={0: {0: "a", 1: "b"}})


def test_a_branch_on_an_empty_axis_is_refused():
    with pytest.raises(RoundTripError, match=r"Axis\('n', min=1\)"):
        check_torch(lambda x: x.new_ones(1) if x.shape[0] == 0 else x.sum(0, True), rnd(3), dynamic={0: {0: "n"}})
