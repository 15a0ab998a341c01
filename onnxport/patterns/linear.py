"""Matrix products."""

from __future__ import annotations

import string
from collections.abc import Sequence

from onnxport.patterns import reductions, shapes
from onnxport.patterns.graph import Builder, Value


def matmul(op: Builder, a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    a = shapes.swap_axes(op, a) if transpose_a else a
    b = shapes.swap_axes(op, b) if transpose_b else b
    if b.known_dims is not None and b.rank == 1:  # onnxruntime leaves the product of empty vectors unset
        return shapes.squeeze(op, matmul(op, a, shapes.unsqueeze(op, b, 1)), [-1])
    return op.MatMul(a, b)


def dense(op: Builder, x: Value, weight: Value, bias: Value | None) -> Value:
    """`weight` is `[out, in]`."""
    if x.rank == weight.rank == 2 and x.is_float:
        return op.Gemm(x, weight, bias, transB=1)
    product = matmul(op, x, weight, transpose_b=weight.rank == 2)
    return product if bias is None else product + bias


def einsum(op: Builder, equation: str, operands: Sequence[Value]) -> Value:
    """As transposes and MatMul where that is possible: those are faster, and every runtime has them."""
    terms, result = _spell_out(equation, operands)
    if any(len(set(term)) < len(term) for term in terms):
        return op.Einsum(*operands, equation=",".join(terms) + "->" + result)
    x, labels = operands[0], terms[0]
    for position in range(1, len(operands)):
        needed = result + "".join(terms[position + 1 :])
        x, labels = _contract(op, x, labels, operands[position], terms[position], needed)
    x, labels = _sum_unneeded(op, x, labels, result)
    return _arrange(op, x, labels, result)


def _spell_out(equation: str, operands: Sequence[Value]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with letters in the place of `...`."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    counts = [x.rank - len(term) + 3 if "..." in term else 0 for x, term in zip(operands, terms, strict=True)]
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(counts)]
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, counts, strict=True)]
    return terms, result.replace("...", spare)


def _arrange(op: Builder, x: Value, labels: str, order: str) -> Value:
    return shapes.transpose(op, x, map(labels.index, order))


def _sum_unneeded(op: Builder, x: Value, labels: str, needed: str) -> tuple[Value, str]:
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    return reductions.total(op, x, axes), "".join(label for label in labels if label in needed)


def _contract(op: Builder, a: Value, in_a: str, b: Value, in_b: str, needed: str) -> tuple[Value, str]:
    broadcast = {c for c in in_a if c in in_b and (a.dims[in_a.index(c)] == 1) != (b.dims[in_b.index(c)] == 1)}
    shared = "".join(c for c in in_a if c in in_b and c not in broadcast)
    (a, in_a), (b, in_b) = _sum_unneeded(op, a, in_a, needed + shared), _sum_unneeded(op, b, in_b, needed + shared)
    batch = "".join(c for c in dict.fromkeys(needed) if c in in_a and c in in_b)
    inner = "".join(c for c in in_a if c in in_b and c not in needed)
    rows, columns = "".join(c for c in in_a if c not in in_b), "".join(c for c in in_b if c not in in_a)
    a, b = _arrange(op, a, in_a, batch + rows + inner), _arrange(op, b, in_b, batch + inner + columns)
    shape_a, shape_b, count = op.shape(a), op.shape(b), len(batch)
    row_sizes, column_sizes = shape_a[count : count + len(rows)], shape_b[count + len(inner) :]
    depth = shapes.product(shape_b[count : count + len(inner)])
    merged_rows = [shapes.product(row_sizes)] if batch or not rows else row_sizes
    product = op.MatMul(
        shapes.reshape(op, a, [*shape_a[:count], *merged_rows, depth]),
        shapes.reshape(op, b, [*shape_b[:count], depth, shapes.product(column_sizes)]),
    )
    return shapes.reshape(op, product, [*op.shape(product)[:count], *row_sizes, *column_sizes]), batch + rows + columns
