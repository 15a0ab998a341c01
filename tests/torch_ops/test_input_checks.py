"""A test of a tensor's value that only raises or warns is no branch. Any other is still refused."""

import contextlib
import warnings

import pytest
import torch
from support import check_torch, f32

import onnxport


def asserting(x):
    assert (x > -50).all(), f"too low: {x.min()}"
    assert not torch.isnan(x).any()
    return x * 2


def raising(x):
    if x is not None and not (x > -50).all():
        message = "too low"
        raise ValueError(message)
    if x.max().item() > 1e30 or x.isinf().any():
        raise ValueError("too high")
    return x * 2


def warning(x):
    if x.abs().max() > 1e30:
        warnings.warn("large", stacklevel=1)
    return x * 2


@pytest.mark.parametrize("model", [asserting, raising, warning])
def test_check_is_passed(model):
    check_torch(model, f32([1, -2, 3]), more=[(f32([0, -49, 7]),)])


def catching(x):
    try:
        return raising(x)
    except ValueError:
        return -x


def suppressing(x):
    with contextlib.suppress(AssertionError):
        return asserting(x)
    return -x


def returning(x, lenient=True):
    if x.min() < -50:
        if lenient:
            return -x
        raise ValueError("too low")
    return x


def mending(x):
    if x.min() < -50:
        warnings.warn("too low", stacklevel=1)
        x = x.clamp(min=-50)
    return x


@pytest.mark.parametrize("model", [catching, suppressing, returning, mending])
def test_check_that_changes_the_result_is_refused(model):
    with pytest.raises(onnxport.TraceError, match=r"test_input_checks.py:\d+ depends on the value"):
        onnxport.export(model, f32([1, -2, 3]), framework="pytorch")
