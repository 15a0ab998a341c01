"""Exports RETURNN networks from their graph and checkpoint, and compares the files with RETURNN's own session.

python scripts/check_returnn.py [UNIT ...]      needs the returnn extra, and a C++ compiler for nativelstm2
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
from returnn.config import Config, global_config_ctx
from returnn.log import log
from returnn.tf.network import TFNetwork

import onnxport

INPUTS = ["extern_data/placeholders/data/data:0", "extern_data/placeholders/data/data_dim0_size:0"]
OUTPUTS = ["probs:0", "lengths:0"]
LENGTHS = [[3, 7, 10], [1], [25, 0, 24, 23, 2]]


def layers(unit):
    conv = {"class": "conv", "from": "data", "filter_size": [3], "strides": 3, "padding": "same", "n_out": 6}
    return {
        "conv": conv | {"activation": "relu"},
        "forward": {"class": "rec", "from": "conv", "unit": unit, "n_out": 4},
        "backward": {"class": "rec", "from": "conv", "unit": unit, "n_out": 4, "direction": -1},
        "output": {"class": "softmax", "from": ["forward", "backward"], "n_out": 3},
    }


def batch(lengths):
    frames = np.random.default_rng(0).standard_normal((len(lengths), max(lengths), 5), np.float32)
    return [frames, np.array(lengths, np.int32)]


def save(unit, folder, outputs=OUTPUTS, onnx_export=False):
    """Writes the graph and the checkpoint, and returns RETURNN's results for `LENGTHS`."""
    config = Config({"extern_data": {"data": {"dim": 5}}, "onnx_export": onnx_export})
    with global_config_ctx(config), tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        network = TFNetwork(config=config, train_flag=False)
        network.construct_from_dict(layers(unit))
        output = network.get_default_output_layer().output.copy_as_batch_major()
        tf.identity(output.placeholder, "probs")
        tf.identity(output.get_sequence_lengths(), "lengths")
        tf.io.write_graph(graph, str(folder), "graph.pb", as_text=False)
        network.initialize_params(session)
        rng = np.random.default_rng(1)
        for weight in network.get_params_list():
            session.run(weight.assign(0.5 * rng.standard_normal(weight.shape)))
        network.save_params_to_file(str(folder / "model.001"), session)
        return [session.run(outputs, dict(zip(INPUTS, batch(lengths), strict=True))) for lengths in LENGTHS]


def check(unit, folder):
    wanted, path = save(unit, folder), folder / "model.onnx"
    names = ["--inputs", ",".join(INPUTS), "--outputs", ",".join(OUTPUTS), "--rename-inputs", "data,data_len"]
    for graph in ([], ["--graphdef", folder / "graph.pb"]):
        command = [sys.executable, "-m", "onnxport.convert", *graph, "--checkpoint", folder / "model.001", *names]
        subprocess.run([*command, "--output", path], check=True, stdout=subprocess.DEVNULL)
        session = onnxruntime.InferenceSession(path)
        for lengths, (probs, new_lengths) in zip(LENGTHS, wanted, strict=True):
            got = session.run(None, dict(zip(["data", "data_len"], batch(lengths), strict=True)))
            np.testing.assert_allclose(got[0], probs, rtol=1e-5, atol=1e-6)
            np.testing.assert_array_equal(got[1], new_lengths)
    assert onnxport.verify(folder / "model.001", path, input_tensors=INPUTS, output_tensors=OUTPUTS).ok
    loops = [node.op_type for node in onnx.load(path).graph.node if node.op_type in ("LSTM", "Loop")]
    first = session.run(None, dict(zip(["data", "data_len"], batch(LENGTHS[0]), strict=True)))[1]
    print(f"{unit}: agrees, as {' and '.join(loops)}. Lengths {LENGTHS[0]} give {first.tolist()}")


def main():
    log.initialize(verbosity=[0])
    for unit in sys.argv[1:] or ["standardlstm", "nativelstm2"]:
        with tempfile.TemporaryDirectory() as folder:
            check(unit, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        lengths = save("standardlstm", Path(folder), "lengths:0", onnx_export=True)[0]
        print(f"With RETURNN's onnx_export option, TensorFlow itself gives {lengths.tolist()}")


if __name__ == "__main__":
    main()
