"""Times onnxport beside its peers, each in a fresh process, from the call to the finished file.

    python scripts/benchmark.py [CASE ...] [--repeat 3] [--json FILE] [--chart FILE]

A case is a model, which goes through the API, or a saved format, which goes through the command line. With `--json`,
cases that the file holds are kept unless they are named. docs/benchmarks.md has the method.
"""

import argparse
import compileall
import importlib.util
import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import benchmark_formats
import benchmark_tools
import measuring
import numpy as np

SCRIPTS = Path(__file__).resolve().parent
OURS = ["onnxport", "unvalidated", "verify"]
PEERS = {
    "torch": ["torch.onnx", "torch.onnx verify", "torch.onnx legacy"],
    "keras": ["tf2onnx"],
    "flax": ["jax2onnx"],
    "mindspore": ["mindspore.onnx"],
}
MODELS = (
    "one_op unet minilm distilbert bert gpt2 resnet vit dinov2 wav2vec2 large keras_one_op keras_resnet "
    "keras_mobilenet keras_efficientnet keras_convnext keras_densenet keras_inception keras_transformer "
    "keras_recurrent keras_tagger keras_large flax_one_op flax_resnet flax_transformer"
).split()
"""`mindspore_resnet` runs only if it is named, as MindSpore needs an environment of its own."""


def measure(arguments, folder, is_whole):
    """`is_whole` counts all of the process, and not only what follows the loading of the model."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    ready, done = folder / "ready", folder / "done"
    usage = measuring.run([sys.executable, *arguments], folder, lambda: is_whole or (ready.exists() > done.exists()))
    if usage.status:
        return None
    return {
        "seconds": usage.seconds if is_whole else float(done.read_text()),
        "memory_mb": max(0, usage.peak - (0 if is_whole else int(ready.read_text()))) / 1e6,
        "file_mb": sum(file.stat().st_size for file in folder.iterdir() if file not in (ready, done)) / 1e6,
    }


def compare(case, chosen, repeat):
    with tempfile.TemporaryDirectory() as name:
        root, is_saved = Path(name), case in benchmark_formats.FORMATS
        if is_saved:
            measure([SCRIPTS / "benchmark_formats.py", case], root / "saving", is_whole=True)
            commands = benchmark_formats.commands(case)
        else:
            tools = [*OURS, *PEERS[benchmark_tools.family(case)]]
            commands = {tool: [SCRIPTS / "benchmark_tools.py", case, tool] for tool in tools}
        runs = {tool: [] for tool in commands if not chosen or tool in chosen}
        for _ in range(repeat):
            for tool, results in runs.items():
                results.append(measure(commands[tool], root / tool, is_saved) if all(results) else None)
        files = {tool: root / tool for tool in runs.keys() - {"unvalidated", "verify", "torch.onnx verify"}}
        speeds = measuring.file_speeds(files, root / "inputs.npz")
    return {
        tool: {key: statistics.median(run[key] for run in results) for key in results[0]} | speeds.get(tool, {})
        if all(results)
        else {}
        for tool, results in runs.items()
    }


def _cells(rows, tools, key, form, absent):
    return " / ".join(format(rows[tool][key], form) if key in rows[tool] else absent for tool in tools if tool in rows)


def show(case, rows):
    """One line of the table in docs/benchmarks.md."""
    peers = [tool for tool in rows if tool not in OURS]
    files = ["onnxport", *(peer for peer in peers if peer != "torch.onnx verify")]
    cells = [
        *(_cells(rows, tools, "seconds", ".1f", "fails") for tools in (OURS, peers)),
        *(_cells(rows, tools, "memory_mb", ".0f", "-") for tools in (OURS[:2], peers)),
        *(_cells(rows, files, key, form, "-") for key, form in (("file_mb", ".1f"), ("load_ms", ".0f"))),
        _cells(rows, files, "latency_ms", ".3g", "-"),
    ]
    print("|", " | ".join([case, *cells]), "|", flush=True)


def summarise(table):
    for interface, cases in (("API", table.keys() - benchmark_formats.FORMATS), ("CLI", benchmark_formats.FORMATS)):
        for peer in (peer for peers in PEERS.values() for peer in peers):
            rows = {case: table[case] for case in cases if all(map(table.get(case, {}).get, (peer, "onnxport")))}
            if ratios := {case: row[peer]["seconds"] / row["onnxport"]["seconds"] for case, row in rows.items()}:
                mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)
                print(f"| {interface} | {peer} | {len(ratios)} | {mean:.1f} | {ratios[worst]:.1f} ({worst}) |")


def draw(table, path):
    """How many times as fast as its framework's default exporter each model exports."""
    from matplotlib.figure import Figure

    peers = {case: PEERS[benchmark_tools.family(case)][0] for case in table if case not in benchmark_formats.FORMATS}
    pairs = {
        case: (table[case]["onnxport"], table[case][peer]) for case, peer in peers.items() if table[case].get(peer)
    }
    figure = Figure(figsize=(7, 0.24 * len(pairs) + 1), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(pairs))
    bars = axes.barh(places, [theirs["seconds"] / ours["seconds"] for ours, theirs in pairs.values()], color="#0b6e99")
    labels = [f"{a['seconds']:.1f} s, {peers[case]} {b['seconds']:.1f} s" for case, (a, b) in pairs.items()]
    axes.bar_label(bars, labels, padding=3, size=7)
    axes.axvline(1, color="#808080", linewidth=1, zorder=0)
    axes.set(yticks=places, yticklabels=list(pairs), xlabel="times as fast, with validation on")
    axes.invert_yaxis()
    axes.margins(x=0.3, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--tools", nargs="+", choices=benchmark_tools.CALLS)
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--json", type=Path)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(SCRIPTS)]))
    compileall.compile_dir(Path(importlib.util.find_spec("onnxport").origin).parent, quiet=1)  # as pip does
    table = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    for case in options.cases or [*MODELS, *benchmark_formats.FORMATS]:
        if options.cases or case not in table:
            table[case] = compare(case, options.tools, options.repeat)
        show(case, table[case])
        if options.json:
            options.json.write_text(json.dumps(table, indent=2))
    summarise(table)
    if options.chart:
        draw(table, options.chart)


if __name__ == "__main__":
    main()
