"""Making, copying and converting tensors."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.pytorch.ops.table import RULES, result_dtype, to_result
from onnxport.patterns import indexing, shapes
from onnxport.patterns.graph import Builder, Size, Value


def _full(op: Builder, shape: list[Size], value: Any) -> Value:
    return shapes.fill(op, shape, to_result(op, value))


RULES.add(
    {
        "alias clone contiguous detach detach_copy lift_fresh lift_fresh_copy alias_copy positive "
        "_lazy_clone resolve_conj resolve_neg prims::clone prims::view_of": lambda op, x: x,
        "to _to_copy type_as prims::convert_element_type": lambda op, x, *_, copy=False: to_result(op, x),
        "prims::copy_strided prims::device_put": lambda op, x, _: x,
        "copy": lambda op, x, source: shapes.broadcast_to(op, to_result(op, source), op.shape(x)),
        "scalar_tensor prims::scalar_tensor": to_result,
        "full prims::full": _full,
        "zeros empty _efficientzerotensor prims::empty": lambda op, shape: _full(op, shape, 0),
        "empty_strided empty_permuted prims::empty_strided prims::empty_permuted": lambda op, shape, _: _full(
            op, shape, 0
        ),
        "ones": lambda op, shape: _full(op, shape, 1),
        "full_like fill prims::full_like prims::fill": lambda op, x, value: _full(op, op.shape(x), value),
        "zeros_like empty_like zero": lambda op, x: _full(op, op.shape(x), 0),
        "ones_like": lambda op, x: _full(op, op.shape(x), 1),
        "new_full": lambda op, x, shape, value: _full(op, shape, value),
        "new_zeros new_empty": lambda op, x, shape: _full(op, shape, 0),
        "new_ones": lambda op, x, shape: _full(op, shape, 1),
        "arange.default": lambda op, stop: shapes.arange(op, 0, stop, 1, result_dtype(op)),
        "arange.start arange.start_step": lambda op, start, stop, step=1: shapes.arange(
            op, start, stop, step, result_dtype(op)
        ),
        "prims::iota": lambda op, n, *, start, step: to_result(op, shapes.arange(op, 0, n) * step + start),
        "eye": lambda op, rows, columns=None: to_result(
            op, indexing.eye(op, rows, rows if columns is None else columns)
        ),
    }
)
