"""Puts faults into exported graphs, and counts those that `verify` catches and places.

    python scripts/inject_faults.py [MODEL ...] [--per-kind 9] [--log FILE]

A mutation counts if it changes behaviour: on one of 40 inputs that this script draws by itself, it moves an output
by 0.1% of that output's range, changes an integer or a shape, or stops the file. The fault is placed if the report
names the layer and the source line of the mutated node. With --log, a run that was stopped goes on where it was.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

import models
import mutations
import numpy as np
import onnx
import onnxruntime as ort
import small_models

import onnxport
from onnxport.files import naming

REAL = ["minilm", "resnet", "keras_mobilenet"]


def session(model):
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return ort.InferenceSession(model.SerializeToString(), options)


def trials(model, example, count):
    """Inputs at other sizes and scales, which owe nothing to onnxport's probes."""
    rng = np.random.default_rng(7)
    for _ in range(count):
        sizes, feeds = defaultdict(lambda: int(rng.choice([1, 2, 3, 6, 11]))), {}
        for value, like in zip(model.graph.input, example, strict=True):
            shape = [
                sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in value.type.tensor_type.shape.dim
            ]
            if like.dtype.kind == "f":
                drawn = rng.standard_normal(shape) * like.std() * 10 ** rng.uniform(-2, 1)
            elif like.max() == 1:
                drawn = rng.random(shape) < 0.7
            else:
                drawn = rng.integers(-like.max() * (value.name in ("a", "b")), like.max() + 1, shape)
            feeds[value.name] = drawn.astype(like.dtype)
        yield feeds


def differs(mutant, feeds, wants):
    try:
        gots = mutant.run(None, feeds)
    except Exception:
        return True
    for got, want in zip(gots, wants, strict=True):
        if got.shape != want.shape:
            return True
        slack = 1e-3 * (np.ptp(want) or 1) + 1e-6 * np.abs(want).max() if want.dtype.kind == "f" else 0
        if not np.allclose(got, want, 0, slack, equal_nan=True):
            return True
    return False


def is_placed(fault, origins):
    """The eager run that places a fault may see finer scopes and ops than the trace, or coarser ones."""

    def is_same_layer(a, b):
        return a == b or (a and b.startswith(a + "/")) or (b and a.startswith(b + "/") and "/" not in a[len(b) + 1 :])

    return bool(fault and fault.op) and any(
        fault.line == o.line and is_same_layer(o.scope, fault.scope) for o in origins
    )


def blamed_nodes(proto, node, shapes):
    """A length is no tensor of the model, so for one of those the nodes that make tensors with it count too."""
    if node.op_type != "Shape":
        return [node]
    lengths, nodes = set(node.output), [node]
    for user in (user for user in proto.graph.node if lengths.intersection(user.input)):
        nodes.append(user)
        if user.op_type != "Range" and len(shapes[user.output[0]]) < 2:
            lengths.update(user.output)
    return nodes


def inject(name, per_kind, done):
    model, inputs, *dynamic = getattr(models if name in REAL else small_models, name)()
    options = {"dynamic": next(iter(dynamic), None), "framework": "tf" if name.startswith("tensorflow") else None}
    drafts, draft = [], naming.draft
    with mock.patch.object(naming, "draft", lambda *arguments: drafts.append(draft(*arguments)) or drafts[-1]):
        proto = onnxport.export(model, inputs, **options).to_proto()
    example = list(
        map(
            np.asarray,
            inputs.values() if isinstance(inputs, dict) else inputs if isinstance(inputs, tuple) else [inputs],
        )
    )
    example_feeds = {value.name: array for value, array in zip(proto.graph.input, example, strict=True)}
    original, truths = session(proto), []
    for feeds in [example_feeds, *trials(proto, example, 8 if name in REAL else 40)]:
        try:
            truths.append((feeds, original.run(None, feeds)))
        except Exception:
            continue  # outside the model's domain
    shapes = shapes_on(proto, example_feeds)
    candidates = list(mutations.candidates(proto, shapes))
    taken = Counter()
    for kind, position in (candidates[i] for i in np.random.default_rng(0).permutation(len(candidates))):
        node = proto.graph.node[position]
        if (name, kind, node.name) in done:
            taken[kind] += 1
        if taken[kind] >= per_kind or (name, kind, node.name) in done:
            continue
        mutant = mutations.mutated(proto, shapes, kind, position)
        try:
            running = session(mutant)
        except Exception:
            continue  # any check would notice a file that does not load
        if not any(differs(running, *truth) for truth in truths):
            continue
        taken[kind] += 1
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(mutant, path := Path(folder, "mutant.onnx"))
            report = onnxport.verify(model, path, inputs, **options)
        origins = [drafts[0].origins[blamed.name] for blamed in blamed_nodes(proto, node, shapes)]
        yield {
            "model": name,
            "kind": kind,
            "node": node.name,
            "caught": not report.ok,
            "by_example": not report.probes[0].ok,
            "placed": is_placed(report.fault, origins),
            "truth": str(origins[0]),
            "said": report.fault
            and f"{report.fault.op} {report.fault.scope} {report.fault.line} [{report.fault.node}]",
        }


def shapes_on(proto, feeds):
    exposed = onnx.ModelProto()
    exposed.CopyFrom(proto)
    names = [name for node in proto.graph.node for name in node.output]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    values = dict(zip(names, session(exposed).run(None, feeds), strict=True)) | feeds
    return {name: value.shape for name, value in values.items()}


def summarise(rows):
    print("| Fault | Mutations | Caught by the example | Caught | Placed |\n| --- | --- | --- | --- | --- |")
    for kind in [*mutations.KINDS, "all"]:
        chosen = [row for row in rows if kind in (row["kind"], "all")]
        counts = [sum(row[key] for row in chosen) for key in ("by_example", "caught", "placed")]
        print(f"| {kind.replace('_', ' ')} | {len(chosen)} | {' | '.join(map(str, counts))} |")
    by_example, caught, placed = counts
    print(f"{caught / len(rows):.1%} caught, and {by_example / len(rows):.1%} by the example alone")
    print(f"{placed / caught:.1%} of those caught are placed")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=[*small_models.ALL, *REAL])
    parser.add_argument("--per-kind", type=int, default=9, help="for a small model; a real one gets a third")
    parser.add_argument("--log", type=Path)
    arguments = parser.parse_args()
    log = arguments.log
    rows = list(map(json.loads, log.read_text().splitlines())) if log and log.exists() else []
    done = {(row["model"], row["kind"], row["node"]) for row in rows}
    with onnxport.keep_worker():
        for name in arguments.models:
            for row in inject(name, max(1, arguments.per_kind // (3 if name in REAL else 1)), done):
                rows.append(row)
                if not row["placed"]:
                    verdict = f"placed at {row['said']}" if row["caught"] else "MISSED"
                    print(f"{name}: {row['kind']} in {row['node']} ({row['truth']}): {verdict}", flush=True)
                if log:
                    log.write_text("".join(json.dumps(row) + "\n" for row in rows))
    summarise(rows)


if __name__ == "__main__":
    main()
