"""Attention and rotary embedding, as formulas and as the operators of opset 23."""

import numpy as np
import pytest
import torch
from support import check_torch, op_counts, rnd
from torch.nn.functional import scaled_dot_product_attention as attend

OPSETS = pytest.mark.parametrize("opset", [20, 23])
QUERIES, KEYS = {0: "batch", 2: "queries"}, {0: "batch", 2: "keys"}
DYNAMIC = {0: QUERIES, 1: KEYS, 2: KEYS}


def operands(batch, queries, keys, key_heads=4, dtype="float32"):
    shapes = [(batch, 4, queries, 8), (batch, key_heads, keys, 8), (batch, key_heads, keys, 6)]
    return [rnd(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


@OPSETS
@pytest.mark.parametrize(
    "options", [{}, {"is_causal": True}, {"scale": 0.7, "enable_gqa": True}, {"scale": -0.5}], ids=str
)
def test_without_a_mask(opset, options):
    heads = 2 if "enable_gqa" in options else 4
    more = [operands(1, 1, 1, heads), operands(3, 7, 2, heads)]
    result = check_torch(
        lambda q, k, v: attend(q, k, v, **options), *operands(2, 3, 5, heads), more=more, dynamic=DYNAMIC, opset=opset
    )
    assert op_counts(result)["Attention"] == (opset == 23)


def test_causal_self_attention_is_one_node():
    result = check_torch(lambda x: attend(x, x, x, is_causal=True), rnd(2, 4, 5, 8), dynamic={0: KEYS}, opset=23)
    assert op_counts(result) == {"Attention": 1}


@OPSETS
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("hidden", [False, -np.inf, "lowest"])
def test_rows_that_are_fully_masked(opset, dtype, hidden):
    def inputs(batch, queries, keys):
        visible = rnd(batch, 1, queries, keys, dtype="bool")
        visible[0, 0, 0] = False
        low = np.finfo(dtype).min if hidden == "lowest" else hidden
        mask = visible if hidden is False else np.where(visible, 0, low).astype(dtype)
        return [*operands(batch, queries, keys, dtype=dtype), mask]

    dynamic = {**DYNAMIC, 3: {**QUERIES, 3: "keys"}}
    check_torch(attend, *inputs(2, 3, 5), more=[inputs(1, 1, 1), inputs(3, 6, 2)], dynamic=dynamic, opset=opset)


@OPSETS
@pytest.mark.parametrize("shape", [(3, 5), (2, 1, 1, 5), (4, 3, 1), (1, 4, 3, 5)])
def test_mask_that_broadcasts(opset, shape):
    check_torch(attend, *operands(2, 3, 5), rnd(*shape), opset=opset)


@OPSETS
def test_keys_shared_by_the_batch(opset):
    check_torch(lambda q, k, v: attend(q, k[:1], v[:1]), *operands(2, 3, 5), opset=opset)


@pytest.mark.parametrize("each", [True, False])
def test_only_heads_repeated_in_place_are_taken_for_groups(each):
    def repeated(x):
        return x.unsqueeze(2 if each else 1).expand(-1, 2, 2, -1, -1).flatten(1, 2)

    result = check_torch(lambda q, k, v: attend(q, repeated(k), repeated(v)), *operands(2, 3, 5, 2), opset=23)
    assert ("Expand" in op_counts(result)) != each


@pytest.mark.parametrize(
    ("doubled", "cut", "is_rotary"),
    [
        (lambda angles: torch.cat([angles, angles], -1), lambda x: (x[..., :4], x[..., 4:]), True),
        (lambda angles: torch.cat([angles, angles], -1), lambda x: x.chunk(2, -1), True),
        (lambda angles: torch.cat([angles, -angles], -1), lambda x: x.chunk(2, -1), False),
        (lambda angles: torch.cat([angles, angles], -1), lambda x: (x[..., 4:], x[..., :4]), False),
        (lambda angles: torch.cat([angles, angles], -1), lambda x: (x[..., ::2], x[..., 1::2]), False),
    ],
)
def test_rotary_embedding(doubled, cut, is_rotary):
    def rotate(x):
        angles = doubled(torch.arange(x.shape[2])[:, None] * torch.tensor([1, 0.3, 0.1, 0.03]))
        first, second = cut(x)
        return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()

    result = check_torch(rotate, rnd(2, 3, 5, 8), more=[[rnd(1, 3, 1, 8)]], dynamic={0: KEYS}, opset=23)
    assert op_counts(result)["RotaryEmbedding"] == is_rotary
