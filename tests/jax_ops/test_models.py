"""Flax, Equinox and Keras models, pytrees, the flag and dynamic axes."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx
from support import check_jax, op_counts, rnd

import onnxport
from onnxport.registry import USER_RULES

ROOT = Path(__file__).parents[2]
MODELS = runpy.run_path(str(ROOT / "scripts/jax_models.py"))
BATCH = {0: {0: "batch"}}


@pytest.mark.parametrize("opset", [20, 23])
def test_a_transformer_gets_its_layers_back(opset):
    model, ids = MODELS["flax_transformer"](layers=1, width=16)
    dynamic = {0: {0: "batch", 1: "time"}} if opset == 20 else None
    counts = op_counts(check_jax(model, ids[:, :5], dynamic=dynamic, opset=opset))
    assert (counts["LayerNormalization"], counts["Gelu"], counts["Attention" if opset == 23 else "Softmax"]) == (
        2,
        1,
        1,
    )
    assert not {"Exp", "Tanh", "Sqrt", "ReduceMax"} & counts.keys()


def test_a_resnet_is_folded_and_comes_back_in_training_mode():
    model, image = MODELS["flax_resnet"](blocks=2, width=4, size=16)
    norm = model.blocks.layers[0].body.layers[1]
    norm.mean[...] = jnp.arange(4.0)
    result = onnxport.export(model, image, dynamic=BATCH)
    assert not norm.use_running_average and norm.mean[...].tolist() == [0, 1, 2, 3]
    assert "training mode" in result.report.notes[0]
    assert op_counts(result) == {
        "Transpose": 1,
        "Conv": 7,
        "Relu": 5,
        "Add": 2,
        "MaxPool": 1,
        "GlobalAveragePool": 1,
        "Squeeze": 1,
        "Gemm": 1,
    }
    model.eval()
    np.testing.assert_allclose(result(rnd(3, 16, 16, 3)), model(rnd(3, 16, 16, 3)), atol=1e-5)


def test_linen():
    module = linen.Sequential([linen.Dense(4), linen.gelu, linen.LayerNorm()])
    variables = module.init(jax.random.key(0), rnd(1, 3))
    check_jax(module.bind(variables), rnd(2, 3), dynamic=BATCH)
    with pytest.raises(onnxport.UsageError, match="bind"):
        onnxport.export(module, rnd(2, 3))


def test_equinox():
    model = equinox.nn.Sequential(
        [equinox.nn.Linear(3, 4, key=jax.random.key(0)), equinox.nn.Dropout(), equinox.nn.LayerNorm(4)]
    )
    result = onnxport.export(model, rnd(3))
    assert "training mode" in result.report.notes[0]
    check_jax(jax.vmap(equinox.nn.inference_mode(model)), rnd(2, 3), dynamic=BATCH)


def test_keras_on_jax(tmp_path):
    arguments = [
        "convert",
        f"{ROOT}/examples/tagger.py:build",
        "-o",
        tmp_path / "m.onnx",
        "--dynamic",
        "tokens:0=batch",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "onnxport", *arguments],
        env=os.environ | {"KERAS_BACKEND": "jax"},
        capture_output=True,
        text=True,
    )
    assert "output  tags: float32[batch, 7, 9]" in done.stdout, done.stderr


@jax.tree_util.register_pytree_node_class
class Pair:
    def __init__(self, a, b):
        self.a, self.b = a, b

    def tree_flatten(self):
        return (self.a, self.b), None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


def test_pytrees_in_and_out():
    result = onnxport.export(
        lambda pair, more: {"p": Pair(pair.b, pair.a - more["x"])}, (Pair(jnp.ones(2), jnp.ones(3)), {"x": jnp.ones(2)})
    )
    assert len(result.inputs) == 3
    assert [y.tolist() for y in result(rnd(2), np.zeros(3, np.float32), rnd(2))] == [[0, 0, 0], [0, 0]]


def test_no_trace_passes_between_the_states_of_the_flag():
    @jax.jit
    def model(x):
        return x + x if onnxport.is_exporting() else x * 2

    model(jnp.ones(2))
    assert op_counts(check_jax(model, rnd(2))) == {"Add": 1}
    assert "mul" in str(jax.make_jaxpr(model)(jnp.ones(2)))


def test_state_is_refused_and_put_back():
    class Counter(nnx.Module):
        def __init__(self):
            self.calls = nnx.Variable(jnp.zeros(()))

        def __call__(self, x):
            self.calls[...] += 1
            return x * self.calls[...]

    counter = Counter()
    for model in (counter, lambda x: counter(x)):
        with pytest.raises(onnxport.TraceError, match="keeps state"):
            onnxport.export(model, jnp.ones(2))
    assert counter.calls[...] == 0


def test_noise_from_a_fixed_key_is_the_same_noise():
    result = check_jax(lambda x: x + jax.random.normal(jax.random.key(1), (3,)), rnd(3))
    assert not result.report.notes


def test_tests_of_a_size():
    with pytest.raises(onnxport.RoundTripError, match=r"holds only while batch != 40, as tested at test_models\.py"):
        check_jax(lambda x: -x if x.shape[0] == 40 else x, rnd(3), dynamic=BATCH)
    with pytest.raises(onnxport.TraceError, match=r"(?s)'batch' > '4'.*test_models\.py.*onnxport\.Axis"):
        check_jax(lambda x: -x if x.shape[0] > 4 else x, rnd(3), dynamic=BATCH)
    check_jax(lambda x: -x if x.shape[0] > 4 else x, rnd(3), dynamic={0: {0: onnxport.Axis("n", max=4)}})
    with pytest.raises(onnxport.TraceError, match=r"lax\.cond"):
        check_jax(lambda x: -x if x[0] > 0 else x, rnd(3))


def test_a_fault_is_placed_in_its_layer(monkeypatch):
    monkeypatch.setitem(USER_RULES, "rsqrt", lambda op, x: 1 / op.Sqrt(x + 0.1))
    model, ids = MODELS["flax_transformer"](layers=1, width=16)
    with pytest.raises(onnxport.RoundTripError) as caught:
        onnxport.export(model, ids[:1, :3])
    assert (caught.value.report.fault.scope, caught.value.report.fault.line[:13]) == ("layers.1.first", "jax_models.py")
