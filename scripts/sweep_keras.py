"""Export calls of keras.ops and keras.layers, and compare each file with Keras on inputs that the exporter did not see.

    python scripts/sweep_keras.py results.jsonl [--exporter tf2onnx] [--match REGEX] [--share 0.25] [--again]

Each subject gives two cases: its usual dtype with a dynamic axis, and another dtype, chosen by the seed, with fixed
shapes. `--every-dtype` takes all dtypes both ways. Results are appended to the file, and a second run goes on from
there; a case that killed the process counts as unusable. With KERAS_BACKEND=jax, the cases run on JAX.
"""

import argparse
import json
import logging
import re
import tempfile
import warnings
import zlib
from collections import Counter
from pathlib import Path

import keras
import numpy as np
import onnxruntime as ort
import tensorflow as tf
from keras_cases import SUBJECTS

import onnxport

ON_JAX = keras.backend.backend() == "jax"
DTYPES = ["float32", "int32", "float64", "float16", "int64", "uint8", "int8", "bool"]
TOLERANCES = {"float16": 2e-2, "float32": 2e-4, "float64": 1e-6}
TRIALS = [("plain", 3), ("plain", 5), ("ties", 7), ("edges", 4), ("edges", 1)]
"""The style of the values and the length of the dynamic axis. The exporter sees only the first."""
TEXTS = ["cat", "The cat sat.", "", "the\tcat,  SAT!", "café", "CAFÉ dog", " it's a cat ", "the", "..."]


class Skipped(Exception):
    """Keras itself cannot run or trace the case."""


def draw(rng, spec, dtype, style, length):
    shape = [length if dim is None else dim for dim in spec.shape]
    match spec.kind:
        case "ids":
            return rng.integers(spec.limit, size=shape).astype(dtype if dtype == "int64" else "int32")
        case "mask":
            return rng.random(shape) < 0.5
        case "text":
            return rng.choice(TEXTS[:2] if length == 3 and style == "plain" else TEXTS, shape).astype(object)
        case "unit":
            return (rng.integers(5, size=shape) / 4 if style == "ties" else rng.random(shape)).astype(dtype)
        case "positive":
            return (rng.random(shape) * 4 + (0.05 if "float" in dtype else 1)).astype(dtype)
        case "definite":
            root = rng.standard_normal(shape)
            return (root @ root.swapaxes(-1, -2) + 3 * np.eye(shape[-1])).astype(dtype)
    values = _numbers(rng, shape, dtype, style, with_extremes=spec.kind == "extremes")
    return np.where(values == 0, np.ones_like(values), values) if spec.kind == "divisors" else values


def _numbers(rng, shape, dtype, style, with_extremes):
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if "float" in dtype:
        values = rng.integers(-4, 5, shape) / 2 if style == "ties" else rng.standard_normal(shape)
        edges = [0.0, -0.0, 1.0, -1.0, 1e-4, 30.0, -30.0, np.inf, -np.inf, np.nan]
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(max(limits.min, -3 if style == "ties" else -20), 4 if style == "ties" else 20, shape)
        edges = [0, 1, limits.min, limits.max, limits.max // 3]
    if style == "edges":
        values = np.where(rng.random(shape) < 0.6, rng.choice(edges if with_extremes else edges[:2], shape), values)
    return values.astype(dtype)


def expected(function, inputs):
    tensor = keras.ops.convert_to_tensor if ON_JAX else tf.convert_to_tensor
    results = [np.asarray(tensor(leaf)) for leaf in function(*map(tensor, inputs))]
    return [np.vectorize(bytes.decode, [object])(r) if r.dtype == object else r for r in results]


def prepare(subject, dtype, dynamic, seed):
    """The function, its signature, and the trials that Keras accepts, each with its results."""
    rng = np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)
    drawn = [[draw(rng, spec, dtype, style, n if dynamic else 3) for spec in subject.inputs] for style, n in TRIALS]
    signature = [
        tf.TensorSpec(spec.shape if dynamic else array.shape, tf.constant(array).dtype, f"x{i}")
        for i, (spec, array) in enumerate(zip(subject.inputs, drawn[0], strict=True))
    ]
    try:
        built = subject.build(dtype)

        def function(*args):
            return tf.nest.flatten(built(*args))

        expected(function, drawn[0])
        for weight in getattr(getattr(built, "layer", None), "trainable_weights", []):
            weight.assign(0.4 * rng.standard_normal(weight.shape))
        trials = [(drawn[0], expected(function, drawn[0]))]
        if ON_JAX:
            import jax

            jax.eval_shape(function, *drawn[0])
        else:
            tf.function(function, signature).get_concrete_function()
    except Exception as error:
        raise Skipped from error
    for inputs in drawn[1:]:
        try:
            trials.append((inputs, expected(function, inputs)))
        except (tf.errors.OpError, ValueError):
            continue
    return function, signature, trials


def export_with_onnxport(function, signature, example, path):
    dynamic = {i: {axis: "n" for axis, dim in enumerate(x.shape) if dim is None} for i, x in enumerate(signature)}
    names = [spec.name for spec in signature]
    onnxport.export(
        function, tuple(example), path, framework=keras.backend.backend(), dynamic=dynamic, input_names=names
    )


def export_with_tf2onnx(function, signature, example, path):
    import tf2onnx

    logging.disable()
    try:
        tf2onnx.convert.from_function(tf.function(function), signature, opset=18, output_path=str(path))
    except Exception as error:
        raise onnxport.ExportError(repr(error)) from error


EXPORTERS = {"onnxport": export_with_onnxport, "tf2onnx": export_with_tf2onnx}


def agree(got, want):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    if want.dtype.name not in TOLERANCES:
        return np.array_equal(got, want)
    tolerance, got, want = TOLERANCES[want.dtype.name], got.astype(float), want.astype(float)
    typical = np.percentile(np.abs([0.0, *want[np.isfinite(want)]]), 75)
    return np.allclose(got, want, tolerance, tolerance * max(typical, 0.01), equal_nan=True)


def verdict(export, function, signature, trials):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        try:
            export(function, signature, trials[0][0], path)
        except onnxport.ExportError as error:
            return "refused", str(error)
        options = ort.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        session = ort.InferenceSession(path, options)
    names = [value.name for value in session.get_inputs()]
    for inputs, wanted in trials:
        results = session.run(
            None, {spec.name: x for spec, x in zip(signature, inputs, strict=True) if spec.name in names}
        )
        if len(results) != len(wanted) or not all(map(agree, results, wanted)):
            return "wrong", f"got {results}, want {wanted}, for {inputs}"
    return "right", ""


def run_case(export, subject, dtypes, dynamic, seed):
    """With the first of `dtypes` that Keras accepts."""
    for dtype in dtypes:
        try:
            prepared = prepare(subject, dtype, dynamic, seed)
        except Skipped:
            continue
        try:
            return dtype, *verdict(export, *prepared)
        except Exception as error:
            return dtype, "unusable", repr(error)
    return "", "skipped", ""


def cases(arguments):
    for name, subject in SUBJECTS.items():
        seed = zlib.crc32(f"{arguments.seed} {name}".encode())
        rng = np.random.default_rng(seed)
        if rng.random() >= arguments.share or not re.search(arguments.match, name):
            continue
        if arguments.every_dtype:
            for dtype in DTYPES:
                yield f"{name} {dtype} dynamic", subject, [dtype], True, seed
                yield f"{name} {dtype} fixed", subject, [dtype], False, seed
        else:
            others = [dtype for dtype in DTYPES[1:] if name.startswith("ops.") or "float" in dtype]
            yield f"{name} dynamic", subject, DTYPES[:2], True, seed
            yield f"{name} fixed", subject, [*map(str, rng.permutation(others)), DTYPES[0]], False, seed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("--exporter", choices=EXPORTERS, default="onnxport")
    parser.add_argument("--match", default="", help="only subjects whose name matches")
    parser.add_argument("--share", type=float, default=1, help="a seeded share of the subjects")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every-dtype", action="store_true")
    parser.add_argument("--again", action="store_true", help="repeat the cases that were refused, wrong or unusable")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tf.get_logger().setLevel("ERROR")
    counts = Counter()
    with arguments.results.open("a+") as log, onnxport.keep_worker():
        log.seek(0)
        known = {row["case"]: row["verdict"] for row in map(json.loads, log)}

        def record(case, dtype, kind, detail):
            known[case] = kind
            print(json.dumps({"case": case, "dtype": dtype, "verdict": kind, "detail": detail}), file=log, flush=True)

        for case, *details in cases(arguments):
            if case not in known or (arguments.again and known[case] not in ("right", "skipped")):
                record(case, "", "unusable", "the process ended")
                record(case, *run_case(EXPORTERS[arguments.exporter], *details))
            counts[known[case]] += 1
            if known[case] != "right":
                print(f"{known[case]:9}{case}", flush=True)
    tried = counts.total() - counts["skipped"]
    print(f"{dict(counts)}: {counts['right'] / max(tried, 1):.1%} of {tried} right")
    raise SystemExit(bool(counts["wrong"] or counts["unusable"]) or counts["right"] < 0.95 * tried)


if __name__ == "__main__":
    main()
