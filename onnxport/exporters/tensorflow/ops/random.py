"""Random numbers.

An op with a seed among its inputs gives TensorFlow's own numbers. Where the seed is a generator's state, which a file
cannot keep, and in the stateful ops, the numbers are fresh draws, and the report names them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from onnxport import dtypes
from onnxport.dtypes import DType
from onnxport.exporters.tensorflow.ops.table import RULES, to_result
from onnxport.exporters.tensorflow.ops.variables import WITH_GENERATOR, Resource
from onnxport.patterns import arithmetic, control, indexing, philox, random, reductions, shapes, sorting
from onnxport.patterns.graph import Builder, NoPattern, Size, Value
from onnxport.registry import Rule

Draw = Callable[[Builder, Sequence[Size], DType], Value]

_SEEDING_KEY = 0x02461E29_3EC8F720
_PHILOX, _ANY_ALGORITHM = 1, 3


def _truncated_normal(op: Builder, shape: Sequence[Size], dtype: DType) -> Value:
    """Numbers beyond two standard deviations are drawn again."""

    def is_outside(x: Value) -> Value:
        return op.GreaterOrEqual(op.Abs(x), 2)

    def again(x: Value) -> list[Value]:
        return [op.Where(is_outside(x), random.normal(op, shape, dtype), x)]

    first = random.normal(op, shape, dtype)
    return control.while_loop(op, lambda x: reductions.any_of(op, is_outside(x)), again, [first])[0]


def _shuffled(op: Builder, x: Value) -> Value:
    if x.rank == 0:
        return x
    return indexing.take(op, x, sorting.sort(op, random.uniform(op, [op.dim(x, 0)], dtypes.FLOAT64))[1])


def _categories(op: Builder, logits: Value, chances: Value) -> Value:
    """For each of the `chances`, which lie between 0 and 1, the class whose share of that range holds it."""
    logits = op.cast(logits, dtypes.FLOAT64)
    logits = op.Where(arithmetic.is_finite(op, logits), logits, -math.inf)
    ends = op.CumSum(op.Exp(logits - reductions.extreme(op, logits, [1], keep=True)), 1)
    return to_result(op, sorting.search_sorted(op, ends, chances * op.Gather(ends, [-1], axis=1), right=True))


def _stateful(draw: Draw) -> Rule:
    return lambda op, shape, dtype: draw(op, op.sizes(shape), dtype)


RULES.add(
    {"RandomUniform": random.uniform, "RandomStandardNormal": random.normal, "TruncatedNormal": _truncated_normal},
    _stateful,
)
RULES.add(
    {
        "RandomUniformInt": lambda op, shape, low, high: random.integers(op, op.sizes(shape), low, high),
        "RandomShuffle": _shuffled,
        "Multinomial": lambda op, logits, count: _categories(
            op, logits, random.uniform(op, [op.dim(logits, 0), op.size(count)], dtypes.FLOAT64)
        ),
        "StatelessRandomGetAlg": lambda op: _PHILOX,
    }
)


@RULES("RngReadAndSkip")
def read_generator(op: Builder, state: Resource, algorithm: Value, distance: Value) -> Value:
    WITH_GENERATOR.add(op)
    return state.read(op, dtypes.INT64)


def _stream(op: Builder, *seeding: Value) -> philox.Stream:
    """From a seed, or from a key, a counter and the number of an algorithm."""
    if len(seeding) == 1:
        seed = op.cast(seeding[0], dtypes.UINT64)
        return philox.scramble(op, _SEEDING_KEY, op.Gather(seed, 0), op.Gather(seed, 1))
    key, counter, algorithm = seeding
    if algorithm.scalar not in (_PHILOX, _ANY_ALGORITHM):
        raise NoPattern("only the Philox algorithm is implemented")
    return op.Gather(key, 0), op.Gather(counter, 0), op.Gather(counter, 1)


@RULES("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg")
def key_and_counter(op: Builder, seed: Value) -> list[Any]:
    key, *counter = _stream(op, seed)
    return [shapes.stack(op, [key]), shapes.stack(op, counter), _PHILOX][: len(op.expected)]


def _seeded(exact: Callable[..., Value] | None, fresh: Draw) -> Rule:
    def rule(op: Builder, shape: Value, *seeding: Value, dtype: DType) -> Value:
        if op in WITH_GENERATOR:
            return fresh(op, op.sizes(shape), dtype)
        if exact is None:
            raise NoPattern("its numbers can be reproduced only for a constant seed and shape")
        return exact(op, _stream(op, *seeding), op.sizes(shape), dtype)

    return rule


def _fresh_bits(op: Builder, shape: Sequence[Size], dtype: DType) -> Value:
    low, high = (random.integers(op, shape, op.constant(0), op.constant(2**32)) for _ in range(2))
    return op.cast(low + high * 2**32, dtype)


_uniform = _seeded(philox.uniform, random.uniform)
RULES.add(
    {
        "StatelessRandomUniform StatelessRandomUniformV2": _uniform,
        "StatelessRandomNormal StatelessRandomNormalV2": _seeded(philox.normal, random.normal),
        "StatelessTruncatedNormal StatelessTruncatedNormalV2": _seeded(None, _truncated_normal),
        "StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2": _seeded(
            lambda op, *arguments: to_result(op, philox.bits(op, *arguments)), _fresh_bits
        ),
    }
)


@RULES("StatelessRandomUniformInt StatelessRandomUniformIntV2")
def seeded_integers(op: Builder, shape: Value, *operands: Value) -> Value:
    *seeding, low, high = operands
    if op in WITH_GENERATOR:
        return random.integers(op, op.sizes(shape), low, high)
    span = op.cast(high, dtypes.UINT64) - op.cast(low, dtypes.UINT64)
    return low + to_result(op, op.Mod(philox.bits(op, _stream(op, *seeding), op.sizes(shape), low.dtype), span))


@RULES("StatelessMultinomial")
def seeded_categories(op: Builder, logits: Value, count: Value, seed: Value) -> Value:
    """TensorFlow's own samples depend on how it shares the rows among threads, so only one row can be reproduced."""
    if op not in WITH_GENERATOR and logits.dims[0] != 1:
        raise NoPattern("with a fixed seed, its samples can be reproduced only for a batch of 1")
    shape = op.tensor([op.dim(logits, 0), op.size(count)])
    return _categories(op, logits, _uniform(op, shape, seed, dtype=dtypes.FLOAT64))


@RULES("StatelessShuffle")
def seeded_shuffle(op: Builder, x: Value, *seeding: Value) -> Value:
    if op not in WITH_GENERATOR:
        raise NoPattern("its order can be reproduced only for a constant seed and input")
    return _shuffled(op, x)


@RULES("SampleDistortedBoundingBox SampleDistortedBoundingBoxV2")
def sample_crop(
    op: Builder,
    image_size: Value,
    boxes: Value,
    min_object_covered: Value | float,
    aspect_ratio_range: list[float],
    area_range: list[float],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
) -> list[Value]:
    """All attempts are drawn at once. The first that covers enough of a box wins, or else the whole image."""
    image = op.cast(op.Slice(image_size, [0], [2]), dtypes.FLOAT32)
    height, width = shapes.unstack(op, image, 2, 0)

    def between(low: Any, high: Any) -> Value:
        return low + random.uniform(op, [max_attempts], dtypes.FLOAT32) * (high - low)

    ratio, (least, most) = between(*aspect_ratio_range), (height * width * share for share in area_range)
    tallest = op.Min(op.Round(op.Sqrt(most / ratio)), op.Floor((width + 0.4999) / ratio), height)
    rows = op.Floor(between(op.Min(op.Round(op.Sqrt(least / ratio)), tallest), tallest + 1))
    columns = op.Round(rows * ratio)
    sizes = shapes.stack(op, [rows, columns], 1)
    starts = op.Floor(shapes.stack(op, [between(0, height - rows), between(0, width - columns)], 1))
    fits = op.And(op.GreaterOrEqual(rows * columns, op.Max(least, 1)), op.LessOrEqual(rows * columns, most))

    boxes = shapes.flatten(op, boxes, 0, 1)
    whole = shapes.broadcast_to(op, op.constant([0.0, 0, 1, 1]), [shapes.larger(op, 1 - op.dim(boxes, 0), 0), 4])
    corners = shapes.split(op, shapes.unsqueeze(op, shapes.concat(op, [boxes, whole], 0), 1), [2, 2], 2)
    low, high = (op.Floor(corner * image) for corner in corners)
    shared = reductions.product(op, op.Max(op.Min(high, starts + sizes) - op.Max(low, starts), 0), [2])
    covers = op.GreaterOrEqual(shared / reductions.product(op, high - low, [2]), min_object_covered)
    first = reductions.arg_extreme(op, op.Concat(op.And(fits, reductions.any_of(op, covers, [0])), [True], axis=0), 0)
    start = op.Gather(op.Concat(starts, [[0, 0]], axis=0), first)
    size = op.Gather(op.Concat(sizes, shapes.unsqueeze(op, image, 0), axis=0), first)
    box = shapes.with_rank(op, op.Concat(start / image, (start + size) / image, axis=0), 3)
    return [to_result(op, op.Concat(start, [0], axis=0)), to_result(op, op.Concat(size, [-1], axis=0)), box]
