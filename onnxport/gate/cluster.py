"""Runs the same jobs on a Dask cluster. Its machines need onnxport, the frameworks and the same files."""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Sequence
from contextlib import suppress

from onnxport.errors import UsageError
from onnxport.exporters.frameworks import require
from onnxport.gate.jobs import Job, Outcome
from onnxport.gate.runner import Runner

PATIENCE_SECONDS = 120
"""How long to wait while the cluster has no worker at all."""

_local = threading.local()


def _run(job: Job) -> Outcome:
    """Each thread of a Dask worker keeps a process for the models, so a model cannot take the worker down."""
    if not hasattr(_local, "runner"):
        _local.runner = Runner()
    outcome: Outcome = _local.runner.run(job)
    return outcome


def run_on_cluster(jobs: Sequence[Job], address: str) -> Generator[Outcome, None, None]:
    """The outcomes as they come. Dask gives the jobs of a lost worker to another."""
    require("distributed", "dask", "--scheduler")
    import distributed

    try:
        client = distributed.Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        pending = {client.submit(_run, job, pure=False): job for job in jobs}
        last_seen = time.monotonic()
        while pending and time.monotonic() - last_seen < PATIENCE_SECONDS:
            with suppress(TimeoutError, OSError, distributed.CancelledError):
                if client.status == "running" and client.nthreads():
                    last_seen = time.monotonic()
            time.sleep(0.1)
            for future in [future for future in pending if future.done()]:
                name = pending.pop(future).name
                try:
                    yield future.result()
                except (Exception, distributed.CancelledError) as error:
                    yield Outcome(name, "crashed", f"the cluster could not run it: {type(error).__name__}: {error}")
        for job in pending.values():
            yield Outcome(job.name, "crashed", f"the cluster has had no worker for {PATIENCE_SECONDS} s")
