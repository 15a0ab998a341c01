"""Stand-ins for least squares, whose shapes depend on values, and for affine grids, whose sizes a trace would fix."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from onnxport.exporters.pytorch import placeholders

_affine_grid = placeholders.define(
    "affine_grid(Tensor theta, SymInt[] size, bool align_corners) -> Tensor",
    lambda theta, size, _: theta.new_empty(size[0], *size[2:], len(size) - 2),
)
_only_at_full_rank = placeholders.define("lstsq_residuals_if_full_rank(Tensor residuals) -> Tensor", torch.empty_like)
"""It has no rule, so a model that uses these residuals is refused."""


def _least_squares(input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Any:
    driver, (height, width) = driver or "gelsy", input.shape[-2:]
    is_vector = b.ndim == 1 or (b.ndim < input.ndim and b.shape == input.shape[:-1])
    targets, limit = b.unsqueeze(-1) if is_vector else b, 0.0 if driver == "gels" else rcond
    input = input.expand(*torch.broadcast_shapes(input.shape[:-2], targets.shape[:-2]), height, width)
    solution = torch.linalg.pinv(input, rtol=limit) @ targets
    residuals = nothing = input.new_zeros(0)
    if driver != "gelsy" and height > width:
        residuals = (input @ solution - targets).square().sum(-2)
        residuals = residuals if driver == "gels" else _only_at_full_rank(residuals)
    return torch.return_types.linalg_lstsq(
        [
            solution.squeeze(-1) if is_vector else solution,
            residuals,
            nothing.long() if driver == "gels" else torch.linalg.matrix_rank(input, rtol=limit),
            torch.linalg.svdvals(input) if driver in ("gelsd", "gelss") else nothing,
        ]
    )


SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    torch.nn.functional.affine_grid: lambda theta, size, align_corners=None: _affine_grid(
        theta, size, bool(align_corners)
    ),
    torch.linalg.lstsq: _least_squares,
}
