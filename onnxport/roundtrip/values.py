"""Values for one input of one probe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from onnxport import arrays, dtypes
from onnxport.roundtrip.domains import Domain

Style = Literal["same", "fresh", "signed", "ties", "wide", "small", "zeros", "special"]

DESCRIPTIONS: dict[Style, str] = {
    "same": "the example's values",
    "fresh": "fresh values",
    "signed": "negatives",
    "ties": "ties, halves and zeros",
    "wide": "wide range",
    "small": "small values",
    "zeros": "all zeros",
    "special": "NaN and infinity",
}

_TEXTS = ["", " ", "a", "The Cat, sat.", "two  spaces", "naïve 猫", "0", "-1.5"]


def draw(
    rng: np.random.Generator, style: Style, domain: Domain, example: np.ndarray, shape: Sequence[int], limit: int | None
) -> np.ndarray:
    """`limit` is the length of the axis that indices or lengths refer to."""
    shape = tuple(shape)
    values: np.ndarray
    if domain.kind == "lengths" and limit is not None:
        values = _lengths(rng, style, example, shape, limit)
    elif style == "same" or domain.kind == "fixed":
        values = arrays.resized(example, shape)
        values = (
            np.minimum(values, limit - 1)
            if domain.kind == "indices" and limit and limit <= values.max(initial=0)
            else values
        )
    elif domain.kind == "text":
        own = example.reshape(-1).tolist()
        pool = [*own, *" ".join(own).split(), *([] if style == "fresh" and own else _TEXTS)]
        return np.array(pool, object)[rng.integers(len(pool), size=shape), ...]
    elif domain.kind == "mask":
        values = _mask(rng, style, shape)
    elif domain.kind == "indices":
        values = _indices(rng, style, shape, limit or int(example.max(initial=0)) + 1)
    elif domain.kind == "range":
        values = _in_range(rng, style, domain, example, shape)
    elif dtypes.of(example) in dtypes.FLOATS:
        values = _floats(rng, style, example, shape)
    else:
        values = _integers(rng, style, example, shape)
    values = np.abs(values) if domain.kind == "positive" else values
    with np.errstate(all="ignore"):
        values = np.asarray(values).astype(example.dtype)
    if domain.kind == "divisors":
        values = np.where(values == 0, values + 1, values)
    return np.sort(values) if domain.kind == "sorted" and shape else values


def _floats(rng: np.random.Generator, style: Style, example: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    seen = example.reshape(-1)[:: example.size // 2**16 + 1].astype(np.float64)
    is_plain = np.abs(seen) < (6e4 if example.itemsize == 2 else 1e30)  # not NaN, and not the lowest number as a mask
    plain = seen[is_plain] if is_plain.any() else np.zeros(1)
    scale = float(np.sqrt(np.mean(plain**2))) or 1.0
    normal = rng.standard_normal(shape, np.float64 if example.itemsize == 8 else np.float32)
    values: np.ndarray
    if style == "fresh" and plain.std() > 0:
        values = np.clip(normal * plain.std() + plain.mean(), plain.min(), plain.max())
    elif style == "fresh":
        values = plain[0] + normal * scale / 4
    elif style == "ties":
        values = np.rint(normal * 3) * 0.5 * (rng.random(shape, np.float32) > 0.2)
    elif style == "wide":
        is_mild = example.itemsize == 2 or normal.size > 4096  # among many values, the largest is far out anyway
        values = normal * scale * 10 ** (rng.random(shape, np.float32) * (2 if is_mild else 3.5) - 1)
    elif style == "special":
        values = np.where(rng.random(shape) < 0.3, rng.choice([np.nan, np.nan, np.inf, -np.inf, -0.0], shape), normal)
    else:
        values = normal * scale * {"small": 0.03 if example.itemsize == 2 else 1e-3, "zeros": 0.0}.get(style, 1.0) + 0.0
    if not is_plain.all():
        values = np.where(rng.random(shape) < 1 - is_plain.mean(), rng.choice(seen[~is_plain], shape), values)
    return values


def _integers(rng: np.random.Generator, style: Style, example: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    limits = np.iinfo(example.dtype)
    low, high = (int(example.min()), int(example.max())) if example.size else (0, 3)
    reach = max(-low, high, 4)
    bounds = {
        "fresh": (low, max(high, low + 1)),
        "signed": (-reach, reach),
        "zeros": (0, 0),
        "wide": (-100_000, 100_000),
    }
    low, high = bounds.get(style, (-2, 2))
    values = rng.integers(max(low, limits.min), min(high, limits.max), shape, example.dtype.type, endpoint=True)
    if style == "wide" and example.size > 1:  # a single integer is too likely a count
        huge = rng.integers(limits.max // 4, limits.max, shape, example.dtype.type)
        values = np.where(rng.random(shape) < 0.5, values, np.where((values < 0) & (limits.min < 0), -huge, huge))
    return np.asarray(values)


def _in_range(
    rng: np.random.Generator, style: Style, domain: Domain, example: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    low, high = domain.low, domain.high
    if dtypes.of(example) not in dtypes.FLOATS:
        limits = np.iinfo(example.dtype if example.dtype != bool else np.uint8)
        low, high = int(np.ceil(max(low, limits.min))), int(min(high, limits.max))
        values = rng.integers(low, high, shape, limits.dtype.type, endpoint=True)
    elif np.isfinite(high - low) and style in ("signed", "wide"):
        values = rng.uniform(low, high, shape)
    else:
        return np.asarray(np.clip(_floats(rng, "fresh" if style == "special" else style, example, shape), low, high))
    is_end = rng.random(shape) < {"ties": 0.7, "wide": 0.3}.get(style, 0)
    return np.where(is_end, rng.choice(np.array([low, high], np.asarray(values).dtype), shape), values)


def _indices(rng: np.random.Generator, style: Style, shape: tuple[int, ...], limit: int) -> np.ndarray:
    """`signed` and `wide` leave the table. Most frameworks reject that; where one does not, the file must follow it."""
    values = rng.integers(0, limit, shape)
    if style == "ties":
        return np.asarray(rng.choice([0, limit - 1, int(rng.integers(limit))], shape))
    if style in ("signed", "wide"):
        outside = -1 - values % min(limit, 3) if style == "signed" else limit + values % 3
        return np.where(rng.random(shape) < 0.5, outside, values)
    return np.asarray(values * (style != "zeros"))


def _mask(rng: np.random.Generator, style: Style, shape: tuple[int, ...]) -> np.ndarray:
    """Padding at the end, holes, rows that are all false, or padding at the front."""
    if style == "zeros" or len(shape) < 2 or not all(shape):
        return np.asarray(rng.random(shape) < (0 if style == "zeros" else 0.6))
    if style in ("signed", "ties"):
        holes = rng.random(shape) < 0.7
        if style == "ties":
            holes.reshape(-1, shape[-1])[-1] = False
        return holes
    padded = np.arange(shape[-1]) < rng.integers(1, max(shape[-1], 2), (*shape[:-1], 1))
    return padded[..., ::-1] if style == "wide" else padded


def _lengths(
    rng: np.random.Generator, style: Style, example: np.ndarray, shape: tuple[int, ...], limit: int
) -> np.ndarray:
    lengths = np.asarray(rng.integers(0 if style == "zeros" else min(1, limit), limit, shape, endpoint=True))
    if lengths.size and style != "ties":
        lengths.flat[0] = limit
    is_descending = example.ndim == 1 and bool(np.all(example[:-1] >= example[1:]))
    return np.sort(lengths)[::-1] if is_descending and style != "signed" else lengths
