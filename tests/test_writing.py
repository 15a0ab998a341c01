"""Whatever goes wrong, no partial file is left and an existing one is not touched."""

import errno
import os
import signal
import subprocess
import sys
import time

import onnx
import psutil
import pytest
import torch

import onnxport
from onnxport.files import writing

LAYER, X = torch.nn.Linear(64, 64), torch.ones(1, 64)


@pytest.fixture
def existing(tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(b"old model")
    writing.data_path(path).write_bytes(b"old data")
    yield path
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        "m.onnx": b"old model",
        "m.onnx.data": b"old data",
    }


@pytest.fixture(params=["inline", "external"])
def layout(request, monkeypatch):
    if request.param == "external":
        monkeypatch.setattr(writing, "MAX_INLINE_BYTES", 1000)


def test_a_refusal(existing, layout):
    with pytest.raises(onnxport.RoundTripError):
        onnxport.export(lambda x: LAYER(x) + onnxport.is_exporting(), X, existing)


@pytest.mark.parametrize(
    ("cause", "caught", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), onnxport.UsageError, "No space left"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_full_disk_or_an_interrupt(existing, layout, monkeypatch, cause, caught, message):
    def fail(file, array):
        file.write(b"partial")
        raise cause

    monkeypatch.setattr(writing, "_write_array", fail)
    with pytest.raises(caught, match=message):
        onnxport.export(LAYER, X, existing)


def test_an_interrupt_between_the_two_moves(existing, monkeypatch):
    monkeypatch.setattr(writing, "MAX_INLINE_BYTES", 1000)
    replace = os.replace

    def interrupted(source, target):
        if os.fspath(target) == os.fspath(existing):
            raise KeyboardInterrupt
        replace(source, target)

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        onnxport.export(LAYER, X, existing)


@pytest.mark.parametrize("cause", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_command_is_stopped_while_it_validates(existing, tmp_path_factory, cause):
    factory = tmp_path_factory.mktemp("code") / "slow.py"
    factory.write_text(
        "import glob, signal, time, torch\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a job in the background starts with it ignored
        "def model(x):\n"
        f"    if glob.glob('{existing.parent}/.onnxport-*/m.onnx'):\n"
        f"        open('{factory}.waiting', 'w').close()\n"
        "        time.sleep(60)\n"
        "    return -x\n"
        "def build(): return model, torch.ones(2)\n"
    )
    command = psutil.Popen(
        [sys.executable, "-m", "onnxport", "convert", f"{factory}:build", "-o", existing], stderr=subprocess.DEVNULL
    )
    while not os.path.exists(f"{factory}.waiting"):
        assert command.poll() is None
        time.sleep(0.05)
    (worker,) = command.children()
    command.send_signal(cause)
    assert command.wait(30) == (-cause if cause == signal.SIGKILL else 130)
    deadline = time.monotonic() + 30
    while worker.is_running() and worker.status() != "zombie":
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_link_and_the_permissions_of_the_old_file_are_kept(tmp_path):
    (tmp_path / "real.onnx").write_bytes(b"old")
    (tmp_path / "real.onnx").chmod(0o640)
    (tmp_path / "link.onnx").symlink_to("real.onnx")
    onnxport.export(LAYER, X, tmp_path / "link.onnx")
    assert (tmp_path / "link.onnx").is_symlink() and (tmp_path / "real.onnx").stat().st_mode & 0o777 == 0o640
    onnx.checker.check_model(tmp_path / "real.onnx", full_check=True)
