"""Tells rounding from a fault, by how much the model's own results move when its last bits change.

The model is run again with the result of each inexact op moved by a few units in the last place. A difference
from the file is excused only in the elements that this moves as far. Inputs and exact results stay as they
are, so a wrong rule for ties or halves is not excused.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from onnxport import dtypes
from onnxport.origin import Origin
from onnxport.roundtrip.comparison import Difference, as_float, distance
from onnxport.roundtrip.reference import Reference, Rejected

_STRENGTHS = (2, 4, 4, 8, 16)
"""Units in the last place, for successive pairs of runs. The two of a pair move in opposite directions."""

_SMOOTH_LIMIT = 8
"""A smooth response is scaled to this many units. A jump counts as it is."""

_KINDS = {
    "exact": r"input|abs|neg|relu|clamp|clip|hardtanh|threshold|max|min|sort|topk|kthvalue|median|where|select|fill|floor|ceil|"
    r"round|rint|trunc|sign|mod$|remainder|cat|stack|pack|split|slice|index|gather|scatter|embedding|pad|tile|repeat|roll|flip|"
    r"reverse|clone|copy|view|reshape|expand|squeeze|transpose|permute|broadcast|nearest|tri[lu]|band|diag|onehot|full|zeros|ones|"
    r"scalar|lift|detach|unique|space|shuffle|unfold",
    "sum": r"matmul|mm$|mv$|dot|linear|conv(?!ert)|einsum|sum|mean|norm|var|std|avg|attention|encoder_layer|fft|linalg|matrix|cholesky|"
    r"cubic|resize(?!nearest)|sampler|dist|logsoftmax|log_softmax|_add$|scatternd|scatteradd|layer$|while|cond|scan|if$|call$",
    "squashing": r"^sigmoid|silu|gelu|^[sc]?elu|mish|lstm|gru|rnn|glu|hards|sin$|cos$",
}


@cache
def _kind(op: str) -> str:
    name = op.rpartition("::")[2].lower().strip("_")
    matches = (kind for kind in ("squashing", "sum") if re.search(_KINDS[kind], name))
    is_exact = re.search(_KINDS["exact"], name) and "softmax" not in name and "softsign" not in name
    return next(matches, "exact" if is_exact else "rounded")


class _Disturber:
    shuffles_ties = True

    def __init__(self, seed: int, strength: float) -> None:
        self.rng, self.strength = np.random.default_rng(seed), strength
        self.salt = np.uint64(self.rng.integers(2**62) * 2 + 1)

    def __call__(self, origin: Origin, sources: Sequence[int], value: np.ndarray) -> np.ndarray | None:
        kind, dtype = _kind(origin.op), dtypes.PARTS.get(dtypes.of(value), dtypes.of(value))
        if kind == "exact" or dtype not in dtypes.FLOATS or not value.size:
            return None
        if value.dtype.kind == "c":
            return self._moved(value.real, kind) + 1j * self._moved(value.imag, kind)  # type: ignore[no-any-return]
        return self._moved(value, kind)

    def _moved(self, value: np.ndarray, kind: str) -> np.ndarray:
        dtype, wide = dtypes.of(value), as_float(value)
        is_half = dtype in dtypes.HALVES
        with np.errstate(all="ignore"):
            size = np.where(np.isfinite(wide), np.abs(wide), 0)
            # 16-bit ops compute in float32 and round once, so more than that one rounding cannot differ.
            step = size * float(dtype.eps) * (min(1, 1.5 / abs(self.strength)) if is_half else 1)
            unit = float(np.finfo(wide.dtype).eps)
            if kind == "sum":  # its terms may be larger than it is
                step = step + unit * np.sqrt(np.mean(np.square(size, dtype=np.float64))) * (size > 0)
            elif kind == "squashing":  # computed from a number near 1
                step = step + unit
            if kind == "rounded":  # equal operands give equal results, and a short result was not rounded
                bits = np.asarray(wide, np.float64).view(np.uint64)
                noise = ((bits ^ bits >> np.uint64(31)) * self.salt >> np.uint64(40)).astype(wide.dtype) / 2**23 - 1
                noise = noise * (bits << np.uint64(16 if is_half else 24) != 0)
            else:
                noise = self.rng.random(value.shape, np.float32) * 2 - 1
            moved = wide + step * noise * self.strength
            return np.asarray(np.clip(moved, dtype.min, dtype.max) if is_half else moved).astype(value.dtype)


def excuse(reference: Reference, arrays: Sequence[np.ndarray], differences: dict[int, Difference]) -> None:
    """Clear the wrong elements that rounding explains. `differences` is by the position of the output."""
    for seed, strength in enumerate(_STRENGTHS):
        for sign in (1, -1):
            if not any(difference.wrong.any() for difference in differences.values()):
                return
            try:
                results = reference(arrays, _Disturber(seed, sign * strength))
            except Rejected:
                continue
            for position, difference in differences.items():
                moved = results[position]
                if moved.shape != difference.want.shape:  # a count that rounding decides, as in nonzero
                    difference.excuse(np.asarray(np.shape(difference.got) != difference.want.shape))
                elif difference.has_same_type:
                    reach = distance(moved, difference.want) * max(1.05, _SMOOTH_LIMIT / strength)
                    difference.excuse((reach > 0) & (difference.gap <= difference.allowed + reach))
