"""The sliding window that convolution and pooling share. Tensors are `[batch, channels, *space]`."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnxport.patterns import indexing, padding, shapes
from onnxport.patterns.graph import Builder, Dim, Size, Value


@dataclass(frozen=True)
class Window:
    size: Sequence[int]
    """Only a convolution takes sizes that are known at run time."""
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: padding.Pads

    @classmethod
    def of(
        cls, size: Sequence[Any], strides: Sequence[int] = (), dilations: Sequence[int] = (), pads: padding.Pads = ()
    ) -> Window:
        ones = [1] * len(size)
        return cls(size, strides or ones, dilations or ones, pads or [(0, 0)] * len(size))

    @property
    def reach(self) -> list[int]:
        """How many input places one window spans."""
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations, strict=True)]

    @property
    def is_padded(self) -> bool:
        return any(pair != (0, 0) for pair in self.pads)

    @property
    def has_constant_pads(self) -> bool:
        return all(isinstance(amount, int) and amount >= 0 for pair in self.pads for amount in pair)

    def same(self, op: Builder, lengths: Sequence[Size]) -> Window:
        """Padded so that there are `ceil(length / stride)` windows. An odd pad goes at the end."""
        pads = []
        for length, reach, stride in zip(lengths, self.reach, self.strides, strict=True):
            total = reach - 1 if stride == 1 else shapes.larger(op, reach - 1 - (length + stride - 1) % stride, 0)
            pads.append((total // 2, total - total // 2))
        return replace(self, pads=pads)

    def kept_lengths(self, x: Value) -> list[Dim | None]:
        """The shape of the result, as far as it is that of `x`."""
        rows = zip(x.dims[2:], self.reach, self.strides, self.pads, strict=True)
        space = [dim if stride == 1 and sum(pads) == reach - 1 else None for dim, reach, stride, pads in rows]
        return [x.dims[0], None, *space]

    def unpadded(self) -> Window:
        return replace(self, pads=[(0, 0)] * len(self.size))

    def attributes(self) -> dict[str, Any]:
        befores, afters = zip(*self.pads, strict=True)
        return {
            "kernel_shape": list(self.size) if all(isinstance(size, int) for size in self.size) else None,
            "strides": list(self.strides),
            "dilations": list(self.dilations) if any(d != 1 for d in self.dilations) else None,
            "pads": [*befores, *afters] if self.is_padded else None,
        }

    def taps(self, op: Builder, x: Value, fill: Any = None) -> list[Value]:
        """For each place in the window, the input that it sees as the window slides."""
        x = padding.pad(op, x, self.pads, value=fill)
        spans = [
            [indexing.Span(offset, offset - reach + 1 or None, stride) for offset in range(0, reach, dilation)]
            for reach, stride, dilation in zip(self.reach, self.strides, self.dilations, strict=True)
        ]
        return [indexing.slice_axes(op, x, dict(enumerate(tap, 2))) for tap in itertools.product(*spans)]


def from_attributes(size: Sequence[Any], attrs: dict[str, Any]) -> Window:
    """The window of an ONNX Conv or pool node."""
    pads = attrs.get("pads") or []
    pairs = list(zip(pads[: len(size)], pads[len(size) :], strict=True))
    return Window.of(size, attrs.get("strides") or (), attrs.get("dilations") or (), pairs)
