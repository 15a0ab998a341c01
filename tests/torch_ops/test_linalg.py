"""Linear algebra, unrolled for small matrices and in a loop for others."""

import numpy as np
import pytest
import torch
from support import check_torch, f32, rnd
from torch import linalg

import onnxport


def regular(*shape, dtype="float32"):
    """Well conditioned, with the large elements off the diagonal, so that rows must be exchanged."""
    return rnd(*shape, dtype=dtype) + 6 * np.roll(np.eye(*shape[-2:], dtype=dtype), 1, 0)


def definite(a):
    return a @ a.mT + torch.eye(a.shape[-1])


SQUARE = {
    "inverse": lambda a: (linalg.inv(a), linalg.matrix_power(a, -2)),
    "solve": lambda a: (linalg.solve(a, a.flip(-1) + 1), linalg.solve(a, a[0, 0]), linalg.solve(a, a + 1, left=False)),
    "determinant": lambda a: (linalg.det(a), *linalg.slogdet(a), torch.logdet(a)),
    "cholesky": lambda a: (linalg.cholesky(definite(a)), torch.cholesky_solve(a, linalg.cholesky(definite(a)))),
    "triangular": lambda a: [
        linalg.solve_triangular(definite(a), a, upper=upper, left=left)
        for upper in (True, False)
        for left in (True, False)
    ],
    "factored": lambda a: linalg.lu_solve(*linalg.lu_factor(a), a + 1, adjoint=True),
    "eigenvalues": lambda a: (linalg.eigvalsh(a), linalg.eigvalsh(a, "U")),
    "exponential": lambda a: linalg.matrix_exp(a / 4),
}

ANY_SHAPE = {
    "lu": linalg.lu,
    "qr": lambda a: (*linalg.qr(a), *linalg.qr(a, "complete")),
    "singular": lambda a: (linalg.svdvals(a), linalg.matrix_norm(a, "nuc"), linalg.matrix_rank(a), linalg.pinv(a)),
}


@pytest.mark.parametrize(("size", "dtype"), [(3, "float32"), (6, "float64")])
@pytest.mark.parametrize("name", SQUARE)
def test_square(name, size, dtype):
    check_torch(SQUARE[name], regular(2, size, size, dtype=dtype))


@pytest.mark.parametrize("shape", [(6, 3), (5, 7)])
@pytest.mark.parametrize("name", ANY_SHAPE)
def test_any_shape(name, shape):
    check_torch(ANY_SHAPE[name], regular(2, *shape))


def test_dynamic_size():
    def several(a):
        return linalg.inv(a), linalg.det(a), linalg.eigvalsh(a), linalg.svdvals(a), linalg.qr(a).Q

    more = [[regular(1, 2, 2)], [regular(3, 17, 17)]]
    check_torch(several, regular(2, 4, 4), more=more, dynamic={0: {0: "batch", 1: "n", 2: "n"}})


@pytest.mark.parametrize("shape", [(6, 3), (3, 6)])
def test_least_squares(shape):
    check_torch(lambda a, b: tuple(linalg.lstsq(a, b, driver="gels")), regular(2, *shape), rnd(2, shape[0], 2))


def test_failed_cholesky():
    check_torch(lambda a: linalg.cholesky_ex(a), f32([[4, 0, 0], [2, -1, 0], [1, 3, 5]]))


def test_no_elements():
    check_torch(lambda a: (linalg.inv(a), linalg.det(a), linalg.svdvals(a), linalg.eigvalsh(a)), rnd(2, 0, 0))


def test_singular_matrix():
    a = f32([[1, 2, 3], [2, 4, 6], [0, 0, 0]])
    check_torch(lambda a: (linalg.det(a), *linalg.lu_factor_ex(a), linalg.matrix_rank(a), linalg.pinv(a)), a)


def test_complex_matrix():
    def several(real, imag):
        z = torch.complex(real, imag)
        return linalg.inv(z), linalg.solve(z, z.conj()), linalg.matrix_exp(z / 8), linalg.svdvals(z), linalg.eigvalsh(z)

    check_torch(several, regular(3, 3), rnd(3, 3, seed=1))


def rebuilt(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return u @ torch.diag_embed(s.tanh()) @ vh, (u * s.unsqueeze(-2)) @ vh, (u[..., :2] * s[..., None, :2]) @ vh[:, :2]


def nearest_rotation(a):
    u, _, v = torch.svd(a)
    turn = torch.stack([torch.ones(2), torch.ones(2), linalg.det(u @ v.mT)], -1)
    return (u * turn.unsqueeze(-2)) @ v.mT


def whitening(a):
    values, vectors = linalg.eigh(definite(a))
    return (vectors * values.rsqrt().unsqueeze(-2)) @ vectors.mT


@pytest.mark.parametrize(
    ("function", "shape"), [(rebuilt, (6, 3)), (rebuilt, (3, 6)), (nearest_rotation, (3, 3)), (whitening, (5, 5))]
)
def test_vectors_whose_signs_cancel(function, shape):
    check_torch(function, rnd(2, *shape))


def test_rotation_of_a_flat_shape():
    check_torch(nearest_rotation, rnd(2, 3, 3) * f32([1, 1, 0]))


@pytest.mark.parametrize(
    "use",
    [
        lambda u, v: u,
        lambda u, v: u @ v,
        lambda u, v: u.mT @ v,
        lambda u, v: u[:1] @ v[1:].mT,
        lambda u, v: u[..., :2] @ v[..., 1:].mT,
        lambda u, v: u @ v.flip(0).mT,
        lambda u, v: (u + 1) @ v.mT,
    ],
)
def test_vectors_whose_signs_matter_are_refused(use):
    with pytest.raises(onnxport.UnsupportedOpError, match="signs"):
        onnxport.export(lambda a: use(*torch.svd(a)[::2]), (torch.ones(2, 3, 3),), validate=False)
