"""The primitives that some decompositions end in, where they are an ATen op under another name."""

from __future__ import annotations

from onnxport.exporters.pytorch.ops import arithmetic, shapes  # noqa: F401  (their rules are reused)
from onnxport.exporters.pytorch.ops.table import RULES

_SAME_NAME = (
    "abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor ceil cos cosh eq erf "
    "erfc exp exp2 expm1 floor fmax fmin fmod frexp gcd ge gt hypot isfinite le log log10 log1p log2 lt maximum "
    "minimum mul ne neg nextafter pow reciprocal remainder rsqrt sign signbit sin sinh sqrt tan tanh trunc"
)
_OTHER_NAMES = {
    "collapse": "flatten.using_ints",
    "collapse_view": "flatten.using_ints",
    "round": "round.default",
    "shift_left": "bitwise_left_shift",
    "shift_right_arithmetic": "bitwise_right_shift",
}

RULES.add({f"prims::{name}": RULES[name] for name in _SAME_NAME.split()})
RULES.add({f"prims::{name}": RULES[other] for name, other in _OTHER_NAMES.items()})
