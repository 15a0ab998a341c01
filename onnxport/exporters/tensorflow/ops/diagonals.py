"""Reading, setting and making diagonals."""

from __future__ import annotations

from onnxport.exporters.tensorflow.ops.table import RULES, zero
from onnxport.patterns import diagonals, indexing, shapes
from onnxport.patterns.diagonals import Band
from onnxport.patterns.graph import Builder, NoPattern, Size, Value


def _band(op: Builder, k: Value | None, align: str) -> Band:
    """The ends of a single diagonal are one object."""
    low, *rest = [0] if k is None else op.sizes(k)
    high = low if not rest or rest[0] == low else rest[0]
    if high is not low and not (isinstance(low, int) and isinstance(high, int)):
        raise NoPattern("the rank depends on whether a band has one diagonal, which is only known at run time")
    return Band(low, high, align.startswith("RIGHT"), align.endswith("RIGHT"))


def _packed(op: Builder, x: Value, band: Band) -> Value:
    return shapes.unsqueeze(op, x, -2) if band.low is band.high else x


@RULES("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3")
def diag_part(op: Builder, x: Value, k: Value | None = None, padding: Value | None = None, align: str = "") -> Value:
    band = _band(op, k, align)
    packed = diagonals.pack(op, x, band, padding or op.constant(zero(x.dtype), x.dtype))
    return shapes.squeeze(op, packed, [-2]) if band.low is band.high else packed


@RULES("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3")
def set_diag(op: Builder, x: Value, diagonal: Value, k: Value | None = None, align: str = "") -> Value:
    band = _band(op, k, align)
    return diagonals.unpack(op, _packed(op, diagonal, band), band, op.dim(x, -2), op.dim(x, -1), x)


@RULES("MatrixDiagV2 MatrixDiagV3")
def matrix_diag(op: Builder, x: Value, k: Value, rows: Value, columns: Value, padding: Value, align: str = "") -> Value:
    """A length of -1 is the least that fits, and two of them give a square."""
    band, longest = _band(op, k, align), op.dim(x, -1)
    least = [longest - shapes.smaller(op, band.high, 0), longest + shapes.larger(op, band.low, 0)]
    given: list[Size] = [op.size(rows), op.size(columns)]
    if given == [-1, -1]:
        least = [shapes.larger(op, *least)] * 2
    height, width = (shapes.larger(op, *pair) if pair[0] != -1 else pair[1] for pair in zip(given, least, strict=True))
    return diagonals.unpack(op, _packed(op, x, band), band, height, width, padding)


@RULES("MatrixDiag")
def main_diag(op: Builder, x: Value) -> Value:
    length = op.dim(x, -1)
    return op.Where(indexing.eye(op, length, length), shapes.unsqueeze(op, x, -1), 0)


@RULES("Diag")
def tensor_diag(op: Builder, x: Value) -> Value:
    return shapes.reshape(op, main_diag(op, shapes.flatten(op, x)), op.shape(x) * 2)


@RULES("DiagPart")
def tensor_diag_part(op: Builder, x: Value) -> Value:
    half = op.shape(x)[: x.rank // 2]
    return shapes.reshape(op, indexing.diagonal(op, shapes.reshape(op, x, [shapes.product(half)] * 2)), half)
