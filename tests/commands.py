"""Runs the command line in this process, which has its framework loaded already."""

import json
import signal
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest

from onnxport.cli.commands import app


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    handler = signal.getsignal(signal.SIGTERM)
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
            app(list(map(str, arguments)), prog_name="onnxport")
        signal.signal(signal.SIGTERM, handler)
        out.seek(0)
        err.seek(0)
        return Outcome(stop.value.code, out.read(), err.read())


class Converted:
    """The file that `onnxport convert` writes, in onnxruntime."""

    def __init__(self, folder, *arguments):
        self.path = folder / "converted.onnx"
        outcome = run("convert", *arguments, "--output", self.path, "--json")
        assert outcome.status == 0, outcome.err
        described = json.loads(outcome.out)
        self.report = described["report"]
        self.inputs = {tensor["name"]: tensor["shape"] for tensor in described["inputs"]}
        self.outputs = {tensor["name"]: tensor["shape"] for tensor in described["outputs"]}

    def __call__(self, *arrays):
        feeds = dict(zip(self.inputs, map(np.asarray, arrays), strict=True))
        return onnxruntime.InferenceSession(self.path).run(None, feeds)


def refusal(folder, *arguments, status=2):
    """The one message with which `onnxport convert` stops. It must leave no file."""
    path = folder / "refused.onnx"
    outcome = run("convert", *arguments, "--output", path)
    assert outcome.status == status, outcome.err
    assert "Traceback" not in outcome.err
    assert not path.exists()
    assert not list(folder.glob(".onnxport-*"))
    return outcome.err
