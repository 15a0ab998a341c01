"""ONNX's operator definitions, in the form that the builder looks things up in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import onnx
import onnx_ir as ir

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns.graph.value import NoPattern


@dataclass(frozen=True)
class Schema:
    definition: onnx.defs.OpSchema
    inputs: tuple[str, ...]
    """The type variable of each input. The last one stands for any further inputs."""
    outputs: tuple[str, ...]
    allowed: Mapping[str, frozenset[DType]]
    attributes: Mapping[str, ir.AttributeType]

    def input_type(self, position: int) -> str:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def output_type(self, position: int) -> str:
        return self.outputs[min(position, len(self.outputs) - 1)]

    def attribute(self, name: str, value: Any) -> ir.Attr:
        if name not in self.attributes:
            raise NoPattern(f"ONNX's {self.definition.name} has no attribute {name!r} in this opset")
        kind = self.attributes[name]
        return ir.Attr(name, kind, _CONVERT[kind](value) if kind in _CONVERT else value)


_CONVERT: dict[ir.AttributeType, Any] = {
    ir.AttributeType.INT: int,
    ir.AttributeType.FLOAT: float,
    ir.AttributeType.INTS: lambda values: [int(v) for v in values],
    ir.AttributeType.FLOATS: lambda values: [float(v) for v in values],
    ir.AttributeType.TENSOR: ir.tensor,
}


def tensor_dtypes(names: Sequence[str]) -> frozenset[DType]:
    """The dtypes among type strings such as `tensor(float)`."""
    found = (dtypes.named(name[len("tensor(") : -1]) for name in names if name.startswith("tensor("))
    return frozenset(dtype for dtype in found if dtype is not None)


@cache
def schema(op_type: str, opset: int) -> Schema:
    if not onnx.defs.has(op_type, opset):
        later = onnx.defs.has(op_type)
        raise NoPattern(
            f"ONNX has no {op_type} " + (f"in opset {opset}: choose a later opset" if later else "operator")
        )
    definition: Any = onnx.defs.get_schema(op_type, opset)
    return Schema(
        definition,
        tuple(formal.type_str for formal in definition.inputs),
        tuple(formal.type_str for formal in definition.outputs),
        {formal.type_str: tensor_dtypes(list(formal.types)) for formal in definition.inputs},
        {name: ir.AttributeType[formal.type.name] for name, formal in definition.attributes.items()},
    )


UNARY = frozenset(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid "
    "HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh "
    "Softplus Softsign Sqrt Tan Tanh ThresholdedRelu".split()
)
COMPARISONS = frozenset("Equal Greater GreaterOrEqual Less LessOrEqual".split())
ELEMENTWISE = (
    UNARY
    | COMPARISONS
    | frozenset(
        "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Clip Div Max Min Mod Mul Or Pow PRelu Sub Where Xor".split()
    )
)
REDUCTIONS = frozenset(
    "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare".split()
)
RANDOM = frozenset("Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike".split())
