"""Python's arithmetic on sizes and on numbers taken out of tensors."""

from __future__ import annotations

from typing import Any

from onnxport import dtypes
from onnxport.exporters.pytorch.ops.table import RULES, promoted, to_dtype, to_result
from onnxport.patterns import arithmetic, division, shapes
from onnxport.patterns.graph import Builder, Value
from onnxport.registry import Rule


def _comparison(op_type: str) -> Rule:
    def rule(op: Builder, a: Any, b: Any) -> Value:
        is_float = any(x.is_float if isinstance(x, Value) else isinstance(x, float) for x in (a, b))
        return op.emit(op_type, *(to_dtype(op, x, dtypes.FLOAT64 if is_float else dtypes.INT64) for x in (a, b)))[0]

    return rule


RULES.add(
    {
        "sym_size": lambda op, x, dim: op.dim(x, dim),
        "sym_numel": lambda op, x: shapes.product(op.shape(x)),
        "item _local_scalar_dense is_nonzero": lambda op, x: to_result(op, shapes.reshape(op, x, [])),
        "python::eq": _comparison("Equal"),
        "python::ne": lambda op, a, b: op.Not(_comparison("Equal")(op, a, b)),
        "python::lt": _comparison("Less"),
        "python::le": _comparison("LessOrEqual"),
        "python::gt": _comparison("Greater"),
        "python::ge": _comparison("GreaterOrEqual"),
        "python::sym_float python::sym_int python::trunc python::pos": to_result,
        "python::floor": lambda op, x: to_result(op, op.Floor(x)),
        "python::ceil": lambda op, x: to_result(op, op.Ceil(x)),
        "python::round": lambda op, x: to_result(op, op.Round(x)),
        "python::sym_ite": lambda op, test, a, b: op.Where(test, to_result(op, a), to_result(op, b)),
        "python::sym_sum": lambda op, terms: sum(terms),
    }
)
RULES.rename(
    {
        "python::add": "Add",
        "python::sub": "Sub",
        "python::mul": "Mul",
        "python::truediv": "Div",
        "python::neg": "Neg",
        "python::abs": "Abs",
        "python::sym_max": "Max",
        "python::sym_min": "Min",
        "python::sym_not": "Not",
        "python::sym_sqrt python::_sym_sqrt": "Sqrt",
        "python::and_": "BitwiseAnd",
        "python::or_": "BitwiseOr",
    },
    promoted,
)
RULES.add(
    {
        "python::floordiv": lambda op, a, b: division.floor_div(op, a, b, by_remainder=True),
        "python::mod": division.floor_mod,
        "python::pow": arithmetic.power,
    },
    promoted,
)
