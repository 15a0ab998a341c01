"""Operators that exist only in a trace, where PyTorch's own cannot tell the shape of their result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

_LIBRARY = torch.library.Library("onnxport", "FRAGMENT")


def define(schema: str, empty_result: Callable[..., Any]) -> Any:
    name = _LIBRARY.define(schema)
    torch.library.register_fake(f"onnxport::{name}", empty_result, lib=_LIBRARY)
    return getattr(torch.ops.onnxport, name)


ctc_loss = define(
    "ctc_loss(Tensor log_probs, Tensor labels, Tensor frames, Tensor label_counts, int blank) -> Tensor",
    lambda log_probs, *_: log_probs.new_empty(log_probs.shape[1]),
)
even_edges = define(
    "even_edges(Tensor vector, SymInt bins, float[]? ends) -> Tensor",
    lambda vector, bins, _: vector.new_empty(bins + 1),
)
histogram = define(
    "histogram(Tensor[] columns, Tensor[] edges, Tensor? weights, bool density) -> Tensor",
    lambda columns, edges, *_: columns[0].new_empty([along.shape[0] - 1 for along in edges]),
)
