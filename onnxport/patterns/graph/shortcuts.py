"""Nodes that need not be built: each rule returns an equal value, or None to build the node."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.patterns.graph import schemas
from onnxport.patterns.graph.value import Value

if TYPE_CHECKING:
    from onnxport.patterns.graph.builder import Builder


def _is(value: Value, number: float, beside: Value) -> bool:
    """Whether `value` is the constant `number`, in a shape that leaves the shape of `beside` alone."""
    return value.scalar == number and (value.rank == 0 or value.rank <= len(beside.known_dims or ()))


def _neutral(number: float, commutes: bool) -> Callable[..., Value | None]:
    def rule(op: Builder, a: Value, b: Value) -> Value | None:
        return a if _is(b, number, a) else b if commutes and _is(a, number, b) else None

    return rule


def _add(op: Builder, a: Value, b: Value) -> Value | None:
    if a.is_float:  # -0.0 + 0.0 is 0.0
        return None
    inner = a.made_by("Add")
    if inner and b.scalar is not None and inner.operands[1].scalar is not None:
        return inner.operands[0] + (inner.operands[1] + b)
    return _neutral(0, commutes=True)(op, a, b)


def _sub(op: Builder, a: Value, b: Value) -> Value | None:
    if a.dtype in dtypes.SIGNED and b.scalar is not None and a.made_by("Add"):
        return a + -b
    return a if _is(b, 0, a) else None


def _cast(op: Builder, x: Value, to: DType) -> Value | None:
    if x.dtype == to:
        return x
    if inner := x.made_by("Cast"):
        source = inner.operands[0]
        same_kind = source.dtype == to or source.is_float == x.is_float
        if same_kind and dtypes.holds(x.dtype, source.dtype):
            return op.cast(source, to)
    return None


def _transpose(op: Builder, x: Value, perm: list[int] | None = None) -> Value | None:
    if perm is None:
        return op.Transpose(x, perm=list(reversed(range(x.rank))))
    if list(perm) == sorted(perm):
        return x
    inner = x.made_by("Transpose")
    return op.Transpose(inner.operands[0], perm=[inner.attrs["perm"][axis] for axis in perm]) if inner else None


def _undoes(op_type: str) -> Callable[..., Value | None]:
    def rule(op: Builder, x: Value, axes: Value | None = None) -> Value | None:
        inner = x.made_by(op_type)
        return inner.operands[0] if inner and inner.operands[-1] is axes else None

    return rule


def _keep_reduced(op: Builder, x: Value, axes: Value) -> Value | None:
    inner = x.made_by(*schemas.REDUCTIONS)
    return (
        op.emit(inner.op_type, *inner.operands, keepdims=1)[0]
        if inner and inner.operands[-1] is axes and not inner.attrs.get("keepdims", 1)
        else None
    )


def _shape(op: Builder, x: Value, start: int = 0, end: int | None = None) -> Value | None:
    if x.known_dims is None:
        return None
    axes = range(x.rank)[start:end]
    if all(isinstance(x.dims[axis], int) for axis in axes):
        return op.constant([x.dims[axis] for axis in axes], dtypes.INT64)
    if (inner := x.made_by("Transpose")) and len(axes) == 1:
        axis = inner.attrs["perm"][axes[0]]
        return op.Shape(inner.operands[0], start=axis, end=axis + 1)
    return None


def _pick(op: Builder, x: Value, positions: Any) -> Value | None:
    """Elements of a short vector, taken from the parts that it was joined from: `shape(x)[3]` is a constant."""
    if inner := x.made_by("Cast"):
        picked = _pick(op, inner.operands[0], positions)
        return picked and op.cast(picked, x.dtype)
    joined = x.made_by("Concat")
    if not joined or not positions or any(part.numel is None for part in joined.operands):
        return None
    slots = [(part, i) for part in joined.operands for i in range(part.numel or 0)]
    parts = [
        part if part.numel == 1 else op.Slice(part, [i], [i + 1], [0]) for part, i in (slots[p] for p in positions)
    ]
    return op.Concat(*parts, axis=0)


def _is_short_vector(x: Value) -> bool:
    return x.dtype in dtypes.INTEGERS and x.numel is not None and x.rank == 1 and x.numel <= 16


def _slice(op: Builder, x: Value, start: Value, end: Value, axes: Any = None, step: Any = None) -> Value | None:
    if not _is_short_vector(x) or None in (start.scalar, end.scalar) or (step and step.scalar != 1):
        return None
    return _pick(op, x, range(x.numel or 0)[start.scalar : end.scalar])


def _gather(op: Builder, x: Value, indices: Value, axis: int = 0) -> Value | None:
    if not _is_short_vector(x) or not indices.is_constant or indices.rank > 1:
        return None
    picked = _pick(op, x, indices.array.reshape(-1).tolist())
    return picked and (picked if indices.rank else op.Squeeze(picked, [0]))


def _where(op: Builder, condition: Value, a: Value, b: Value) -> Value | None:
    if condition.scalar is None or a.known_dims is None:
        return None
    chosen, other = (a, b) if condition.scalar else (b, a)
    fits = other.known_dims in (chosen.known_dims, ()) and condition.rank <= chosen.rank
    return chosen if fits else None


def _not(op: Builder, x: Value) -> Value | None:
    inner = x.made_by("Not")
    return inner.operands[0] if inner else None


SHORTCUTS: dict[str, Callable[..., Value | None]] = {
    "Add": _add,
    "And": _neutral(True, commutes=True),
    "Cast": _cast,
    "Concat": lambda op, *parts, axis: parts[0] if len(parts) == 1 else None,
    "Div": _neutral(1, commutes=False),
    "Gather": _gather,
    "Mul": _neutral(1, commutes=True),
    "Not": _not,
    "Or": _neutral(False, commutes=True),
    "Shape": _shape,
    "Slice": _slice,
    "Squeeze": _undoes("Unsqueeze"),
    "Sub": _sub,
    "Transpose": _transpose,
    "Unsqueeze": lambda op, x, axes: _undoes("Squeeze")(op, x, axes) or _keep_reduced(op, x, axes),
    "Where": _where,
}
