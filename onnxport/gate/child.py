"""What runs in a worker process of the gate: one job after another, with the frameworks imported once."""

from __future__ import annotations

import faulthandler
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxport
from onnxport import building
from onnxport.exporters import settings
from onnxport.files import examples, staging
from onnxport.gate.jobs import Figures, Job, Outcome
from onnxport.origin import describe
from onnxport.processes import serve
from onnxport.registry import USER_RULES
from onnxport.roundtrip.onnx_file import OnnxFile
from onnxport.roundtrip.report import Report

_SHARED_OPTIONS = "dynamic domains provider framework trust_code rtol atol thorough seed timeout".split()


@contextmanager
def _apart(job: Job) -> Iterator[None]:
    """Undo what one model's code does to the process, so that the next is checked as if it came first."""
    modules, path, rules, environment = set(sys.modules), list(sys.path), dict(USER_RULES), dict(os.environ)
    os.chdir(job.folder)
    try:
        yield
    finally:
        added = [folder for folder in sys.path if folder not in path and "-packages" not in folder]
        for name in set(sys.modules) - modules:
            if _is_under(sys.modules[name], [*added, str(job.folder)]):
                del sys.modules[name]
        sys.path[:] = [folder for folder in sys.path if folder not in added]
        USER_RULES.clear()
        USER_RULES.update(rules)
        os.environ.clear()
        os.environ.update(environment)
        settings.reset()
        gc.collect()
        gc.freeze()


def _is_under(module: object, folders: Sequence[str]) -> bool:
    """Whether a module is the user's own Python code. Two models may each have a `layers.py`."""
    file = str(getattr(module, "__dict__", {}).get("__file__"))
    is_library = "-packages" in file or file.startswith((sys.base_prefix + os.sep + "lib", *onnxport.__path__))
    return file.endswith(".py") and not is_library and file.startswith(tuple(os.path.join(f, "") for f in folders))


def _figures(path: Path, report: Report) -> Figures:
    file = OnnxFile.read(path)
    outputs = (o for probe in report.probes if probe.status == "agrees" for o in probe.outputs)
    return Figures(
        [str(building.tensor(name, type_)) for name, type_ in file.inputs.items()],
        [str(building.tensor(name, type_)) for name, type_ in file.output_types.items()],
        file.opset,
        file.size,
        max((output.error / output.tolerance for output in outputs if output.error and output.tolerance), default=0),
    )


def _check(job: Job, scratch: Path) -> Outcome:
    options: dict[str, Any] = {name: getattr(job, name) for name in _SHARED_OPTIONS}
    options |= {"inputs": job.inputs and examples.read(job.inputs), "samples": list(map(examples.read, job.samples))}
    path = job.onnx or job.output or scratch / "model.onnx"
    if job.onnx:
        report = onnxport.verify(job.source, path, **options)
    else:
        with staging.writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        options |= {"opset": job.opset, "input_names": job.input_names, "output_names": job.output_names}
        report = onnxport.export(job.source, path=path, **options).report
    if not report.ok:
        raise onnxport.RoundTripError(report)
    return Outcome(job.name, "agrees", report.summary, report, _figures(path, report))


class _Server:
    def count_modules(self) -> int:
        return len(sys.modules)

    def check(self, job: Job, scratch: Path) -> Outcome:
        """If the job crashes or hangs, its stack is left in `scratch`."""
        with (scratch / "stack").open("w") as stack, _apart(job):
            faulthandler.enable(stack, all_threads=False)
            faulthandler.dump_traceback_later(job.timeout * 0.9, file=stack)
            try:
                return _check(job, scratch)
            except onnxport.RoundTripError as error:
                return Outcome(job.name, "disagrees", str(error), error.report)
            except onnxport.ExportError as error:
                return Outcome(
                    job.name, "unreadable" if isinstance(error, onnxport.UsageError) else "refused", str(error)
                )
            except BaseException as error:
                return Outcome(job.name, "crashed", describe(error))
            finally:
                faulthandler.cancel_dump_traceback_later()
                faulthandler.disable()


if __name__ == "__main__":
    with onnxport.keep_worker():
        serve(_Server())
