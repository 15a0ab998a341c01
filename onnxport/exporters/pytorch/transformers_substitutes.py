"""Where transformers has two ways to the same result, a trace takes the one that it can follow."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any
from unittest import mock

import torch


def _grouped_experts(moe: Any) -> Any:
    """The eager mixture of experts loops over the experts that were chosen."""
    choose = moe.ExpertsInterface.get_interface

    def choose_grouped(interface: Any, name: str | None, default: Any) -> Any:
        return choose(interface, "grouped_mm" if name in ("eager", None) else name, default)

    return mock.patch.object(moe.ExpertsInterface, "get_interface", choose_grouped)


def _by_broadcasting(allows: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """In the place of a `vmap` over each of the batch, the heads, the queries and the keys."""

    def mask(*ranges: torch.Tensor) -> torch.Tensor:
        places = (each.view([-1 if axis == i else 1 for axis in range(len(ranges))]) for i, each in enumerate(ranges))
        return allows(*places).expand([each.shape[0] for each in ranges])

    return mask


@contextmanager
def traceable() -> Iterator[None]:
    with ExitStack() as stack:
        if moe := sys.modules.get("transformers.integrations.moe"):
            stack.enter_context(_grouped_experts(moe))
        if masks := sys.modules.get("transformers.masking_utils"):
            others: dict[str, Any] = {"_vmap_expansion_sdpa": _by_broadcasting, "TransformGetItemToIndex": nullcontext}
            stack.enter_context(mock.patch.multiple(masks, create=True, **others))
        yield
