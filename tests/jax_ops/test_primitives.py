"""JAX's primitives, with its rules for what is out of range."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import check_jax, f32, i32, rnd

import onnxport

OUTSIDE = [i32([7, -9, 2]), i32([-1, 4, 4])]


def check(function, *inputs, **options):
    return check_jax(jax.jit(function), *inputs, **options)


@pytest.mark.parametrize("mode", [None, "clip", "fill"])
def test_gather(mode):
    def read(x, i):
        at = [i, (slice(None), i), (i, i), (i[:, None], slice(1, 3), i), (slice(None, None, 2), None, i[0])]
        return [x.at[index].get(mode=mode) for index in at], jax.vmap(lambda row, j: row.at[j].get(mode=mode))(x[:3], i)

    check(read, rnd(4, 5, 3), i32([0, 2, 1]), more=[(rnd(4, 5, 3), i) for i in OUTSIDE], exact=True)


@pytest.mark.parametrize("mode", [None, "clip"])
@pytest.mark.parametrize("how", ["set", "add", "subtract", "multiply", "min", "max"])
def test_scatter(mode, how):
    def write(x, i, v):
        def update(x, index, values):
            return getattr(x.at[index], how)(values, mode=mode)

        rows = jax.vmap(update)(x[:3], i, v)
        return (
            update(x, i, v[:, None]),
            update(x, (slice(1, 3), i), v),
            update(x, (i, i), v),
            update(x, slice(1, None, 2), 2),
            rows,
        )

    check(write, rnd(4, 5), i32([0, 2, 1]), rnd(3), more=[(rnd(4, 5), i, rnd(3)) for i in OUTSIDE])


def test_dynamic_slices_move_inside():
    def move(x, i):
        return (
            lax.dynamic_slice(x, (i[0], i[1]), (2, 3)),
            lax.dynamic_update_slice(x, -x[:2, :1], (i[0], i[2])),
            jnp.take_along_axis(x, i[None], 1),
        )

    check(move, rnd(4, 5), i32([0, 2, 1]), more=[(rnd(4, 5), i) for i in OUTSIDE], exact=True)


def test_integers_and_casts():
    def compute(a, b, x):
        divided = a // b, a % b, lax.div(a, b), lax.rem(a, b), a << b, a >> b, lax.shift_right_logical(a, b), a**3
        return divided, x.astype(jnp.int32), x.astype(jnp.uint8), jnp.floor_divide(x % 99, 0.1)

    edges = i32([-7, 7, -(2**31), 5, -1]), i32([2, -2, -1, 0, 31]), f32([np.nan, 3e9, -3e9, -1.5, 1])
    check(compute, i32([9] * 5), i32([4] * 5), rnd(5), more=[edges], exact=True)


def test_a_64_bit_input_is_narrowed_as_jax_narrows_it():
    result = check(lambda x: x + 1, np.array([2**40 + 3, 2]), exact=True)
    assert (result.inputs[0].dtype, result.outputs[0].dtype) == ("int64", "int32")


def test_control_flow():
    def flow(x, n):
        def step(carry, row):
            carry = lax.cond(row.sum() > 0, lambda c: c * 0.5 + row, lambda c: c - 1, carry)
            return carry, carry * 2

        scans = [lax.scan(step, x[0], x, reverse=reverse) for reverse in (False, True)]
        halved = jax.vmap(lambda v: lax.while_loop(lambda v: v > 0.1, lambda v: v / 2, v))(x[0])
        return (
            scans,
            halved,
            lax.fori_loop(0, n, lambda i, v: v + i, x),
            lax.switch(n - 1, [jnp.sin, jnp.cos, jnp.negative], x),
        )

    check(flow, rnd(4, 3), i32(2), dynamic={0: {0: "t"}}, more=[(rnd(1, 3), i32(0)), (rnd(6, 3), i32(9))])


def test_gradients_and_custom_derivatives():
    @jax.custom_vjp
    def doubled_back(x):
        return x

    doubled_back.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))

    def loss(x, kernel, ids):
        y = jax.nn.relu(lax.conv_general_dilated(doubled_back(x), kernel, (2, 1), "SAME", feature_group_count=2))
        y = lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 1, 2), "VALID")
        y = lax.reduce_window(y, 0.0, lax.add, (1, 1, 2, 1), (1, 1, 2, 1), "SAME")
        return jax.nn.log_softmax(jax.checkpoint(jnp.tanh)(y).reshape(2, -1))[:, ids].mean()

    check(jax.value_and_grad(loss, (0, 1)), rnd(2, 4, 7, 6), rnd(6, 2, 3, 2), i32([0, 3, 3]))


def test_general_windows():
    def windows(x, kernel):
        spread = lax.conv_general_dilated(x, kernel, (2,), [(-1, 3)], lhs_dilation=(3,), rhs_dilation=(2,))
        lowest = lax.reduce_window(x, jnp.inf, lax.min, (2, 2, 2), (1, 1, 2), "SAME", (1, 1, 2), (1, 1, 2))
        return spread, lowest, lax.pad(x, 9.0, [(0, 0, 0), (1, -1, 2), (-2, 0, 1)])

    check(windows, rnd(2, 3, 6), rnd(4, 3, 2))


def test_sorting_and_running_totals():
    def order(x, keys):
        running = [
            f(x, 1, reverse)
            for f in (lax.cumsum, lax.cumprod, lax.cummax, lax.cummin, lax.cumlogsumexp)
            for reverse in (False, True)
        ]
        return (
            jnp.sort(x),
            jnp.argsort(-x, 0),
            lax.top_k(x, 2),
            lax.sort((keys, x), num_keys=2),
            x.argmax(1),
            jnp.searchsorted(jnp.sort(x[0]), x),
            running,
        )

    check(order, rnd(3, 5), i32(rnd(3, 5) > 0))


def test_fourier_and_linear_algebra():
    def solve(a, b):
        spectrum, square = jnp.fft.rfft(a, 6), a @ a.T + jnp.eye(3)
        solved = (
            jnp.linalg.solve(square, b),
            jnp.linalg.inv(square),
            jnp.linalg.cholesky(square),
            jnp.linalg.slogdet(square),
        )
        return (
            spectrum,
            abs(jnp.fft.fft2(a) * 1j),
            jnp.fft.irfft(spectrum.conj()),
            solved,
            jnp.linalg.eigvalsh(square),
            jnp.linalg.pinv(square),
        )

    check(solve, rnd(3, 3), rnd(3), domains={0: (-3, 3)})
    check(
        jnp.linalg.solve,
        rnd(3, 3) + 4 * np.eye(3, dtype=np.float32),
        rnd(3),
        more=[(f32([[0, 1, 0], [2, 0, 0], [0, 0, 4]]), rnd(3))],
    )


def test_rsqrt_rounds_once_before_a_truncation():
    """2 / sqrt(1 + 1e-7) is just below 2."""
    result = onnxport.export(lambda x: (2 * lax.rsqrt(x)).astype(jnp.int32), f32([0.3, 5]), framework="jax")
    assert result(f32([1 + 1e-7, 0.2])).tolist() == [1, 4]
