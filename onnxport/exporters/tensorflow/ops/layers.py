"""Dense layers, normalisation and losses."""

from __future__ import annotations

from onnxport.exporters.tensorflow.ops.table import RULES, channel_axis, to_result
from onnxport.patterns import indexing, linear, local_response, normalization, reductions, shapes
from onnxport.patterns.graph import Builder, Value

RULES.add(
    {
        "MatMul": linear.matmul,
        "BatchMatMul BatchMatMulV2": lambda op, a, b, adj_x, adj_y: linear.matmul(
            op, a, b, transpose_a=adj_x, transpose_b=adj_y
        ),
        "BatchMatMulV3": lambda op, a, b, adj_x, adj_y, Tout: linear.matmul(
            op, op.cast(a, Tout), op.cast(b, Tout), transpose_a=adj_x, transpose_b=adj_y
        ),
        "SparseMatMul": lambda op, a, b, transpose_a, transpose_b: linear.matmul(
            op, to_result(op, a), to_result(op, b), transpose_a=transpose_a, transpose_b=transpose_b
        ),
        "Einsum": lambda op, operands, equation: linear.einsum(op, equation, operands),
        "BiasAdd BiasAddV1": lambda op, x, bias, data_format="NHWC": normalization.affine(
            op, x, None, bias, channel_axis(data_format)
        ),
    }
)


@RULES("LRN")
def local_response_norm(op: Builder, x: Value, depth_radius: int, bias: float, alpha: float, beta: float) -> Value:
    return local_response.normalize(op, x, 3, depth_radius, bias, alpha, beta)


@RULES("SoftmaxCrossEntropyWithLogits")
def cross_entropy(op: Builder, logits: Value, labels: Value) -> list[Value]:
    """The loss, and its gradient."""
    logits, labels = shapes.broadcast_all(op, [logits, labels])
    return [-reductions.total(op, labels * op.LogSoftmax(logits), [-1]), op.Softmax(logits) - labels]


@RULES("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(op: Builder, logits: Value, labels: Value) -> list[Value]:
    picked = indexing.take_along(op, op.LogSoftmax(logits), shapes.unsqueeze(op, labels, 1), 1)
    hot = indexing.one_hot(op, labels, op.dim(logits, 1), op.constant(1, logits.dtype), op.constant(0, logits.dtype))
    return [-shapes.squeeze(op, picked, [1]), op.Softmax(logits) - hot]


@RULES("Cross")
def cross(op: Builder, a: Value, b: Value) -> Value:
    def term(first: list[int], second: list[int]) -> Value:
        return op.Gather(a, first, axis=-1) * op.Gather(b, second, axis=-1)

    return term([1, 2, 0], [2, 0, 1]) - term([2, 0, 1], [1, 2, 0])


@RULES("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(
    op: Builder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    epsilon: float,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
) -> list[Value]:
    """The result, then the running mean and variance."""
    axis, running = channel_axis(data_format) % x.rank, [mean, variance]
    if is_training:
        wide, others = op.cast(x, scale.dtype), [i for i in range(x.rank) if i != axis]
        mean, variance = reductions.mean(op, wide, others), reductions.variance(op, wide, others)
        count, share = op.tensor(reductions.count(op, x, others), scale.dtype), exponential_avg_factor
        rows = zip(running, [mean, variance * count / op.Max(count - 1, 1)], strict=True)
        running = [new if share == 1 else old * (1 - share) + new * share for old, new in rows]
    return [normalization.batch_norm(op, x, mean, variance, scale, bias, epsilon, axis), *running]
