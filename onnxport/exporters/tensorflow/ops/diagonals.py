"""Reading, setting and making diagonals."""

from __future__ import annotations

from onnxport.exporters.tensorflow.ops.table import RULES, zero
from onnxport.patterns import control, diagonals, indexing, shapes
from onnxport.patterns.diagonals import Band
from onnxport.patterns.graph import Builder, Size, Value


def _band(op: Builder, k: Value | None, align: str) -> Band:
    """The ends of a single diagonal are one object."""
    low, *rest = [0] if k is None else op.sizes(k)
    high = low if not rest or rest[0] == low else rest[0]
    return Band(low, high, align.startswith("RIGHT"), align.endswith("RIGHT"))


def _is_single(op: Builder, band: Band) -> Value:
    """One diagonal is packed without an axis for the diagonals."""
    return op.constant(True) if band.low is band.high else op.Equal(band.low, band.high)


@RULES("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3")
def diag_part(op: Builder, x: Value, k: Value | None = None, padding: Value | None = None, align: str = "") -> Value:
    band = _band(op, k, align)
    packed = diagonals.pack(op, x, band, padding or op.constant(zero(x.dtype), x.dtype))
    return control.cond(op, _is_single(op, band), lambda: [indexing.select(op, packed, -2, 0)], lambda: [packed])[0]


@RULES("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3")
def set_diag(op: Builder, x: Value, diagonal: Value, k: Value | None = None, align: str = "") -> Value:
    band = _band(op, k, align)
    packed = shapes.unsqueeze(op, diagonal, -2) if diagonal.rank < x.rank else diagonal
    return diagonals.unpack(op, packed, band, op.dim(x, -2), op.dim(x, -1), x)


@RULES("MatrixDiagV2 MatrixDiagV3")
def matrix_diag(op: Builder, x: Value, k: Value, rows: Value, columns: Value, padding: Value, align: str = "") -> Value:
    """A length of -1 is the least that fits, and two of them give a square."""
    band, longest = _band(op, k, align), op.dim(x, -1)
    least = [longest - shapes.smaller(op, band.high, 0), longest + shapes.larger(op, band.low, 0)]
    given: list[Size] = [op.size(rows), op.size(columns)]
    if given == [-1, -1]:
        least = [shapes.larger(op, *least)] * 2
    height, width = (shapes.larger(op, *pair) if pair[0] != -1 else pair[1] for pair in zip(given, least, strict=True))

    def unpacked(packed: Value) -> list[Value]:
        return [diagonals.unpack(op, packed, band, height, width, padding)]

    is_single = op.constant(True) if x.rank == 1 else _is_single(op, band)
    return control.cond(op, is_single, lambda: unpacked(shapes.unsqueeze(op, x, -2)), lambda: unpacked(x))[0]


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
