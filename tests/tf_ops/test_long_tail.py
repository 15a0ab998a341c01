"""Ops beyond the layers. Each case is exported with fixed shapes and with a dynamic first axis."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import check_tf, f32, i32, i64, rnd
from tensorflow.compiler.tf2xla.python import xla

raw = tf.raw_ops
X, IMAGE, IDS = rnd(5, 4), rnd(2, 6, 7, 4), i32([0, 0, 2, 2, 5])
TIED = f32([[1, 2, 2, 0], [0, 0, -1, 3], [1, 2, 2, 0], [5, 0, 0, 0], [0, 0, 0, 0]])
SPECIAL = [0.0, -0.0, 1.0, -1.5, 3e-5, 6e4, np.inf, -np.inf, np.nan, 1e-7, 0.1]
ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]


def bands(x):
    for k, align in [
        (0, "RIGHT_LEFT"),
        (-1, "RIGHT_LEFT"),
        *(((-2, 1), a) for a in ALIGNMENTS),
        ((1, 2), "LEFT_RIGHT"),
    ]:
        part = tf.linalg.diag_part(x, k=k, padding_value=9, align=align)
        yield part, tf.linalg.set_diag(-x, part, k=k, align=align), tf.linalg.diag(part, k=k, align=align)


def sparse(x):
    return tf.sparse.from_dense(x)


def flat(x):
    return tf.nest.flatten(x, expand_composites=True)


def ragged(x):
    return tf.ragged.boolean_mask(x, x > 0)


def boxes(x):
    return tf.concat([x[..., :2] * 0.2, x[..., 2:4] * 0.2 + 1], -1)


def quantized(x):
    for narrow in (False, True):
        yield tf.quantization.fake_quant_with_min_max_args(x, -1.1, 2, 4, narrow)
        yield tf.quantization.fake_quant_with_min_max_vars(x, 0.2, 3.0, 8, narrow)
        yield tf.quantization.fake_quant_with_min_max_vars_per_channel(x, [-1.0, -2, 0, -3], [1.0, 3, 2, -1], 3, narrow)
        yield tf.quantization.quantize_and_dequantize_v2(
            x, -1.0, 2.0, num_bits=4, range_given=True, narrow_range=narrow
        )
        yield tf.quantization.quantize_and_dequantize_v2(x, 0.0, 0.0, narrow, round_mode="HALF_UP")


CASES = {
    "diagonals": (
        lambda x: [
            tf.linalg.tensor_diag_part(tf.linalg.tensor_diag(x)),
            raw.MatrixDiag(diagonal=x),
            tf.linalg.diag(x, k=1, num_rows=4, num_cols=7, padding_value=2),
            tf.eye(tf.shape(x)[0], 3),
        ],
        X,
    ),
    "segments": (
        lambda x, ids: [getattr(tf.math, f"segment_{how}")(x, ids) for how in "sum prod min max mean".split()],
        X,
        IDS,
    ),
    "integer segment mean": (lambda x, ids: tf.math.segment_mean(x, ids), i32([-3, -4, 3, 4, 1]), IDS),
    "sparse segments": (
        lambda x, ids: [
            getattr(tf.sparse, f"segment_{how}")(x, ids * 0, ids, num_segments=count)
            for how in ("sum", "mean", "sqrt_n")
            for count in (None, 9)
        ],
        X,
        IDS,
    ),
    "bincount": (
        lambda ids, x: [
            tf.math.bincount(ids, x, maxlength=4, minlength=4, axis=-1),
            tf.math.bincount(ids, maxlength=9, binary_output=True),
            tf.math.bincount(tf.ragged.boolean_mask(ids, x > 0), maxlength=3, minlength=3, axis=-1),
        ],
        i32(abs(TIED)),
        X,
    ),
    "histogram": (
        lambda x: [tf.histogram_fixed_width(x, [-1.0, 2], 6), raw.Bucketize(input=x, boundaries=[0, 2])],
        TIED,
    ),
    "unique": (
        lambda x: [
            tf.unique_with_counts(x[:, 0]),
            tf.unique(tf.cast(x[:, 1] > 0, "int8"), tf.int64),
            raw.UniqueWithCountsV2(x=x, axis=[0]),
            raw.ListDiff(x=x[:, 0], y=x[:, 1]),
        ],
        TIED,
    ),
    "partition and stitch": (
        lambda x, ids: [
            tf.dynamic_partition(x, ids % 3, 3),
            tf.dynamic_stitch([tf.range(tf.size(ids)), [0]], [x, -x[:1]]),
        ],
        X,
        IDS,
    ),
    "ranks": (lambda x, ids: [tf.math.in_top_k(ids, x, 2), raw.NthElement(input=x, n=1, reverse=True)], TIED, IDS),
    "permutations": (
        lambda x, ids: [
            tf.math.invert_permutation(tf.argsort(x[:, 0], stable=True)),
            tf.reverse_sequence(x, ids % 5, 1),
            tf.unravel_index(ids % 6, [2, 3]),
        ],
        X,
        IDS,
    ),
    "log cumsum": (lambda x: tf.math.cumulative_logsumexp(x, 0, exclusive=True, reverse=True), X),
    "strided update": (
        lambda x: raw.TensorStridedSliceUpdate(input=x, begin=[0, 3], end=[1, 0], strides=[1, -2], value=[[7.0, 8]]),
        X,
    ),
    "xla slices": (
        tf.function(
            lambda x, at: [
                xla.dynamic_update_slice(x, -x[:1, :2], [at[0], at[-1]]),
                xla.dynamic_update_slice(x, -x[:, :2], [at[0], at[-1]]),
            ],
            jit_compile=True,
        ),
        X,
        IDS,
    ),
    "bits of floats": (
        lambda x: [tf.bitcast(x, "int32"), tf.bitcast(x, "uint8"), keras.ops.signbit(x), keras.ops.argmax(x[:1])],
        f32(SPECIAL),
    ),
    "bits of halves": (lambda x: tf.bitcast(x, "int16"), np.float16(SPECIAL)),
    "bits of doubles": (lambda x: tf.bitcast(x, "int64"), np.float64([*SPECIAL, 1e308, 1e-307])),
    "bits of integers": (
        lambda x: [tf.bitcast(x, "float16"), tf.bitcast(x, "int64"), raw.PopulationCount(x=x)],
        rnd(4, 2).view("int32"),
    ),
    "patches": (
        lambda x: [
            tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
            tf.extract_volume_patches(x[..., None], [1, 2, 2, 3, 1], [1, 2, 1, 1, 1], "VALID"),
        ],
        IMAGE,
    ),
    "pools": (
        lambda x: [
            tf.nn.max_pool_with_argmax(x, 3, 2, "SAME", include_batch_in_index=True),
            tf.nn.max_pool_with_argmax(x, 2, 2, "VALID"),
            tf.nn.max_pool2d(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
            tf.nn.dilation2d(x, rnd(2, 3, 4), [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]),
        ],
        IMAGE,
    ),
    "norms": (
        lambda x: [
            tf.nn.lrn(x, 1, 2.0, 0.3, 0.6),
            tf.nn.lrn(x, 2, 1.0, 0.3, -1.0),
            tf.compat.v1.nn.fused_batch_norm(x, X[0], X[1], X[2], X[3], exponential_avg_factor=0.25),
        ],
        IMAGE,
    ),
    "other convolutions": (
        lambda x: [
            raw.Conv(input=x[None], filter=rnd(2, 3, 4, 2), strides=[1, 2, 1, 1], padding="SAME", batch_dims=2),
            tf.nn.depthwise_conv2d_backprop_input([tf.shape(x)[0], 6, 7, 2], rnd(3, 3, 2, 2), x, [1] * 4, "SAME"),
        ],
        IMAGE,
    ),
    "losses": (
        lambda x, ids: [
            raw.SoftmaxCrossEntropyWithLogits(features=x, labels=tf.sigmoid(x)),
            raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=ids % 4),
            tf.linalg.cross(x[:, :3], x[:, 1:]),
        ],
        X,
        IDS,
    ),
    "fake quantisation": (lambda x: list(quantized(x)), X),
    "nms": (
        lambda x: [
            tf.image.non_max_suppression(boxes(x), x[:, 4], 5, 0.4),
            raw.NonMaxSuppressionV4(
                boxes=boxes(x),
                scores=x[:, 4],
                max_output_size=6,
                iou_threshold=0.5,
                score_threshold=0.0,
                pad_to_max_output_size=True,
            ),
            tf.image.non_max_suppression_with_scores(boxes(x), x[:, 4], 5, 0.4),
            tf.image.non_max_suppression_overlaps(x[:, :1] * x[:, 1], x[:, 4], 4, 0.3),
        ],
        rnd(12, 5),
    ),
    "soft nms": (
        lambda x: [
            tf.image.non_max_suppression_with_scores(boxes(x), x[:, 4], 9, 0.3, low, 0.5) for low in (-9.0, 0.1)
        ],
        rnd(12, 5),
    ),
    "sparse shapes": (
        lambda x: flat(
            [
                tf.sparse.to_dense(tf.sparse.reshape(sparse(x), [2, -1]), 7),
                tf.sparse.fill_empty_rows(sparse(x), 3.0),
                tf.sparse.transpose(sparse(x)),
                tf.sparse.concat(1, [sparse(x), sparse(x - 2)]),
                tf.sparse.slice(sparse(x), [0, 1], [2, 9]),
            ]
        ),
        TIED,
    ),
    "sparse arithmetic": (
        lambda x: flat(
            [
                tf.sparse.add(sparse(x), sparse(x - 2)),
                tf.sparse.add(sparse(x), x),
                tf.sparse.maximum(sparse(x), sparse(x - 2)),
                tf.sparse.split(sparse(x), 3, axis=1),
                sparse(x) * X[0],
                tf.sparse.sparse_dense_matmul(sparse(x), x, adjoint_a=True),
                tf.sparse.reduce_sum(sparse(x), 0),
                tf.sparse.reduce_max(sparse(-x), 1, keepdims=True, output_is_sparse=True),
                tf.sparse.softmax(sparse(x)),
                tf.nn.safe_embedding_lookup_sparse(X, sparse(tf.cast(x > 0, "int64") * [1, 2, 3, 4])),
            ]
        ),
        TIED,
    ),
    "sets": (
        lambda x: flat([f(x[:, :3], x[:, 2:]) for f in (tf.sets.union, tf.sets.intersection, tf.sets.difference)]),
        i64(TIED),
    ),
    "ctc": (
        lambda x, n: flat(
            [tf.nn.ctc_greedy_decoder(tf.transpose(x, [1, 0, 2]), n % 7, merge) for merge in (True, False)]
        ),
        rnd(5, 6, 3),
        IDS + 1,
    ),
    "ragged": (
        lambda x, ids: flat(
            [
                ragged(x).to_tensor(-1),
                ragged(x).to_tensor(shape=[3, 2]),
                ragged(x).to_sparse(),
                tf.gather(ragged(x), tf.stack([ids % tf.size(ids), ids * 0])),
                tf.ragged.range(ids % 4, 4, 2),
                tf.reduce_mean(ragged(x), 1),
                tf.concat([ragged(x), ragged(-x)], 1),
            ]
        ),
        X,
        IDS,
    ),
    "nested ragged": (
        lambda x: flat([ragged(x).to_tensor(), tf.ragged.boolean_mask(x, x[..., 0] > 0).to_sparse()]),
        rnd(3, 4, 2),
    ),
    "ragged rows, one by one": (
        lambda x, ids: flat(
            [
                tf.map_fn(tf.reduce_sum, ragged(x), fn_output_signature=tf.float32),
                tf.map_fn(lambda row: row * 2, ragged(x)),
                tf.map_fn(tf.range, ids % 5, fn_output_signature=tf.RaggedTensorSpec([None], tf.int32, 0)),
            ]
        ),
        X,
        IDS,
    ),
    "axes from inputs": (
        lambda x, ids: [
            tf.reduce_max(x, ids[-1] % 4 - 4),
            tf.reduce_mean(x, [ids[-1] % 3, -1], keepdims=True),
            tf.cumsum(x, ids[-1] % 4),
            tf.argmin(x, ids[-1] % 4),
            tf.expand_dims(x, ids[-1] % 5),
            tf.linalg.diag_part(x, k=[-1, ids[-1] % 2]),
        ],
        rnd(5, 2, 3, 4),
        IDS,
    ),
    "image to bytes": (lambda x: tf.cast(x * 255, "uint8"), rnd(2, 8, 8, 3)),
    "squeeze all": (lambda x: tf.squeeze(x[:, None]), X),
    "gather whole": (lambda x: tf.gather_nd(x, tf.zeros([2, 0], "int32")), X),
    "encoded ragged": (lambda x: flat(tf.RaggedTensor._from_variant(ragged(x)._to_variant(True), tf.float32, 1, 0)), X),
}


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    function, *inputs = CASES[name]
    check_tf(function, *inputs)
    more = [[x[:count] for x in inputs] for count in (1, 3)]
    check_tf(function, *inputs, more=more, dynamic={i: {0: "n"} for i in range(len(inputs))})


@pytest.mark.parametrize("shape", [(2, 4, 5), (5, 3)])
def test_bands(shape):
    check_tf(lambda x: list(bands(x)), rnd(*shape))


@pytest.mark.parametrize("boxes_per_place", [1, 3])
@pytest.mark.parametrize("pad_per_class", [False, True])
def test_combined_nms(boxes_per_place, pad_per_class):
    def best(corners, scores):
        distinct = scores + tf.reshape(tf.range(24.0), [8, 3]) / 97  # the order of equal scores is not defined
        return tuple(tf.image.combined_non_max_suppression(boxes(corners), distinct, 2, 9, 0.4, 0.5, pad_per_class))

    check_tf(best, rnd(2, 8, boxes_per_place, 4), rnd(2, 8, 3), dynamic={0: {0: "n"}, 1: {0: "n"}})
