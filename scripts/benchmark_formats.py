"""The saved models of the benchmark, and each tool's command for them. Run as a script, it saves one."""

import sys
from pathlib import Path

import models
from benchmark_tools import PATH, axes_of, save_example

_FROM_PROGRAM = "import torch; torch.onnx.export(torch.export.load('../m.pt2'), f='model.onnx', opset_version=20)"
_FROM_FOLDER = (
    "import torch, transformers, benchmark_tools; ids = torch.ones(2, 16, dtype=int); benchmark_tools.with_torch("
    "transformers.AutoModel.from_pretrained('../folder'), {'input_ids': ids, 'attention_mask': ids.clone()})"
)


def _tf2onnx(*arguments):
    return "tf2onnx", ["-m", "tf2onnx.convert", *arguments, "--opset", "18", "--output", PATH]


_ENDS = ["--inputs", "x:0", "--outputs", "Identity:0"]
FORMATS = {
    "SavedModel": (["../saved"], _tf2onnx("--saved-model", "../saved")),
    ".keras": (["../m.keras"], _tf2onnx("--keras", "../m.keras")),
    ".h5": (["../m.h5"], _tf2onnx("--keras", "../m.h5")),
    "GraphDef": (["../m.pb", *_ENDS], _tf2onnx("--graphdef", "../m.pb", *_ENDS)),
    ".tflite": (["../m.tflite"], _tf2onnx("--tflite", "../m.tflite")),
    ".pt2": (["../m.pt2"], ("torch.onnx", ["-c", _FROM_PROGRAM])),
    "transformers folder": (["../folder", "--example", "../named.npz"], ("torch.onnx", ["-c", _FROM_FOLDER])),
}
"""The arguments of `onnxport convert`, and the peer with its own. They hold MobileNetV3Large or MiniLM, but the
.h5 file DenseNet121, as Keras cannot read MobileNetV3 back from one."""


def commands(name):
    source, (peer, arguments) = FORMATS[name]
    convert = ["-m", "onnxport", "convert", *source, "-o", PATH]
    verify = ["-m", "onnxport", "verify", source[0], f"../onnxport/{PATH}", *source[1:]]
    return {"onnxport": convert, "unvalidated": [*convert, "--no-validate"], "verify": verify, peer: arguments}


def _save_pytorch(name, path):
    import numpy as np
    import torch

    model, inputs = models.minilm()
    if name == ".pt2":
        model.config.return_dict = False
        axes = {key: dict.fromkeys(places, torch.export.Dim.AUTO) for key, places in axes_of(inputs).items()}
        torch.export.save(torch.export.export(model, (), inputs, dynamic_shapes=axes), path)
    else:
        model.save_pretrained(path)
        np.savez("../named.npz", **inputs)
    return inputs


def _save_keras(name, path):
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model, example = models.keras_densenet() if name == ".h5" else models.keras_mobilenet()
    if name == "SavedModel":
        model.export(path)
    elif name == ".tflite":
        Path(path).write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    elif name == "GraphDef":
        function = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec(model.input_shape))
        Path(path).write_bytes(convert_variables_to_constants_v2(function).graph.as_graph_def().SerializeToString())
    else:
        model.save(path)
    return example


if __name__ == "__main__":
    source, (peer, _) = FORMATS[sys.argv[1]]
    save_example((_save_keras if peer == "tf2onnx" else _save_pytorch)(sys.argv[1], source[0]))
