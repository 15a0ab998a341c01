"""What each file looked like when its team last accepted it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from onnxport.errors import UsageError
from onnxport.files import staging
from onnxport.gate.jobs import Figures, Job, Outcome

FORMAT_VERSION = 1

_NOISE = 0.01
"""Errors below this share of the tolerance differ from one processor to the next, so margins count from here."""

Baseline = dict[str, Figures]


def read(path: Path, *, may_be_missing: bool) -> Baseline:
    if not path.exists():
        if may_be_missing:
            return {}
        raise UsageError(f"the baseline {path} does not exist. Make it with --update-baseline")
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] != FORMAT_VERSION:
            raise UsageError(f"{path} has format version {document['format_version']}: upgrade onnxport to read it")
        return {
            name: Figures(
                list(map(str, f["inputs"])),
                list(map(str, f["outputs"])),
                int(f["opset"]),
                int(f["size"]),
                float(f["error"]),
            )
            for name, f in document["models"].items()
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is no baseline, or is damaged ({error!r}). Restore it, or remove it") from error


def _changes(job: Job, old: Figures | None, new: Figures) -> Iterator[str]:
    if old is None:
        yield "it is not in the baseline"
        return
    for kind, before, after in (("inputs", old.inputs, new.inputs), ("outputs", old.outputs, new.outputs)):
        if before != after:
            yield f"its {kind} were {'; '.join(before)}, and are {'; '.join(after)}"
    if old.opset != new.opset:
        yield f"its opset was {old.opset}, and is {new.opset}"
    if new.size > old.size * (1 + job.size_margin):
        yield f"its size grew from {old.size:,} to {new.size:,} bytes, past the margin of {job.size_margin:.0%}"
    if new.error > max(old.error, _NOISE) * job.error_margin:
        yield f"its error grew from {old.error:.2%} to {new.error:.2%} of the tolerance, over {job.error_margin:g}-fold"


def hold(job: Job, outcome: Outcome, baseline: Baseline) -> None:
    """Fail an outcome that differs from the baseline."""
    if outcome.figures and (changes := list(_changes(job, baseline.get(job.name), outcome.figures))):
        outcome.status = "changed"
        outcome.message = "\n".join([*changes, "Accept the change with --update-baseline."])


def update(path: Path, baseline: Baseline, names: Sequence[str], outcomes: Sequence[Outcome]) -> None:
    """Of the `names` in the config, those that failed or did not run keep their figures."""
    figures = baseline | {outcome.name: outcome.figures for outcome in outcomes if outcome.figures}
    models = {name: asdict(figures[name]) for name in names if name in figures}
    staging.write_text(path, json.dumps({"format_version": FORMAT_VERSION, "models": models}, indent=2) + "\n")
