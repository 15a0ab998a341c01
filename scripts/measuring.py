"""The time and memory of a command, and the speed of the files that it wrote."""

import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

_SAMPLES_BETWEEN_SEARCHES = 8
"""Finding a process's children takes time from the cores that are being measured."""


class Usage(NamedTuple):
    seconds: float
    peak: int
    """Bytes, of the process and its children together."""
    status: int


def run(command, folder, counts=lambda: True, limit=1800):
    """Memory is sampled while `counts()`. The command is killed at `limit` seconds, or before the memory runs out."""
    start, peak, turn, family = time.perf_counter(), 0, 0, []
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    room = 0.85 * psutil.virtual_memory().available
    while process.poll() is None:
        with suppress(psutil.Error):
            if turn % _SAMPLES_BETWEEN_SEARCHES == 0:  # a child that has only just forked shares its parent's memory
                family = [process, *(p for p in process.children(recursive=True) if p.cmdline() != process.cmdline())]
            used = sum(member.memory_info().rss for member in family)
            peak = max(peak, used * counts())
            if used > room or time.perf_counter() - start > limit:
                process.kill()
        turn += 1
        time.sleep(0.02)
    return Usage(time.perf_counter() - start, peak, process.wait())


def _timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, 1e3 * (time.perf_counter() - start)


def file_speeds(folders, inputs):
    """The least milliseconds to load each tool's file, and the median to run it. A file that fails is left out.

    The files take turns, so that a change in the machine's speed falls on all of them.
    """
    import onnxruntime as ort

    options, calls = ort.SessionOptions(), {}
    options.log_severity_level = 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    loads, runs = ({tool: [] for tool in folders} for _ in range(2))
    for _ in range(4):
        for tool, folder in folders.items():
            calls.pop(tool, None)
            with suppress(Exception):
                session, milliseconds = _timed(ort.InferenceSession, Path(folder, "model.onnx"), options)
                feeds = dict(zip((x.name for x in session.get_inputs()), np.load(inputs).values(), strict=True))
                session.run(None, feeds)
                calls[tool] = session.run, None, feeds
                loads[tool].append(milliseconds)
            session = None
    start = time.perf_counter()
    while calls and (time.perf_counter() - start < 3 or len(runs[next(iter(calls))]) < 15):
        for tool, call in calls.items():
            runs[tool].append(_timed(*call)[1])
    return {tool: {"load_ms": min(loads[tool]), "latency_ms": statistics.median(runs[tool])} for tool in calls}
