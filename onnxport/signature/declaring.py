"""Specs for inputs that a model declares by their shapes alone."""

from __future__ import annotations

import re
from collections.abc import Sequence

from onnxport.dtypes import INTEGERS, DType
from onnxport.errors import UsageError
from onnxport.signature.axes import Axis
from onnxport.signature.call import Spec


class Declarer:
    """A signature does not say which unknown axes are equal, so each gets a name of its own. Lengths are by batch."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def spec(self, name: str, dtype: DType, shape: Sequence[int | None] | None) -> Spec:
        if shape is None:
            return Spec(name, dtype, None)
        if list(shape) == [None] and holds_lengths(name, dtype) and "batch" in self._taken:
            return Spec(name, dtype, [Axis("batch")])
        return Spec(name, dtype, [self._axis(name, place) if n is None else n for place, n in enumerate(shape)])

    def _axis(self, name: str, place: int) -> Axis:
        stem = re.sub(r"\W", "_", name.removesuffix(":0").rpartition("/")[2])
        own = "batch" if place == 0 and "batch" not in self._taken else f"{stem}_{place or 'batch'}"
        while own in self._taken:
            own += "_"
        self._taken.add(own)
        return Axis(own)


def holds_lengths(name: str, dtype: DType) -> bool:
    """Whether an input, by its name, has the length of each sequence in a padded batch."""
    return dtype in INTEGERS and bool(re.search(r"(len(gth)?|dim\d_size)s?($|[^a-z])", name.lower()))


def not_dense(name: str) -> UsageError:
    return UsageError(
        f"{name!r} is ragged or sparse, and a file takes and gives only dense tensors. "
        "Wrap the model in a function that converts it"
    )
