"""Dense layers and attention."""

from __future__ import annotations

import string
from typing import Any

from onnxport.exporters.pytorch.ops.table import RULES, to_result
from onnxport.patterns import attention, linear, reductions
from onnxport.patterns.graph import Builder, NoPattern, Value


def _added_to_product(op: Builder, term: Value, a: Value, b: Value, *, beta: float, alpha: float) -> Value:
    """A batch of products is summed if the result has no batch."""
    product = linear.matmul(op, a, b)
    product = reductions.total(op, product, range(product.rank - len(op.expected[0].dims or ()))) * to_result(op, alpha)
    return product + term * to_result(op, beta) if beta else product


@RULES("_trilinear")
def trilinear(op: Builder, a: Value, b: Value, c: Value, *options: Any) -> Value:
    """The options start with the axes that each factor lacks, and those to sum."""
    letters = string.ascii_letters[: a.rank + len(options[0])]
    *terms, result = ("".join(x for axis, x in enumerate(letters) if axis not in absent) for absent in options[:4])
    return linear.einsum(op, f"{','.join(terms)}->{result}", [a, b, c])


RULES.add(
    {
        "matmul mm bmm mv dot": lambda op, a, b: linear.matmul(op, a, b),
        "addmm baddbmm addbmm addmv": _added_to_product,
        "_int_mm": lambda op, a, b: linear.matmul(op, to_result(op, a), to_result(op, b)),
        "linear": linear.dense,
        "einsum": lambda op, equation, operands, *, path: linear.einsum(
            op, equation, [to_result(op, x) for x in operands]
        ),
    }
)


@RULES("scaled_dot_product_attention")
def scaled_dot_product_attention(
    op: Builder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None,
    dropout_p: float,
    is_causal: bool,
    *,
    scale: float | None,
    enable_gqa: bool,
) -> Value:
    if dropout_p:
        raise NoPattern("dropout_p above 0 is not implemented")
    return attention.attention(op, query, key, value, mask, causal=is_causal, scale=scale, grouped=enable_gqa)
