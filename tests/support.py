"""Exports a function, then compares the file with the framework by itself, apart from the product's own round trip."""

from collections import Counter

import numpy as np

import onnxport
from onnxport import arrays
from onnxport.signature import trees

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
_TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-11}


def rnd(*shape, dtype="float32", seed=0):
    """Seeded values of both signs."""
    values = np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape))
    if dtype == "bool":
        return np.asarray(values > 0)
    return values.astype(dtype) if "float" in dtype else np.asarray(values * 40).astype(np.int64).astype(dtype)


def f32(values):
    return np.array(values, np.float32)


def i32(values):
    return np.array(values, np.int32)


def i64(values):
    return np.array(values, np.int64)


def run_torch(model, inputs):
    import torch

    from onnxport.exporters.pytorch.tensors import to_array, to_tensor

    with torch.no_grad():
        return [to_array(torch.as_tensor(leaf)) for _, leaf in trees.leaves(model(*map(to_tensor, inputs)))]


def run_tf(model, inputs):
    import tensorflow as tf

    return [arrays.plain(np.asarray(leaf)) for _, leaf in trees.leaves(model(*map(tf.constant, inputs)))]


def run_jax(model, inputs):
    import jax.numpy as jnp

    return [np.asarray(leaf) for _, leaf in trees.leaves(model(*map(jnp.asarray, inputs)))]


def assert_same(got, want, exact=False):
    want = arrays.to_file(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if exact or want.dtype.name not in _TOLERANCES:
        np.testing.assert_array_equal(got, want)
        return
    got, tolerance, want = got.astype(np.float64), _TOLERANCES[want.dtype.name], want.astype(np.float64)
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)


def _check(framework, run, model, inputs, more, exact, options):
    result = onnxport.export(model, inputs, framework=framework, **options)
    for trial in (inputs, *more):
        got, want = result(*trial), run(model, trial)
        for pair in zip(got if isinstance(got, tuple) else [got], want, strict=True):
            assert_same(*pair, exact)
    return result


def check_torch(model, *inputs, more=(), exact=False, **options):
    """`more` lists further inputs, which the export does not see."""
    return _check("pytorch", run_torch, model, inputs, more, exact, options)


def check_tf(model, *inputs, more=(), exact=False, **options):
    return _check("tensorflow", run_tf, model, inputs, more, exact, options)


def check_jax(model, *inputs, more=(), exact=False, **options):
    return _check("jax", run_jax, model, inputs, more, exact, options)


def check_batches(check, model, shapes, **options):
    """With a fixed batch, then with a dynamic one at other sizes. Every input starts with the batch."""

    def at(batch):
        return [rnd(batch, *shape[1:], seed=i) for i, shape in enumerate(shapes)]

    check(model, *at(shapes[0][0]), **options)
    dynamic = {i: {0: "batch"} for i in range(len(shapes))}
    return check(model, *at(shapes[0][0]), more=[at(1), at(6)], dynamic=dynamic, **options)


def op_counts(result):
    return Counter(node.op_type for node in result.to_proto().graph.node)


def with_random_weights(model, seed=0):
    """A Keras model in which no bias is 0 and no scale is 1."""
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        if "float" in weight.dtype:
            values = 0.4 * rng.standard_normal(weight.shape)
            weight.assign(np.abs(values) + 0.5 if "variance" in weight.name else values)
    return model
