"""Special functions, at the poles and outside the domains too, where TensorFlow has conventions of its own."""

import numpy as np
import pytest
import tensorflow as tf
from support import run_tf

import onnxport

POINTS = [-3, -1.25, 0, 0.01, 0.5, 0.99, 1, 2, 3, 7.7, 19.9, 31]

FUNCTIONS = {
    "gamma": lambda a, b: (tf.math.lgamma(a), tf.math.digamma(a), tf.math.zeta(a, b), tf.math.polygamma(a, b)),
    "incomplete": lambda a, b: (tf.math.igamma(a, b), tf.math.igammac(a, b), tf.math.betainc(a, b, 0.3)),
    "inverses": lambda a, b: (tf.math.erfinv(a), tf.math.ndtri(a)),
    "bessel": lambda a, b: [getattr(tf.math.special, f"bessel_{n}")(a) for n in "i0 i1e j0 j1 y0 y1 k0 k1e".split()],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name):
    inputs = tuple(np.meshgrid(POINTS, POINTS))
    results = onnxport.export(FUNCTIONS[name], inputs, framework="tensorflow", validate=False)(*inputs)
    for got, want in zip(results, run_tf(FUNCTIONS[name], inputs), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-10, atol=1e-13)
