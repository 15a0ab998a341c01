"""Linear algebra."""

import numpy as np
import pytest
import tensorflow as tf
from support import check_tf, f32, rnd
from tensorflow import linalg


def definite(a):
    return tf.matmul(a, a, transpose_b=True) + np.eye(a.shape[-1])


FUNCTIONS = {
    "inverse": lambda a: (linalg.inv(a), linalg.inv(a, adjoint=True), linalg.solve(a, a + 1, adjoint=True)),
    "triangular": lambda a: [linalg.triangular_solve(definite(a), a, lower, True) for lower in (True, False)],
    "determinant": lambda a: (linalg.det(a), *linalg.slogdet(a)),
    "factors": lambda a: (linalg.cholesky(definite(a)), *linalg.lu(a), *linalg.qr(a[..., :2]), *linalg.qr(a)),
    "values": lambda a: (linalg.eigvalsh(a), linalg.svd(a, compute_uv=False)),
    "least squares": lambda a: [
        tf.raw_ops.MatrixSolveLs(matrix=a[..., :2], rhs=a, l2_regularizer=0.5, fast=fast) for fast in (True, False)
    ],
    "pseudo-inverse": lambda a: linalg.pinv(a[..., :2]),
    "complex": lambda a: linalg.inv(tf.complex(a, tf.sin(a)), adjoint=True),
}


@pytest.mark.parametrize(("size", "dtype"), [(3, "float32"), (6, "float64")])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name, size, dtype):
    def regular(batch):
        return rnd(batch, size, size, dtype=dtype) + 6 * np.roll(np.eye(size, dtype=dtype), 1, 0)

    check_tf(FUNCTIONS[name], regular(2), more=[[regular(5)]], dynamic={0: {0: "batch"}})


def test_matrix_without_a_cholesky_factor():
    check_tf(lambda a: linalg.cholesky(a), f32([[[4, 0], [1, 2]], [[1, 0], [2, 1]]]))
