"""What some of PyTorch's kernels assume and do not check. A probe that broke it would corrupt the process's memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def _rises_within(offsets: Tensor, length: int) -> bool:
    return bool((offsets.diff() >= 0).all() and ((offsets >= 0) & (offsets <= length)).all())


def _batch_norm(input: Tensor, **others: Any) -> bool:
    return all(vector.shape == input.shape[1:2] for vector in others.values() if isinstance(vector, Tensor))


def _ctc_loss(log_probs: Tensor, targets: Tensor, target_lengths: Any, **_: Any) -> bool:
    if targets.ndim == 2:
        targets = targets.cpu()[torch.arange(targets.shape[1]) < torch.as_tensor(target_lengths).cpu().view(-1, 1)]
    return bool(((targets >= 0) & (targets < log_probs.shape[-1])).all())


def _embedding_bag(indices: Tensor, offsets: Tensor, include_last_offset: bool = False, **_: Any) -> bool:
    is_closed = not include_last_offset or offsets[-1:].tolist() == [len(indices)]
    return len(offsets) > 0 and is_closed and _rises_within(offsets, len(indices))


def _segment_reduce(data: Tensor, lengths: Any = None, offsets: Any = None, axis: int = 0, **_: Any) -> bool:
    ends = offsets if lengths is None else lengths.cumsum(-1)
    return ends.shape[:-1] == data.shape[:axis] and _rises_within(ends, data.shape[axis])


_TESTS: dict[str, Callable[..., bool]] = {
    "aten::_batch_norm_with_update": _batch_norm,
    "aten::_ctc_loss": _ctc_loss,
    "aten::_embedding_bag": _embedding_bag,
    "aten::_embedding_bag_forward_only": _embedding_bag,
    "aten::_native_batch_norm_legit": _batch_norm,
    "aten::native_batch_norm": _batch_norm,
    "aten::segment_reduce": _segment_reduce,
}


def check(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Raise, as a kernel that checked would."""
    if test := _TESTS.get(operator._schema.name):
        names = (parameter.name for parameter in operator._schema.arguments)
        if not test(**dict(zip(names, args, strict=False)), **kwargs):
            raise IndexError(f"{operator._schema.name} would reach outside one of its inputs")
