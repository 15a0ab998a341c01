"""Past a limit an export is refused while it is traced. Below it, depth is no obstacle."""

import jax.numpy as jnp
import pytest
import tensorflow as tf
import torch
from support import check_torch, rnd

import onnxport
from onnxport.exporters import lowering

TANH = {"pytorch": torch.tanh, "tensorflow": tf.tanh, "jax": jnp.tanh}


def chain(framework, length, rounds):
    def model(x):
        for _ in range(length):
            rounds.append(onnxport.is_exporting())
            x = TANH[framework](x) * 1.25
        return x

    return model


@pytest.mark.parametrize("framework", TANH)
def test_too_many_ops(framework, monkeypatch):
    monkeypatch.setattr(lowering, "MAX_NODES", 40)
    rounds = []
    with pytest.raises(onnxport.TraceError, match="more than 40 ops"):
        onnxport.export(chain(framework, 100, rounds), rnd(3), framework=framework)
    assert sum(rounds) <= (100 if framework == "jax" else 21)


@pytest.mark.parametrize("framework", TANH)
def test_chain_deeper_than_pythons_stack(framework):
    result = onnxport.export(chain(framework, 1600, []), rnd(3), framework=framework)
    assert len(result.to_proto().graph.node) == 3200


def test_deeply_nested_modules():
    model = torch.nn.Linear(3, 3)
    for _ in range(60):
        model = torch.nn.Sequential(model, torch.nn.Tanh())
    check_torch(model, rnd(2, 3))
