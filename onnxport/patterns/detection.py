"""Non-maximum suppression. A box is two opposite corners, `[y, x, y, x]`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onnxport import dtypes
from onnxport.patterns import arithmetic, control, indexing, padding, reductions, scatter, shapes, sorting
from onnxport.patterns.graph import Builder, Size, Value


def _chosen(op: Builder, boxes: Value, scores: Value, limit: Size, overlap: Value, floor: Value) -> Value:
    """Rows of `[batch, class, box]`."""
    boxes, scores, overlap, floor = (op.cast(x, dtypes.FLOAT32) for x in (boxes, scores, overlap, floor))
    return op.NonMaxSuppression(boxes, scores, [limit], *(shapes.reshape(op, x, [1]) for x in (overlap, floor)))


def suppress(op: Builder, boxes: Value, scores: Value, limit: Size, overlap: Value, floor: Value) -> Value:
    """The places of the boxes that stay, best first. They score above `floor`, and overlap by `overlap` at most."""
    rows = _chosen(op, shapes.with_rank(op, boxes, 3), shapes.with_rank(op, scores, 3), limit, overlap, floor)
    return indexing.select(op, rows, 1, 2)


def overlaps(op: Builder, box: Value, others: Value) -> Value:
    """Intersection over union. It is 0 where a box has no area."""

    def corners(boxes: Value) -> tuple[Value, Value]:
        a, b = shapes.split(op, arithmetic.widened(op, boxes), [2, 2], -1)
        return op.Min(a, b), op.Max(a, b)

    def area(low: Value, high: Value) -> Value:
        return reductions.product(op, op.Max(high - low, 0), [-1])

    (low, high), (lows, highs) = corners(box), corners(others)
    shared = area(op.Max(low, lows), op.Min(high, highs))
    return op.Where(op.Greater(shared, 0), shared / (area(low, high) + area(lows, highs) - shared), 0)


def suppress_softly(
    op: Builder, scores: Value, limit: Size, floor: Value, decay: Callable[[Value, Value], Value]
) -> tuple[Value, Value]:
    """The places and the final scores of the boxes that stay.

    `decay(candidate, chosen)` gives the factor that each chosen box puts on the candidate's score, or NaN to drop it.
    A score decays only when it is the best: as a negative one rises, decaying all at once would give another order.
    """
    places = shapes.arange(op, 0, op.dim(scores, 0))

    def above_floor(values: Value) -> Value:
        return op.Where(op.Greater(values, floor), values, -np.inf)

    def go_on(waiting: Value, seen: Value, chosen: Value, finals: Value) -> Value:
        return op.And(op.Less(op.dim(chosen, 0), limit), reductions.any_of(op, op.Greater(waiting, -np.inf)))

    def step(waiting: Value, seen: Value, chosen: Value, finals: Value) -> list[Value]:
        best = reductions.arg_extreme(op, waiting, 0)
        before, is_best = op.Gather(waiting, best), op.Equal(places, best)
        unseen = indexing.slice_axis(op, chosen, 0, op.Gather(seen, best), None)
        after = before * op.cast(reductions.product(op, decay(best, unseen)), scores.dtype)
        stays = op.Equal(after, before)

        def extended(items: Value, item: Value) -> Value:
            return op.Concat(items, op.Compress(*(shapes.unsqueeze(op, x, 0) for x in (item, stays))), axis=0)

        return [
            op.Where(is_best, op.Where(stays, -np.inf, above_floor(after)), waiting),
            op.Where(is_best, op.dim(chosen, 0), seen),
            extended(chosen, best),
            extended(finals, after),
        ]

    start = [above_floor(scores), places * 0, op.constant([]), op.constant([], scores.dtype)]
    chosen, finals = control.while_loop(op, go_on, step, start)[2:]
    return chosen, finals


def suppress_by_class(
    op: Builder, boxes: Value, scores: Value, per_class: Size, total: Size, overlap: Value, floor: Value
) -> tuple[Value, Value, Value, Value]:
    """The `total` best boxes of each image, their scores and their classes, padded with 0, and their number.

    `boxes` is `[batch, box, class or 1, 4]`, and `scores` is `[batch, box, class]`.
    """
    batch, count, classes = op.shape(scores)
    scores = shapes.swap_axes(op, scores)
    boxes = shapes.swap_axes(op, boxes, 1, 2)
    if boxes.dims[1] == 1:
        rows = _chosen(op, shapes.squeeze(op, boxes, [1]), scores, per_class, overlap, floor)
        grouped = scores
    else:
        boxes = shapes.broadcast_to(op, boxes, [batch, classes, count, 4])
        grouped = shapes.reshape(op, scores, [batch * classes, 1, count])
        rows = _chosen(op, shapes.flatten(op, boxes, 0, 1), grouped, per_class, overlap, floor)
    left = scatter.put_nd(op, shapes.fill_like(op, grouped, -np.inf), rows, indexing.take_nd(op, grouped, rows))
    left = padding.pad(op, shapes.reshape(op, left, [batch, classes * count]), [(0, total)], value=-np.inf)
    best, places = sorting.top_k(op, left, total)
    is_used = op.Greater(best, -np.inf)
    places = op.Where(is_used, places, 0)
    found = indexing.take(op, shapes.flatten(op, boxes, 1, 2), places % count if boxes.dims[1] == 1 else places, 1, 1)
    number = reductions.total(op, op.cast(is_used, dtypes.INT64), [1])
    return op.Where(shapes.unsqueeze(op, is_used, 2), found, 0), op.Where(is_used, best, 0), places / count, number
