"""Exports one model of each keras.applications family, with random weights that let its outputs follow its inputs.

    python scripts/sweep_applications.py results.jsonl [--only ResNet50 VGG16] [--retry]

Each model runs in a process of its own and adds a line to the results, so a sweep can be resumed.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

SIZES = {
    "ConvNeXtTiny": 64,
    "DenseNet121": 64,
    "EfficientNetB0": 64,
    "EfficientNetV2B0": 64,
    "InceptionResNetV2": 96,
    "InceptionV3": 96,
    "MobileNet": 64,
    "MobileNetV2": 64,
    "MobileNetV3Small": 64,
    "NASNetMobile": 64,
    "ResNet50": 64,
    "ResNet50V2": 64,
    "VGG16": 32,
    "VGG19": 32,
    "Xception": 96,
}
"""The side of each model's images."""

LEAST_RESPONSE = 0.05
"""By how much of their size the outputs must differ between images."""
TOLERANCE = 1e-3


def images(count, side, seed):
    """Blocks of colour under noise. Images of noise alone look the same to a model after a few poolings."""
    rng = np.random.default_rng(seed)
    blocks = rng.uniform(0, 200, (count, 4, 4, 3)).repeat(side // 4, 1).repeat(side // 4, 2)
    return (blocks + rng.uniform(0, 55, blocks.shape)).astype(np.float32)


def calibrate(model, batch):
    """Scale each layer, in the order in which they run, so that its result on `batch` has a deviation of about 1."""
    import keras

    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        if weight.ndim == 1:  # no bias stays 0 and no scale 1, or 1e-6 as in ConvNeXt
            weight.assign(rng.normal(0 if weight.name in ("bias", "beta") else 0.6, 0.1, weight.shape))

    def calibrating(layer):
        def call(x, *args, **kwargs):
            if isinstance(layer, keras.layers.BatchNormalization):
                rows = np.reshape(x, (-1, x.shape[-1]))
                layer.moving_mean.assign(rows.mean(0))
                layer.moving_variance.assign(rows.var(0) + 0.5 * rows.var())
            else:
                kernel = layer.weights[0]
                kernel.assign(kernel / (np.sqrt(np.mean(np.square(x))) * np.std(kernel) * np.sqrt(fan_in(layer))))
            return layer(x, *args, **kwargs)

        is_scaled = layer.weights and layer.weights[0].ndim > 1 if isinstance(layer, keras.Layer) else False
        return call if is_scaled or isinstance(layer, keras.layers.BatchNormalization) else layer

    model._run_through_graph(keras.ops.convert_to_tensor(batch), operation_fn=calibrating)


def fan_in(layer):
    shape = layer.weights[0].shape
    return np.prod(shape[:2] if "Depthwise" in type(layer).__name__ else shape[:-1])


def check(name):
    import keras

    import onnxport

    keras.utils.set_random_seed(0)
    side = SIZES[name]
    model = getattr(keras.applications, name)(weights=None, input_shape=(side, side, 3), classes=10)
    calibrate(model, images(32, side, seed=0))
    try:
        result = onnxport.export(model, images(2, side, seed=1))
    except onnxport.ExportError as error:
        return {"status": "refused", "detail": str(error)}
    unseen = images(3, side, seed=2)
    want = np.asarray(model(unseen))
    response = float(np.ptp(want, axis=0).max() / want.max())
    error = float(np.abs(result(unseen) - want).max() / want.max())
    status = "wrong" if not error <= TOLERANCE else "unresponsive" if response < LEAST_RESPONSE else "ok"
    return {"status": status, "detail": f"response {response:.2f}, error {error:.1e}"}


def in_own_process(name):
    child = subprocess.run([sys.executable, __file__, "--child", name], capture_output=True, text=True)
    if child.returncode:
        return {"status": "crashed", "detail": child.stderr[-600:]}
    return json.loads(child.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path, nargs="?", default=Path("applications.jsonl"))
    parser.add_argument("--only", nargs="+", choices=SIZES, default=list(SIZES), metavar="MODEL")
    parser.add_argument("--retry", action="store_true", help="run again the models that were not ok")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(check(options.child)))
        return 0
    lines = options.results.read_text().splitlines() if options.results.exists() else []
    rows = {row["model"]: row for row in map(json.loads, lines)}
    for name in options.only:
        if name not in rows or (options.retry and rows[name]["status"] != "ok"):
            rows[name] = {"model": name, **in_own_process(name)}
            with options.results.open("a") as file:
                print(json.dumps(rows[name]), file=file)
        print(f"{name:18} {rows[name]['status']:12} {rows[name]['detail']}", flush=True)
    passed = sum(rows[name]["status"] == "ok" for name in options.only)
    print(f"{passed} of {len(options.only)} families validate")
    return int(passed < len(options.only))


if __name__ == "__main__":
    sys.exit(main())
