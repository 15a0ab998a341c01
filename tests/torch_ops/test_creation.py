"""Windows, random tensors and type promotion."""

import itertools

import numpy as np
import pytest
import torch
from support import check_torch, f32, rnd

import onnxport


@pytest.mark.parametrize("length", [1, 2, 7])
def test_windows(length):
    def model(x):
        windows = (torch.hamming_window, torch.blackman_window, torch.bartlett_window, torch.hann_window)
        scaled = [x + window(length, periodic) for window in windows for periodic in (True, False)]
        return scaled, x + torch.hamming_window(length, True, 0.6, 0.3)

    check_torch(model, rnd(length))


@pytest.mark.parametrize("length", [1, 6, 7])
def test_frequencies(length):
    check_torch(lambda x: (x * torch.fft.fftfreq(length, 0.5), x * torch.fft.rfftfreq(length)), rnd(1))


def test_multinomial_follows_the_weights():
    def model(weights):
        return weights.multinomial(4000, True), weights.expand(4000, 4).multinomial(2)

    weights = f32([1, 0, 6, 3])
    repeated, distinct = onnxport.export(model, torch.from_numpy(weights))(weights)
    for draws in (repeated, distinct[:, 0]):
        np.testing.assert_allclose(np.bincount(draws) / 4000, weights / 10, atol=0.05)
    assert (distinct[:, 0] != distinct[:, 1]).all() and 1 not in distinct


def test_random_permutation_and_coins():
    def model(x):
        return torch.randperm(x.shape[0]), torch.empty_like(x).bernoulli_(0.2), torch.randint_like(x, 3, 5)

    order, coins, integers = onnxport.export(model, torch.ones(4000))(np.ones(4000, np.float32))
    assert sorted(order) == list(range(4000)) != list(order)
    assert abs(coins.mean() - 0.2) < 0.05 and set(integers) == {3, 4}


@pytest.mark.parametrize("pair", itertools.combinations(["bool", "uint8", "int8", "int16", "float16", "float64"], 2))
def test_promotion_between_tensors_scalar_tensors_and_numbers(pair):
    def model(a, b):
        mixed = [(a, b), (a, b[0]), (a[0], b), (a, 2), (b, 2.5), (a, True)]
        results = [(x + y, x * y, x / y, x < y, x == y, torch.where(b > 0, x, y)) for x, y in mixed]
        return results, torch.cat([a, b]), torch.maximum(a, b), a.sum(), b.cumsum(0)

    check_torch(model, *(rnd(5, dtype=dtype, seed=seed) for seed, dtype in enumerate(pair)))


def test_comparison_with_a_number_outside_the_dtype():
    check_torch(lambda x: (x < 300, x == -1, x > -5, x >= 2.5), np.array([0, 2, 44, 255], np.uint8))


def test_time_first_convolution():
    check_torch(lambda x, weight, bias: torch.conv_tbc(x, weight, bias, 1), rnd(5, 2, 3), rnd(2, 3, 4), rnd(4))
