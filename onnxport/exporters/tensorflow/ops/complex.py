"""Complex tensors: making them, moving their elements, and arithmetic."""

from __future__ import annotations

import functools

from onnxport.exporters import complex_rules
from onnxport.exporters.lowering import import_families
from onnxport.exporters.tensorflow import ops
from onnxport.exporters.tensorflow.ops.table import COMPLEX_RULES, RULES, integer, integers
from onnxport.patterns import complex, linear, shapes
from onnxport.patterns import complex_functions as functions
from onnxport.patterns.complex import Complex
from onnxport.patterns.graph import Builder, Value

import_families(ops.__name__, ops.__path__)  # the rules for real tensors come first

complex_rules.derive(
    COMPLEX_RULES,
    RULES,
    "Reshape ExpandDims Squeeze BroadcastTo Transpose ConcatV2 Concat Pack Unpack Split SplitV Tile ReverseV2 Roll "
    "ReverseSequence Pad PadV2 MirrorPad SpaceToBatchND BatchToSpaceND DepthToSpace SpaceToDepth StridedSlice Slice "
    "Gather GatherV2 GatherNd ScatterNd TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorStridedSliceUpdate "
    "MatrixBandPart Diag DiagPart MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3 OneHot Select SelectV2 Fill ZerosLike "
    "StopGradient PreventGradient Snapshot DeepCopy EnsureShape IdentityN PlaceholderWithDefault Shape Size Rank "
    "Add AddV2 AddN Sub Neg BiasAdd Sum Mean Cumsum SegmentSum UnsortedSegmentSum DynamicPartition DynamicStitch",
)


def _matmul(op: Builder, a: Complex, b: Complex, transpose_a: bool, transpose_b: bool) -> Complex:
    product = functools.partial(linear.matmul, op, transpose_a=transpose_a, transpose_b=transpose_b)
    return complex.bilinear(product, a, b)


def _batch_matmul(op: Builder, a: Complex, b: Complex, adj_x: bool, adj_y: bool) -> Complex:
    return _matmul(op, a.conjugate() if adj_x else a, b.conjugate() if adj_y else b, adj_x, adj_y)


def _conjugate_transpose(op: Builder, z: Complex, perm: Value) -> Complex:
    return z.map(lambda part: shapes.transpose(op, part, integers(op, perm))).conjugate()


def _divide_or_zero(op: Builder, a: Complex, b: Complex) -> Complex:
    return complex.where(op, functions.is_nonzero(op, b), a / b, complex.of(op, 0, a.dtype))


COMPLEX_RULES.add(
    {function.__name__.capitalize(): function for function in functions.ELEMENTWISE}
    | {
        "Sign": functions.sign,
        "Angle": functions.angle,
        "Complex": complex.join,
        "Real": lambda op, z: z.real,
        "Imag": lambda op, z: z.imag,
        "Conj": lambda op, z: z.conjugate(),
        "ConjugateTranspose": _conjugate_transpose,
        "ComplexAbs": functions.magnitude,
        "Cast": lambda op, x: functions.convert(op, x, op.expected[0].dtype),
        "OnesLike": lambda op, z: complex.of(op, shapes.fill_like(op, z.real, 1), z.dtype),
        "Mul": lambda op, a, b: a * b,
        "Div RealDiv": lambda op, a, b: a / b,
        "DivNoNan": _divide_or_zero,
        "Inv": functions.reciprocal,
        "Rsqrt": lambda op, z: functions.reciprocal(op, functions.sqrt(op, z)),
        "Square": lambda op, z: z * z,
        "SquaredDifference": lambda op, a, b: (a - b).conjugate() * (a - b),
        "Pow": functions.power,
        "Equal": lambda op, a, b, incompatible_shape_error: functions.equal(op, a, b),
        "NotEqual": lambda op, a, b, incompatible_shape_error: op.Not(functions.equal(op, a, b)),
        "MatMul": _matmul,
        "BatchMatMul BatchMatMulV2 BatchMatMulV3": _batch_matmul,
        "Einsum": lambda op, operands, equation: functions.einsum(op, equation, operands),
        "Prod": lambda op, z, axes, keep_dims: functions.product(op, z, integers(op, axes), keep_dims),
        "Cumprod": lambda op, z, axis, exclusive, reverse: functions.cumprod(
            op, z, integer(op, axis), exclusive=exclusive, reverse=reverse
        ),
    }
)
