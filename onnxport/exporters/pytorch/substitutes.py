"""Stand-ins for functions of PyTorch that `torch.export` cannot trace, mostly because they test a tensor's values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._export.non_strict_utils import _NonStrictTorchFunctionHandler

from onnxport.exporters.pytorch import maths_substitutes, placeholders


def _equal(input: Tensor, other: Tensor) -> Any:
    return input.shape == other.shape and (input == other).all().item()


def _allclose(*args: Any, **kwargs: Any) -> Any:
    return torch.isclose(*args, **kwargs).all().item()


def _cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    rows = input.reshape(1, -1) if input.ndim < 2 else input
    weights = math.prod((w for w in (fweights, aweights) if w is not None), start=torch.ones_like(rows.real.sum(0)))
    total = weights.sum()
    centred = rows - (rows * weights).sum(1, keepdim=True) / total
    degrees = total - correction * (1 if aweights is None else (weights * aweights).sum() / total)
    result = centred @ (centred * weights).T.conj() / degrees.clamp(min=0)
    return result.squeeze()


def _corrcoef(input: Tensor) -> Tensor:
    if input.is_complex():
        return torch.corrcoef(input)
    covariance = _cov(input)
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = covariance.diagonal().sqrt()
    return (covariance / deviations[:, None] / deviations).clamp(-1, 1)


def _combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """PyTorch picks each column by a mask of its own, and cannot tell that they have one length."""
    if r == 0:
        return input.new_empty(0)
    grids = torch.meshgrid([torch.arange(input.shape[0], device=input.device)] * r, indexing="ij")
    rises = (torch.stack(grids).diff(dim=0) >= int(not with_replacement)).all(0)
    return input[rises.nonzero()]


def _narrow(input: Tensor, dim: int, start: Any, length: int) -> Tensor:
    if not isinstance(start, Tensor):
        return input.narrow(dim, start, length)
    first = torch.where(start < 0, start + input.shape[dim], start).item()
    torch._check(first >= 0)
    torch._check(first + length <= input.shape[dim])
    return input.narrow(dim, first, length)


def _one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    if not isinstance(num_classes, int) or num_classes != -1:
        return F.one_hot(tensor, num_classes)
    return (tensor.unsqueeze(-1) == torch.arange(tensor.max().item() + 1, device=tensor.device)).long()


def _tensor_split(input: Tensor, *args: Any, **kwargs: Any) -> Sequence[Tensor]:
    if not args or not isinstance(args[0], Tensor) or args[0].ndim != 1:
        return input.tensor_split(*args, **kwargs)
    dim, cuts = args[1] if len(args) > 1 else kwargs.get("dim", 0), [cut.item() for cut in args[0].unbind()]
    return tuple(torch.ops.aten.slice(input, dim, *span) for span in zip([None, *cuts], [*cuts, None], strict=True))


def _reduced(losses: Tensor, reduction: str) -> Tensor:
    return losses.mean() if reduction == "mean" else losses.sum() if reduction == "sum" else losses


def _gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Any, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    var = var if isinstance(var, Tensor) else torch.full_like(input, var)
    var = (var.unsqueeze(-1) if var.ndim < input.ndim else var).clamp(min=eps)
    losses = (var.log() + (input - target).square() / var) * 0.5
    return _reduced(losses + math.log(math.tau) / 2 if full else losses, reduction)


def _ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    frames, counts = (
        (n if isinstance(n, Tensor) else torch._refs.tensor(n)).reshape(-1) for n in (input_lengths, target_lengths)
    )
    batched = log_probs if log_probs.ndim == 3 else log_probs.unsqueeze(1)
    losses = placeholders.ctc_loss(batched, targets, frames, counts, blank)
    losses = losses.masked_fill(losses == math.inf, 0) if zero_infinity else losses
    losses = losses / counts.clamp(min=1) if reduction == "mean" else losses
    return _reduced(losses if log_probs.ndim == 3 else losses[0], reduction)


def _linear_cross_entropy(*args: Any, options: Any = None, **kwargs: Any) -> Tensor:
    """The options only choose how to save memory."""
    return F.linear_cross_entropy(*args, **kwargs)


def _histogramdd(
    input: Tensor, bins: Any, range: Any = None, weight: Tensor | None = None, density: bool = False
) -> Any:
    columns = input.reshape(math.prod(input.shape[:-1]), input.shape[-1]).unbind(1)
    edges = list(bins) if isinstance(bins, Sequence) else [bins] * len(columns)
    for i, column in enumerate(columns):
        if not isinstance(edges[i], Tensor):
            edges[i] = placeholders.even_edges(column, edges[i], range and range[2 * i : 2 * i + 2])
    return torch.return_types.histogramdd([placeholders.histogram(columns, edges, weight, density), tuple(edges)])


def _histogram(input: Tensor, bins: Any = 100, **options: Any) -> Any:
    totals, (edges,) = _histogramdd(input.unsqueeze(-1), [bins], **options)
    return torch.return_types.histogram([totals, edges])


def _with_dim_from_front(function: Callable[..., Any]) -> Callable[..., Any]:
    """With a negative `dim`, the trace has the wrong rank."""

    def call(input: Tensor, *args: Any, dim: int | None = None, **kwargs: Any) -> Any:
        return function(input, *args, dim=dim and dim % max(input.ndim, 1), **kwargs)

    return call


_BY_NAME: dict[str, Callable[..., Any]] = {
    "allclose": _allclose,
    "corrcoef": _corrcoef,
    "cov": _cov,
    "equal": _equal,
    "histogram": _histogram,
    "narrow": _narrow,
    "tensor_split": _tensor_split,
}
_UNIQUES = (torch.unique, torch.unique_consecutive, Tensor.unique, Tensor.unique_consecutive)
_SUBSTITUTES = {
    **{getattr(owner, name): function for name, function in _BY_NAME.items() for owner in (torch, Tensor)},
    **{function: _with_dim_from_front(function) for function in _UNIQUES},
    **maths_substitutes.SUBSTITUTES,
    torch.combinations: _combinations,
    torch.histogramdd: _histogramdd,
    F.one_hot: _one_hot,
    F.ctc_loss: _ctc_loss,
    F.gaussian_nll_loss: _gaussian_nll_loss,
    F.linear_cross_entropy: _linear_cross_entropy,
}


@contextmanager
def traceable() -> Iterator[None]:
    """Joins the hook by which `torch.export` redirects functions, so it holds however a model imported them."""
    redirect = _NonStrictTorchFunctionHandler._override

    def substitute(handler: Any, function: Any, args: Any, kwargs: Any) -> Any:
        if function in _SUBSTITUTES and "out" not in kwargs:
            return _SUBSTITUTES[function], args, kwargs
        return redirect(handler, function, args, kwargs)

    with mock.patch.object(_NonStrictTorchFunctionHandler, "_override", substitute):
        yield
