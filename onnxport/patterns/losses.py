"""Losses that are more than a formula."""

from __future__ import annotations

import numpy as np

from onnxport import dtypes
from onnxport.patterns import control, indexing, padding, reductions, shapes
from onnxport.patterns.graph import Builder, Size, Value


def ctc(op: Builder, log_probs: Value, labels: Value, frames: Value, label_counts: Value, blank: Size) -> Value:
    """Minus the log-likelihood of each row of `labels`, given `log_probs` as `[time, batch, classes]`."""
    labels, frames, label_counts = (op.cast(x, dtypes.INT64) for x in (labels, frames, label_counts))
    frames, last = shapes.unsqueeze(op, frames, 1), shapes.unsqueeze(op, label_counts * 2, 1)
    batch, width = op.dim(log_probs, 1), op.dim(labels, 1) * 2 + 1
    states = shapes.arange(op, 0, width)
    spaced = indexing.take(op, padding.pad(op, labels, [(0, 1)]), states / 2, 1)
    spaced = op.Where(op.And(op.Equal(states % 2, 1), op.Less(states, last)), spaced, blank)

    def moved(x: Value, distance: int, fill: float) -> Value:
        return indexing.narrow(op, padding.pad(op, x, [(distance, 0)], value=fill), 1, 0, width)

    may_skip = op.Not(op.Equal(spaced, moved(spaced, 2, -1)))

    def step(time: Value, scores: Value) -> list[Value]:
        ways = [scores, moved(scores, 1, -np.inf), op.Where(may_skip, moved(scores, 2, -np.inf), -np.inf)]
        emitted = indexing.take_along(op, indexing.select(op, log_probs, 0, time), spaced, 1)
        advanced = reductions.log_sum_exp(op, shapes.stack(op, ways), [0]) + emitted
        return [op.Where(op.Less(time, frames), advanced, scores)]

    start = op.Where(op.Equal(states, 0), op.constant(0, log_probs.dtype), -np.inf)
    (scores,) = control.repeat(op, op.dim(log_probs, 0), step, [shapes.broadcast_to(op, start, [batch, width])])
    is_final = op.Or(op.Equal(states, last), op.Equal(states, last - 1))
    return -reductions.log_sum_exp(op, op.Where(is_final, scores, -np.inf), [1])
