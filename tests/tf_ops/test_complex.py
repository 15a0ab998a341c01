"""Complex tensors and Fourier transforms."""

import pytest
import tensorflow as tf
from support import check_tf, rnd
from tensorflow import signal


def of_complex(function):
    return lambda *pairs: function(*(tf.complex(x[..., 0], x[..., 1]) for x in pairs))


FUNCTIONS = {
    "arithmetic": lambda a, b: (a + b, a - 2, a * b, a / (b + 5), -a, tf.square(a), tf.math.divide_no_nan(a, b)),
    "parts": lambda a, b: (tf.abs(a), tf.math.angle(a), tf.math.conj(a), tf.sign(a), tf.cast(a, tf.complex128)),
    "powers": lambda a, b: (tf.exp(a), tf.math.log(a), tf.sqrt(a), a**2, tf.tanh(a), tf.sin(a)),
    "moves": lambda a, b: (tf.linalg.adjoint(a), a[1:, ::2], tf.gather(a, [2, 0]), tf.pad(a, [[1, 0], [0, 2]])),
    "joins": lambda a, b: (tf.concat([a, b], 0), *tf.split(a, 2, 1), tf.where(tf.math.real(a) > 0, a, b), a == b),
    "products": lambda a, b: (tf.matmul(a, b, adjoint_b=True), tf.einsum("ij,kj->ik", a, b), tf.reduce_prod(a, 0)),
    "sums": lambda a, b: (tf.reduce_sum(a), tf.reduce_mean(a, 1), tf.cumsum(a), tf.ones_like(a), tf.zeros_like(a)),
    "transforms": lambda a, b: (signal.fft(a), signal.ifft2d(a), signal.irfft(a), signal.irfft2d(b, [3, 5])),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name):
    check_tf(of_complex(FUNCTIONS[name]), rnd(3, 4, 2), rnd(3, 4, 2, seed=1))


def test_real_transforms():
    def transforms(x):
        return signal.rfft(x, [4]), signal.rfft2d(x, [6, 9]), signal.irfft3d(signal.rfft3d(x)), signal.dct(x)

    check_tf(transforms, rnd(3, 4, 6))


@pytest.mark.parametrize("fft_length", [20, 32])
def test_short_time(fft_length):
    def there_and_back(x):
        z = signal.stft(x, 20, 8, fft_length)
        return z, signal.inverse_stft(z, 20, 8, fft_length)

    check_tf(there_and_back, rnd(2, 100), more=[[rnd(1, 171)]], dynamic={0: {0: "b", 1: "t"}})
