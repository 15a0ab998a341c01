"""Times a gate of small TensorFlow and PyTorch models against one `convert` command for each.

    python scripts/benchmark_gate.py [--jobs 2]

In each 20 models, one disagrees and one has an unknown op. In the whole gate, one kills its process and one hangs.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import measuring

HANG_SECONDS = 5

FACTORIES = """
import os, signal, time, onnxport

def pytorch(width):
    import torch
    from torch import nn
    layers = nn.Conv2d(3, width, 3), nn.BatchNorm2d(width), nn.ReLU(), nn.Flatten(), nn.Linear(36 * width, 4)
    return nn.Sequential(*layers).eval(), torch.randn(2, 3, 8, 8)

def tensorflow(width):
    import keras
    from keras import layers
    stack = layers.Conv2D(width, 3), layers.BatchNormalization(), layers.ReLU(), layers.Flatten(), layers.Dense(4)
    return keras.Sequential([keras.Input((8, 8, 3)), *stack])

def disagrees(width):
    import torch
    return lambda x: x.abs() if onnxport.is_exporting() else x.relu(), torch.ones(width)

def unknown(width):
    import tensorflow as tf
    return lambda x: tf.io.encode_base64(x), tf.constant(["a"] * width)

def kills(width):
    os.kill(os.getpid(), signal.SIGSEGV)

def hangs(width):
    time.sleep(600)
"""

STATUS = {"disagrees": "disagrees", "unknown": "refused", "kills": "crashed", "hangs": "timed out"}


def write(folder, count):
    def kind(i):
        return (
            {3: "hangs", 8: "kills"}.get(i)
            or {12: "disagrees", 17: "unknown"}.get(i % 20)
            or ("pytorch", "tensorflow")[i % 2]
        )

    kinds = list(map(kind, range(count)))
    (folder / "models.py").write_text(
        FACTORIES + "".join(f"\ndef m{i}(): return {k}({4 + i})" for i, k in enumerate(kinds))
    )
    limits = [f"timeout = {HANG_SECONDS}\n" if k == "hangs" else "" for k in kinds]
    entries = (f'[[model]]\nname = "m{i}"\nsource = "models.py:m{i}"\n{limit}' for i, limit in enumerate(limits))
    (folder / "onnxport.toml").write_text("".join(entries))
    return kinds


def run(folder, *arguments, limit=1800):
    """The seconds, and the peak megabytes of all processes together."""
    usage = measuring.run([sys.executable, "-m", "onnxport", *arguments], folder, limit=limit)
    return usage.seconds, usage.peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", default="2")
    jobs = parser.parse_args().jobs
    for count in (20, 200):
        with tempfile.TemporaryDirectory() as name:
            kinds = write(folder := Path(name), count)
            seconds, megabytes = run(folder, "gate", "--jobs", jobs, "--json", "r.json")
            statuses = [model["status"] for model in json.loads((folder / "r.json").read_text())["models"]]
            assert statuses == [STATUS.get(kind, "agrees") for kind in kinds], Counter(statuses)
            print(f"gate of {count}: {seconds:.1f} s, {megabytes:.0f} MB, all reported correctly", flush=True)
            if count == 20:
                limits = [HANG_SECONDS if kind == "hangs" else 600 for kind in kinds]
                total = sum(
                    run(folder, "convert", f"models.py:m{i}", "-o", "m.onnx", limit=t)[0] for i, t in enumerate(limits)
                )
                print(f"{count} convert commands: {total:.1f} s, or {total / seconds:.1f} times as long", flush=True)


if __name__ == "__main__":
    main()
