"""Scores an exporter on PyTorch's own operator samples. It needs the package `expecttest`.

    python scripts/sweep_torch.py results.jsonl --dtypes float32 int64 --samples 3 --ops 'sort|linalg\\..*'

Each case is one line of the results file. A run skips the cases that are there, so it can be stopped and resumed.
See docs/pytorch-ops.md for the method.
"""

import argparse
import contextlib
import io
import itertools
import json
import logging
import multiprocessing
import random
import re
import signal
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
import torch
from torch.testing._internal import common_methods_invocations as database
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

import onnxport
from onnxport.exporters.pytorch import preconditions

LEFT_OUT = re.compile(
    r"bernoulli|cauchy|exponential|geometric|log_normal|multinomial|normal|uniform|rand.*|(svd|pca)_lowrank"
    r"|nn\.functional\.((.*_)?dropout.*|rrelu|fractional_.*)"
    r"|(new_)?empty.*|resize_.*"
    r"|sparse\..*|to_sparse|jiterator_.*"
)
"""Random, uninitialised, and sparse or only for CUDA."""

TIES_IN_ANY_ORDER = {"argsort": 0, "kthvalue": 1, "mode": 0, "sort": 0, "topk": 1}
"""Each with the position of `dim` among the arguments after the input."""

TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-6}
SECONDS_A_CASE = 300
KEY = ("exporter", "dtype", "mode", "op", "sample")


class Case(NamedTuple):
    exporter: str
    dtype: str
    mode: str
    op: str
    sample: int


class Checked(TorchDispatchMode):
    """Rejects inputs that would make a kernel read or write outside them."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        preconditions.check(operator, args, kwargs or {})
        return operator(*args, **kwargs or {})


class Sample(torch.nn.Module):
    """One call of an operator. Its tensors are the inputs, and its other arguments are fixed."""

    def __init__(self, function, sample):
        super().__init__()
        leaves, self.structure = _pytree.tree_flatten(
            ([sample.input, *sample.args], sample.kwargs), is_leaf=lambda leaf: isinstance(leaf, torch.Size)
        )
        self.function, self.training = function, False
        self.fixed = {i: leaf for i, leaf in enumerate(leaves) if not isinstance(leaf, torch.Tensor)}
        self.example = copies(leaf for leaf in leaves if isinstance(leaf, torch.Tensor))

    def arguments(self, tensors):
        given = iter(tensors)
        leaves = [self.fixed[i] if i in self.fixed else next(given) for i in range(self.structure.num_leaves)]
        return _pytree.tree_unflatten(leaves, self.structure)

    def forward(self, *tensors):
        args, kwargs = self.arguments(tensors)
        return [leaf for leaf in _pytree.tree_leaves(self.function(*args, **kwargs)) if leaf is not None]

    def expected(self, tensors):
        """Eager PyTorch's results, or None if it rejects the inputs or draws random numbers."""
        state = torch.get_rng_state()
        try:
            with Checked():
                results = [as_tensor(leaf) for leaf in self(*copies(tensors))]
        except Exception:
            return None
        return results if results and torch.equal(state, torch.get_rng_state()) else None


def copies(tensors):
    return tuple(x.detach().clone(memory_format=torch.contiguous_format) for x in tensors)


def as_tensor(leaf):
    return leaf if isinstance(leaf, torch.Tensor) else torch.from_numpy(np.asarray(leaf))


def as_array(tensor):
    return (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).numpy(force=True)


def samples_of(name, info, dtype, count):
    """The operator's first sample, then others in a seeded order."""
    torch.manual_seed(0)
    listed = list(enumerate(info.sample_inputs("cpu", getattr(torch, dtype))))
    listed[1:] = random.Random(name).sample(listed[1:], len(listed[1:]))
    dense = (
        (number, sample)
        for number, sample in listed
        if all(getattr(leaf, "layout", torch.strided) == torch.strided for leaf in [sample.input, *sample.args])
    )
    models = ((number, Sample(info.op, sample)) for number, sample in dense)
    return itertools.islice(((n, model) for n, model in models if model.expected(model.example)), count)


def export_with_onnxport(model, path, dynamic, validate):
    inputs = copies(model.example)
    onnxport.export(model, inputs, path, dynamic="auto" if dynamic else None, validate=validate)


def open_axes(model, dynamic):
    return (tuple(dict.fromkeys(range(x.ndim), torch.export.Dim.AUTO) for x in model.example),) if dynamic else None


def export_decomposed(model, path, dynamic, validate):
    """With onnxport, from a program in the core ATen operators."""
    try:
        program = torch.export.export(model, copies(model.example), dynamic_shapes=open_axes(model, dynamic))
        program = program.run_decompositions()
    except Exception as error:
        raise onnxport.TraceError(f"PyTorch makes no such program: {error}") from error
    onnxport.export(program, copies(model.example), path, validate=validate)


def export_with_torch(model, path, dynamic, validate):
    with contextlib.redirect_stderr(io.StringIO()):
        program = torch.onnx.export(
            model, copies(model.example), dynamic_shapes=open_axes(model, dynamic), opset_version=20, verbose=False
        )
    program.save(path)


EXPORTERS = {
    "onnxport": (export_with_onnxport, onnxport.ExportError),
    "onnxport-core": (export_decomposed, onnxport.ExportError),
    "torch": (export_with_torch, Exception),
}
"""How to export, and what counts as a refusal."""


def grown(tensors, inputs):
    """The sample with two more places on each axis above 1 that the file leaves open. Floats get new values."""
    generator = torch.Generator().manual_seed(0)
    for x, declared in zip(tensors, inputs, strict=True):
        for axis, (length, dim) in enumerate(zip(x.shape, declared.shape, strict=False)):
            if length > 1 and not isinstance(dim, int):
                more = x.narrow(axis, 0, 2)
                if x.is_floating_point():
                    more = more * torch.empty_like(more).uniform_(0.5, 1, generator=generator)
                x = torch.cat([x, more], axis)
        yield x


def from_runtime(value):
    if value.data_type() == "tensor(bfloat16)":
        return torch.from_dlpack(value)
    array = value.numpy()
    return torch.tensor(array.view(array.dtype.name))  # NumPy has two uint64 types, and PyTorch knows one


def run_file(session, tensors):
    feeds = {declared.name: as_array(x) for declared, x in zip(session.get_inputs(), tensors, strict=True)}
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in feeds.items()}
    return [from_runtime(value) for value in session.run_with_ort_values(None, values)]


def assert_same(results, expected):
    for got, want in zip(results, expected, strict=True):
        want = torch.view_as_real(want.resolve_conj()) if want.is_complex() else want
        tolerance = TOLERANCES.get(str(want.dtype).removeprefix("torch."), 0)
        sizes = want[want.isfinite() & (want != 0)].double().abs()
        scale = float(sizes.median()) if len(sizes) else 0
        torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance * max(scale, 0.01), equal_nan=True)


def with_ties_resolved(name, model, tensors, results):
    """The elements in the place of their indices, where PyTorch may name any of several equal ones."""
    (x, *args), kwargs = model.arguments(tensors)
    if name not in TIES_IN_ANY_ORDER or kwargs.get("stable") or not x.ndim or not x.numel():
        return results
    position = TIES_IN_ANY_ORDER[name]
    dim = args[position] if position < len(args) else kwargs.get("dim", -1)
    *values, indices = results
    places = indices if indices.ndim == x.ndim else indices.unsqueeze(dim)
    return [*values, torch.zeros_like(indices), x.gather(dim, places), places.sort(dim).values.diff(dim=dim) > 0]


def judge(model, case, path, validate):
    """`right`, `refused`, or `wrong`, which includes a file that cannot be used and an error that is no refusal."""
    export, refusal = EXPORTERS[case.exporter]
    try:
        try:
            export(model, path, case.mode == "dynamic", validate)
        except refusal as error:
            return "refused", f"{type(error).__name__}: {error}"
        onnx.checker.check_model(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        trials = [model.example, *([tuple(grown(model.example, session.get_inputs()))] * (case.mode == "dynamic"))]
        for tensors in trials:
            if expected := model.expected(tensors):
                pair = run_file(session, tensors), expected
                assert_same(*(with_ties_resolved(case.op, model, tensors, results) for results in pair))
    except Exception as error:
        return "wrong", f"{type(error).__name__}: {error}"
    return "right", ""


def operators(options):
    named = {".".join(filter(None, [info.name, info.variant_test_name])): info for info in database.op_db}
    names = [name for name, info in named.items() if not LEFT_OUT.fullmatch(info.name)]
    drawn = set(random.Random(0).sample(names, options.subset or len(names)))
    return {
        name: named[name]
        for name in names
        if name in drawn and re.fullmatch(options.ops, name) and not re.fullmatch(options.skip, name)
    }


def read(path):
    rows = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {Case(*map(row.get, KEY)): row for row in rows}


def record(path, case, verdict, detail, seconds):
    row = {**case._asdict(), "verdict": verdict, "detail": detail[:1500], "seconds": round(seconds, 2)}
    with path.open("a") as file:
        print(json.dumps(row), file=file)


def work(options, folder):
    """Judges the cases that are left. The one in progress is noted in `folder`, in case the process dies."""
    done = read(options.results)
    with onnxport.keep_worker():
        for dtype, (name, info) in itertools.product(options.dtypes, operators(options).items()):
            if not info.supports_dtype(getattr(torch, dtype), "cpu"):
                continue
            for (number, model), mode in itertools.product(
                samples_of(name, info, dtype, options.samples), options.modes
            ):
                case = Case(options.exporter, dtype, mode, name, number)
                if case in done or (mode == "dynamic" and not any(x.ndim for x in model.example)):
                    continue
                (folder / "case").write_text(json.dumps(case))
                signal.alarm(SECONDS_A_CASE)
                start = time.process_time()
                verdict, detail = judge(model, case, str(folder / "model.onnx"), options.validate)
                record(options.results, case, verdict, detail, time.process_time() - start)
                (folder / "case").unlink()


def sweep(options):
    with tempfile.TemporaryDirectory() as folder:
        unfinished = Path(folder, "case")
        while True:
            process = multiprocessing.get_context("fork").Process(target=work, args=(options, Path(folder)))
            process.start()
            process.join()
            if not unfinished.exists() or process.exitcode == -signal.SIGTERM:
                return
            case = Case(*json.loads(unfinished.read_text()))
            record(options.results, case, "wrong", f"the process ended with code {process.exitcode}", 0)
            unfinished.unlink()


def is_chosen(case, options, names):
    return case.op in names and case.dtype in options.dtypes and case.mode in options.modes


def summarize(options):
    """An operator is right if all its samples are, and wrong if any is."""
    groups, names = defaultdict(lambda: defaultdict(list)), operators(options)
    for case, row in read(options.results).items():
        if is_chosen(case, options, names):
            groups[case[:3]][case.op].append(row["verdict"])
            if options.details and row["verdict"] != "right" and case.exporter == options.exporter:
                print(*case[1:], row["verdict"], " ".join(row["detail"].split())[: options.details])
    print("| Exporter | dtype | Axes | Operators | Right | Refused | Wrong | Samples | Samples right |")
    print("| --- " * 9 + "|")
    for group, by_op in sorted(groups.items()):
        ops = Counter(max(verdicts, key=["right", "refused", "wrong"].index) for verdicts in by_op.values())
        cases = Counter(itertools.chain(*by_op.values()))
        cells = [*group, ops.total(), f"{ops['right']} ({ops['right'] / ops.total():.1%})", ops["refused"]]
        cells += [ops["wrong"], cases.total(), f"{cases['right'] / cases.total():.1%}"]
        print("| " + " | ".join(map(str, cells)) + " |")


def forget_failures(options):
    names = operators(options)
    kept = [
        row
        for case, row in read(options.results).items()
        if row["verdict"] == "right" or case.exporter != options.exporter or not is_chosen(case, options, names)
    ]
    options.results.write_text("".join(json.dumps(row) + "\n" for row in kept))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="the file of results, which is appended to")
    parser.add_argument("--exporter", choices=EXPORTERS, default="onnxport")
    parser.add_argument("--ops", default=".*", help="a regular expression for the whole name of the operators to run")
    parser.add_argument("--skip", default="", help="the same, for operators to leave out")
    parser.add_argument("--subset", type=int, help="only so many operators, drawn with a fixed seed")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "int64", "bool", "float16", "float64"])
    parser.add_argument("--modes", nargs="+", choices=["static", "dynamic"], default=["static", "dynamic"])
    parser.add_argument("--samples", type=int, default=3, help="samples for each operator")
    parser.add_argument("--no-validate", dest="validate", action="store_false", help="skip onnxport's round trip")
    parser.add_argument("--retry", action="store_true", help="run again the cases that were not right")
    parser.add_argument("--report", action="store_true", help="only print what the file holds")
    parser.add_argument("--details", type=int, default=0, metavar="WIDTH", help="list the cases that are not right")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    # Some samples fix the seed, which would hide that they draw random numbers.
    database.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)
    if options.retry:
        forget_failures(options)
    if not options.report:
        sweep(options)
    summarize(options)


if __name__ == "__main__":
    main()
