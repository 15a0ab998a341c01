"""How the benchmark calls each exporter. Run as a script, it is the fresh process of one measurement."""

import importlib
import os
import sys
import time
from pathlib import Path

import numpy as np
import psutil

PATH = "model.onnx"


def family(name):
    return next((prefix for prefix in ("keras", "flax", "mindspore") if name.startswith(prefix)), "torch")


def load(name):
    """The model and its example."""
    if name == "mindspore_resnet":
        import mindspore
        from mindspore_cases import resnet

        mindspore.set_seed(0)
        example = np.random.default_rng(0).standard_normal((2, 3, 128, 128), np.float32)
        return resnet((64, 128, 256, 512), 2, 1000).set_train(False), mindspore.Tensor(example)
    modules = map(importlib.import_module, ["jax_models"] if family(name) == "flax" else ["models", "recurrent_models"])
    model, inputs = next(getattr(module, name) for module in modules if hasattr(module, name))()
    if family(name) == "flax" and hasattr(model, "eval"):
        model.eval()
    return model, inputs


def axes_of(inputs):
    """The batch, and the length of a text or a sound."""
    return {
        name: {0: "batch"} | ({1: "sequence"} if name in ("input_ids", "attention_mask", "input_values") else {})
        for name in inputs
    }


def with_onnxport(model, inputs, **options):
    import onnxport

    if not hasattr(model, "input_shape"):
        options["dynamic"] = axes_of(inputs) if isinstance(inputs, dict) else {0: {0: "batch"}}
    onnxport.export(model, inputs, PATH, **options)


def with_verify(model, inputs):
    import onnxport

    assert onnxport.verify(model, Path("..", "onnxport", PATH), inputs).ok


def with_torch(model, inputs, **options):
    import torch

    torch.onnx.export(model, (), PATH, kwargs=inputs, dynamic_shapes=axes_of(inputs), opset_version=20, **options)


def with_legacy_torch(model, inputs):
    import torch

    class ByKeyword(torch.nn.Module):
        """This exporter passes every argument by position, which transformers' models refuse."""

        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *values):
            result = self.model(**dict(zip(inputs, values, strict=True)))
            return result if isinstance(result, torch.Tensor) else result.to_tuple()

    names = {"input_names": list(inputs), "dynamic_axes": axes_of(inputs)}
    torch.onnx.export(ByKeyword().eval(), tuple(inputs.values()), PATH, opset_version=20, dynamo=False, **names)


def with_tf2onnx(model, inputs):
    import tensorflow as tf
    import tf2onnx

    signature = [tf.TensorSpec(model.input_shape, inputs.dtype, name="input")]
    function, is_large = tf.function(lambda x: model(x, training=False)), model.count_params() > 2**29
    tf2onnx.convert.from_function(function, signature, opset=18, output_path=PATH, large_model=is_large)


def with_jax2onnx(model, inputs):
    import jax
    import jax2onnx

    signature = [jax.ShapeDtypeStruct(("B", *inputs.shape[1:]), inputs.dtype)]
    Path(PATH).write_bytes(jax2onnx.to_onnx(model, signature).SerializeToString())


def with_mindspore(model, inputs):
    import mindspore

    mindspore.onnx.export(model, inputs, file_name=PATH, input_names=["x"], dynamic_axes={"x": {0: "batch"}})


CALLS = {
    "onnxport": with_onnxport,
    "unvalidated": lambda *job: with_onnxport(*job, validate=False),
    "verify": with_verify,
    "torch.onnx": with_torch,
    "torch.onnx verify": lambda *job: with_torch(*job, verify=True),
    "torch.onnx legacy": with_legacy_torch,
    "tf2onnx": with_tf2onnx,
    "jax2onnx": with_jax2onnx,
    "mindspore.onnx": with_mindspore,
}


def save_example(inputs):
    np.savez(Path("..", "inputs"), *map(np.asarray, inputs.values() if isinstance(inputs, dict) else [inputs]))


def call(name, tool):
    """Tells the parent when it is ready and when it is done, through files: the tools print a lot."""
    model, inputs = load(name)
    model(**inputs) if isinstance(inputs, dict) else model(inputs)
    save_example(inputs)
    Path("ready").write_text(str(psutil.Process().memory_info().rss))
    start = time.perf_counter()
    CALLS[tool](model, inputs)
    Path("done").write_text(str(time.perf_counter() - start))
    os._exit(0)


if __name__ == "__main__":
    call(*sys.argv[1:])
