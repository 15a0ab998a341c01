"""The order of the floats that are easily taken for each other."""

import jax
import numpy as np
import pytest
from support import check_jax, check_torch


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("descending", [False, True])
def test_infinity_sorts_between_the_greatest_number_and_nan(dtype, descending):
    top = np.finfo(dtype).max
    x = np.array([[np.inf, top, np.nan, 1, np.inf, top, -np.inf, -top, 0.0, -0.0, 1]], dtype)
    check_torch(lambda x: tuple(x.sort(dim=1, descending=descending, stable=True)), x, exact=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_top_k_of_jax_puts_minus_zero_below_zero(dtype):
    x = np.array([[-0.0, -1, 0.0, -0.0, -1e-30, 0.0, 2]], dtype)
    with jax.enable_x64(dtype == "float64"):
        check_jax(lambda x: tuple(jax.lax.top_k(x, 6)), x, exact=True)
