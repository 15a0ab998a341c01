"""PyTorch's attention and transformer layers have a fast path for inference, which a trace never takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import nn


def may_have_failed(modules: Iterable[nn.Module], results: Sequence[np.ndarray]) -> bool:
    """The fast path gives NaN for a query that may look nowhere. The ordinary path gives 0, as the file does."""
    has_attention = any(isinstance(module, nn.MultiheadAttention) for module in modules)
    return has_attention and any(result.dtype.kind not in "biu" and np.isnan(result).any() for result in results)


@contextmanager
def off() -> Iterator[None]:
    was_on = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_on)


@contextmanager
def imitated() -> Iterator[None]:
    """Trace what `nn.TransformerEncoder` gives in inference: zeros at the padding, if all of it is at the end."""
    original = nn.TransformerEncoder.forward

    def forward(self: Any, src: Any, mask: Any = None, src_key_padding_mask: Any = None, is_causal: Any = None) -> Any:
        packs = self.use_nested_tensor and torch.backends.mha.get_fastpath_enabled() and src.dim() == 3
        if not packs or mask is not None or src_key_padding_mask is None:
            return original(self, src, mask, src_key_padding_mask, is_causal)
        with off(), mock.patch.object(self, "_modules", {**self._modules, "norm": None}):
            result = original(self, src, None, src_key_padding_mask, is_causal)
        padding = src_key_padding_mask != 0
        is_at_end = (padding == (padding.cumsum(1) > 0)).all()
        result = result.masked_fill((padding & is_at_end).unsqueeze(-1), 0)
        return result if self.norm is None else self.norm(result)

    def is_causal(mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
        """PyTorch would read the mask's values, only to choose a faster kernel."""
        return bool(is_causal)

    with (
        mock.patch.object(nn.TransformerEncoder, "forward", forward),
        mock.patch.object(nn.modules.transformer, "_detect_is_causal_mask", is_causal),
    ):
        yield
