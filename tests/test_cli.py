"""The commands, run as users run them."""

import json
import subprocess
import sys
from pathlib import Path

import commands
import numpy as np
import onnx
import pytest

from onnxport import Axis, UsageError
from onnxport.cli import options

EXAMPLES = Path(__file__).parents[1] / "examples"

FACTORIES = """
import os, onnxport, torch

def noisy():
    print("loading"); os.write(2, b"W0000 a framework's log")
    return torch.nn.Linear(3, 2).eval().apply(lambda m: [torch.nn.init.ones_(p) for p in m.parameters()])

def wrong():
    return lambda x: x.abs() if onnxport.is_exporting() else x.relu(), torch.ones(4)

@torch.library.custom_op("mylib::odd", mutates_args=())
def odd(x: torch.Tensor) -> torch.Tensor:
    return x + 1
odd.register_fake(torch.empty_like)

def unknown():
    return lambda x: odd(x), torch.ones(4)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "models.py").write_text(FACTORIES)

    def command(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "onnxport", *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True
        )

    return command


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, onnxport.cli; sys.argv = ['onnxport', 'convert', '--help']\n"
        "try: onnxport.cli.main()\n"
        "finally: print({'numpy', 'onnx', 'onnxruntime', 'tensorflow', 'torch', 'keras'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("set()\n")


def test_convert_without_validation(tmp_path):
    source = f"{EXAMPLES / 'classifier.py'}:build"
    assert not commands.Converted(tmp_path, source, "--no-validate").report["validated"]
    refused = commands.run("convert", source, "-o", tmp_path / "m.onnx", "--no-validate", "--timeout", 5)
    assert refused.status == 2
    assert "timeout is an option of the validation" in refused.err


def test_convert_then_verify(run, tmp_path):
    np.savez(tmp_path / "x.npz", np.ones((2, 3), np.float32))
    np.save(tmp_path / "real.npy", np.ones((9, 3), np.float32))
    shared = ["--example", "x.npz", "--sample", "real.npy", "--json"]
    done = run(
        "convert",
        "models.py:noisy",
        "-o",
        "m.onnx",
        "--dynamic",
        "0:0=batch",
        "--output-names",
        "y",
        "--html",
        "r.html",
        *shared,
    )
    data = json.loads(done.stdout)
    assert done.returncode == 0 and "W0000" not in done.stderr
    assert data["outputs"] == [{"name": "y", "dtype": "float32", "shape": ["batch", 2]}]
    assert {"name": "sample 1", "sizes": {"batch": 9}}.items() <= data["report"]["probes"][1].items()
    assert "<svg" in (tmp_path / "r.html").read_text()

    model = onnx.load(tmp_path / "m.onnx")
    next(t for t in model.graph.initializer if len(t.dims) == 1).raw_data = bytes(8)
    onnx.save(model, tmp_path / "bad.onnx")
    assert run("verify", "models.py:noisy", "m.onnx", *shared).returncode == 0
    failed = run("verify", "models.py:noisy", "bad.onnx", *shared)
    assert failed.returncode == 1 and json.loads(failed.stdout)["report"]["fault"]["op"] == "aten::addmm"


def test_a_keras_model_needs_no_example_and_prints_no_log(run):
    done = run("convert", f"{EXAMPLES}/tagger.py:build", "-o", "m.onnx")
    assert done.returncode == 0 and "output  tags: float32[batch, tokens_1, 9]" in done.stdout
    assert all(line.endswith("...") for line in done.stderr.splitlines()), "only progress"


def test_a_refusal_exits_with_1_and_writes_nothing(run, tmp_path):
    done = run("convert", "models.py:wrong", "-o", "m.onnx")
    assert done.returncode == 1 and not (tmp_path / "m.onnx").exists() and "disagrees" in done.stdout
    assert (
        "RoundTripError" in done.stderr
        and "aten::relu at models.py:9" in done.stderr
        and "Traceback" not in done.stderr
    )


def test_inspect_lists_the_ops_without_a_pattern(run):
    done = run("inspect", "models.py:unknown", "--json")
    assert done.returncode == 1 and [use["op"] for use in json.loads(done.stdout)["unsupported"]] == ["mylib::odd"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.pt2"], "none.pt2 does not exist"),
        (["models.py"], "as in models.py:build"),
        (["none.py:build", "--opset", "30"], "23"),
        (["none.py:build", "--example", "models.py"], "is no NumPy file"),
        (["none.py:build", "--dynamic", "batch"], "INPUT:AXIS=NAME"),
        (["none.py:build", "--provider", "tpu"], "not available"),
    ],
)
def test_bad_usage_exits_with_2_and_one_message(run, arguments, message):
    done = run("convert", *arguments, "-o", "m.onnx", "--json")
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
    assert json.loads(done.stdout)["error"]["type"] == "UsageError"


def test_a_missing_extra_is_named(tmp_path):
    (tmp_path / "saved_model.pb").touch()
    code = "import sys, onnxport.cli; sys.modules['tensorflow'] = None; onnxport.cli.main()"
    done = subprocess.run([sys.executable, "-c", code, "inspect", tmp_path], capture_output=True, text=True)
    assert done.returncode == 2 and "onnxport[tensorflow]" in done.stderr


def test_the_text_forms_of_options():
    assert options.dynamic(["x:0:0=batch, 1:-1 = seq:1..512"]) == {
        "x:0": {0: Axis("batch")},
        1: {-1: Axis("seq", 1, 512)},
    }
    assert (options.dynamic(["auto"]), options.dynamic(["none"]), options.dynamic(None)) == ("auto", {}, None)
    assert options.domains(["ids=0..999", "x=-1.5..1e3,m=mask"]) == {"ids": (0, 999), "x": (-1.5, 1000.0), "m": "mask"}
    with pytest.raises(UsageError, match=r"LOW\.\.HIGH"):
        options.domains(["ids=a..b"])
