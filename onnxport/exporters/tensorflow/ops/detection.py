"""Non-maximum suppression."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxport import dtypes
from onnxport.exporters.tensorflow.ops.table import RULES, to_result
from onnxport.patterns import detection, padding, shapes
from onnxport.patterns.graph import Builder, Value


@RULES("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3")
def nms(op: Builder, boxes: Value, scores: Value, limit: Value, iou_threshold: Any, floor: Any = None) -> Value:
    floor = op.tensor(dtypes.FLOAT32.min if floor is None else floor, dtypes.FLOAT32)
    return to_result(op, detection.suppress(op, boxes, scores, op.size(limit), op.tensor(iou_threshold), floor))


def _with_count(op: Builder, results: list[Value], limit: Value, pad: bool) -> list[Value]:
    count, size = op.dim(results[0], 0), op.size(limit)
    if pad:
        results = [op.declare(padding.pad(op, x, [(0, size - count)]), [size]) for x in results]
    return [*results, op.tensor(count, dtypes.INT32)]


@RULES("NonMaxSuppressionV4")
def padded_nms(
    op: Builder, boxes: Value, scores: Value, limit: Value, overlap: Value, floor: Value, pad_to_max_output_size: bool
) -> list[Value]:
    return _with_count(op, [nms(op, boxes, scores, limit, overlap, floor)], limit, pad_to_max_output_size)


@RULES("NonMaxSuppressionV5")
def soft_nms(
    op: Builder,
    boxes: Value,
    scores: Value,
    limit: Value,
    overlap: Value,
    floor: Value,
    sigma: Value,
    pad_to_max_output_size: bool,
) -> list[Value]:
    """With a positive sigma, scores only decay, and the overlap threshold has no effect."""

    def decay(candidate: Value, chosen: Value) -> Value:
        shared = op.cast(detection.overlaps(op, op.Gather(boxes, candidate), op.Gather(boxes, chosen)), sigma.dtype)
        hard = op.Where(op.Greater(shared, overlap), np.nan, op.constant(1, sigma.dtype))
        return op.Where(op.Greater(sigma, 0), op.Exp(-0.5 / sigma * shared * shared), hard)

    if sigma.scalar == 0:
        places = nms(op, boxes, scores, limit, overlap, floor)
        finals = op.Gather(scores, places)
    else:
        places, finals = detection.suppress_softly(op, scores, op.size(limit), floor, decay)
    return _with_count(op, [to_result(op, places), finals], limit, pad_to_max_output_size)


@RULES("NonMaxSuppressionWithOverlaps")
def nms_by_table(op: Builder, table: Value, scores: Value, limit: Value, overlap: Value, floor: Value) -> Value:
    def decay(candidate: Value, chosen: Value) -> Value:
        return op.Where(op.Greater(op.Gather(op.Gather(table, candidate), chosen), overlap), np.nan, 1.0)

    return to_result(op, detection.suppress_softly(op, scores, op.size(limit), floor, decay)[0])


@RULES("CombinedNonMaxSuppression")
def combined_nms(
    op: Builder,
    boxes: Value,
    scores: Value,
    per_class: Value,
    total: Value,
    overlap: Value,
    floor: Value,
    pad_per_class: bool,
    clip_boxes: bool,
) -> list[Value]:
    each, size = op.size(per_class), op.size(total)
    if pad_per_class:
        size = shapes.smaller(op, size, each * op.dim(scores, 2))
    found, best, classes, count = detection.suppress_by_class(op, boxes, scores, each, size, overlap, floor)
    found = op.Clip(found, 0, 1) if clip_boxes else found
    return [found, best, op.cast(classes, dtypes.FLOAT32), op.cast(count, dtypes.INT32)]
