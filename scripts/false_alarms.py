"""Checks correct exports with the probes of many seeds. Any failure is a false alarm.

python scripts/false_alarms.py [MODEL ...] [--seeds 20]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import models

import onnxport


def resnet_labels():
    model, inputs = models.resnet()

    def labels(pixel_values):
        logits = model(pixel_values).logits
        return logits.argmax(1), *logits.softmax(1).topk(5)

    return labels, inputs


def keras_labels():
    """Untrained, so that all its scores tie, or nearly."""
    import keras

    model, inputs = models.keras_mobilenet()
    return keras.Model(model.input, [keras.ops.argmax(model.output, 1), *keras.ops.top_k(model.output, 5)]), inputs


FACTORIES = {name: getattr(models, name) for name in (*models.PYTORCH, *models.KERAS)}
FACTORIES |= {"resnet_labels": resnet_labels, "keras_labels": keras_labels}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(FACTORIES))
    parser.add_argument("--seeds", type=int, default=20)
    arguments, alarms = parser.parse_args(), 0
    for name in arguments.models:
        model, inputs = FACTORIES[name]()
        with tempfile.TemporaryDirectory() as folder, onnxport.keep_worker():
            dynamic = {0: {0: "batch"}} if name == "resnet_labels" else None
            path = onnxport.export(model, inputs, Path(folder, "model.onnx"), dynamic=dynamic, validate=False).path
            reports = [onnxport.verify(model, path, inputs, seed=seed) for seed in range(arguments.seeds)]
        failed = [report for report in reports if not report.ok]
        statuses = Counter(probe.status for report in reports for probe in report.probes)
        print(f"{name}: {len(failed)} false alarms in {len(reports)} seeds; probes: {dict(statuses)}", flush=True)
        for report in failed:
            print(f"seed {report.seed}: {report.explain()}", flush=True)
        alarms += len(failed)
    raise SystemExit(bool(alarms))


if __name__ == "__main__":
    main()
