"""Division that rounds, and its remainders."""

from __future__ import annotations

from onnxport import dtypes
from onnxport.patterns import control, reductions, shapes
from onnxport.patterns.graph import Builder, Value, sizes


def floor_div(op: Builder, a: Value, b: Value, *, by_remainder: bool = False) -> Value:
    """The quotient, rounded toward minus infinity.

    For floats, TensorFlow floors the rounded quotient, so `1.0 // 0.1` is 10. With `by_remainder`,
    it is PyTorch's and Python's 9.
    """
    if a.is_float:
        return _floor_div_by_remainder(op, a, b) if by_remainder else op.Floor(_rounded(op, a / b))
    if a.dtype not in dtypes.SIGNED or (sizes.is_natural(a) and sizes.is_natural(b)):
        return a / b
    quotient = trunc_div(op, a, b)
    return quotient - op.cast(_rounds_up(op, a - quotient * b, b), a.dtype)


def floor_mod(op: Builder, a: Value, b: Value) -> Value:
    """The remainder that has the sign of the divisor."""
    if not a.is_float:
        return op.Mod(a, _without_minus_one(op, b))
    remainder = op.Mod(a, b, fmod=1)
    return op.Where(_rounds_up(op, remainder, b), remainder + b, remainder)


def trunc_div(op: Builder, a: Value, b: Value) -> Value:
    """The quotient, rounded toward zero."""
    if a.is_float:
        return trunc(op, _rounded(op, a / b))
    safe = _without_minus_one(op, b)
    return a / b if safe is b else op.Where(op.Equal(b, -1), -a, a / safe)


def trunc_mod(op: Builder, a: Value, b: Value) -> Value:
    """The remainder that has the sign of the dividend."""
    return op.Mod(a, b, fmod=1) if a.is_float else a - trunc_div(op, a, b) * b


def trunc(op: Builder, x: Value) -> Value:
    return op.Where(op.Less(x, 0), op.Ceil(x), op.Floor(x)) if x.is_float else x


def divide_or_zero(op: Builder, a: Value, b: Value) -> Value:
    return op.Where(op.Equal(b, 0), 0, a / b)


def gcd(op: Builder, a: Value, b: Value) -> Value:
    """Euclid's algorithm, until every element is done."""

    def step(a: Value, b: Value) -> list[Value]:
        is_done = op.Equal(b, 0)
        return [op.Where(is_done, a, b), floor_mod(op, a, op.Where(is_done, 1, b))]

    pair = shapes.broadcast_all(op, [a, b])
    return op.Abs(control.while_loop(op, lambda a, b: reductions.any_of(op, b), step, pair)[0])


def _without_minus_one(op: Builder, b: Value) -> Value:
    """The divisor with 1 for -1: dividing the lowest integer by -1 kills onnxruntime's process."""
    if b.dtype not in (dtypes.INT32, dtypes.INT64) or sizes.is_natural(b) or (b.is_constant and -1 not in b.array):
        return b
    return op.Where(op.Equal(b, -1), 1, b)


def _rounds_up(op: Builder, remainder: Value, b: Value) -> Value:
    """Whether truncation went up: it left a remainder whose sign is not the divisor's."""
    if b.is_constant and (b.array > 0).all():
        return op.Less(remainder, 0)
    return op.Less(op.Sign(remainder) * op.Sign(b), 0)


def _rounded(op: Builder, x: Value) -> Value:
    """`x` as its dtype stores it. onnxruntime keeps float16 in float32 from one op to the next."""
    if x.dtype != dtypes.FLOAT16 or x.is_constant:
        return x
    return op.Gather(op.Unsqueeze(x, [0]), 0)


def _floor_div_by_remainder(op: Builder, a: Value, b: Value) -> Value:
    remainder = op.Mod(a, b, fmod=1)
    whole = _rounded(op, _rounded(op, a - remainder) / b)
    whole = _rounded(op, whole - op.cast(_rounds_up(op, remainder, b), a.dtype))
    floor = op.Floor(whole)
    nearest = floor + op.cast(op.Greater(whole - floor, 0.5), a.dtype)
    return nearest if b.is_constant and b.array.all() else op.Where(op.Equal(b, 0), a / b, nearest)
