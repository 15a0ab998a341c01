"""Decompositions that PyTorch lacks or has wrong, written in its own ops. Unlike a rule, they can see strides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_true

from onnxport.exporters.pytorch.ops.table import DECOMPOSITIONS
from onnxport.patterns.graph import NoPattern


def _memory_order(x: Tensor) -> list[int]:
    order = list(x.dim_order())
    if not x.permute(order).is_contiguous():
        raise NoPattern("it reads the memory of a view with gaps or repeats. Call contiguous() first")
    return order


def _places_in_memory(x: Tensor, size: Sequence[int], stride: Sequence[int], offset: int | None) -> Tensor:
    first = 0 if offset is None else offset - x.storage_offset()
    last = first + sum((length - 1) * step for length, step in zip(size, stride, strict=True))
    if all(guard_or_true(length != 0) for length in size) and not (first >= 0 and last < x.numel()):
        raise NoPattern("it reads memory outside its input. Apply it to the tensor that the input is a view of")
    places = torch.full((), first, device=x.device)
    for length, step in zip(size, stride, strict=True):
        places = places.unsqueeze(-1) + torch.arange(length, device=x.device) * step
    return places


@DECOMPOSITIONS("as_strided prims::as_strided")
def as_strided(x: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    return x.permute(_memory_order(x)).take(_places_in_memory(x, size, stride, storage_offset))


@DECOMPOSITIONS("as_strided_scatter prims::as_strided_scatter")
def as_strided_scatter(
    x: Tensor, source: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    order = _memory_order(x)
    written = x.permute(order).put(_places_in_memory(x, size, stride, storage_offset), source)
    return written.permute([order.index(axis) for axis in range(x.ndim)])


@DECOMPOSITIONS("_unsafe_masked_index")
def masked_index(x: Tensor, mask: Tensor, indices: Sequence[Any], fill: Any) -> Tensor:
    return torch.ops.aten.index(x, _clamped(x, indices)).masked_fill(~mask, fill)


@DECOMPOSITIONS("_unsafe_masked_index_put_accumulate")
def masked_index_add(x: Tensor, mask: Tensor, indices: Sequence[Any], values: Tensor) -> Tensor:
    return torch.ops.aten.index_put(x, _clamped(x, indices), values.masked_fill(~mask, 0), True)


def _clamped(x: Tensor, indices: Sequence[Any]) -> list[Any]:
    return [index if index is None else index.clamp(-n, n - 1) for index, n in zip(indices, x.shape, strict=False)]


@DECOMPOSITIONS("embedding_renorm")
def embedding_renorm(weight: Tensor, ids: Tensor, limit: float, order: float) -> Tensor:
    rows = weight[ids]
    norms = torch.linalg.vector_norm(rows, order, -1, keepdim=True)
    return weight.index_put([ids], torch.where(norms > limit, rows * (limit / (norms + 1e-7)), rows))


@DECOMPOSITIONS("multilabel_margin_loss multilabel_margin_loss_forward")
def multilabel_margin_loss(x: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    """PyTorch's decomposition also counts the labels after the first -1."""
    scores, labels = torch.atleast_2d(x, target)
    is_listed = (labels < 0).cumsum(1) == 0
    classes = torch.arange(scores.shape[1], device=x.device)
    is_label = ((labels.unsqueeze(2) == classes) & is_listed.unsqueeze(2)).any(1, keepdim=True)
    margins = (1 - scores.gather(1, labels * is_listed).unsqueeze(2) + scores.unsqueeze(1)).clamp(min=0)
    losses = torch.where(is_listed.unsqueeze(2) & ~is_label, margins, 0).sum((1, 2)) / scores.shape[1]
    return [losses.reshape(x.shape[:-1]), losses.mean(), losses.sum()][reduction]
