"""Fourier transforms. `tf.signal` builds its short-time and cosine transforms from these."""

from __future__ import annotations

from typing import Any

from onnxport.exporters.tensorflow.ops.table import COMPLEX_RULES, integers
from onnxport.patterns import fourier
from onnxport.patterns.graph import Builder, Value
from onnxport.registry import Rule


def _transform(pattern: Rule, inverse: bool, count: int = 0) -> Rule:
    """Over the last `count` axes, unless the op names them."""

    def rule(op: Builder, x: Any, lengths: Value | None = None, axes: Value | None = None) -> Any:
        chosen = list(range(-count, 0)) if axes is None else integers(op, axes)
        sizes = [op.dim(x.real, axis) for axis in chosen] if lengths is None else op.sizes(lengths)
        return pattern(op, x, chosen, sizes, "length" if inverse else "none", inverse=inverse)

    return rule


for _suffix, _count in {"": 1, "2D": 2, "3D": 3, "ND": 0}.items():
    COMPLEX_RULES.add(
        {
            f"FFT{_suffix}": _transform(fourier.transform, False, _count),
            f"IFFT{_suffix}": _transform(fourier.transform, True, _count),
            f"RFFT{_suffix}": _transform(fourier.from_real, False, _count),
            f"IRFFT{_suffix}": _transform(fourier.to_real, True, _count),
        }
    )
