"""Dtypes that ONNX or onnxruntime has no exact kernel for. The builder sends every node through here.

A gap is closed by another formula, else by an exact cast around the op, else by computing float64 in
float32. That last step is named in the report.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns.graph import Builder, NoPattern, Value
from onnxport.patterns.graph.schemas import Schema, tensor_dtypes
from onnxport.patterns.kernels import booleans, floats, integers, strings

_WIDER = (dtypes.UINT8, dtypes.INT32, dtypes.INT64, dtypes.UINT64, dtypes.FLOAT32, dtypes.FLOAT64)

_SAME_BITS = frozenset("BitShift CumSum Einsum MatMul Neg NonZero OneHot Pad Trilu Where".split())
"""Ops that give the same bits for int64 as for uint64."""

_DEFINED_AS_FUNCTIONS = frozenset(
    "Attention GroupNormalization HardSwish Mish RMSNormalization RotaryEmbedding".split()
)
"""onnxruntime expands these into other ops, of which some take only float32."""


def close_gap(
    op: Builder, schema: Schema, operands: Sequence[Value | None], attrs: dict[str, Any], count: int
) -> list[Value] | None:
    """The results of an op by another route, or None if it runs as it is."""
    op_type = schema.definition.name
    first = operands[0] if operands else None
    if first and first.dtype in dtypes.INTEGERS and op_type in integers.INEXACT:
        return [integers.INEXACT[op_type](op, *operands, **attrs)]
    if first and first.dtype == dtypes.STRING and op_type == "Gather" and not strings.is_last_axis(first, **attrs):
        return [strings.gather(op, first, operands[1], **attrs)]
    for position, operand in enumerate(operands):
        variable = schema.input_type(position)
        if operand is None or operand.dtype in (
            usable := _usable(op_type, op.opset, variable, schema.allowed[variable])
        ):
            continue
        dtype = operand.dtype
        formulas = booleans.FORMULAS if dtype == dtypes.BOOL else integers.FORMULAS if dtype in dtypes.INTEGERS else {}
        formulas = floats.FORMULAS if dtype == dtypes.FLOAT64 else formulas
        if op_type in formulas:
            return [formulas[op_type](op, *operands, **attrs)]
        if dtype == dtypes.UINT64 and op_type in integers.ORDERED:
            return integers.in_signed_order(op, op_type, operands, attrs, count)
        stand_in = _stand_in(op, op_type, dtype, usable)
        moved = [
            v and (op.cast(v, stand_in) if schema.input_type(i) == variable else v) for i, v in enumerate(operands)
        ]
        results = op.emit(op_type, *moved, outputs=count, **attrs)
        return [op.cast(v, dtype) if schema.output_type(i) == variable else v for i, v in enumerate(results)]
    return None


def _stand_in(op: Builder, op_type: str, dtype: DType, usable: frozenset[DType]) -> DType:
    for wider in _WIDER:
        if wider in usable and dtypes.holds(wider, dtype):
            return wider
    twin = {dtypes.UINT64: dtypes.INT64, dtypes.INT64: dtypes.UINT64}.get(dtype)
    if twin in usable and op_type in _SAME_BITS:
        return twin
    if dtype == dtypes.FLOAT64 and dtypes.FLOAT32 in usable:
        op.narrowed.setdefault(op_type, op.origin)
        return dtypes.FLOAT32
    raise NoPattern(f"onnxruntime cannot run {op_type} on {dtypes.word(dtype)}")


@cache
def _usable(op_type: str, opset: int, variable: str, allowed: frozenset[DType]) -> frozenset[DType]:
    listed = [
        types[variable] for first, last, types in _kernels()[op_type] if first <= opset <= last and variable in types
    ]
    if not listed and op_type not in _DEFINED_AS_FUNCTIONS:
        return allowed
    runnable = tensor_dtypes([name for names in listed for name in names]) or frozenset({dtypes.FLOAT32})
    if dtypes.FLOAT32 in runnable:  # onnxruntime casts float16 by itself on a CPU, and a GPU can run it as it is
        runnable |= {dtypes.FLOAT16}
    return allowed & (runnable if listed else runnable | (allowed - dtypes.FLOATS))


@cache
def _kernels() -> dict[str, list[tuple[int, int, dict[str, list[str]]]]]:
    from onnxruntime.capi._pybind_state import get_all_opkernel_def

    table = defaultdict(list)
    for kernel in get_all_opkernel_def():
        if not kernel.domain and kernel.provider == "CPUExecutionProvider":
            first, last = kernel.version_range
            table[kernel.op_name].append((first, last, kernel.type_constraints))
    return table
