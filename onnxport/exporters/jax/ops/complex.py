"""Complex numbers and Fourier transforms."""

from __future__ import annotations

import functools
from typing import Any

from onnxport.exporters import complex_rules
from onnxport.exporters.jax import ops
from onnxport.exporters.jax.ops import layers
from onnxport.exporters.jax.ops.table import COMPLEX_RULES, RULES
from onnxport.exporters.lowering import import_families
from onnxport.patterns import complex, fourier
from onnxport.patterns import complex_functions as functions
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Size

import_families(ops.__name__, ops.__path__)  # the rules for real tensors come first

complex_rules.derive(
    COMPLEX_RULES,
    RULES,
    "add add_any sub neg copy stop_gradient reshape squeeze broadcast_in_dim transpose rev concatenate stack unstack "
    "split tile pad slice dynamic_slice dynamic_update_slice select_n reduce_sum cumsum scatter scatter-add",
)


def _fft(op: Builder, x: Any, fft_type: str, fft_lengths: list[Size]) -> Any:
    axes = list(range(x.rank - len(fft_lengths), x.rank))
    if fft_type == "rfft":
        return fourier.from_real(op, x, axes, fft_lengths, "none")
    if fft_type == "irfft":
        return fourier.to_real(op, x, axes, fft_lengths, "length")
    return fourier.transform(
        op, x, axes, fft_lengths, "length" if fft_type == "ifft" else "none", inverse=fft_type == "ifft"
    )


def _gather(op: Builder, z: Complex, starts: Any, fill_value: Any, **layout: Any) -> Complex:
    layout = {name: layout[name] for name in ("dimension_numbers", "slice_sizes", "mode")}
    parts = ((z.real, (fill_value or 0).real), (z.imag, (fill_value or 0).imag))
    return Complex(*(RULES["gather"](op, part, starts, fill_value=fill, **layout) for part, fill in parts))


def _dot(op: Builder, a: Complex, b: Complex, dimension_numbers: Any) -> Complex:
    with complex_rules.expecting_parts(op):
        return complex.bilinear(functools.partial(layers.dot_general, op, dimension_numbers=dimension_numbers), a, b)


COMPLEX_RULES.add(
    {name: getattr(functions, name) for name in "exp expm1 log log1p sqrt sin cos tan sinh cosh tanh sign".split()}
    | {
        "complex": complex.join,
        "real": lambda op, z: z.real,
        "imag": lambda op, z: z.imag,
        "conj": lambda op, z, input_dtype: complex.of(op, z, op.expected[0].dtype).conjugate(),
        "abs": functions.magnitude,
        "convert_element_type": lambda op, x: functions.convert(op, x, op.expected[0].dtype),
        "mul": lambda op, a, b: a * b,
        "div": lambda op, a, b: a / b,
        "square": lambda op, z: z * z,
        "pow": lambda op, a, b: functions.power(op, a, complex.of(op, b, a.dtype)),
        "integer_pow": lambda op, z, y: functions.power(op, z, complex.of(op, y, z.dtype)),
        "eq": functions.equal,
        "ne": lambda op, a, b: op.Not(functions.equal(op, a, b)),
        "gather": _gather,
        "dot_general": _dot,
        "fft": _fft,
    }
)
