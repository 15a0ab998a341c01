"""Whether one result of the file agrees with the model's."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.errors import UsageError
from onnxport.roundtrip.report import OutputResult

_PRECISION = {
    dtypes.FLOAT64: (1e-10, 16 * 2.0**-52),
    dtypes.FLOAT32: (1e-4, 16 * 2.0**-23),
    dtypes.FLOAT16: (2e-3, 2.0**-10),
    dtypes.BFLOAT16: (8e-3, 2.0**-7),
}
"""For each dtype, the error allowed as a share of the spread, and as a share of the value itself."""

NARROWED = 1e-6
"""The share for float64 in a graph where some op is computed in float32."""

_SAMPLE = 2**14


@dataclass(frozen=True)
class Tolerance:
    rtol: float | None = None
    atol: float | None = None
    is_narrowed: bool = False
    rows: int = 0
    """If the inputs have so many rows of different scales, each row of an output also counts by itself."""

    usual: float = 0
    """The output's size on the example. A few values that cancel to nearly 0 show nothing of their own scale."""

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if value is not None and not (isinstance(value, Real) and 0 <= value < np.inf):
                raise UsageError(f"{name} must be a finite number, 0 or above, not {value!r}")

    @property
    def is_stated(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def allowed(self, want: np.ndarray) -> np.ndarray:
        """The error allowed in each element. It scales with the output, and an offset does not widen it."""
        whole = self._allowed(want)
        if self.rows and want.shape[:1] == (self.rows,):
            return np.asarray(np.maximum(whole, np.stack([self._allowed(np.asarray(row)) for row in want])))
        return whole

    def _allowed(self, want: np.ndarray) -> np.ndarray:
        dtype, values = dtypes.of(want), as_float(want)
        size = np.abs(values)
        if self.rtol is not None and self.atol is not None:
            return np.asarray(self.atol + self.rtol * size)
        share, last_bits = _PRECISION[dtype]
        share = NARROWED if self.is_narrowed and dtype == dtypes.FLOAT64 else share
        share, last_bits = (share, last_bits) if self.rtol is None else (self.rtol, min(self.rtol, last_bits))
        sample = values.reshape(-1)[:: values.size // _SAMPLE | 1]
        sample = sample[np.isfinite(sample)].astype(np.float64)
        centre = np.median(sample) if sample.size else 0.0
        distances = np.abs(sample - centre)
        if sample.size < 8 or not distances.any():  # too few, or too alike, to tell an offset from the signal
            centre, distances = 0.0, np.abs(sample)
        spread = float(np.quantile(distances[distances > 0], 0.5, method="lower")) if distances.any() else 0.0
        smallest = float(dtype.tiny) if dtype != dtypes.FLOAT16 else 2.0**-24
        floor = share * spread + smallest * bool(share) + (self.atol or 0)
        floor += last_bits * self.usual if want.size < 8 and want.itemsize > 2 else 0
        return np.asarray(share * np.minimum(size, np.abs(values - float(centre))) + last_bits * size + floor)


def usual_size(array: np.ndarray) -> float:
    sizes = np.abs(array.flat[:_SAMPLE]).astype(np.float64) if dtypes.of(array) in dtypes.FLOATS else np.zeros(0)
    return float(np.median(sizes[np.isfinite(sizes)])) if np.isfinite(sizes).any() else 0.0


def as_float(array: np.ndarray) -> np.ndarray:
    return (
        array
        if array.dtype in (np.float32, np.float64)
        else array.astype(np.float32 if array.itemsize <= 2 else np.float64)
    )


def distance(got: np.ndarray, want: np.ndarray) -> np.ndarray:
    """Elementwise. It is infinite where the two differ in anything that must be exact."""
    if dtypes.of(want) not in dtypes.FLOATS:
        return np.where(got == want, 0.0, np.inf)
    got, want = as_float(got), as_float(want)
    with np.errstate(all="ignore"):
        gap = np.asarray(np.abs(got - want))
    if np.isfinite(gap).all():
        return gap
    return np.where((got == want) | (np.isnan(got) & np.isnan(want)), 0, np.where(np.isfinite(gap), gap, np.inf))


def describe(array: Any) -> str:
    return (
        f"{dtypes.word(dtypes.of(array))}{list(array.shape)}"
        if isinstance(array, np.ndarray)
        else f"a {type(array).__name__}"
    )


class Difference:
    """Between one output of the file and of the model, on one probe."""

    def __init__(self, name: str, got: Any, want: np.ndarray, tolerance: Tolerance) -> None:
        self.name, self.got, self.want = name, got, want
        self.is_float = dtypes.of(want) in dtypes.FLOATS
        self.has_same_type = describe(got) == describe(want)
        self.gap = distance(got, want) if self.has_same_type else np.array(np.inf)
        self.allowed = np.zeros(())
        if self.is_float and self.has_same_type:
            with np.errstate(all="ignore"):
                self.allowed = np.nan_to_num(tolerance.allowed(want), nan=0, posinf=0)
        self.wrong = np.asarray(self.gap > self.allowed)
        self.excused = 0

    def excuse(self, explained: np.ndarray) -> None:
        self.excused += int(np.count_nonzero(self.wrong & explained))
        self.wrong = np.asarray(self.wrong & ~explained)

    def result(self) -> OutputResult:
        if not self.has_same_type:
            return OutputResult(
                self.name, False, None, None, f"is {describe(self.got)}, and the model's is {describe(self.want)}"
            )
        if not self.want.size:
            return OutputResult(self.name, True, 0.0, 0.0)
        is_wrong = bool(self.wrong.any())
        allowed = np.broadcast_to(self.allowed, self.gap.shape)
        with np.errstate(all="ignore"):
            excess = np.where(self.gap > 0, self.gap / allowed, 0)
        worst = np.unravel_index(np.argmax(np.where(self.wrong, excess, -1) if is_wrong else excess), excess.shape)
        got, want = self.got[worst], self.want[worst]
        error = (
            float(self.gap[worst]) if self.is_float or self.want.dtype == object else float(abs(int(got) - int(want)))
        )
        detail = (
            f"{self.excused} of {self.want.size} values differ, as the model's own do when a last bit changes"
            if self.excused
            else ""
        )
        if is_wrong:
            place = f"at {list(map(int, worst))} " if worst else ""
            count = f"{np.count_nonzero(self.wrong)} of {self.want.size}"
            detail = f"{count} values are wrong: {place}the file gives {got!s} and the model {want!s}"
        return OutputResult(
            self.name, not is_wrong, error if np.isfinite(error) else None, float(allowed[worst]), detail
        )


def compare_random(name: str, got: Any, want: np.ndarray) -> OutputResult:
    """Values that depend on a random draw cannot be compared one by one."""
    if describe(got) != describe(want):
        return Difference(name, got, want, Tolerance()).result()
    if dtypes.of(want) in dtypes.FLOATS and np.isfinite(want).all() and not np.isfinite(got).any() and want.size > 16:
        return OutputResult(name, False, None, None, "is all NaN or infinity, and the model's is finite")
    return OutputResult(name, True, None, None, "random: compared in shape and dtype only")
