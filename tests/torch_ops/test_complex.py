"""Complex tensors and Fourier transforms."""

import numpy as np
import pytest
import torch
from support import check_torch, op_counts, rnd
from torch import fft
from torch.nn import functional


def of_complex(function):
    return lambda *pairs: function(*map(torch.view_as_complex, pairs))


FUNCTIONS = {
    "arithmetic": lambda a, b: (a + b, a - 2, 1j - a, a * b, a * b.real, 2j * a.imag, a / (b + 5), 3 / (a + 5), -a),
    "alpha": lambda a, b: (torch.add(a, b, alpha=2j), torch.sub(a.real, b, alpha=3)),
    "parts": lambda a, b: (a.abs(), a.angle(), a.conj() * b, a.conj().imag, a.sgn(), torch.polar(a.real, b.imag)),
    "powers": lambda a, b: (a**2, a**3, a.sqrt(), a.exp(), a.log(), a.log1p(), a.expm1(), (a + 0.1) ** 0.3),
    "trigonometry": lambda a, b: (a.sin(), a.cos(), a.tan(), a.sinh(), a.cosh(), a.tanh()),
    "comparison": lambda a, b: (a == b, a != 1, a.isnan(), a.isfinite(), a.to(torch.bool), a.to(torch.complex128)),
    "moves": lambda a, b: (a.T, a.mH, a[1:, ::2], a.reshape(-1), a.flip(0), a[[2, 0]], a.tril(), *a.split(3, 1)),
    "joins": lambda a, b: (torch.cat([a, b.real]), torch.stack([a, b], 1), functional.pad(a, (1, 2), value=3.0)),
    "choices": lambda a, b: (torch.where(a.real > 0, a, 2.0), a.masked_fill(b.imag > 0, 1j), a[b.real > 0]),
    "fills": lambda a, b: (torch.zeros_like(a), torch.ones_like(a), torch.full_like(a, 2 - 1j), a.new_ones(2)),
    "products": lambda a, b: (a @ b.T, torch.einsum("ij,kj,ik->k", a, b, a[:, :3]), a.prod(1), a.cumprod(0)),
    "sums": lambda a, b: (a.sum(), a.mean(1), a.cumsum(0), a.var(1), torch.linalg.norm(a, dim=0)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name):
    check_torch(of_complex(FUNCTIONS[name]), rnd(3, 4, 2), rnd(3, 4, 2, seed=1))


def test_inverse_functions_off_their_cuts():
    def inverses(x):
        z = torch.complex(x, x.abs() / 2 + 0.25) * torch.tensor([1, -1, 1j, -1j])
        z = z + (0.013 + 0.007j)
        return z.asin(), z.acos(), z.atan(), z.asinh(), z.acosh(), z.atanh()

    check_torch(inverses, rnd(5, 1))


def test_complex_weights_at_dynamic_sizes():
    class Rotary(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("turns", torch.polar(torch.ones(512, 2), torch.from_numpy(rnd(512, 2))))
            self.mix = torch.nn.Parameter(torch.view_as_complex(torch.from_numpy(rnd(2, 3, 2))))

        def forward(self, x):
            z = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2)) * self.turns[: x.shape[1]]
            return torch.view_as_real(torch.einsum("bti,io->bto", z, self.mix)).flatten(2)

    check_torch(Rotary().eval(), rnd(2, 5, 4), more=[[rnd(3, 9, 4)]], dynamic={0: {0: "b", 1: "t"}})


def test_write_into_a_slice():
    def filtered(x, weight):
        spectrum = torch.zeros(2, 5, dtype=torch.complex64)
        spectrum[:, :3] = fft.rfft(x)[:, :3] * torch.view_as_complex(weight)
        return fft.irfft(spectrum)

    check_torch(filtered, rnd(2, 8), rnd(3, 2))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [1, 7, 16, 400, 1000])
def test_lengths(length, dtype):
    def transforms(x):
        z = torch.view_as_complex(x)
        return fft.fft(z), fft.ifft(z), fft.rfft(z.real), fft.irfft(z, length), fft.ihfft(z.imag), fft.hfft(z, length)

    check_torch(transforms, rnd(2, length, 2, dtype=dtype))


@pytest.mark.parametrize("norm", [None, "ortho", "forward"])
def test_several_axes(norm):
    def transforms(x):
        return (
            fft.fftn(x, norm=norm),
            fft.ifft2(x, (5, 2), (0, 2), norm),
            fft.rfftn(x, (2, 9), norm=norm),
            fft.irfft2(x, norm=norm),
            fft.hfftn(fft.ihfftn(x, norm=norm), (3, 5, 7)),
            fft.fftshift(fft.fft(x, dim=0)),
        )

    check_torch(transforms, rnd(3, 4, 6))


@pytest.mark.parametrize("opset", [18, 20, 23])
def test_dynamic_length(opset):
    def transforms(x):
        return fft.rfft(x), fft.irfft(fft.rfft(x), x.shape[0]), fft.ifft(x, 12), fft.fft(x, 2 * x.shape[0])

    check_torch(transforms, rnd(10), more=[[rnd(n)] for n in (3, 16, 16001)], dynamic={0: {0: "n"}}, opset=opset)


def test_phase_of_the_real_frequencies():
    x = -np.abs(rnd(4, 16)) * (1 + np.arange(16) % 2 * -0.9).astype("float32")
    result = check_torch(lambda x: fft.rfft(x).angle(), x)
    assert op_counts(result)["DFT"] == 1


@pytest.mark.parametrize(
    "options",
    [{}, {"center": False}, {"normalized": True, "win_length": 9}, {"onesided": False, "hop_length": 5}],
    ids=str,
)
def test_short_time(options):
    window = torch.linspace(0.5, 1, options.get("win_length", 12))

    def there_and_back(x):
        z = torch.stft(x, 12, window=window, return_complex=True, **options)
        return z, torch.istft(z * (1 + 1j), 12, window=window, **options)

    check_torch(there_and_back, rnd(2, 40))
    check_torch(there_and_back, rnd(2, 40), more=[[rnd(3, 77)]], dynamic={0: {0: "b", 1: "t"}})


@pytest.mark.filterwarnings("ignore:The length of signal")
@pytest.mark.parametrize("length", [10, 40])
def test_inverse_short_time_with_a_length(length):
    window = torch.hamming_window(8)
    check_torch(of_complex(lambda z: torch.istft(z, 8, 3, window=window, length=length)), rnd(5, 7, 2))
