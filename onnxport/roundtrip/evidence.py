"""Tells rounding from a fault, by how much the model's own results move when its last bits change.

The model is run again with the result of each inexact op moved by a few units in the last place. A difference
from the file is excused only in the elements that this moves as far. Inputs and exact results stay as they
are, so a wrong rule for ties or halves is not excused. Only in a model that factorises a matrix are the inputs
moved too.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from onnxport import dtypes
from onnxport.origin import Origin
from onnxport.roundtrip.comparison import Difference, as_float, distance
from onnxport.roundtrip.probes import Probe
from onnxport.roundtrip.reference import Reference, Rejected, Watcher

_STRENGTHS = (4, 8, 16, 16, 16, 32, 32, 32, 64, 64)
"""Units in the last place, for successive pairs of runs. The two of a pair move in opposite directions."""

_PAIRS_FOR_ALL = 3
"""The later pairs are run only if these have explained most of the difference."""

_REMEMBERED = 16
"""How many of the latest results are kept, for a cast to look at its operand."""

_HALF_STRETCH = 1.5
"""16-bit results always move by their own last place."""

_SMOOTH_LIMIT = 16
"""A smooth response is scaled to this many units. A jump counts as it is."""

_KINDS = {
    "squashing": "^sigmoid silu gelu erfc$ ^[sc]?elu mish lstm gru rnn glu hards sin$ cos$",
    "reduction": "fft stft (?<!ein)sum mean avg native_layer_norm native_group_norm trace",
    "sum": "matmul mm$ mv$ dot linear conv(?!ert) einsum norm var std attention layer$ linalg matrix "
    "cholesky cubic resize(?!nearest) sampler dist log_?softmax _add$ scatternd scatteradd while cond scan if$ call$ "
    "adjust hsv scaleandtranslate projective upsample_(bi|tri|lin) _aa$ ^lu ^qr$ geqrf ormqr svd "
    "inverse det$ solve eig",
    "rounded": "softmax softsign to_copy ^cast$",
    "exact": "input abs neg relu clamp clip hardtanh threshold max min sort topk kthvalue median where select fill "
    "floor ceil round rint trunc sign mod$ remainder cat stack pack split slice index gather scatter embedding pad "
    "tile repeat roll flip reverse clone copy view reshape expand squeeze transpose permute broadcast nearest tri[lu] "
    "band diag onehot full zeros ones scalar lift detach unique space shuffle unfold",
}
"""How an op rounds, by parts of its name in any framework. The first match counts, and the default is `rounded`."""

_FACTORISING = re.compile(
    r"(?i)linalg_(?!vector|cross)|cholesky|solve|inverse|determinant|svd|eig|(^|:)(lu|qr|geqrf|ormqr)$"
)
"""These round as if their operand had been moved, which a nearly singular matrix magnifies without limit."""

_SATURATING = re.compile(r"(?i)(^|:)(tanh|erf)_?$")
"""Their result 1 has few digits and yet was rounded: each implementation reaches it at another operand."""


@cache
def _kind(op: str) -> str:
    name = op.rpartition("::")[2].lower().strip("_")
    return next((kind for kind, parts in _KINDS.items() if re.search(parts.replace(" ", "|"), name)), "rounded")


def _typical(value: np.ndarray) -> float:
    """The root mean square of a sample."""
    sample = np.abs(value.flat[:: value.size // 4096 | 1]).astype(np.float64)
    sample = sample[sample < 1e30]
    return float(np.sqrt(np.mean(sample**2))) if sample.size else 0.0


class _Disturber:
    def __init__(self, seed: int, strength: float, has_rnn: bool, is_given: bool) -> None:
        self.rng, self.strength = np.random.default_rng(seed), strength
        self.scales: list[float] = []
        self.latest: dict[int, np.ndarray] = {}
        self.terms = 0.0
        """The scale of what the current op reads."""
        self.shuffles_ties, self.saw_half = strength > 0, False
        self.saw_factorisation, self.has_rnn, self.is_given = False, has_rnn, is_given
        self.noise = (self.rng.random(4099, np.float32) * 2 - 1) * strength
        self.by_digits = np.concatenate([[0], self.noise], dtype=np.float32, casting="unsafe")

    def __call__(self, origin: Origin, sources: Sequence[int], value: np.ndarray) -> np.ndarray | None:
        self.saw_factorisation |= bool(_FACTORISING.search(origin.op))
        kind, dtype = _kind(origin.op), dtypes.PARTS.get(dtypes.of(value), dtypes.of(value))
        if self.has_rnn and origin.op.lower().endswith("tanh"):  # onnxruntime's RNN makes it from a sigmoid
            kind = "squashing"
        self.scales.append(_typical(value) if dtype in dtypes.FLOATS else 0.0)
        operand = self.latest.get(sources[0]) if sources else None
        self.latest[len(self.scales) - 1] = value
        self.latest.pop(len(self.scales) - 1 - _REMEMBERED, None)
        if dtype in dtypes.INTEGERS and operand is not None and re.search("(?i)^cast$|_to_copy", origin.op):
            return self._undefined(operand, value)
        if kind == "exact" or dtype not in dtypes.FLOATS or not value.size:
            return None
        self.terms = max((self.scales[source] for source in sources), default=0.0)
        if value.dtype.kind == "c":
            return self._moved(value.real, kind) + 1j * self._moved(value.imag, kind)
        if _SATURATING.search(origin.op):
            return np.where(np.abs(value) == 1, self._moved(value, "squashing"), self._moved(value, kind))
        return self._moved(value, kind)

    def _undefined(self, operand: np.ndarray, value: np.ndarray) -> np.ndarray | None:
        """A float that does not fit an integer type may become anything, even within one TensorFlow kernel.

        On an input that the user gave, that is a result which they rely on, so the file must match it.
        """
        if self.is_given or dtypes.of(operand) not in dtypes.FLOATS or self.strength < 0:
            return None
        limits = np.iinfo(value.dtype)
        return np.where((limits.min - 1 < as_float(operand)) & (as_float(operand) < limits.max + 1), value, ~value)

    def moved_inputs(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [self._moved(x, "sum") if dtypes.of(x) in dtypes.FLOATS and x.size else x for x in arrays]

    def _moved(self, value: np.ndarray, kind: str) -> np.ndarray:
        dtype, wide = dtypes.of(value), np.atleast_1d(as_float(value))
        is_half, unit = dtype in dtypes.HALVES, float(np.finfo(wide.dtype).eps)
        self.saw_half |= is_half
        with np.errstate(all="ignore"):
            size = np.abs(wide)
            size[~(size < 1e30)] = 0  # infinity, NaN and the fill of a mask stay
            # 16-bit ops compute in float32 and round once, so more than that one rounding cannot differ.
            step = size * (float(dtype.eps) * (min(1, 1.5 / abs(self.strength)) if is_half else 1))
            if kind == "sum":  # its terms may be larger than it is
                np.add(step, unit * _typical(wide), out=step, where=size > 0)
            elif kind == "reduction":
                step += unit * self.terms
            elif kind == "squashing":  # computed from a number near 1
                step += unit
            step *= (
                self._noise_by_value(wide, is_half)
                if kind == "rounded"
                else np.resize(self.rng.permuted(self.noise), wide.shape)
            )
            step += wide
            return (
                (np.clip(step, dtype.min, dtype.max) if is_half else step)
                .astype(value.dtype, copy=False)
                .reshape(value.shape)
            )

    def _noise_by_value(self, value: np.ndarray, is_half: bool) -> np.ndarray:
        """Equal operands give equal results, and a result with few digits was not rounded."""
        bits = np.ascontiguousarray(value).view(f"u{value.itemsize}")
        last_digits = bits >> 13 & 0x3F if is_half else bits & 0xFFF
        return np.asarray(self.by_digits[last_digits])


def _overflows_early(got: np.ndarray, want: np.ndarray) -> np.ndarray:
    """Where one side is infinite and the other nearly so, as cosh is when its exponential overflows first."""
    top, sizes = float(dtypes.of(want).max), np.abs(as_float(np.stack([got, want])))
    return np.asarray(
        np.isinf(sizes.max(0)) & (top / 4 < sizes.min(0)) & (sizes.min(0) < top) & ((got > 0) == (want > 0))
    )


def _on_wrong_rows(reference: Reference, probe: Probe, differences: dict[int, Difference]) -> Reference:
    """A watched run is slow, so it leaves out the rows that agree, if the others do not depend on them."""
    count = len(probe.arrays[0]) if probe.by_rows else 0
    if not count or not all(
        d.has_same_type and d.is_float and d.want.shape[:1] == (count,) for d in differences.values()
    ):
        return reference
    rows = np.flatnonzero(sum(d.wrong.reshape(count, -1).any(1) for d in differences.values()))
    if 2 * len(rows) > count:
        return reference

    def on_rows(arrays: Sequence[np.ndarray], watcher: Watcher | None = None) -> list[np.ndarray]:
        results = reference([array[rows] for array in arrays], watcher)
        for position, difference in differences.items():
            part, results[position] = results[position], difference.want.copy()
            if part.shape != difference.want[rows].shape:
                raise Rejected("the result has no row for each row of the inputs")
            results[position][rows] = part
        return results

    try:
        alone = on_rows(probe.arrays)
    except Rejected:
        return reference
    is_same = (distance(alone[i], d.want).max() <= 4 * d.gap[rows].max() < np.inf for i, d in differences.items())
    return on_rows if all(is_same) else reference


def excuse(reference: Reference, probe: Probe, differences: dict[int, Difference], has_rnn: bool) -> None:
    """Clear the wrong elements that rounding explains. `differences` is by the position of the output.

    The two runs of a pair are held against each other and not against the plain run, which a framework may
    carry out in another way.
    """

    def remaining() -> int:
        return sum(int(np.count_nonzero(difference.wrong)) for difference in differences.values())

    for difference in (d for d in differences.values() if d.is_float and d.has_same_type):
        difference.excuse(_overflows_early(difference.got, difference.want))
    at_first, moves_inputs, arrays = remaining(), False, probe.arrays
    reference = _on_wrong_rows(reference, probe, differences) if at_first else reference
    for seed, strength in enumerate(_STRENGTHS):
        is_hopeless = seed >= _PAIRS_FOR_ALL and remaining() > max(at_first / 4, 4)
        if not remaining() or is_hopeless:
            return
        disturbers = [_Disturber(seed, sign * strength, has_rnn, probe.is_given) for sign in (1, -1)]
        try:
            up, down = (reference(each.moved_inputs(arrays) if moves_inputs else arrays, each) for each in disturbers)
        except Rejected:
            continue
        stretch = _HALF_STRETCH if disturbers[0].saw_half else max(1.05, _SMOOTH_LIMIT / (2 * strength))
        for position, difference in differences.items():
            if up[position].shape != down[position].shape:  # a count that rounding decides, as in nonzero
                difference.excuse(np.asarray(np.shape(difference.got) != difference.want.shape))
            elif difference.has_same_type and up[position].shape == difference.want.shape:
                reach = distance(up[position], down[position]) * stretch
                difference.excuse((reach > 0) & (difference.gap <= difference.allowed + reach))
                if moves_inputs:
                    difference.excuse(_has_no_digits(up[position], difference.want))
        moves_inputs = disturbers[0].saw_factorisation


def _has_no_digits(moved: np.ndarray, want: np.ndarray) -> np.ndarray:
    """Where rounding decides the whole value, as it does for the inverse of a singular matrix."""
    if dtypes.of(want) not in dtypes.FLOATS:
        return np.asarray(moved != want)
    return np.asarray(distance(moved, want) > np.fmin(np.abs(moved), np.abs(want)) / 2)
