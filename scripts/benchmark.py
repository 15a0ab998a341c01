"""Times onnxport beside its peers, each in a fresh process, from the call to the finished file.

    python scripts/benchmark.py [MODEL ...] [--repeat 3] [--json FILE] [--chart FILE]

The model is loaded before the clock starts. Importing the exporter is timed. Memory is the peak of the process
and its children, above the level once the model is loaded and has run once.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import models
import numpy as np
import psutil

PEERS = {"torch": ["torch.onnx", "torch.onnx verify", "torch.onnx legacy"], "keras": ["tf2onnx"], "flax": ["jax2onnx"]}


def factory(name):
    module = {"keras_recurrent": "recurrent_models"}.get(name, "jax_models" if family(name) == "flax" else "models")
    return getattr(importlib.import_module(module), name)


def family(name):
    return next((key for key in PEERS if name.startswith(key)), "torch")


def with_onnxport(model, inputs, path, validate=True):
    import onnxport

    is_flax = type(model).__module__.startswith(("flax", "jax_models"))
    onnxport.export(model, inputs, path, validate=validate, dynamic={0: {0: "batch"}} if is_flax else None)


def with_torch(model, inputs, path, **options):
    import torch

    names = list(inputs)
    axes = {name: {0: "batch"} | ({1: "sequence"} if x.dim() == 2 else {}) for name, x in inputs.items()}

    class ByKeyword(torch.nn.Module):
        """The legacy exporter passes every argument by position, which transformers' models refuse."""

        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *values):
            return self.model(**dict(zip(names, values, strict=True))).to_tuple()

    if options.get("dynamo") is False:
        torch.onnx.export(
            ByKeyword().eval(),
            tuple(inputs.values()),
            path,
            input_names=names,
            dynamic_axes=axes,
            opset_version=20,
            **options,
        )
    else:
        torch.onnx.export(model, (), path, kwargs=inputs, dynamic_shapes=axes, opset_version=20, **options)


def with_tf2onnx(model, inputs, path):
    import tensorflow as tf
    import tf2onnx

    signature = [tf.TensorSpec(model.input_shape, inputs.dtype, name="input")]
    tf2onnx.convert.from_function(
        tf.function(lambda x: model(x, training=False)), signature, opset=18, output_path=path
    )


def with_jax2onnx(model, inputs, path):
    import jax
    import jax2onnx

    signature = [jax.ShapeDtypeStruct(("B", *inputs.shape[1:]), inputs.dtype)]
    Path(path).write_bytes(jax2onnx.to_onnx(model, signature).SerializeToString())


TOOLS = {
    "onnxport": with_onnxport,
    "onnxport unvalidated": lambda *job: with_onnxport(*job, validate=False),
    "torch.onnx": with_torch,
    "torch.onnx verify": lambda *job: with_torch(*job, verify=True),
    "torch.onnx legacy": lambda *job: with_torch(*job, dynamo=False),
    "tf2onnx": with_tf2onnx,
    "jax2onnx": with_jax2onnx,
}


def child(name, tool, folder):
    """Tells the parent when it is ready and when it is done, through files: the tools print a lot."""
    model, inputs = factory(name)()
    model(**inputs) if isinstance(inputs, dict) else model(inputs)
    np.savez(Path(folder, "inputs"), *map(np.asarray, inputs.values() if isinstance(inputs, dict) else [inputs]))
    Path(folder, "ready").write_text(str(psutil.Process().memory_info().rss))
    start = time.perf_counter()
    TOOLS[tool](model, inputs, str(Path(folder, "model.onnx")))
    Path(folder, "done").write_text(str(time.perf_counter() - start))
    os._exit(0)


def measure(name, tool, folder):
    process = psutil.Popen(
        [sys.executable, __file__, "--child", name, tool, folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    ready, done, peak = Path(folder, "ready"), Path(folder, "done"), 0
    while process.poll() is None:
        try:
            if ready.exists() and not done.exists():
                own = process.memory_info().rss
                others = [
                    p.memory_info().rss for p in process.children(recursive=True) if p.cmdline() != process.cmdline()
                ]
                peak = max(peak, own + sum(others))
        except psutil.Error:
            pass
        time.sleep(0.03)
    if not done.exists():
        return None
    size = sum(file.stat().st_size for file in Path(folder).glob("model.onnx*"))
    return {
        "seconds": float(done.read_text()),
        "memory_mb": (peak - int(ready.read_text())) / 1e6,
        "file_mb": size / 1e6,
    }


def latencies(folders):
    """The files take turns, so that a change in the machine's speed falls on all of them."""
    import onnxruntime as ort

    options, runs = ort.SessionOptions(), {}
    options.log_severity_level = 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for tool, folder in folders.items():
        try:
            session = ort.InferenceSession(Path(folder, "model.onnx"), options)
            feeds = dict(
                zip((x.name for x in session.get_inputs()), np.load(Path(folder, "inputs.npz")).values(), strict=True)
            )
            session.run(None, feeds)
            runs[tool] = (session, feeds, [])
        except Exception:
            continue  # the table shows that the file cannot be used
    for _ in range(25):
        for session, feeds, times in runs.values():
            start = time.perf_counter()
            session.run(None, feeds)
            times.append(time.perf_counter() - start)
    return {tool: 1e3 * statistics.median(times) for tool, (_, _, times) in runs.items()}


def compare(name, tools, repeat):
    results, folders = {tool: [] for tool in tools}, {}
    with tempfile.TemporaryDirectory() as root:
        for _ in range(repeat):
            for tool in tools:
                for old in Path(folders.setdefault(tool, tempfile.mkdtemp(dir=root))).iterdir():
                    old.unlink()
                results[tool].append(measure(name, tool, folders[tool]))
        speeds = latencies(folders)
    return {
        tool: {key: statistics.median(run[key] for run in runs) for key in runs[0]} | {"latency_ms": speeds.get(tool)}
        for tool, runs in results.items()
        if all(runs)
    }


def draw(table, path):
    """Each model beside the default exporter of its framework."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 0.38 * len(table) + 1), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(table))
    peers = [PEERS[family(name)][0] for name in table]
    for shift, tools, colour, label in (
        (-0.2, ["onnxport"] * len(table), "#0b6e99", "onnxport, with validation"),
        (0.2, peers, "#b0b0b0", "the usual exporter, without"),
    ):
        seconds = [rows.get(tool, {}).get("seconds", np.nan) for rows, tool in zip(table.values(), tools, strict=True)]
        bars = axes.barh(places + shift, seconds, 0.4, color=colour, label=label)
        axes.bar_label(bars, [f"{s:.1f}  {tool}" for s, tool in zip(seconds, tools, strict=True)], padding=3, size=7)
    axes.set(yticks=places, yticklabels=list(table), xlabel="seconds from the call to the finished file")
    axes.invert_yaxis()
    axes.margins(x=0.15, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "models", nargs="*", default=[*models.PYTORCH, *models.KERAS, "keras_recurrent", "flax_transformer"]
    )
    parser.add_argument("--tools", nargs="+", choices=TOOLS)
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--json", type=Path)
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    table = {}
    print("| Model | Tool | Seconds | Added MB | File MB | Latency ms |\n| --- | --- | --- | --- | --- | --- |")
    for name in arguments.models:
        tools = [
            tool
            for tool in ["onnxport", "onnxport unvalidated", *PEERS[family(name)]]
            if tool in (arguments.tools or TOOLS)
        ]
        table[name] = compare(name, tools, arguments.repeat)
        for tool in tools:
            row = table[name].get(tool)
            speed = f"{row['latency_ms']:.1f}" if row and row["latency_ms"] else "unusable"
            cells = (
                f"{row['seconds']:.1f} | {row['memory_mb']:.0f} | {row['file_mb']:.1f} | {speed}"
                if row
                else "fails | | |"
            )
            print(f"| {name} | {tool} | {cells} |", flush=True)
    for peer in (peer for peers in PEERS.values() for peer in peers):
        pairs = [(rows[peer], rows["onnxport"]) for rows in table.values() if peer in rows and "onnxport" in rows]
        if pairs:
            ratio = statistics.geometric_mean(theirs["seconds"] / ours["seconds"] for theirs, ours in pairs)
            print(f"onnxport with validation is {ratio:.2f}x as fast as {peer} (geometric mean of {len(pairs)})")
    if arguments.json:
        arguments.json.write_text(json.dumps(table, indent=2))
    if arguments.chart:
        draw(table, arguments.chart)


if __name__ == "__main__":
    child(*sys.argv[2:]) if sys.argv[1:2] == ["--child"] else main()
