"""What `sweep_keras.py` exports: calls of `keras.ops` and layers of `keras.layers`, with their inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import keras
import numpy as np
from keras import layers, ops

B = None
"""The axis that is dynamic in a dynamic case."""


@dataclass(frozen=True)
class Input:
    shape: tuple[int | None, ...]
    kind: str = "numbers"
    """See `sweep_keras.draw`."""
    limit: int = 0


@dataclass(frozen=True)
class Subject:
    build: Callable[[str], Callable]
    """From a dtype to the function to export."""
    inputs: tuple[Input, ...]


def x(*shape):
    return Input(shape)


def ids(limit, *shape):
    return Input(shape, "ids", limit)


ANY, DIVISOR = Input((B, 6), "extremes"), Input((B, 6), "divisors")
V, M, T, SQUARE = x(B), x(B, 6), x(B, 4, 6), x(4, 4)
SEQUENCE, IMAGE, VOLUME = x(B, 9, 4), x(B, 7, 8, 4), x(B, 5, 6, 5, 2)
RGB, UNIT, POSITIVE = Input((B, 8, 8, 3), "unit"), Input((B, 6), "unit"), Input((B, 6), "positive")
MASK, DEFINITE, WORDS = Input((B, 6), "mask"), Input((B, 3, 3), "definite"), Input((B, 1), "text")
SIGNAL = x(B, 64)
SUBJECTS: dict[str, Subject] = {}


def _add(name, build, inputs):
    taken = sum(key.split("#")[0] == name for key in SUBJECTS)
    SUBJECTS[f"{name}#{taken + 1}" if taken else name] = Subject(build, inputs)


def op(names, *inputs, **options):
    for name in names.split():
        call(name, partial(attrgetter(name)(ops), **options), *inputs)


def call(name, function, *inputs):
    _add(f"ops.{name}", lambda dtype: function, inputs)


def layer(names, *inputs, listed=False, **options):
    for name in names.split():
        made(name, partial(getattr(layers, name), **options), *inputs, listed=listed)


def made(name, make, *inputs, listed=False):
    def build(dtype):
        keras.config.set_dtype_policy(dtype if "float" in dtype else "float32")
        try:
            built = make()
        finally:
            keras.config.set_dtype_policy("float32")
        return _Inferring(built, listed)

    _add(f"layers.{name}", build, inputs)


class _Inferring:
    def __init__(self, built, listed):
        self.layer, self.listed = built, listed

    def __call__(self, *args):
        return self.layer(*([list(args)] if self.listed else args), training=False)


def _weights(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


# Elementwise
op("abs absolute angle arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil celu conj conjugate copy cos cosh", ANY)
op("deg2rad elu erf erfc erfinv exp exp2 expm1 fabs floor gelu hard_shrink hard_sigmoid hard_silu hard_swish", ANY)
op("hard_tanh i0 imag isfinite isinf isnan isneginf isposinf isreal leaky_relu lgamma log log10 log1p log2", ANY)
op("log_sigmoid logical_not nan_to_num negative rad2deg real reciprocal relu relu6 round rsqrt selu sigmoid", ANY)
op("sign signbit silu sin sinc sinh soft_shrink softplus softsign sparse_plus sparse_sigmoid sqrt square", ANY)
op("squareplus stop_gradient swish tan tanh tanh_shrink trunc zeros_like ones_like array convert_to_tensor", ANY)
op("add arctan2 copysign divide divide_no_nan equal fmax fmin greater greater_equal heaviside hypot isclose", ANY, ANY)
op("less less_equal logaddexp logaddexp2 logical_and logical_or logical_xor maximum minimum multiply", ANY, ANY)
op("nextafter not_equal subtract true_divide", ANY, ANY)
op("floor_divide fmod mod", M, DIVISOR)
op("power float_power ldexp", M, ids(5, B, 6))
op("power gammainc", POSITIVE, POSITIVE)
op("bitwise_and bitwise_or bitwise_xor", ANY, ANY)
op("gcd lcm", M, M)
op("bitwise_invert bitwise_not", ANY)
op("bitwise_left_shift bitwise_right_shift left_shift right_shift", ANY, ids(7, B, 6))
op("gelu", ANY, approximate=False)
op("round", M, decimals=1)
op("clip", ANY, x_min=0, x_max=2)
op("threshold", ANY, threshold=1, default_value=3)
op("full_like", M, fill_value=3)
op("cast", M, dtype="int32")
op("saturate_cast", M, dtype="int8")
op("view", M, dtype="int32")
op("where", MASK, ANY, ANY)
call("select", lambda a, b: ops.select([a > 1, b > 0], [a, b]), M, M)

# Reductions and sorting
op("all amax amin any count_nonzero max min nanmax nanmin", ANY, axis=1)
op("average mean nanmean nanmedian nanprod nanstd nansum nanvar prod ptp std sum var logsumexp", T, axis=0)
op("max mean sum median argmax", T)
op("argmax argmin argsort sort median nanargmax nanargmin cumsum cumprod nancumsum nancumprod", T, axis=0)
op("softmax log_softmax sparsemax glu normalize rms_normalization layer_normalization trapezoid diff", T, axis=-1)
op("quantile nanquantile", T, q=[0.25, 0.6], axis=1)
op("percentile nanpercentile", T, q=30, axis=0)
op("moments", T, axes=[0, 1])
op("allclose isin", M, M)
op("top_k", T, k=3)
op("argpartition", M, kth=2)
op("in_top_k", ids(6, B), M, k=2)
op("unique nonzero", M)
op("unique", V, return_inverse=True, return_counts=True)
op("bincount", ids(6, B), minlength=3)
op("bincount", ids(6, B, 4), x(B, 4))
op("histogram", V, bins=4, range=(-2, 3))
op("digitize", M, bins=[-1, 0, 2])
call("searchsorted", lambda a, b: ops.searchsorted(ops.sort(a), b, side="right"), V, x(5))
op("segment_max segment_min segment_prod segment_sum", M, ids(4, B), num_segments=5)
call("segment_sum", lambda a, i: ops.segment_sum(a, ops.sort(i), sorted=True), M, ids(4, B))
call("segment_max", lambda a, i: ops.segment_max(a, ops.sort(i), sorted=True), M, ids(4, B))

# Shapes and indexing
op("diag diagflat vander", x(4))
op("diag", M, k=1)
op("diagonal trace", T, offset=1, axis1=1, axis2=2)
op("flip fliplr flipud ravel rot90 size transpose tril triu", T)
op("tril triu", M, k=-1)
op("append meshgrid outer", V, V)
op("array_split split", T, indices_or_sections=2, axis=1)
op("dsplit hsplit", T, indices_or_sections=2)
op("vsplit", T, indices_or_sections=[1])
for _name in "column_stack concatenate dstack hstack stack vstack".split():
    call(_name, lambda *parts, name=_name: getattr(ops, name)(list(parts)), M, M)
op("expand_dims unstack", T, axis=1)
op("squeeze", x(B, 1, 3), axis=1)
op("moveaxis", T, source=0, destination=2)
op("swapaxes", T, axis1=0, axis2=2)
op("rearrange", T, pattern="b h (a w) -> b w (h a)", a=2)
op("reshape", T, newshape=(-1, 3))
op("repeat tile", M, repeats=2)
op("repeat", x(B, 3), repeats=[2, 0, 1], axis=1)
op("roll", T, shift=-5, axis=0)
for _mode in ("constant", "reflect", "symmetric"):
    op("pad", T, pad_width=((0, 0), (2, 1), (0, 3)), mode=_mode)
op("take", T, ids(4, B, 2), axis=1)
op("take_along_axis", M, ids(6, B, 3), axis=1)
op("one_hot multi_hot", ids(7, B, 3), num_classes=5)
op("unravel_index", ids(24, B), shape=(2, 3, 4))
op("scatter", ids(3, B, 2), V, shape=(3, 4))
op("extract_sequences", SIGNAL, sequence_length=8, sequence_stride=3)
op("slice", T, start_indices=(0, 1, 2), shape=(1, 2, 3))
op("depth_to_space", IMAGE, block_size=2)
op("space_to_depth", x(B, 4, 6, 3), block_size=2)
op("unfold", IMAGE, kernel_size=2, padding=1)
op("fold", x(B, 8, 9), output_size=4, kernel_size=2)
call("get_item", lambda a: ops.get_item(a, np.s_[::-1, 1, None, 1::2]), T)
call("broadcast_to", lambda a: ops.broadcast_to(a, (2, *ops.shape(a))), M)
call("slice_update", lambda a, i, b: ops.slice_update(a, [0, i[0]], b), M, ids(4, 1), x(B, 2))
call("scatter_update", lambda a, b: ops.scatter_update(a, [[0, 1], [0, 4]], b), M, x(2))
call("scatter_update", partial(ops.scatter_update, reduction="add"), x(3, 4), ids(3, B, 2), V)

# Making tensors
for _name in "arange bartlett blackman eye hamming hanning identity ones tri zeros".split():
    call(_name, lambda a, name=_name: getattr(ops, name)(ops.shape(a)[0] + 2), V)
call("kaiser", lambda a: ops.kaiser(ops.shape(a)[0] + 2, 6.0), V)
call("full", lambda a: ops.full(ops.shape(a), 2.5), M)
op("linspace logspace geomspace", POSITIVE, POSITIVE, num=4)

# Products, linear algebra and signals
op("dot matmul", T, x(6, 3))
op("inner vdot cdist", M, M)
op("kron", x(2, 3), x(3, 2))
op("tensordot", T, x(4, 6, 2))
op("cross", x(B, 3), x(B, 3))
op("correlate", x(9), x(3), mode="same")
op("corrcoef cov", M)
call("einsum", partial(ops.einsum, "bij,bkj->bik"), T, T)
call("einsum", partial(ops.einsum, "ii->i"), SQUARE)
op("cholesky cholesky_inverse det inv logdet slogdet qr pinv matrix_rank", DEFINITE)
op("lu_factor", Input((3, 3), "definite"))
op("svd", DEFINITE, compute_uv=False)
call("eigh", lambda a: ops.eigh(a)[0], DEFINITE)
call("eig", lambda a: ops.sort(ops.real(ops.eig(a)[0])), DEFINITE)
op("solve solve_triangular", DEFINITE, x(B, 3, 2))
op("lstsq", x(5, 3), x(5, 2))
op("matrix_power", DEFINITE, n=3)
op("norm", T, ord=1, axis=2)
op("norm", T, axis=(1, 2))
op("rfft", SIGNAL)
op("stft", SIGNAL, sequence_length=16, sequence_stride=8, fft_length=16)
for _name in "fft fft2 ifft2 irfft".split():
    call(_name, lambda a, b, name=_name: getattr(ops, name)((a, b)), T, T)
call("istft", lambda a, b: ops.istft((a, b), 8, 4, 8), x(B, 6, 5), x(B, 6, 5))
call("polar", lambda a, b: ops.view_as_real(ops.polar(a, b)), M, M)
call("view_as_complex", lambda a: ops.abs(ops.view_as_complex(a)), x(B, 2))

# Networks
op("adaptive_average_pool adaptive_max_pool", IMAGE, output_size=(3, 5))
op("average_pool max_pool", IMAGE, pool_size=3, strides=2, padding="same")
op("conv depthwise_conv", IMAGE, x(3, 2, 4, 2), padding="same", dilation_rate=2)
op("conv_transpose", IMAGE, x(3, 2, 5, 4), strides=2)
op("separable_conv", IMAGE, x(3, 3, 4, 2), x(1, 1, 8, 3), strides=2)
op("batch_normalization", M, x(6), Input((6,), "positive"), axis=1)
op("binary_crossentropy categorical_crossentropy", UNIT, UNIT)
op("binary_crossentropy categorical_crossentropy", UNIT, M, from_logits=True)
op("sparse_categorical_crossentropy", ids(6, B), M, from_logits=True)
op("dot_product_attention", IMAGE, IMAGE, IMAGE, is_causal=True)
op("psnr", RGB, RGB, max_val=1.0)
op("ctc_decode", T, ids(5, B))
call("ctc_loss", lambda t, y, n: ops.ctc_loss(t + 1, y, n + 1, n + 6), ids(3, B, 2), SEQUENCE, ids(2, B))

# Control flow
call("cond", lambda a: ops.cond(ops.sum(a) > 0, lambda: a * a, lambda: a + a), M)
call("switch", lambda i, a: ops.switch(i[0], [ops.abs, ops.square, ops.flip], a), ids(3, 1), M)
call(
    "while_loop", lambda n, a: ops.while_loop(lambda i, a: i < n[0], lambda i, a: (i + 1, a + a), (0, a)), ids(4, 1), M
)
call("fori_loop", lambda a: ops.fori_loop(0, 3, lambda i, total: total + a, a), M)
call("scan", lambda a: ops.scan(lambda total, row: (total + row, total), a[0], a), M)
call("associative_scan", lambda a: ops.associative_scan(ops.add, a, axis=1), M)
call("map", lambda a: ops.map(ops.cumsum, a), M)
call("vectorized_map", lambda a: ops.vectorized_map(ops.cumsum, a), M)

# Images
op("image.rgb_to_grayscale image.rgb_to_hsv image.hsv_to_rgb image.gaussian_blur image.sobel_edges", RGB)
for _method in ("nearest", "bilinear", "bicubic", "lanczos3", "lanczos5", "area"):
    op("image.resize", RGB, size=(5, 11), interpolation=_method, antialias=_method != "bicubic")
op("image.crop_images", RGB, top_cropping=1, left_cropping=2, target_height=4, target_width=5)
op("image.pad_images", RGB, top_padding=1, left_padding=2, target_height=10, target_width=12)
op("image.extract_patches", IMAGE, size=3, strides=2, padding="same")
op("image.extract_patches_3d", VOLUME, size=2)
op("image.ssim", RGB, RGB, filter_size=3)
op("image.affine_transform", RGB, transform=np.float32([0.9, 0.2, -1, -0.1, 1.1, 0.4, 0, 0]))
op("image.map_coordinates", x(5, 6), Input((2, B), "positive"), order=1)
_CORNERS = np.float32([[0, 0], [0, 7], [7, 0], [7, 7]])
op("image.perspective_transform", RGB, start_points=_CORNERS, end_points=_CORNERS + _weights(4, 2))
op(
    "image.scale_and_translate",
    x(5, 6),
    output_shape=(7, 4),
    scale=np.float32([1.5, 0.6]),
    translation=np.float32([0.3, 0]),
    spatial_dims=(0, 1),
    method="cubic",
)

# Layers
layer("ActivityRegularization BatchNormalization ELU Flatten Identity LayerNormalization LeakyReLU Masking", SEQUENCE)
layer("PReLU RMSNormalization ReLU Softmax UnitNormalization", SEQUENCE)
layer("Activation", ANY, activation="mish")
layer("ReLU", ANY, max_value=2, negative_slope=0.1, threshold=0.5)
layer("AlphaDropout Dropout GaussianDropout SpatialDropout1D", SEQUENCE, rate=0.3)
layer("GaussianNoise", M, stddev=0.3)
layer("Add Average Concatenate Maximum Minimum Multiply Subtract", M, M, listed=True)
layer("Dot", T, T, listed=True, axes=2, normalize=True)
layer("AdditiveAttention Attention", SEQUENCE, x(B, 5, 4), listed=True)
layer("MultiHeadAttention", SEQUENCE, x(B, 5, 4), num_heads=2, key_dim=3)
layer("GroupQueryAttention", SEQUENCE, x(B, 5, 4), head_dim=3, num_query_heads=4, num_key_value_heads=2)
layer("Dense TernaryDense", SEQUENCE, units=5, activation="gelu")
layer("EinsumDense", SEQUENCE, equation="abc,cde->abde", output_shape=(9, 2, 3), bias_axes="de")
layer("Embedding ReversibleEmbedding", ids(9, B, 4), input_dim=9, output_dim=3)
layer("GroupNormalization", IMAGE, groups=2)
layer("Normalization", x(B, 3), mean=[1, 2, 3], variance=[4, 1, 9])
layer("Lambda", M, function=lambda a: a * a)
layer("Permute", T, dims=(2, 1))
layer("RepeatVector", M, n=3)
layer("Reshape", T, target_shape=(-1, 3))
layer("Rescaling", RGB, scale=2.5, offset=-1)
layer("Resizing CenterCrop RandomCrop", RGB, height=5, width=6)
for _rank, _input in (("1D", SEQUENCE), ("2D", IMAGE), ("3D", VOLUME)):
    layer(f"Conv{_rank} Conv{_rank}Transpose", _input, filters=3, kernel_size=3, strides=2, padding="same")
    layer(f"Conv{_rank}", _input, filters=4, kernel_size=2, dilation_rate=2, groups=2)
    layer(f"AveragePooling{_rank} MaxPooling{_rank}", _input, pool_size=3, strides=2, padding="same")
    layer(f"AdaptiveAveragePooling{_rank} AdaptiveMaxPooling{_rank}", _input, output_size=3)
    layer(f"GlobalAveragePooling{_rank} GlobalMaxPooling{_rank} UpSampling{_rank} ZeroPadding{_rank}", _input)
    layer(f"Cropping{_rank}", _input, cropping=1)
    layer(f"ConvLSTM{_rank}", x(B, 3, *_input.shape[1:]), filters=2, kernel_size=2)
layer("Conv1D", SEQUENCE, filters=3, kernel_size=3, padding="causal", dilation_rate=2)
layer("Conv2DTranspose", IMAGE, filters=3, kernel_size=3, dilation_rate=2)
layer("Conv2D", IMAGE, filters=3, kernel_size=3, data_format="channels_first")
layer("UpSampling2D", IMAGE, interpolation="bilinear")
for _rank, _input in (("1D", SEQUENCE), ("2D", IMAGE)):
    layer(f"DepthwiseConv{_rank}", _input, kernel_size=3, depth_multiplier=2, strides=2)
    layer(f"SeparableConv{_rank}", _input, filters=3, kernel_size=3, padding="same")
layer("SpatialDropout2D", IMAGE, rate=0.3)
layer("SpatialDropout3D", VOLUME, rate=0.3)
layer("GRU LSTM SimpleRNN", x(2, B, 4), units=3, return_sequences=True, return_state=True)
made("Bidirectional", lambda: layers.Bidirectional(layers.GRU(3)), SEQUENCE)
for _name in "GRUCell LSTMCell SimpleRNNCell".split():
    made(_name, lambda name=_name: layers.RNN(getattr(layers, name)(3), go_backwards=True), SEQUENCE)
made("StackedRNNCells", lambda: layers.RNN(layers.StackedRNNCells([layers.GRUCell(3), layers.GRUCell(2)])), SEQUENCE)
made("TimeDistributed", lambda: layers.TimeDistributed(layers.Dense(2)), SEQUENCE)
made("SpectralNormalization", lambda: layers.SpectralNormalization(layers.Dense(2)), M)
made("Pipeline", lambda: layers.Pipeline([layers.Rescaling(2.0), layers.CenterCrop(4, 4)]), RGB)
layer("MelSpectrogram", SIGNAL, fft_length=16, sequence_stride=8, num_mel_bins=4)
layer("STFTSpectrogram", x(B, 64, 1), frame_length=16, frame_step=8)
layer("Discretization", ANY, bin_boundaries=[-1.0, 0.0, 1.5])
for _mode in ("one_hot", "multi_hot", "count"):
    layer("CategoryEncoding", ids(5, B, 3), num_tokens=5, output_mode=_mode)
_VOCABULARY = ["cat", "the", "sat", "the cat", "café"]
for _mode in ("int", "multi_hot", "count"):
    layer("IntegerLookup", ids(9, B, 3), vocabulary=[7, 2, 5], num_oov_indices=2, output_mode=_mode)
    layer("StringLookup TextVectorization", WORDS, vocabulary=_VOCABULARY, output_mode=_mode)
layer("StringLookup", ids(8, B, 3), vocabulary=_VOCABULARY, invert=True)
layer("TextVectorization", WORDS, vocabulary=_VOCABULARY, ngrams=2, output_sequence_length=6)
layer("Hashing", ids(1000, B, 3), num_bins=7)
layer("Hashing", WORDS, num_bins=7)
layer("HashedCrossing", ids(9, B), ids(9, B), listed=True, num_bins=7)
layer("AugMix AutoContrast ContrastLimitedAdaptiveHistogramEqualization Equalization", RGB, value_range=(0, 1))
layer("Solarization RandomColorJitter RandAugment", RGB, value_range=(0, 1))
layer("CutMix MixUp RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale", RGB)
layer("RandomInvert RandomPerspective RandomShear", RGB)
layer("RandomBrightness RandomColorDegeneration RandomContrast RandomHue RandomRotation", RGB, factor=0.2)
layer("RandomSaturation RandomSharpness", RGB, factor=0.2)
layer("RandomPosterization", RGB, factor=4)
layer("RandomTranslation RandomZoom", RGB, height_factor=0.2, width_factor=0.2)
layer("MaxNumBoundingBoxes", RGB, max_number=3)
layer("Mosaic", RGB)
