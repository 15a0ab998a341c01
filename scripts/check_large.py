"""Exports a model of 3.2 GB, runs the file by itself, and deletes it. Needs about 10 GB of memory.

python scripts/check_large.py pytorch|tensorflow
"""

import argparse
import resource
import tempfile
from pathlib import Path

import models
import numpy as np
import onnx
import onnxruntime

import onnxport

WIDTH = 4096


def pytorch():
    import torch

    model, _ = models.large(width=WIDTH)
    return model, lambda x: model(torch.from_numpy(x)).numpy()


def tensorflow():
    model, _ = models.keras_large(width=WIDTH)
    return model, lambda x: model(x).numpy()


def main():
    builders = {"pytorch": pytorch, "tensorflow": tensorflow}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("framework", choices=builders)
    model, run = builders[parser.parse_args().framework]()
    example, other = (np.random.default_rng(rows).standard_normal((rows, WIDTH), np.float32) for rows in (2, 7))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        result = onnxport.export(model, example, path, dynamic={0: {0: "batch"}})
        print(f"agrees on {len(result.report.probes)} probes")
        print(f"peak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB")
        for file in sorted(Path(folder).iterdir()):
            print(f"{file.name}: {file.stat().st_size:,} bytes")
        onnx.checker.check_model(path)
        (got,) = onnxruntime.InferenceSession(path).run(None, {result.inputs[0].name: other})
    want = run(other)
    np.testing.assert_allclose(got, want, atol=1e-3, strict=True)
    print(f"largest error on another batch: {np.abs(got - want).max():.1e}")


if __name__ == "__main__":
    main()
