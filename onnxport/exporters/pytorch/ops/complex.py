"""Complex tensors: making them, moving their elements, and arithmetic."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from onnxport import dtypes
from onnxport.exporters import complex_rules
from onnxport.exporters.lowering import import_families
from onnxport.exporters.pytorch import ops
from onnxport.exporters.pytorch.ops.table import COMPLEX_RULES, RULES, all_if_empty, result_dtype
from onnxport.patterns import arithmetic, complex, indexing, linear, reductions, shapes
from onnxport.patterns import complex_functions as functions
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Value
from onnxport.registry import Rule

import_families(ops.__name__, ops.__path__)  # the rules for real tensors come first

_LINEAR = {
    "alias alias_copy clone contiguous detach detach_copy lift_fresh lift_fresh_copy positive resolve_conj resolve_neg "
    "view.default reshape _unsafe_view view_copy.default view_as reshape_as flatten unflatten unsqueeze unsqueeze_copy "
    "squeeze squeeze_copy expand expand_copy expand_as broadcast_to permute permute_copy transpose transpose_copy "
    "t t_copy numpy_T split split_copy unsafe_split split_with_sizes split_with_sizes_copy chunk unsafe_chunk "
    "unbind unbind_copy repeat tile flip roll slice slice_copy select select_copy narrow index _unsafe_index "
    "index_select gather take masked_select tril triu diagonal diagonal_copy unfold unfold_copy as_strided "
    "repeat_interleave.self_int repeat_interleave.self_Tensor reflection_pad1d reflection_pad2d reflection_pad3d "
    "replication_pad1d replication_pad2d replication_pad3d pixel_shuffle sym_size sym_numel "
    "zeros zeros_like new_zeros empty empty_like new_empty empty_strided empty_permuted zero "
    "prims::clone prims::view_of prims::reshape prims::transpose prims::squeeze prims::broadcast_in_dim prims::rev": [],
    "cat concat concatenate stack sum mean cumsum scalar_tensor prims::cat prims::sum": [0],
    "copy full full_like fill slice_scatter select_scatter": [1],
    "where.self where.ScalarSelf where.ScalarOther where.Scalar prims::where": [1, 2],
    "masked_fill constant_pad_nd new_full masked_scatter put index_put _unsafe_index_put": [2],
    "pad scatter_add index_copy": [3],
}
"""Ops that treat both parts alike, and the positions of the operands that they convert to the result's dtype."""

for _names, _data in _LINEAR.items():
    complex_rules.derive(COMPLEX_RULES, RULES, _names, _data)


def _to_result(op: Builder, x: Any) -> Complex:
    return complex.of(op, x, result_dtype(op))


def _promoted(rule: Rule) -> Rule:
    @functools.wraps(rule)
    def wrapper(op: Builder, *operands: Any, **options: Any) -> Any:
        return rule(op, *(_to_result(op, x) for x in operands), **options)

    return wrapper


def _factor(op: Builder, x: Any) -> Complex | Value:
    """A real factor stays real, which halves the work."""
    z = _to_result(op, x)
    return z.real if isinstance(x, Value | int | float) else z


def _multiply(op: Builder, a: Any, b: Any) -> Complex:
    if not isinstance(a, Complex):
        a, b = b, a
    return _to_result(op, a) * _factor(op, b)


def _weighted(op: Builder, x: Any, alpha: Any) -> Complex:
    return _to_result(op, x) * _factor(op, alpha)


def _equal(op: Builder, a: Any, b: Any) -> Value:
    tensors = [x for x in (a, b) if isinstance(x, Complex | Value)]
    deciding = [x for x in tensors if x.rank] or tensors
    is_wide = any(x.dtype in (dtypes.COMPLEX128, dtypes.FLOAT64) for x in deciding)
    dtype = dtypes.COMPLEX128 if is_wide else dtypes.COMPLEX64
    return functions.equal(op, complex.of(op, a, dtype), complex.of(op, b, dtype))


def _norm(op: Builder, z: Complex, order: float, dim: Any, keep: bool) -> Value:
    sizes = op.cast(functions.magnitude(op, z), result_dtype(op))
    return reductions.norm(op, sizes, order, all_if_empty(dim), keep)


def _variance(op: Builder, z: Complex, dim: Any, *, correction: float | None, keepdim: bool) -> Value:
    degrees = 1 if correction is None else correction
    return operator.add(*(reductions.variance(op, x, all_if_empty(dim), keepdim, degrees) for x in (z.real, z.imag)))


def _ones(op: Builder, shape: Any) -> Complex:
    return _to_result(op, shapes.fill(op, shape, 1))


def _shape(op: Builder, x: Complex | Value) -> Any:
    return op.shape(x.real if isinstance(x, Complex) else x)


COMPLEX_RULES.add(
    {
        "complex": complex.join,
        "polar": functions.polar,
        "view_as_complex view_as_complex_copy": complex.from_pairs,
        "view_as_real view_as_real_copy": complex.to_pairs,
        "real prims::real": lambda op, z: z.real,
        "imag prims::imag": lambda op, z: z.imag,
        "conj _conj _conj_copy conj_physical _conj_physical prims::conj prims::conj_physical": lambda op, z: (
            z.conjugate()
        ),
        "to _to_copy type_as prims::convert_element_type": lambda op, x, *_, copy=False: functions.convert(
            op, x, result_dtype(op)
        ),
        "ones": _ones,
        "ones_like": lambda op, x: _ones(op, _shape(op, x)),
        "new_ones": lambda op, x, shape: _ones(op, shape),
        "eye": lambda op, n, m=None: _to_result(op, indexing.eye(op, n, n if m is None else m)),
        "abs prims::abs": functions.magnitude,
        "angle": functions.angle,
        "add.Tensor add.Scalar": lambda op, a, b, alpha: _to_result(op, a) + _weighted(op, b, alpha),
        "sub.Tensor sub.Scalar": lambda op, a, b, alpha: _to_result(op, a) - _weighted(op, b, alpha),
        "rsub": lambda op, a, b, alpha: _to_result(op, b) - _weighted(op, a, alpha),
        "mul prims::mul": _multiply,
        "div.Tensor div.Scalar true_divide prims::div": lambda op, a, b: _to_result(op, a) / _factor(op, b),
        "eq": _equal,
        "ne": lambda op, a, b: op.Not(_equal(op, a, b)),
        "isnan": lambda op, z: op.Or(op.IsNaN(z.real), op.IsNaN(z.imag)),
        "isinf": lambda op, z: op.Or(op.IsInf(z.real), op.IsInf(z.imag)),
        "isfinite": lambda op, z: op.And(arithmetic.is_finite(op, z.real), arithmetic.is_finite(op, z.imag)),
        "matmul mm bmm mv dot": lambda op, a, b: complex.bilinear(functools.partial(linear.matmul, op), a, b),
        "einsum": lambda op, equation, operands, *, path: functions.einsum(
            op, equation, [_to_result(op, x) for x in operands]
        ),
        "prod": lambda op, z, dim=None, keepdim=False: functions.product(
            op, _to_result(op, z), all_if_empty(dim), keepdim
        ),
        "cumprod": lambda op, z, dim: functions.cumprod(op, _to_result(op, z), dim),
        "linalg_vector_norm": _norm,
        "var.correction": _variance,
        "prims::var": lambda op, z, dims, correction: _variance(op, z, dims, correction=correction, keepdim=False),
        "nonzero": lambda op, z: indexing.nonzero(op, functions.is_nonzero(op, z)),
    }
)
COMPLEX_RULES.add(
    {function.__name__: function for function in functions.ELEMENTWISE}
    | {
        "neg _neg_view prims::neg": lambda op, z: -z,
        "prims::add": lambda op, a, b: a + b,
        "prims::sub": lambda op, a, b: a - b,
        "sgn": functions.sign,
        "exp2": lambda op, z: functions.exp(op, z * math.log(2)),
        "rsqrt": lambda op, z: functions.reciprocal(op, functions.sqrt(op, z)),
        "square": lambda op, z: z * z,
        "pow": functions.power,
        "log2": lambda op, z: functions.log(op, z) / math.log(2),
        "log10": lambda op, z: functions.log(op, z) / math.log(10),
    },
    _promoted,
)
COMPLEX_RULES.add({"scatter.src scatter.value": complex_rules.by_parts(RULES["scatter"], [3])})
RULES.add({"_neg_view": lambda op, x: -x})


@RULES("angle")
def angle_of_real(op: Builder, x: Value) -> Value:
    x = op.cast(x, result_dtype(op))
    return op.Where(op.IsNaN(x), x, op.cast(op.Less(x, 0), x.dtype) * math.pi)
