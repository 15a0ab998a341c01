"""The gate, run as CI runs it."""

import dataclasses
import json
import os
import subprocess
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest
import torch

import onnxport
from onnxport.gate import baseline
from onnxport.gate.jobs import Figures, Job, Outcome
from onnxport.testing import assert_roundtrip

MODELS = """\
import ctypes, os, time
import onnxport

def hangs():
    time.sleep(600)

def crashes():
    ctypes.string_at(0)

def exits():
    raise SystemExit(3)

def swells():
    block = b"x" * 2_000_000_000
    time.sleep(600)

def linear():
    import torch
    print(os.getpid(), file=open("pids", "a"))
    time.sleep(float(os.environ.get("DELAY", 0)))
    torch.manual_seed(0)
    return torch.nn.Linear(3, int(os.environ.get("WIDTH", 2))), torch.ones(2, 3)

def spoils():
    import torch
    onnxport.register("aten::linear")(lambda op, x, weight, bias: op.Gemm(x, weight, transB=1))
    built = linear()
    torch.set_default_dtype(torch.float64)
    return built

def unknown():
    import torch
    odd = torch.library.custom_op("mylib::odd", lambda x: x + 1, mutates_args=(), schema="(Tensor x) -> Tensor")
    odd.register_fake(torch.empty_like)
    return lambda x: odd(x), torch.ones(2)

def dense():
    import keras
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
"""

ODD_NAME = "<b>|a & [b](c) `d`"


def write(folder, entries):
    (folder / "models.py").write_text(MODELS)
    rows = (f'[[model]]\nname = "{name}"\nsource = "models.py:{factory}"\n{more}\n' for name, factory, more in entries)
    (folder / "onnxport.toml").write_text("".join(rows))


def command(*arguments):
    return [sys.executable, "-m", "onnxport", "gate", *map(str, arguments)]


def gate(folder, *arguments, **environment):
    return subprocess.run(command(*arguments), cwd=folder, env=os.environ | environment, capture_output=True, text=True)


def statuses(path):
    return {model["name"]: model["status"] for model in json.loads(path.read_text())["models"]}


def test_each_kind_of_failure_fails_alone_and_is_in_every_format(tmp_path):
    entries = [
        ("hangs", "hangs", "timeout = 4", "timed out"),
        ("crashes", "crashes", "", "crashed"),
        ("exits", "exits", "", "crashed"),
        ("swells", "swells", "memory_mb = 600", "crashed"),
        (ODD_NAME, "spoils", "", "disagrees"),
        ("linear", "linear", 'output = "out/m.onnx"', "agrees"),
        ("shipped", "linear", 'onnx = "shipped.onnx"', "agrees"),
        ("unknown", "unknown", "", "refused"),
        ("missing", "nothing", "", "unreadable"),
        ("dense", "dense", "", "agrees"),
        ("dense again", "dense", "", "agrees"),
    ]
    write(tmp_path, [entry[:3] for entry in entries])
    torch.manual_seed(0)
    onnxport.export(torch.nn.Linear(3, 2), torch.ones(2, 3), tmp_path / "shipped.onnx")
    reports = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html"]
    done = gate(tmp_path, "--jobs", 1, *reports, GITHUB_STEP_SUMMARY=str(tmp_path / "summary.md"))
    expected = {name: status for name, _, _, status in entries}
    assert done.returncode == 1 and statuses(tmp_path / "r.json") == expected, done.stdout + done.stderr
    assert len(set((tmp_path / "pids").read_text().split())) == 1, "one process, so one import"

    models = {model["name"]: model for model in json.loads((tmp_path / "r.json").read_text())["models"]}
    assert models["hangs"]["message"].endswith("at models.py:5")
    assert models["crashes"]["message"].endswith("crashed (SIGSEGV) at models.py:8")
    assert "more than 600 MB" in models["swells"]["message"] and "mylib::odd" in models["unknown"]["message"]
    assert models["dense"]["figures"]["inputs"] == models["dense again"]["figures"]["inputs"]

    cases = list(ElementTree.parse(tmp_path / "r.xml").iter("testcase"))
    assert {c.get("name"): next((f.get("type") for f in c), "agrees") for c in cases} == expected
    page, markdown = (tmp_path / "r.html").read_text(), (tmp_path / "summary.md").read_text()
    assert "<b>" not in page + markdown and "[b](c)" not in markdown
    assert [line.split(" | ")[-1] for line in markdown.splitlines()[4:15]] == [
        f"{status} |" for status in expected.values()
    ]
    for text in (done.stdout, page, markdown, cases[4][0].text):
        assert "First wrong op: aten::addmm" in text and "Repeat it with: onnxport convert models.py:spoils" in text
    assert "4 of 11 agree" in done.stdout and (tmp_path / "out/m.onnx").exists()


def test_a_baseline_and_shards(tmp_path):
    write(tmp_path, [("a", "linear", ""), ("b", "exits", ""), ("c", "linear", "")])
    arguments = ["--baseline", "base.json", "--shard", "1/2", "--jobs", 1, "--json", "r.json"]
    assert "--update-baseline" in gate(tmp_path, *arguments).stderr
    assert gate(tmp_path, *arguments, "--update-baseline").returncode == 0
    assert list(json.loads((tmp_path / "base.json").read_text())["models"]) == ["a", "c"]
    changed = gate(tmp_path, *arguments, WIDTH="5")
    assert changed.returncode == 1 and statuses(tmp_path / "r.json") == {"a": "changed", "c": "changed"}
    assert "its outputs were output: float32[2, 2], and are output: float32[2, 5]" in changed.stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": 1049, "error": 0.19}, None),
        ({"size": 10, "error": 0}, None),
        ({"size": 1051}, "size grew"),
        ({"error": 0.21}, "error grew"),
        ({"opset": 21}, "opset was 20"),
        ({"inputs": ["x: int64[2]"]}, "inputs were"),
    ],
)
def test_the_margins_of_a_baseline(tmp_path, change, message):
    old = Figures(["x: float32[2]"], ["y: float32[2]"], 20, 1000, 0.02)
    baseline.update(
        tmp_path / "b.json",
        {"gone": old, "other shard": old},
        ["a", "other shard"],
        [Outcome("a", "agrees", figures=old)],
    )
    stored = baseline.read(tmp_path / "b.json", may_be_missing=False)
    assert stored == {"a": old, "other shard": old}
    outcome = Outcome("a", "agrees", figures=dataclasses.replace(old, **change))
    baseline.hold(Job("a", "", tmp_path), outcome, stored)
    assert message in outcome.message if message else outcome.ok


def test_a_gate_of_no_model_fails_and_a_bad_config_is_usage(tmp_path):
    write(tmp_path, [])
    assert (done := gate(tmp_path)).returncode == 1 and "checked no model" in done.stdout
    write(tmp_path, [("a", "linear", "")])
    assert gate(tmp_path, "--shard", "2/2").returncode == 1
    for arguments in (["--shard", "0/2"], ["--json", "onnxport.toml"], ["--init"], ["none.toml"]):
        assert gate(tmp_path, *arguments).returncode == 2


def test_on_a_cluster_that_loses_a_worker(tmp_path):
    from distributed import LocalCluster

    write(tmp_path, [*((f"m{i}", "linear", "") for i in range(4)), ("crashes", "crashes", "")])
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50, "env": {"DELAY": "1"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=str(tmp_path), **options) as cluster:
        run = subprocess.Popen(
            command("--scheduler", cluster.scheduler_address, "--json", "r.json"),
            cwd=tmp_path,
            stdout=subprocess.DEVNULL,
        )
        while not (tmp_path / "pids").exists() or not (pids := (tmp_path / "pids").read_text().split()):
            assert run.poll() is None
            time.sleep(0.02)
        worker = psutil.Process(int(pids[0])).parent()
        assert worker.pid in [nanny.pid for nanny in cluster.workers.values()]
        worker.kill()
        assert run.wait(200) == 1
    assert statuses(tmp_path / "r.json") == {f"m{i}": "agrees" for i in range(4)} | {"crashes": "crashed"}


def test_assert_roundtrip(tmp_path):
    assert assert_roundtrip(torch.relu, torch.ones(3), path=tmp_path / "m.onnx").ok
    with pytest.raises(
        AssertionError, match=r"(?s)^the file disagrees.*First wrong op: aten::abs.*\nexample .* agrees"
    ):
        assert_roundtrip(torch.abs, torch.ones(3), onnx_path=tmp_path / "m.onnx")
    with pytest.raises(AssertionError, match="refused: Python code at test_gate"):
        assert_roundtrip(lambda x: x if x.sum() > 0 else -x, torch.ones(3))
    with pytest.raises(onnxport.UsageError):
        assert_roundtrip(torch.relu, torch.ones(3), validate=False)
