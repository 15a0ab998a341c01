"""Special functions, element by element, since their values span many orders of magnitude."""

import numpy as np
import pytest
import torch
from support import run_torch
from torch import special

import onnxport

POINTS = np.concatenate([np.linspace(-25.03, 25, 401), np.geomspace(1e-12, 80, 60), 1 - np.geomspace(1e-7, 1, 20), [0]])
GRID = np.meshgrid(*[[-3, -1.25, 0, 0.01, 0.5, 1, 2, 3, 7.7, 12]] * 2)


def assert_close(function, inputs, dtype):
    inputs = tuple(x.astype(dtype) for x in inputs)
    got = onnxport.export(function, inputs, framework="pytorch", validate=False)(*inputs)
    tolerance = 3e-5 if dtype == "float32" else 1e-11
    np.testing.assert_allclose(got, run_torch(function, inputs)[0], rtol=tolerance, atol=tolerance / 30)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "name", "gammaln digamma erfinv ndtri erfcx log_ndtr i0 i1e modified_bessel_k0 scaled_modified_bessel_k1".split()
)
def test_one_operand(name, dtype):
    assert_close(lambda x: getattr(special, name)(x), [POINTS], dtype)


@pytest.mark.parametrize("name", "bessel_j0 bessel_j1 bessel_y0 bessel_y1 spherical_bessel_j0 airy_ai".split())
def test_waves(name):
    assert_close(lambda x: getattr(special, name)(x), [np.append(POINTS / 3, [-6537, 83768])], "float32")


@pytest.mark.parametrize(("order", "dtype"), [(1, "float32"), (1, "float64"), (2, "float32"), (3, "float64")])
def test_polygamma(order, dtype):
    assert_close(lambda x: torch.polygamma(order, x), [np.append(POINTS / 5, [-3, -2, -1])], dtype)


@pytest.mark.parametrize(
    "name",
    "zeta gammainc gammaincc chebyshev_polynomial_t chebyshev_polynomial_w shifted_chebyshev_polynomial_v "
    "hermite_polynomial_h hermite_polynomial_he laguerre_polynomial_l legendre_polynomial_p".split(),
)
def test_two_operands(name):
    assert_close(lambda a, b: getattr(special, name)(a, b), GRID, "float32")
