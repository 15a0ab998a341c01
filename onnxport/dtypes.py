"""Element types, and their names in words."""

import re
from typing import Any

import numpy as np
from onnx_ir import DataType as DType

__all__ = ["DType"]

BOOL, STRING = DType.BOOL, DType.STRING
INT8, INT16, INT32, INT64 = DType.INT8, DType.INT16, DType.INT32, DType.INT64
UINT8, UINT16, UINT32, UINT64 = DType.UINT8, DType.UINT16, DType.UINT32, DType.UINT64
BFLOAT16, FLOAT16, FLOAT32, FLOAT64 = DType.BFLOAT16, DType.FLOAT16, DType.FLOAT, DType.DOUBLE
COMPLEX64, COMPLEX128 = DType.COMPLEX64, DType.COMPLEX128

SIGNED = frozenset({INT8, INT16, INT32, INT64})
UNSIGNED = frozenset({UINT8, UINT16, UINT32, UINT64})
INTEGERS = SIGNED | UNSIGNED
HALVES = frozenset({BFLOAT16, FLOAT16})
FLOATS = HALVES | {FLOAT32, FLOAT64}
PARTS = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}
"""The type of each half of a complex number."""


def word(dtype: DType) -> str:
    """`float32`, never `1` or `FLOAT`."""
    return {FLOAT32: "float32", FLOAT64: "float64"}.get(dtype) or dtype.name.lower()


_BY_WORD = {word(dtype): dtype for dtype in DType} | {"float": FLOAT32, "double": FLOAT64}


def named(name: str) -> DType | None:
    """The dtype that NumPy, ONNX or a framework calls `name`."""
    return _BY_WORD.get(name)


def of(array: np.ndarray) -> DType:
    return STRING if array.dtype.kind in "OSUT" else DType.from_numpy(array.dtype)


def holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of `narrow` survives a cast to `wide`."""
    if STRING in (wide, narrow):
        return wide == narrow
    if narrow in INTEGERS and wide in FLOATS:
        return narrow.bitwidth < wide.bitwidth
    return bool(np.can_cast(narrow.numpy(), wide.numpy()))


def lowest(dtype: DType) -> Any:
    """The identity of a maximum."""
    return -np.inf if dtype in FLOATS else False if dtype == BOOL else dtype.min


def highest(dtype: DType) -> Any:
    """The identity of a minimum."""
    return np.inf if dtype in FLOATS else True if dtype == BOOL else dtype.max


_CODES = re.compile(
    r"(?i)((?:elem(?:ent)?[ _]?|data[ _]?|tensor )type\b[a-z :=(']{0,12}?|\(\b(?=\d+\) vs)|vs \()(\d+)\b"
)


def spell(message: str) -> str:
    """A message of onnx or onnxruntime, with its dtype codes and C names as words."""

    def code(found: re.Match[str]) -> str:
        known = bool(re.search(r"(?i)(elem(ent)?|data|tensor)[ _]?type", message)) and int(found[2]) in list(DType)
        return found[1] + word(DType(int(found[2]))) if known else found[0]

    message = re.sub(r"tensor\((\w+)\)", lambda found: word(d) if (d := named(found[1])) else found[1], message)
    return _CODES.sub(code, message)
